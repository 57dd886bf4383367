"""What an engine must provide: its capabilities, a command line, and a reader of what that command prints."""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic_core import from_json

from tri.core.failures import Failure, Kind
from tri.core.quota import Window
from tri.core.values import NO_USAGE, Denial, Usage
from tri.engines.denials import denials_in
from tri.engines.errors import engine_failure
from tri.engines.policy import Policy, Rights
from tri.frozen import Frozen
from tri.specs.settings import ApprovalMode
from tri.text import one_line

# What a builder may do: change files; only read them; read them and run commands; or only search the web.
Access = Literal["write", "read", "measure", "web"]
Json = dict[str, Any]
Env = Mapping[str, str]

_REFUSALS_TOLERATED = 2  # a CLI that is refreshing its token may be refused this often
_MOST_DENIALS = 20


class Launch(Frozen):
    """What one start of a builder asks of its engine."""

    tree: Path  # the folder that the builder starts in
    env: Env
    files: Callable[[str], Path]  # by suffix, where the engine may write a file for its CLI
    root: Path | None = None  # the top of its repository, if that is another folder
    mode: ApprovalMode = "auto-edit"
    access: Access = "write"
    sandbox: Policy | None = None  # None if the builder is not confined
    for_commands: Env = field(default_factory=dict)  # variables that name the slot's code, for what the CLI confines
    confinement: tuple[str, ...] = ()  # the words that confine one of the CLI's hooks, as a check is confined
    checkout: Path | None = None  # the same folder as `tree`, in the user's own checkout
    model: str | None = None
    thread: str | None = None  # the conversation to continue
    allow: tuple[str, ...] = ()  # the commands that the user allows, and those that will judge the work
    readable: tuple[Path, ...] = ()  # folders outside the tree that the prompt points to
    schema: Path | None = None  # a JSON Schema that the answer must fit
    allowance: float | None = None  # the dollars that it may spend
    args: tuple[str, ...] = ()  # further arguments, from tri.yaml

    def allowed_commands(self) -> Iterator[tuple[str, bool]]:
        """Each command, and whether arguments may be added to it.

        The CLIs judge each part of a compound command by itself. Such a part takes no arguments: it may be a bare `sh`.
        """
        for command in self.allow:
            parts = [part.strip() for part in re.split(r"&&|\|\||[;|\n]", command) if part.strip()]
            if len(parts) > 1:
                yield from ((part, False) for part in parts)
            yield command, len(parts) == 1


class Login(NamedTuple):
    ok: bool
    detail: str  # who pays, or what to do


class Transcript:
    """What a builder has said so far. This base class takes every line as plain text."""

    sandbox: Policy | None = None  # what confines the builder, which explains its commands' errors
    thread: str | None = None  # the conversation's id
    model: str | None = None
    usage: Usage = NO_USAGE
    cost: float | None = None
    quota: tuple[Window, ...] = ()
    message: str = ""  # the builder's latest answer
    action: str = ""  # what it is doing now
    denied: tuple[Denial, ...] = ()  # what it tried and was not allowed to do
    finished: bool = False  # the turn is over, whether or not the process is
    failure: Failure | None = None  # with which the CLI ended the turn
    retrying: Failure | None = None  # the provider's error that the CLI is waiting out
    delay: float = 0  # seconds that the CLI has said it will wait before it asks again
    throttled: bool = False  # the CLI has met a rate limit
    refusals: int = 0  # of its credentials, since the model last answered

    def __init__(self, earlier: Usage = NO_USAGE) -> None:
        self.earlier = earlier  # what the conversation had used before this attempt
        self.calls: dict[str, tuple[str, str]] = {}  # by id, the tool and subject of each call that is still running
        self.replies: dict[str, Usage] = {}  # by id, where a CLI reports a reply more than once

    def feed(self, line: bytes) -> str:
        """Take in a line of stdout, and return it as a person would want to read it."""
        return line.decode(errors="replace")

    def follow(self, env: Env, since: float) -> bool:
        """Read what the CLI reports elsewhere than on stdout. Returns whether there was anything new."""
        return False

    @property
    def hopeless(self) -> Failure | None:
        """The failure that the CLI keeps retrying, if no retry can cure it."""
        return self.retrying if self.refusals > _REFUSALS_TOLERATED else None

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


class EventTranscript(Transcript):
    """The transcript of a CLI that prints one JSON event a line."""

    cannot_resume: ClassVar[tuple[str, ...]] = ()  # its words on stderr for a conversation that is gone

    def feed(self, line: bytes) -> str:
        with unless_odd():
            return self.read(from_json(line))
        return ""

    def read(self, event: Json) -> str:
        """Take in an event, and return it as a person would want to read it."""
        raise NotImplementedError

    def begin_call(self, call_id: str, tool: str, arguments: Json) -> str:
        self.calls[call_id] = tool, subject_of(arguments)
        self.action = " ".join(self.calls[call_id]).strip()
        return f"> {self.action}"

    def count_reply(self, reply_id: str, usage: Usage) -> None:
        self.usage += usage - self.replies.get(reply_id, NO_USAGE)
        self.replies[reply_id] = usage

    def note_retry(self, failure: Failure) -> None:
        self.retrying, self.action = failure, f"retrying after {failure.kind}"
        self.throttled |= failure.kind is Kind.RATE_LIMIT
        self.refusals += failure.kind is Kind.AUTH

    def note_answer(self) -> None:
        self.retrying, self.refusals, self.delay = None, 0, 0

    def deny(self, denial: Denial) -> None:
        if denial not in self.denied and len(self.denied) < _MOST_DENIALS:
            self.denied += (denial,)

    def read_output(self, output: str) -> None:
        """Note what the output of one of the builder's commands shows that the sandbox denied."""
        for denial in denials_in(output, self.sandbox) if self.sandbox else ():
            self.deny(denial)

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        if self.finished or self.failure:  # whatever its exit code: the checks judge the work
            return self.failure
        if self.thread is None and any(words in stderr for words in self.cannot_resume):
            return Failure(Kind.CONTEXT, "the conversation is gone")
        lines = [line for line in stderr.splitlines() if line.strip() and not line.lower().startswith(("warning", "⚠"))]
        errors = [line for line in lines if line.lower().startswith("error")]
        detail = f"code {exit_code} with no result"
        if lines:
            detail += f": {errors[0] if errors else lines[-1]}"
        refused_to_start = self.thread is None and exit_code in (1, 2)
        return engine_failure(None if refused_to_start else Kind.CRASHED, detail)


class Engine:
    """The rest of tri asks about these capabilities, and never about an engine's name."""

    transcript: ClassVar[type[Transcript]] = Transcript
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
    placeholders: ClassVar[tuple[str, ...]] = ()  # patterns of its sandbox's own files, on which `git add -A` fails
    env: ClassVar[Env] = {}  # variables that its builders get, unless tri.yaml sets them

    def arguments(self, launch: Launch) -> list[str]:
        """The command line after the program. The prompt comes on stdin."""
        return list(launch.args)

    def variables(self, launch: Launch) -> dict[str, str]:
        """What the CLI can be told only through its environment."""
        return {}

    def keys(self, env: Env) -> tuple[str, ...]:
        """The variables that may hold this engine's credentials."""
        return ()

    def keys_for(self, model: str | None, env: Env) -> tuple[str, ...]:
        """Those of them that it needs for this model."""
        return self.keys(env)

    def credential_files(self, env: Env) -> list[Path]:
        """Where the CLI keeps its login, which confined commands do not see."""
        return []

    def own_rights(self, env: Env) -> Rights:
        """What a CLI with no sandbox of its own needs while tri confines it."""
        return {}

    def sandbox_fault(self, program: list[str], env: Env, bubblewrap_fault: str | None) -> str | None:
        """Why the CLI's own sandbox cannot start here, with the cure."""
        return None

    def limits(self, launch: Launch) -> list[str]:
        """Sentences for the prompt, on what a builder that changes files cannot do, beyond what the policy says."""
        if self.keeps_users_rights or launch.mode == "full-auto":
            return []
        commands = ", ".join(f"`{command}`" for command in launch.allow)
        return [f"The project's commands that you may run, and no others: {commands or 'none'}."]

    def login(self, program: list[str], env: Env) -> Login:
        """Who pays, as far as can be told without spending anything."""
        return Login(True, "")

    def objection(self, mode: ApprovalMode, env: Env) -> str | None:
        """Why the engine will not run in this mode here."""
        return None

    def is_model(self, asked: str, answered: str) -> bool:
        """Whether the model that answered is the one that was asked for."""
        return bare_model(asked) == bare_model(answered)

    def tidy(self, launch: Launch) -> None:
        """Remove what a confined builder's CLI needed only while it ran."""

    def personal_files(self, checkout: Path, folder: Path) -> list[Path]:
        """The user's own instructions for work in a folder of the checkout: relative paths, outermost first."""
        names = (place / self.personal_instructions for place in reversed([folder, *folder.parents]))
        return [name for name in names if os.path.isfile(checkout / name)]

    def user_skills(self, env: Env) -> Path:
        """Where it looks for the skills that serve all of a user's projects."""
        return home_in(env) / self.skills_folder


class CommandEngine(Engine):
    """Any program that takes a prompt on stdin, answers on stdout and exits 0 when it has finished."""

    converses = False
    keeps_users_rights = True


def unless_odd() -> contextlib.suppress:
    """Skips what a CLI wrote, if it is missing, is no JSON, or has a shape that tri does not know."""
    return contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError)


def flags(options: Mapping[str, object]) -> list[str]:
    """Those that have a value. The `=` keeps a value from being taken for a flag."""
    return [f"{flag}={value}" for flag, value in options.items() if value]


def subject_of(given: Json) -> str:
    """What a tool call is about, from its arguments as any of the CLIs names them."""
    keys = ("command", "file_path", "filePath", "pattern", "dir_path", "url", "query")
    return next((str(given[key]) for key in keys if key in given), "")


def bare_model(name: str) -> str:
    """A model's name without a provider's prefix, a date or a version."""
    name = re.sub(r"^.*/|^(\w+\.)*anthropic\.", "", name.lower())
    return re.sub(r"(-v\d+:\d+|[-@]\d{8}|-\d{4}-\d\d-\d\d|-latest|\[\w+\])+$", "", name)


def home_in(env: Env) -> Path:
    return Path(env.get("HOME") or Path.home())


def ask(argv: Sequence[str], env: Env) -> subprocess.CompletedProcess[str] | None:
    """Put a quick question to a CLI. None if it cannot be started, or does not answer."""
    try:
        return subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=15
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
