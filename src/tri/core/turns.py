"""Tasks that have lost a race to land take turns, so that each does its work again only once.

A contender is a task that conflicted in some files, or that passed the gate alone but not beside newer work. It stays
one until it lands. Meanwhile other work on those files is held out of the queue, or it would win the next race too.
"""

from tri.core.state import State
from tri.core.task import Status, Task

# A red gate names no file to keep clear. So a task that has lost this many such races has all other work held for it.
MOST_LOST_GATES = 2


def must_wait(state: State, task: Task, now: float) -> bool:
    """Whether it is too soon for a task to start, as it would only lose again."""
    if task.id not in state.contenders or task.has_turn:
        return False
    if any(other in state.queue for other in task.lost_to):
        return True
    return any(_is_using_its_turn(state, other, now) and _compete(task, other) for other in state.contenders.values())


def contested_files(state: State) -> frozenset[str]:
    if not _is_holding(state):
        return frozenset()
    return frozenset(path for task in state.contenders.values() for path in task.contested)


def is_held(state: State, task: Task) -> bool:
    """Whether checked work is known to have to wait before it joins the queue."""
    if task.has_turn or not _is_holding(state):
        return False
    return task.id in state.held or any(other.lost_gates >= MOST_LOST_GATES for other in state.contenders.values())


def _is_holding(state: State) -> bool:
    """With nothing running and nothing queued, no contender is able to start, and holding work would stall the run."""
    return bool(state.contenders) and bool(state.queue or state.count(Status.RUNNING) or _has_turn_landing(state))


def _has_turn_landing(state: State) -> bool:
    return any(task.has_turn and task.status is Status.LANDING for task in state.contenders.values())


def _is_using_its_turn(state: State, task: Task, now: float) -> bool:
    """One that waits for a delay, its engine, a dependency or the user lets the next go ahead."""
    if not task.has_turn or task.status is not Status.PENDING:
        return task.has_turn
    if ("approval_needed", task.id) in state.attention:
        return False
    return task.is_ready and max(task.not_before, state.back_at(task.engine, state.lane(task))) <= now


def _compete(task: Task, other: Task) -> bool:
    return bool(task.contested & other.contested or (task.lost_gates and other.lost_gates))
