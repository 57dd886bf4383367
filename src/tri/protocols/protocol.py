"""What every protocol has: a brief, a cast, a program and a result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from tri.core.endings import Ending
from tri.protocols.evidence import Access
from tri.protocols.members import Roster, Seat
from tri.protocols.panel import Panel
from tri.protocols.snapshot import View
from tri.specs.settings import Settings


class Brief(BaseModel):
    """A protocol's own arguments, as they were typed. They are journalled: only ever add fields, with defaults."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    subject: str = ""
    engine: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    web: bool = False
    timeout: float = 1200

    @property
    def paths(self) -> tuple[str, ...]:
        """What members must see, whether or not it is in the repository."""
        return self.context

    @property
    def research(self) -> Access:
        return "web" if self.web else "read"


@dataclass(frozen=True)
class Part:
    """A line of `--dry-run`."""

    seat: Seat
    most_calls: int


@dataclass(frozen=True)
class Scene:
    """Where a protocol was started, and with whom."""

    here: Path  # what typed paths are relative to
    home: Path  # the checkout, or outside git the same as `here`
    members: Roster
    settings: Settings
    shown: dict[str, str]  # each of the brief's paths, as members see it


B = TypeVar("B", bound=Brief)


class Protocol(ABC, Generic[B]):
    name: ClassVar[str]
    brief_type: ClassVar[type[Brief]]
    needs_subject: ClassVar[bool] = True
    builds: ClassVar[bool] = False
    panel: Panel  # once the run is live

    def __init__(self, brief: B, scene: Scene) -> None:
        """Raises a Refusal if the brief is not sound. Writes nothing."""
        self.brief, self.scene = brief, scene

    @property
    def runs_commands(self) -> bool:
        """Whether worktrees need the project's setup."""
        return self.builds

    def check(self, view: View | None) -> None:
        """Refuse to start a new run. A dry run has no view."""
        return

    def reuse_key(self, view: View) -> str | None:
        """Two runs with the same key may share a report."""
        return None

    @abstractmethod
    def cast(self) -> list[Part]: ...

    @abstractmethod
    async def run(self) -> Ending | None:
        """None lets the run apply what has landed."""

    @abstractmethod
    def result(self) -> dict[str, Any]:
        """What is known so far, for the report and for `--json`. The run may have stopped at any point."""
