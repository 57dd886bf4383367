"""What an engine must provide: its capabilities, a command line, and a reader of what that command prints."""

import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic_core import from_json

from tri.core.failures import Failure, Kind
from tri.core.quota import Window
from tri.core.values import NO_USAGE, Denial, Usage
from tri.engines.denials import denials_in
from tri.engines.policy import Policy
from tri.frozen import Frozen
from tri.specs.settings import ApprovalMode
from tri.text import one_line

# What a builder may do: change files; only read them; read them and run commands; or only search the web.
Access = Literal["write", "read", "measure", "web"]
Json = dict[str, Any]

_REFUSALS_TOLERATED = 2  # a CLI that is refreshing its token may be refused this often
_MOST_DENIALS = 20
_VARYING = re.compile(r"[\w./-]*\d[\w./-]*")  # ids, times, counts and slots' paths
_MODEL_PREFIX = re.compile(r"^.*/|^(\w+\.)*anthropic\.")
_MODEL_SUFFIX = re.compile(r"(-v\d+:\d+|[-@]\d{8}|-\d{4}-\d\d-\d\d|-latest|\[\w+\])+$")


class Launch(Frozen):
    """What one start of a builder asks of its engine."""

    tree: Path  # the folder that the builder starts in
    root: Path | None = None  # the top of its repository, if that is another folder
    env: Mapping[str, str] = field(default_factory=dict)
    mode: ApprovalMode = "auto-edit"
    access: Access = "write"
    sandbox: Policy | None = None  # None if the builder is not confined
    model: str | None = None
    thread: str | None = None  # the conversation to continue
    allow: tuple[str, ...] = ()  # commands that the user allows, with any arguments
    checks: tuple[str, ...] = ()  # the commands that will judge the work, which the builder may run too
    readable: tuple[Path, ...] = ()  # folders outside the tree that the prompt points to
    schema: Path | None = None  # a JSON Schema that the answer must fit
    policy: Path | None = None  # where the engine may write a file of rules for its CLI
    allowance: float | None = None  # the dollars that it may spend
    args: tuple[str, ...] = ()  # further arguments, from tri.yaml


class Login(Frozen):
    ok: bool
    detail: str  # who pays, or what to do


@dataclass
class Transcript:
    """What a builder has said so far. This base class takes every line as plain text."""

    earlier: Usage = NO_USAGE  # what the conversation had used before this attempt
    sandbox: Policy | None = None  # what confines the builder, which explains its commands' errors
    thread: str | None = None  # the conversation's id
    model: str | None = None
    usage: Usage = NO_USAGE
    cost: float | None = None
    message: str = ""  # the builder's latest answer
    action: str = ""  # what it is doing now
    denied: list[Denial] = field(default_factory=list)  # what it tried and was not allowed to do
    commands: set[str] = field(default_factory=set)  # the ids of its commands that are still running
    finished: bool = False  # the turn is over, whether or not the process is
    quota: tuple[Window, ...] = ()
    retrying: Failure | None = None  # the provider's error that the CLI is waiting out
    throttled: bool = False  # the CLI has met a rate limit
    delay: float = 0  # seconds that the CLI has said it will wait before it asks again
    refusals: list[Failure] = field(default_factory=list)  # refused credentials, since the model last answered

    def feed(self, line: bytes) -> str:
        """Take in a line of stdout, and return it as a person would want to read it."""
        return line.decode(errors="replace")

    def follow(self, env: Mapping[str, str], since: float) -> bool:
        """Read what the CLI reports elsewhere than on stdout. Returns whether there was anything new."""
        return False

    def deny(self, denial: Denial) -> None:
        if denial not in self.denied and len(self.denied) < _MOST_DENIALS:
            self.denied.append(denial)

    def read_output(self, output: str) -> None:
        """Note what the output of one of the builder's commands shows that the sandbox denied."""
        for denial in denials_in(output, self.sandbox) if self.sandbox else ():
            self.deny(denial)

    @property
    def hopeless(self) -> Failure | None:
        """The failure that the CLI keeps retrying, if no retry can cure it."""
        return self.refusals[-1] if len(self.refusals) > _REFUSALS_TOLERATED else None

    @property
    def succeeded(self) -> bool:
        """Whether the CLI's own last word was a clean result."""
        return self.finished and self.verdict(0, "") is None

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        """How the builder failed, or None if it did not."""
        if exit_code == 0:
            return None
        signalled = exit_code < 0 or 128 < exit_code <= 192
        last_line = one_line(stderr.strip().rpartition("\n")[2])
        detail = f"code {exit_code}: {last_line}" if last_line else f"code {exit_code}"
        return Failure(Kind.CRASHED if signalled else Kind.EXIT, detail)


class EventTranscript(Transcript, ABC):
    """The transcript of a CLI that prints one JSON event a line."""

    def feed(self, line: bytes) -> str:
        try:
            return self.read(from_json(line))
        except (ValueError, LookupError, TypeError, AttributeError):  # not an event, or of a shape unknown to tri
            return ""

    @abstractmethod
    def read(self, event: Json) -> str:
        """Take in an event, and return it as a person would want to read it."""

    def unfinished(self, exit_code: int, stderr: str) -> Failure:
        """The failure of a CLI that ended without giving a result."""
        lines = [line for line in stderr.splitlines() if line.strip() and not line.lower().startswith(("warning", "⚠"))]
        errors = [line for line in lines if line.lower().startswith("error")]
        detail = f"code {exit_code} with no result"
        if lines:
            detail += f": {errors[0] if errors else lines[-1]}"
        refused_to_start = self.thread is None and exit_code in (1, 2)
        return engine_failure(Kind.EXIT if refused_to_start else Kind.CRASHED, one_line(detail))


class Engine(ABC):
    """The rest of tri asks about these capabilities, and never about an engine's name."""

    install_hint: ClassVar[str] = "check its command in tri.yaml"
    tested_version: ClassVar[str] = ""  # of its CLI
    converses: ClassVar[bool] = True  # it prints events, counts tokens, and can continue a conversation
    reports_cost: ClassVar[bool] = False
    reports_quota: ClassVar[bool] = False  # to a subscriber
    takes_schema: ClassVar[bool] = False  # it is handed an answer's schema by a flag, so the prompt need not state it
    # Whether a `command` under this engine's name says where its CLI is. If not, it makes a user's own engine.
    command_is_its_path: ClassVar[bool] = False
    has_sandbox: ClassVar[bool] = False  # it confines its own commands; if not, tri confines the whole CLI
    needs_sandbox: ClassVar[bool] = False  # it has no other restraint, so only `sandbox: off` lets it run without one
    keeps_users_rights: ClassVar[bool] = False  # it is never confined
    home_variable: ClassVar[str] = ""  # the variable that moves the folder with its login and settings
    personal_instructions: ClassVar[str] = ""  # a file of instructions that a user keeps out of git
    skills_folder: ClassVar[str] = ".agents/skills"  # where in a project it looks for skills
    env: ClassVar[Mapping[str, str]] = {}  # variables that its builders get

    @abstractmethod
    def arguments(self, launch: Launch) -> list[str]:
        """The command line after the program. The prompt comes on stdin."""

    @abstractmethod
    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript: ...

    def variables(self, launch: Launch, env: Mapping[str, str]) -> dict[str, str]:
        """What the CLI can be told only through its environment."""
        return {}

    def keys(self, env: Mapping[str, str]) -> tuple[str, ...]:
        """The variables that hold this engine's credentials."""
        return ()

    def credential_files(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        """Where the CLI keeps its login, which confined commands do not see."""
        return ()

    def state_folders(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        """What a CLI with no sandbox of its own must be able to write while tri confines it."""
        return ()

    def sandbox_fault(self, program: list[str], env: Mapping[str, str], bubblewrap_fault: str | None) -> str | None:
        """Why the CLI's own sandbox cannot start here, with the cure."""
        return None

    def limits(self, launch: Launch) -> list[str]:
        """Sentences for the prompt, on what a builder that changes files cannot do, beyond what the policy says."""
        if self.keeps_users_rights or launch.mode == "full-auto":
            return []
        commands = ", ".join(f"`{command}`" for command in dict.fromkeys((*launch.allow, *launch.checks)))
        return [f"The project's commands that you may run, and no others: {commands or 'none'}."]

    def login(self, program: list[str], env: Mapping[str, str]) -> Login:
        """Who pays, as far as can be told without spending anything."""
        return Login(True, "")

    def objection(self, mode: ApprovalMode, env: Mapping[str, str]) -> str | None:
        """Why the engine will not run in this mode here."""
        return None

    def is_model(self, asked: str, answered: str) -> bool:
        """Whether the model that answered is the one that was asked for."""
        return bare_model(asked) == bare_model(answered)

    def is_litter(self, path: str) -> bool:
        """Whether a new file is one that the CLI leaves behind when it is stopped, and so no part of the work."""
        return False

    def tidy(self, folder: Path) -> None:
        """Remove what the CLI's sandbox leaves in the builder's folder."""
        return

    def personal_files(self, checkout: Path, folder: Path) -> list[Path]:
        """The user's own instructions for work in a folder of the checkout: relative paths, outermost first."""
        names = (place / self.personal_instructions for place in reversed([folder, *folder.parents]))
        return [name for name in names if os.path.isfile(checkout / name)]

    def user_skills(self, env: Mapping[str, str]) -> Path:
        """Where it looks for the skills that serve all of a user's projects."""
        return home_in(env) / self.skills_folder


def engine_failure(kind: Kind, detail: str, retry_at: float | None = None) -> Failure:
    """An error that a CLI reported. One of no known class gets a signature, by which other tasks' can be matched."""
    signature = _VARYING.sub("#", detail) if kind is Kind.EXIT else ""
    return Failure(kind, detail, retry_at=retry_at, signature=signature)


def subject_of(given: Json) -> str:
    """What a tool call is about, from its arguments as any of the CLIs names them."""
    keys = ("command", "file_path", "filePath", "pattern", "dir_path", "url", "query")
    return next((str(given[key]) for key in keys if key in given), "")


def bare_model(name: str) -> str:
    """A model's name without a provider's prefix, a date or a version."""
    return _MODEL_SUFFIX.sub("", _MODEL_PREFIX.sub("", name.lower()))


def home_in(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def ask(argv: Sequence[str], env: Mapping[str, str]) -> subprocess.CompletedProcess[str] | None:
    """Put a quick question to a CLI. None if it cannot be started, or does not answer."""
    try:
        return subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=15
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
