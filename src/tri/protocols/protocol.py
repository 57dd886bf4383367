"""What every protocol has: its arguments, its roles, a program and a result."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from tri.core.endings import Ending
from tri.errors import Refusal
from tri.protocols.members import Roster, Seat
from tri.protocols.panel import Panel
from tri.protocols.snapshot import Snapshot
from tri.specs.settings import Settings


class Arguments(BaseModel):
    """What the user asked of a protocol. It is journalled, so it may only gain fields, with defaults."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    subject: str = ""  # the goal, question, problem or request
    engine: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    web: bool = False
    timeout: float = 1200

    @classmethod
    def from_typed(cls, typed: dict[str, Any]) -> Self:
        """From a command's parameters. One that was left out is None, False or empty, whereas 0 was given."""
        given = {key: value for key, value in typed.items() if value or type(value) is int}
        return cls.model_validate({key: given[key] for key in cls.model_fields if key in given})

    @property
    def paths(self) -> tuple[str, ...]:
        """The files and folders that members must see, whether or not they are in the repository."""
        return self.context


Args = TypeVar("Args", bound=Arguments)


@dataclass
class Protocol(ABC, Generic[Args]):
    arguments_type: ClassVar[type[Arguments]]
    # After `--feedback`, whether the earlier passes are replayed from the journal in order to rebuild what they found.
    # A protocol that keeps that elsewhere runs only its latest pass.
    replays_passes: ClassVar[bool] = False

    name: str
    args: Args
    members: Roster
    settings: Settings
    cwd: Path  # the folder that typed paths are relative to
    root: Path  # the checkout; outside git, the working folder
    builds: bool = field(default=False, init=False)  # the run also has builders, whose work lands
    measures: bool = field(default=False, init=False)  # members run the project's commands
    panel: Panel = field(init=False)  # set once the run is live

    @abstractmethod
    def __post_init__(self) -> None:
        """Work out what follows from the arguments, and write nothing."""

    def check(self) -> None:
        """Raises a Refusal if a new run should not start."""
        if not self.args.subject:
            raise Refusal(f"nothing was asked; see `tri {self.name} --help`, or carry on with --resume")

    def check_files(self, snapshot: Snapshot) -> None:
        """The same, once the files that members would see are known."""
        return

    def reuse_key(self, snapshot: Snapshot) -> str | None:
        """Two runs with the same key may share a report. None if reports are never shared."""
        return None

    @abstractmethod
    def roles(self) -> Iterator[tuple[Seat, int]]:
        """For `--dry-run`: each role, and the most calls that it can take."""

    @abstractmethod
    async def run(self) -> Ending | None:
        """Make one pass. With None, the run ends as a dispatch would, and applies what has landed."""

    @abstractmethod
    def result(self) -> dict[str, Any]:
        """What is known so far, for the report and for `--json`. The run may have stopped at any point."""

    def after_report(self) -> None:
        """Called each time that the run has ended and its report is written."""
        return
