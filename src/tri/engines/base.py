"""What an engine must provide: a command line, and a reader of what that prints."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic_core import from_json

from tri.core.failures import Failure, Kind
from tri.core.values import NO_USAGE, Usage
from tri.specs.settings import ApprovalMode
from tri.text import one_line

Access = Literal["write", "read", "measure", "web"]
Json = dict[str, Any]


@dataclass(frozen=True)
class Launch:
    tree: Path
    mode: ApprovalMode = "auto-edit"
    access: Access = "write"
    model: str | None = None
    thread: str | None = None  # the conversation to continue
    allow: tuple[str, ...] = ()  # commands, with any arguments
    checks: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()  # folders outside the tree
    schema: Path | None = None
    allowance: float | None = None
    args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Login:
    ok: bool
    detail: str  # who pays, or what to do


@dataclass
class Transcript:
    """What a builder has said so far. This one knows no events: any line is only text."""

    earlier: Usage = NO_USAGE  # what the conversation had used before this attempt
    thread: str | None = None
    model: str | None = None
    usage: Usage = NO_USAGE
    cost: float | None = None
    message: str = ""
    action: str = ""
    denied: list[str] = field(default_factory=list)
    commands: set[str] = field(default_factory=set)  # those still running
    finished: bool = False  # the turn is over, whether or not the process is
    throttled: bool = False
    delay: float = 0  # seconds that the CLI has said it will wait before it asks again
    refusals: list[Failure] = field(default_factory=list)  # of its credentials, since the model last answered

    def feed(self, line: bytes) -> str:
        """Take in a line of stdout, and return it as a person would want to read it."""
        return line.decode(errors="replace")

    def follow(self, env: Mapping[str, str], since: float) -> bool:
        """Read what the CLI reports elsewhere than on stdout. Returns whether there was anything new."""
        return False

    @property
    def hopeless(self) -> Failure | None:
        """The CLI is retrying what cannot work. A refusal or two may only be a token's refresh."""
        return self.refusals[-1] if len(self.refusals) > 2 else None

    @property
    def succeeded(self) -> bool:
        """Whether the CLI's own last word was a clean result."""
        return self.finished and self.verdict(0, "") is None

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        if exit_code == 0:
            return None
        last = one_line(stderr.strip().rpartition("\n")[2])
        signalled = exit_code < 0 or 128 < exit_code <= 192
        return Failure(Kind.CRASHED if signalled else Kind.EXIT, f"code {exit_code}" + (last and f": {last}"))


class EventTranscript(Transcript, ABC):
    """A transcript of JSON Lines."""

    def feed(self, line: bytes) -> str:
        try:
            return self.read(from_json(line))
        except (ValueError, LookupError, TypeError, AttributeError):  # not an event, or of a shape unknown to tri
            return ""

    @abstractmethod
    def read(self, event: Json) -> str: ...

    def unfinished(self, exit_code: int, stderr: str) -> Failure:
        """The failure of a CLI that ended with no verdict of its own."""
        lines = [line for line in stderr.splitlines() if line.strip() and not line.lower().startswith("warning")]
        last = next((line for line in lines if line.lower().startswith("error")), lines[-1] if lines else "")
        kind = Kind.CRASHED if self.thread or exit_code not in (1, 2) else Kind.EXIT
        return Failure(kind, one_line(f"code {exit_code} with no result" + (last and f": {last}")))


class Engine(ABC):
    install_hint: ClassVar[str] = "check its command in tri.yaml"
    converses: ClassVar[bool] = True  # prints events, and can continue a conversation
    reports_cost: ClassVar[bool] = False
    env: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def arguments(self, launch: Launch) -> list[str]: ...

    @abstractmethod
    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript: ...

    def keys(self, env: Mapping[str, str]) -> tuple[str, ...]:
        """The variables that hold this engine's credentials."""
        return ()

    def login(self, program: list[str], env: Mapping[str, str]) -> Login:
        return Login(True, "")

    def objection(self, mode: ApprovalMode, env: Mapping[str, str]) -> str | None:
        """Why the engine will not run in this mode here."""
        return None
