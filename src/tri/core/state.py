"""A run's state, with the indexes that keep each step's cost independent of the run's size."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tri.core import graph
from tri.core.endings import Ending
from tri.core.failures import Failure
from tri.core.task import RUN_ENGINE, SETTLED, Status, Task
from tri.core.values import NO_USAGE, Config, Origin, Usage
from tri.specs.model import TaskSpec

QueueEntry = tuple[bool, int, int, int, str]  # (is new, -rank, index, version, id): the smallest starts first


@dataclass(slots=True)
class EngineState:
    queue: list[QueueEntry] = field(default_factory=list)  # a heap of the tasks that could start now
    paused_until: float = 0
    throttled_at: float = 0
    throttled_until: float = 0
    width: int | None = None  # as narrowed by rate limits
    retired: Failure | None = None

    def is_out(self, now: float) -> bool:
        return self.retired is not None or self.paused_until > now


@dataclass(slots=True, eq=False)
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
    conflicts: dict[str, set[str]] = field(default_factory=dict)
    engines: dict[str, EngineState] = field(default_factory=dict)
    delayed: dict[str, Task] = field(default_factory=dict)  # backing off
    slots: dict[int, Task] = field(default_factory=dict)

    attention: dict[tuple[str, str], int] = field(default_factory=dict)  # (reason, task or engine) -> its number
    attention_count: int = 0
    usage: Usage = NO_USAGE
    cost: float = 0  # as far as it is known
    unpriced_tokens: int = 0
    uncharged_tokens: int = 0  # under --max-cost, of builders that were killed before they named their cost
    finished: Counter[tuple[bool, Status]] = field(
        default_factory=Counter
    )  # (by an agent's doing, how), since a resume

    gate_runs: int = 0
    gating: bool = False
    green: set[str] = field(default_factory=set)  # commits that passed the gate
    deliveries: dict[str, str] = field(default_factory=dict)  # by target, the tip that it was last given
    applied_to: str = ""  # the latest target
    must_catch_up: bool = False  # its tasks' fates follow from commits that its branch does not have yet
    earlier_messages: dict[str, str] = field(default_factory=dict)  # final messages of tasks that earlier runs landed
    unchanged: dict[str, Task] = field(default_factory=dict)  # accepted with nothing to change
    warnings: list[str] = field(default_factory=list)
    records: dict[str, Any] = field(default_factory=dict)
    has_repaired: bool = False  # a red gate, since the last resume
    is_latest: bool = True  # of its folder's runs; only a reader knows otherwise
    stopping: Ending | None = None
    ending: Ending | None = None

    @property
    def branch(self) -> str:
        return f"tri/{self.run_id}"

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def has_unapplied_commits(self) -> bool:
        return self.tip != self.base and self.tip not in self.deliveries.values()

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
        """It stands still once the run has ended."""
        return self.now if self.ending else now

    def elapsed(self, now: float) -> float:
        return max(0.0, self.clock(now) - self.started - self.idle)

    def engine(self, name: str) -> EngineState:
        if name not in self.engines:
            self.engines[name] = EngineState()
        return self.engines[name]

    def engine_for(self, spec: TaskSpec) -> str:
        """A task's own engine, as against a fallback."""
        return (spec.engine or self.config.settings.engine or "") if spec.is_agent else RUN_ENGINE

    @property
    def spent(self) -> float:
        """What counts against --max-cost. Uncharged tokens count at the run's average price."""
        return self.cost * (1 + self.uncharged_tokens / max(1, self.usage.total - self.unpriced_tokens))

    def raise_attention(self, reason: str, subject: str) -> None:
        if (reason, subject) not in self.attention:
            self.attention[reason, subject] = self.attention_count = self.attention_count + 1

    def set_status(self, task: Task, status: Status) -> None:
        self.by_status[task.status].pop(task.id, None)
        self.by_status[status][task.id] = task
        task.status = status
        task.version += 1
        self.delayed.pop(task.id, None)
        self.unchanged.pop(task.id, None)
        self.attention.pop(("failed", task.id), None)
        self.attention.pop(("approval_needed", task.id), None)
        if status in (*SETTLED, Status.FAILED, Status.BLOCKED):
            self.attention.pop(("token_budget_exceeded", task.id), None)
            self.release_slot(task)

    def release_slot(self, task: Task) -> None:
        if task.slot is not None:
            del self.slots[task.slot]
            task.slot = None

    def enqueue(self, task: Task) -> None:
        """Put a pending task where the scheduler will find it, if nothing but a slot is missing."""
        if task.status is not Status.PENDING or task.unmet:
            return
        if task.spec.needs_approval and not task.approved:
            self.raise_attention("approval_needed", task.id)
            return
        if task.not_before > self.now:
            self.delayed[task.id] = task
        if self.engine(task.engine).is_out(self.now):  # if that is a fallback, its own engine may be back first
            task.engine = self.engine_for(task.spec)
        task.version += 1
        heapq.heappush(
            self.engine(task.engine).queue, (task.slot is None, -task.rank, task.index, task.version, task.id)
        )

    def succeed(self, task: Task) -> None:
        self.set_status(task, Status.SUCCESS)
        for dependant in map(self.tasks.__getitem__, self.dependants.get(task.id, ())):
            dependant.unmet -= 1
            self.enqueue(dependant)

    def fail(self, task: Task) -> None:
        self.set_status(task, Status.FAILED)
        if task.spec.question is None:  # a protocol goes on without an absent member
            self.raise_attention("failed", task.id)
        frontier = [task.id]
        while frontier:
            for dependant in map(self.tasks.__getitem__, self.dependants.get(frontier.pop(), ())):
                if dependant.status is Status.PENDING:
                    self.set_status(dependant, Status.BLOCKED)
                    frontier.append(dependant.id)

    def reindex(self) -> None:
        """Work out all that follows from the graph, after a change to it."""
        ordered = graph.in_order(task.spec for task in self.tasks.values())
        ranks = graph.ranks(ordered)
        self.dependants, self.conflicts = {}, {}
        for engine in self.engines.values():
            engine.queue.clear()
        for spec in ordered:
            task = self.tasks[spec.id]
            task.needs = self._needs(spec)
            needs = [self.tasks[need].status for need in task.needs]
            task.rank, task.unmet = ranks[spec.id], sum(status is not Status.SUCCESS for status in needs)
            for need in task.needs:
                self.dependants.setdefault(need, []).append(spec.id)
            for rival in spec.conflicts_with:
                self.conflicts.setdefault(spec.id, set()).add(rival)
                self.conflicts.setdefault(rival, set()).add(spec.id)
            if task.status in (Status.PENDING, Status.BLOCKED):
                status = Status.BLOCKED if Status.FAILED in needs or Status.BLOCKED in needs else Status.PENDING
                if status is not task.status:
                    self.set_status(task, status)
                self.enqueue(task)

    def _needs(self, spec: TaskSpec) -> tuple[str, ...]:
        """Skipping the middle of a chain must not let its end start before its beginning."""
        direct = (self.tasks[need] for need in spec.depends_on if need in self.tasks)
        groups = (need.needs if need.status is Status.SKIPPED else (need.id,) for need in direct)
        return tuple({need: None for group in groups for need in group})
