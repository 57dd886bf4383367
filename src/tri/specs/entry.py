"""What a reader hands over: tasks as their source states them, before ids are matched and order is worked out."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tri.specs import limits
from tri.specs.model import TaskSpec
from tri.specs.problems import Problems
from tri.specs.status import State


@dataclass(slots=True, eq=False)
class Entry:
    """A task or a group of tasks. The ids in `spec` and here are as typed."""

    spec: TaskSpec
    line: int = 1
    edge_line: int = 0  # where the dependencies are stated, if not on `line`
    state: State = State.OPEN
    status: str = ""  # the source's word for the state
    parent: str | None = None
    blocks: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()  # dependencies read from prose: kept only if they name a task and make no cycle
    touches: tuple[str, ...] = ()  # tasks that share one of these do not run together
    alone: bool = False  # nothing runs beside it
    epic: bool = False  # never work itself, even without children

    @property
    def id(self) -> str:
        return self.spec.id


Stages = Sequence[Sequence[Entry]]


@dataclass(slots=True)
class Draft:
    """A plan while it is being read."""

    folder: Path
    format: str = "native"
    entries: list[Entry] = field(default_factory=list)
    orders: list[Stages] = field(default_factory=list)  # in each, a stage waits for the one before it
    context: list[str] = field(default_factory=list)  # documents for every task
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unknown_keys: Counter[str] = field(default_factory=Counter)
    unreadable: set[str] = field(default_factory=set)  # likely ids of broken specs, so that one fault is one error
    problems: Problems = field(default_factory=Problems)

    def add(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        limits.check_task_count(len(self.entries), entry.spec.file)
        return entry

    def in_turn(self, entries: Iterable[Entry]) -> None:
        self.orders.append([[entry] for entry in entries])

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)

    def add_context(self, paths: Iterable[Path]) -> None:
        self.context += [self.name(path) for path in paths if os.path.isfile(path)]
