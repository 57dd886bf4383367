"""What every protocol has: its arguments, its roles, a program and a result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from tri.core.endings import Ending
from tri.protocols.evidence import Access
from tri.protocols.members import Roster, Seat
from tri.protocols.panel import Panel
from tri.protocols.snapshot import Snapshot
from tri.specs.settings import Settings


class Arguments(BaseModel):
    """What the user asked of a protocol. It is journalled, so it may only gain fields, with defaults."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    may_change_on_resume: ClassVar[tuple[str, ...]] = ()  # the fields that no question depends on

    subject: str = ""  # the goal, question, problem or request
    engine: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    web: bool = False
    timeout: float = 1200

    @property
    def paths(self) -> tuple[str, ...]:
        """The files and folders that members must see, whether or not they are in the repository."""
        return self.context

    @property
    def builds(self) -> bool:
        """Whether the run also has builders, whose work lands."""
        return False

    @property
    def research_access(self) -> Access:
        return "web" if self.web else "read"


@dataclass(frozen=True)
class RoleCalls:
    """A line of `--dry-run`."""

    seat: Seat
    most_calls: int


@dataclass(frozen=True)
class Invocation:
    """Where a protocol was started, and with whom."""

    cwd: Path  # the folder that typed paths are relative to
    root: Path  # the checkout; outside git, the working folder
    members: Roster
    settings: Settings
    shown: dict[str, str]  # by each path as it was typed, its path in the snapshot


Args = TypeVar("Args", bound=Arguments)


class Protocol(ABC, Generic[Args]):
    name: ClassVar[str]
    arguments_type: ClassVar[type[Arguments]]
    # After `--feedback`, whether the earlier passes are replayed from the journal in order to rebuild what they found.
    # A protocol that keeps that elsewhere runs only its latest pass.
    replays_passes: ClassVar[bool] = False
    panel: Panel  # set once the run is live

    def __init__(self, args: Args, invocation: Invocation) -> None:
        """Raises a Refusal if the arguments are not sound. Writes nothing."""
        self.args, self.invocation, self.members = args, invocation, invocation.members

    @property
    def needs_subject(self) -> bool:
        return True

    @property
    def runs_commands(self) -> bool:
        """Whether anyone runs the project's commands, so that worktrees need its `setup`."""
        return self.args.builds

    def check(self, snapshot: Snapshot | None) -> None:
        """Raises a Refusal if a new run should not start. A dry run has no snapshot."""
        return

    def reuse_key(self, snapshot: Snapshot) -> str | None:
        """Two runs with the same key may share a report. None if reports are never shared."""
        return None

    @abstractmethod
    def roles(self) -> list[RoleCalls]: ...

    @abstractmethod
    async def run(self) -> Ending | None:
        """Make one pass. With None, the run ends as a dispatch would, and applies what has landed."""

    @abstractmethod
    def result(self) -> dict[str, Any]:
        """What is known so far, for the report and for `--json`. The run may have stopped at any point."""

    def after_report(self) -> None:
        """Called each time that the run has ended and its report is written."""
        return
