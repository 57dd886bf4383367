"""Which task starts next: the one with the longest remaining path whose engine has room."""

import heapq
import math
from itertools import count

from tri.core import turns
from tri.core.events import AttemptStarted
from tri.core.state import Lane, ReadyEntry, State
from tri.core.task import RUN_ENGINE, UNDER_WAY, Status, Task

WIDEN_EVERY = 60  # seconds without a rate limit that earn an engine one more builder
LANDING_BACKLOG = 16  # tasks that may wait for the gate, or for their turn, before they take up a builder's place


def next_attempt(state: State, now: float) -> AttemptStarted | None:
    room = state.config.concurrency - state.count(Status.RUNNING)
    if room <= 0 or state.stopping or too_many_failures(state):
        return None
    choices = [
        (entry, engine)
        for (name, lane), ready in state.ready.items()
        if ready and (engine := _route(state, name, lane, now)) and (entry := _first_startable(state, ready, now))
    ]
    if not choices:
        return None
    entry, engine = min(choices)
    task = state.tasks[entry[-1]]
    if task.slot is None and not _has_room_for_new(state, task, room, now):
        return None
    allowance = _allowance(state, room) if task.spec.is_agent and not task.only_checks_next else None
    if allowance is not None and allowance <= 0:
        return None
    slot = task.slot or next(slot for slot in count(1) if not (slot in state.slots or slot in state.proving.values()))
    return AttemptStarted(
        task.id, engine, slot, _base(state, task), allowance, task.only_checks_next, task.review.is_due
    )


def slots_needed_first(state: State) -> int:
    """How many slots to prepare while the first gate runs."""
    if state.config.cluster or state.origin.protocol:
        return 0
    return min(state.config.concurrency, sum(map(len, state.ready.values())))


def slots_needed_next(state: State) -> int:
    """A task keeps its slot while it is at the gate, so each running task's successor will want another."""
    config = state.config
    if not (config.gates_each and config.settings.setup) or config.cluster or state.origin.protocol or state.stopping:
        return 0
    successors = min(state.count(Status.RUNNING), state.count(Status.PENDING))
    if not successors or config.concurrency == 1:
        return 0
    if len(state.slots) < 2 * config.concurrency:
        return min(len(state.slots) + successors, 2 * config.concurrency)
    return len(state.slots) + len(state.proving) + 1  # slots take disk, so from here on only one is kept ready


def is_waiting(state: State, now: float) -> bool:
    """Whether time, or an approval, will let something start."""
    if state.stopping or too_many_failures(state):
        return False
    if not state.config.unattended and any(reason == "approval_needed" for reason, _ in state.attention):
        return True
    for name, lane in {(task.engine, state.lane(task)) for task in state.having(Status.PENDING) if not task.unmet}:
        for other in fallbacks(state, name):
            if now < max(state.back_at(other, lane), state.engine(other).throttled_until) < math.inf:
                return True
    return any(task.not_before > now for task in state.delayed.values())


def is_idle(state: State, now: float) -> bool:
    """Whether a run that is not stopping has no task under way, and none that will start."""
    return not (state.stopping or state.count(*UNDER_WAY) or next_attempt(state, now) or is_waiting(state, now))


def too_many_failures(state: State) -> bool:
    if state.origin.protocol:  # it has failures analysed, and rules on them itself
        return False
    failed, succeeded = state.finished[True, Status.FAILED], state.finished[True, Status.SUCCESS]
    return state.has_broken_hook or (failed + succeeded >= 4 and failed > succeeded)


def fallbacks(state: State, name: str) -> list[str]:
    """An engine, then those that stand in for it."""
    names = [name]
    while (other := state.config.settings.for_engine(names[-1]).fallback) and other not in names:
        names.append(other)
    return names


def running_on(state: State, engine: str) -> int:
    return sum(task.engine == engine for task in state.by_status[Status.RUNNING].values())


def _has_room_for_new(state: State, task: Task, room: int, now: float) -> bool:
    """Tasks that wait to land hold a slot each, so they limit how many new ones start."""
    landing = state.count(Status.LANDING)
    if state.config.concurrency == 1:  # one at a time means that each task sees the one before it
        is_backing_off = any(other.not_before > now for other in state.delayed.values())
        sees_all = not landing or (landing == len(state.queue) and _base(state, task) == state.head)
        return sees_all and not is_backing_off
    if not (state.config.gates_each or state.contenders):  # they land within moments, and their slots are reused
        return landing < room
    waiting_for_turn = sum(other.status is Status.PENDING for other in state.contenders.values())
    return landing + waiting_for_turn - LANDING_BACKLOG < room


def _route(state: State, name: str, lane: Lane, now: float) -> str | None:
    """The engine that would take one more of `name`'s tasks of this lane now."""
    if lane is None:
        return name
    for other in fallbacks(state, name):
        if state.back_at(other, lane) <= now:
            width = _width(state, other, now)
            is_full = width is not None and running_on(state, other) >= width
            return None if is_full or state.engine(other).throttled_until > now else other
    return None


def _width(state: State, name: str, now: float) -> int | None:
    """The most builders that an engine may have at once."""
    engine, own = state.engine(name), state.config.settings.for_engine(name)
    is_cli = name != RUN_ENGINE and (own.kind or not own.command)
    if is_cli and state.config.quota_limit(name) and not (engine.quota or engine.has_answered):
        return 1  # only a builder's first reply tells how much of the quota is used
    quiet_minutes = int((now - engine.throttled_at) // WIDEN_EVERY)
    narrowed = engine.width + quiet_minutes if engine.width else None
    return min(filter(None, (narrowed, own.concurrency)), default=None)


def _first_startable(state: State, ready: list[ReadyEntry], now: float) -> ReadyEntry | None:
    passed_over, found = [], None
    while ready and not found:
        *_, version, task_id = ready[0]
        task = state.tasks[task_id]
        if version != task.version:
            heapq.heappop(ready)
        elif task.not_before > now or _must_keep_apart(state, task) or turns.must_wait(state, task, now):
            passed_over.append(heapq.heappop(ready))
        else:
            found = ready[0]
    for entry in passed_over:
        heapq.heappush(ready, entry)
    return found


def _must_keep_apart(state: State, task: Task) -> bool:
    """Whether a task that may not run beside this one has begun."""
    conflicts, shares_folder = state.conflicts.get(task.id, ()), state.config.in_place
    if not (conflicts or shares_folder):
        return False
    for other in state.slots.values():
        if other.id in conflicts or (shares_folder and not _may_share_folder(task, other)):
            # One that is between attempts goes first, unless it waits for a dependency, which might be this task.
            goes_first = task.slot is None and not other.unmet
            if other.status in UNDER_WAY or goes_first:
                return True
    return False


def _may_share_folder(task: Task, other: Task) -> bool:
    """A task that is judged by what changed must not be blamed for, or credited with, another's changes."""
    if task.spec.readonly and other.spec.readonly:
        return True
    return not (task.spec.is_judged_by_changes or other.spec.is_judged_by_changes)


def _allowance(state: State, room: int) -> float | None:
    """Claude reports its cost only when it ends, so the budget is shared out before it is spent."""
    if state.config.max_cost is None:
        return None
    attempts = [task.attempt for task in state.having(Status.RUNNING)]
    promised = sum(max(0.0, (attempt.allowance or 0) - (attempt.progress.cost or 0)) for attempt in attempts)
    return round((state.config.max_cost - state.spent - promised) / min(room, state.count(Status.PENDING)), 9)


def _base(state: State, task: Task) -> str:
    """A task in mid-conversation keeps its files where they were, unless it has cause to move to newer ones."""
    if task.spec.question:
        return task.spec.question.tree
    if task.review.is_due and task.work:
        return task.work.base
    clashed = task.failure is not None and task.failure.handling.moves_to_tip
    if task.slot is not None and not (clashed or task.is_behind or task.is_displaced):
        return task.attempt.base
    if task.unmet:  # it starts early, on as little ungated work as holds all that it needs
        return next(commit for task_id, commit in reversed(state.queue.items()) if task_id in task.needs)
    return state.tip
