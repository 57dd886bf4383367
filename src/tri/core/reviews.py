"""What is known about a task's work beyond its passing checks. The fields are part of the journal's format."""

from dataclasses import dataclass
from enum import StrEnum, auto


@dataclass(frozen=True, slots=True)
class Examination:
    """What an agent's work does to the tests and whatever else judges it."""

    concerns: tuple[str, ...] = ()  # why a reviewer must see it, as `path: what was done`
    added: int = 0  # tests
    changed: int = 0
    removed: int = 0
    output: str = ""  # the end of each passing check's output


@dataclass(frozen=True, slots=True)
class Finding:
    blocking: bool
    location: str
    problem: str

    def __str__(self) -> str:
        return f"{self.location}: {self.problem}" if self.location else self.problem


class Proof(StrEnum):
    """How a task's `verify` fared on the starting code with only the task's tests added."""

    RED = auto()  # so it is the task's work that made it pass
    GREEN = auto()  # so its passing proves nothing
    UNKNOWN = auto()  # it could not be run there
