"""What a reader hands over: tasks as their source states them, before ids are matched and order is worked out."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tri.specs import limits
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields
from tri.specs.problems import Problems
from tri.specs.status import State, state_of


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
    epic: bool = False  # never work itself: it groups its children, or joins the tasks that it waits for
    for_each: tuple[str, ...] | None = None  # items and globs, as typed
    front: Fields | None = None  # the front matter of a Markdown task
    keyed: bool = True  # False for a Markdown file that neither its keys nor its name show to be a task
    tracked: bool = False  # written for another tool, so it says nothing of what may run beside it
    rank: tuple[float, ...] = ()  # its phase and priority: lower goes first
    background: str = ""  # what the plan says around it, which becomes part of its prompt
    preamble: tuple[str, ...] = ()  # the same, for text that may change while the task stays the same

    @classmethod
    def tracked_as(cls, status: str, spec: TaskSpec, line: int = 1) -> "Entry":
        return cls(spec, line, state=state_of(status), status=status, tracked=True)

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def has_content(self) -> bool:
        return bool(self.spec.run or self.spec.prompt.strip())

    @property
    def is_work(self) -> bool:
        return self.state is not State.DONE and not self.epic


Stages = Sequence[Sequence[Entry]]


@dataclass(slots=True)
class Draft:
    """A plan while it is being read."""

    folder: Path
    format: str = "native"
    tag: str = ""
    known: Collection[str] = ()  # ids that exist outside the plan
    is_checklist: bool = False  # a task's place in the list is all that says what it needs
    entries: list[Entry] = field(default_factory=list)
    orders: list[Stages] = field(default_factory=list)  # in each, a stage waits for the one before it
    prose: list[Stages] = field(default_factory=list)  # the same, read from sentences; these overrule `orders`
    context: list[str] = field(default_factory=list)  # documents for every task
    seen: list[str] = field(default_factory=list)  # the files among which the tasks were looked for
    left_out: dict[str, str] = field(default_factory=dict)  # open work that could not be made a task -> why
    notes: dict[str, list[str]] = field(default_factory=dict)  # a note's words -> what it is about
    unknown_keys: Counter[str] = field(default_factory=Counter)
    elsewhere: dict[str, str] = field(default_factory=dict)  # id in lower case -> its file, which is outside the plan
    repeats: Counter[str] = field(default_factory=Counter)  # how often each id has been given to `own_id`
    problems: Problems = field(default_factory=Problems)

    @property
    def ignored(self) -> tuple[str, ...]:
        used = {entry.spec.file for entry in self.entries}
        return tuple(file for file in self.seen if file not in used)

    def add(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        limits.check_task_count(len(self.entries), entry.spec.file)
        return entry

    def note(self, words: str, *subjects: str) -> None:
        """Adds to the one note that starts with these words and lists its subjects."""
        self.notes.setdefault(words, []).extend(subjects)

    def refuse(self, entry: Entry, cause: str, line: int = 0) -> None:
        self.problems.add(entry.spec.file, line or entry.line, cause)

    def own_id(self, name: str) -> str:
        """In a list, tasks that share an id are told apart by their place: the second `T5` is `T5#2`."""
        self.repeats[name] += 1
        if self.repeats[name] == 1:
            return name
        self.note("different tasks share an id, so the later ones end in #2, #3...", name)
        return f"{name}#{self.repeats[name]}"

    def in_turn(self, entries: Iterable[Entry]) -> None:
        self.orders.append([[entry] for entry in entries])

    def in_turn_if_unlinked(self) -> None:
        """Runs the tasks in turn if the plan states no dependency at all, which does not show them independent."""
        if any(entry.spec.depends_on or entry.blocks for entry in self.entries if entry.state is not State.CANCELLED):
            return
        parents = {entry.parent for entry in self.entries}
        work = [entry for entry in self.entries if entry.is_work and entry.id not in parents]
        self.in_turn(sorted(work, key=lambda entry: entry.rank))
        if len(work) > 1:
            self.note("the plan states no dependencies, so its tasks run in turn: by priority, then as listed")

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)

    def add_context(self, paths: Iterable[Path]) -> None:
        self.context += [self.name(path) for path in paths if os.path.isfile(path)]
