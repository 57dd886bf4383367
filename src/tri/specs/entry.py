"""What a reader hands over: tasks and their statuses as the source states them, before ids are matched."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from tri.specs import limits
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields
from tri.specs.problems import Problems


class State(Enum):
    OPEN = "open"
    STARTED = "already started"
    BLOCKED = "blocked"  # open if the plan says by what
    DONE = "done"
    CANCELLED = "cancelled"
    DEFERRED = "deferred"
    UNKNOWN = "of unknown status"


_WORDS = {
    State.OPEN: "open pending todo new ready backlog planned queued notstarted reopened next "
    "readyfordev readyforagent 待办 未开始",
    State.STARTED: "inprogress doing wip active started ongoing hooked review inreview needsreview 进行中",
    State.BLOCKED: "blocked waiting",
    State.DONE: "done closed complete completed finished resolved merged shipped fixed implemented 完成 已完成 完了",
    State.CANCELLED: "cancelled canceled wontdo wontfix abandoned dropped rejected obsolete duplicate superseded "
    "skipped archive archived tombstone deleted removed retired notneeded 已取消",
    State.DEFERRED: "deferred postponed onhold paused later someday icebox draft pinned outofscope future",
}
DONE_BOXES = frozenset("xX✓✔✅☑")
DONE_KEYS = ("passes", "completed", "done", "complete", "passed", "passing", "isdone", "iscompleted", "implemented")
_STATES = {word: state for state, words in _WORDS.items() for word in words.split()}


def state_of(status: str) -> State:
    """Case, spacing, decoration and a remark do not count: `✅ Done (in March)` is done. No status is open."""
    if not status.strip():
        return State.OPEN
    word = re.split(r"(?<=\w) ?[(（]| [-–—] ", status, maxsplit=1)[0]
    word = unicodedata.normalize("NFKC", word)
    return _STATES.get(re.sub(r"[\W_]", "", word).casefold(), State.UNKNOWN)


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes")


def rank_of(priority: object) -> float:
    """Lower goes first: `1`, `P1` or `high`. A task without a priority goes last."""
    if number := re.fullmatch(r"[pP]?(-?[0-9]{1,9}(?:\.[0-9]+)?)", str(priority)):
        return float(number[1])
    return {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}.get(str(priority).lower(), 1e10)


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
