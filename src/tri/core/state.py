"""A run's state, with the indexes that keep each step's cost independent of the run's size.

Only the reducer changes it: `reduce`, with the `transitions` and `*_steps` modules that it calls.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tri.core import ladder
from tri.core.endings import Ending
from tri.core.events import ApplyRequested, BranchRewritten
from tri.core.failures import Failure
from tri.core.quota import Window
from tri.core.task import Status, Task
from tri.core.values import NO_USAGE, Config, Origin, Usage, Work
from tri.specs.agents import Agent

GATE = ""  # stands for the gate where a task's id is expected
NO_COMMIT = ""  # what the gate runs on in a run in place
LONG_PAUSE = 6 * 3600  # seconds of an engine's pause that want attention
# Who should make a task's next attempt, or None if that only runs checks. One model may be paused alone, so the tasks
# of each lane queue apart.
Lane = Agent | None
ReadyEntry = tuple[bool, int, int, int, str]  # (is new, -rank, index, version, id): the smallest starts first


def pause_label(engine: str, model: str | None) -> str:
    return engine if model is None else f"{engine}:{model or 'default'}"


@dataclass(slots=True, eq=False, repr=False)
class EngineState:
    pauses: dict[str | None, float] = field(default_factory=dict)  # by model, or None for all of them: until when
    paused_by_choice: bool = False
    quota: tuple[Window, ...] = ()
    has_answered: bool = False  # so it has reported its quota, if it ever will
    unknown_errors: list[tuple[str, str]] = field(default_factory=list)  # (signature, task), since it last built
    throttled_at: float = 0
    throttled_until: float = 0
    width: int | None = None  # as narrowed by rate limits
    retired: Failure | None = None

    def back_at(self, model: str | None = None) -> float:
        """When it can be used again, which is never once it is retired."""
        return math.inf if self.retired else max(self.pauses.get(None, 0), self.pauses.get(model, 0))


@dataclass(slots=True, eq=False, repr=False)
class State:
    run_id: str
    config: Config
    origin: Origin
    first_base: str  # the user's commit that the run started from
    base: str  # the one that its branch grows from now
    tip: str
    started: float
    now: float  # the time of the last event
    idle: float = 0  # seconds since the start with no dispatcher awake

    tasks: dict[str, Task] = field(default_factory=dict)
    tasks_seen: int = 0
    by_status: dict[Status, dict[str, Task]] = field(default_factory=lambda: {status: {} for status in Status})
    dependants: dict[str, list[str]] = field(default_factory=dict)
    conflicts: dict[str, set[str]] = field(default_factory=dict)  # by task, those that may not run beside it
    engines: dict[str, EngineState] = field(default_factory=dict)
    ready: dict[tuple[str, Lane], list[ReadyEntry]] = field(default_factory=dict)  # by engine and lane, a heap
    delayed: dict[str, Task] = field(default_factory=dict)  # backing off
    slots: dict[int, Task] = field(default_factory=dict)
    interruptions: dict[str, Failure] = field(default_factory=dict)  # running tasks that should stop, and why
    has_started: bool = False  # any attempt at all

    attention: dict[tuple[str, str], int] = field(default_factory=dict)  # (reason, task or engine) -> its number
    attention_count: int = 0
    usage: Usage = NO_USAGE
    cost: float = 0  # as far as it is known
    unpriced_tokens: int = 0
    uncharged_tokens: int = 0  # under --max-cost, of builders that were killed before they named their cost
    # How tasks have finished since the last resume, keyed by (whether an agent is answerable for it, status).
    finished: Counter[tuple[bool, Status]] = field(default_factory=Counter)
    has_broken_hook: bool = False  # until a resume or a retry

    queue: dict[str, str] = field(default_factory=dict)  # the merge queue: by task, a chain of commits on `tip`
    lineage: set[str] = field(default_factory=set)  # commits that the end of the queue is known to descend from
    contenders: dict[str, Task] = field(default_factory=dict)  # tasks that have lost a race to land
    held: set[str] = field(default_factory=set)  # checked tasks that change a file which a contender needs

    gate_runs: int = 0
    gating: bool = False
    gate_started: float = 0
    gate_seconds: float = 0  # how long its last green run took
    gate_command: str = ""  # what the gate is running, as `KIND: COMMAND`
    gate_command_started: float = 0
    base_passed_before: bool = False  # so the first gate is put off until a task would be blamed
    green: dict[str, bool] = field(default_factory=dict)  # commits that passed the gate -> with no attempt running
    red: dict[str, list[Failure]] = field(default_factory=dict)  # by commit, each time that it failed the gate
    alone: str | None = None  # the task, or GATE, that has had the machine to itself since it started
    flakes: Counter[str] = field(default_factory=Counter)  # commands that were red, then green on the same files
    has_repaired: bool = False  # a task has been added to mend a red gate, since the last resume

    proofs_due: dict[str, Work] = field(default_factory=dict)  # by landed task, the work as its builder left it
    proving: dict[str, int] = field(default_factory=dict)  # by task, the slot in which its proof is running

    deliveries: dict[str, str] = field(default_factory=dict)  # by target, the tip that it was last given
    applied_to: str = ""  # the latest target
    applied_ungated: bool = False
    apply_request: ApplyRequested | None = None  # while `tri apply` is at work
    is_catching_up: bool = False  # it has yet to see whether the user has committed since it last ran
    must_catch_up: bool = False  # the user's commits have landed or undone some of its tasks, so it needs them
    proposed_rebase: BranchRewritten | None = None
    pull_request: str = ""  # its address
    pull_request_problem: str = ""
    obstacle: str = ""  # why the work could not be applied

    earlier_messages: dict[str, str] = field(default_factory=dict)  # final messages of tasks that earlier runs landed
    unchanged: dict[str, Task] = field(default_factory=dict)  # accepted with nothing to change
    revision_keys: dict[str, str] = field(default_factory=dict)  # by the key of `events.Revised`, its task
    left_out: dict[str, str] = field(default_factory=dict)  # the plan's open work that is not in the run -> why
    warnings: list[str] = field(default_factory=list)
    records: dict[str, Any] = field(default_factory=dict)  # a protocol's own facts
    orphans: frozenset[str] = frozenset()  # tasks whose builders are still at work, though the dispatcher has died
    is_latest: bool = True  # among its task folder's runs
    ruling: Ending | None = None  # how a protocol says that the run ends
    stopping: Ending | None = None
    ending: Ending | None = None

    @property
    def head(self) -> str:
        """The end of the merge queue, or the tip if that is empty."""
        return next(reversed(self.queue.values()), self.tip)

    @property
    def gates_landings(self) -> bool:
        return self.config.gates_each or self.has_repaired

    def is_queued_commit(self, commit: str) -> bool:
        return commit in self.queue.values()

    @property
    def branch(self) -> str:
        return f"tri/{self.run_id}"

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def has_unapplied_commits(self) -> bool:
        return self.tip != self.base and self.tip not in self.deliveries.values()

    @property
    def must_deliver(self) -> bool:
        """A branch that was named must get every task, also those that had landed before this run began."""
        if self.config.branch and not self.origin.protocol:
            return self.deliveries.get(self.target) != self.tip
        return self.has_unapplied_commits

    def delivered(self, target: str) -> str:
        """The newest commit of the run's branch that the target was given."""
        return self.deliveries.get(target, self.base)

    @property
    def target(self) -> str:
        return f"refs/heads/{self.config.branch}" if self.config.branch else self.origin.target

    def count(self, *statuses: Status) -> int:
        return sum(len(self.by_status[status]) for status in statuses)

    def having(self, *statuses: Status) -> list[Task]:
        return [task for status in statuses for task in self.by_status[status].values()]

    def clock(self, now: float) -> float:
        """The time as the run sees it, which stands still once the run has ended."""
        return self.now if self.ending else now

    def elapsed(self, now: float) -> float:
        return max(0.0, self.clock(now) - self.started - self.idle)

    def engine(self, name: str) -> EngineState:
        if name not in self.engines:
            self.engines[name] = EngineState()
        return self.engines[name]

    def lane(self, task: Task) -> Lane:
        return None if task.only_checks_next else ladder.next_agent(self.config.settings, task)

    def back_at(self, engine: str, lane: Lane) -> float:
        """When that engine can take a task of that lane."""
        return self.engine(engine).back_at(ladder.agent_on(self.config.settings, engine, lane).model or "")

    @property
    def spent(self) -> float:
        """What counts against --max-cost. Uncharged tokens count at the run's average price."""
        return self.cost * (1 + self.uncharged_tokens / max(1, self.usage.total - self.unpriced_tokens))
