"""Which task starts next: the one with the longest remaining path whose engine has room."""

import heapq
from collections.abc import Iterator
from itertools import count

from tri.core.events import AttemptStarted
from tri.core.state import QueueEntry, State
from tri.core.task import UNDER_WAY, Status, Task

WIDEN_EVERY = 60  # seconds without a rate limit that earn an engine one more builder
LANDING_BACKLOG = 16  # each task that waits for the gate holds a worktree


def next_attempt(state: State, now: float) -> AttemptStarted | None:
    room = _room(state, now)
    if room <= 0 or state.stopping or too_many_failures(state):
        return None
    choices = [
        (entry, engine)
        for name in list(state.engines)
        if (engine := _route(state, name, now)) and (entry := _first_startable(state, name, now))
    ]
    if not choices:
        return None
    entry, engine = min(choices)
    task = state.tasks[entry[-1]]
    allowance = _allowance(state, room) if task.spec.is_agent else None
    if allowance is not None and allowance <= 0:
        return None
    slot = task.slot or next(slot for slot in count(1) if slot not in state.slots)
    return AttemptStarted(task.id, engine, slot, _base(state, task), allowance)


def is_waiting(state: State, now: float) -> bool:
    """Whether time, or an approval, will let something start."""
    if state.stopping or too_many_failures(state):
        return False
    if not state.config.unattended and any(reason == "approval_needed" for reason, _ in state.attention):
        return True
    for name in {task.engine for task in state.having(Status.PENDING) if not task.unmet}:
        usable = [engine for other in fallbacks(state, name) if not (engine := state.engine(other)).retired]
        if any(max(engine.paused_until, engine.throttled_until) > now for engine in usable):
            return True
    return any(task.not_before > now for task in state.delayed.values())


def too_many_failures(state: State) -> bool:
    if state.origin.protocol:  # it has failures analysed, and rules on them itself
        return False
    failed, succeeded = state.finished[True, Status.FAILED], state.finished[True, Status.SUCCESS]
    return failed + succeeded >= 4 and failed > succeeded


def fallbacks(state: State, name: str) -> Iterator[str]:
    """An engine, then those that stand in for it."""
    seen: set[str] = set()
    current: str | None = name
    while current and current not in seen:
        yield current
        seen.add(current)
        current = state.config.settings.for_engine(current).fallback


def running_on(state: State, engine: str) -> int:
    return sum(task.engine == engine for task in state.by_status[Status.RUNNING].values())


def _room(state: State, now: float) -> int:
    config = state.config
    taken, landing = state.count(Status.RUNNING), state.count(Status.LANDING)
    if config.concurrency == 1:  # one at a time means that each task sees the one before it
        return 1 - taken - landing - any(task.not_before > now for task in state.delayed.values())
    return config.concurrency - taken - (max(0, landing - LANDING_BACKLOG) if config.gates_each else landing)


def _route(state: State, name: str, now: float) -> str | None:
    """The engine that would take one more of `name`'s tasks now."""
    if not state.engine(name).queue:
        return None
    for other in fallbacks(state, name):
        engine = state.engine(other)
        if engine.is_out(now):
            continue
        narrowed = engine.width and engine.width + int((now - engine.throttled_at) // WIDEN_EVERY)
        limits = [limit for limit in (narrowed, state.config.settings.for_engine(other).concurrency) if limit]
        full = limits and running_on(state, other) >= min(limits)
        return None if full or engine.throttled_until > now else other
    return None


def _first_startable(state: State, name: str, now: float) -> QueueEntry | None:
    queue, passed_over, found = state.engine(name).queue, [], None
    while queue and not found:
        *_, version, task_id = queue[0]
        task = state.tasks[task_id]
        if version != task.version:
            heapq.heappop(queue)
        elif task.not_before > now or _has_rival(state, task):
            passed_over.append(heapq.heappop(queue))
        else:
            found = queue[0]
    for entry in passed_over:
        heapq.heappush(queue, entry)
    return found


def _has_rival(state: State, task: Task) -> bool:
    """One that is between attempts still counts, unless it waits for a dependency, which might be this task."""
    rivals = state.conflicts.get(task.id, ())
    return bool(rivals or state.config.in_place) and any(
        (other.id in rivals or (state.config.in_place and not _may_share_folder(task, other)))
        and (other.status in UNDER_WAY or (task.slot is None and not other.unmet))
        for other in state.slots.values()
    )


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
    """A task in mid-conversation keeps its files where they were, unless they clash with what has landed since."""
    if task.spec.question:
        return task.spec.question.tree
    clashed = task.failure is not None and task.failure.handling.moves_to_tip
    return task.attempt.base if task.slot is not None and not (clashed or task.is_behind) else state.tip
