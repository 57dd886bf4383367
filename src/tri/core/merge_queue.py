"""What the merge queue does next: merge what has arrived, gate all of it at once, land it, or find what broke it.

The queue is a chain of commits on top of the run's branch, one a task. Each step follows from that chain and from the
gate's results so far, so a bisection keeps no state of its own.
"""

from collections.abc import Mapping

from tri.core import events as e
from tri.core import gate, policy, turns
from tri.core.actions import Action, Arrival, Busy, LandBatch, MergeBatch
from tri.core.failures import Failure, Kind
from tri.core.state import State
from tri.core.task import Status, Task
from tri.core.values import Verdict
from tri.text import one_line, some

PATIENCE = 2  # lengths of the gate for which it waits for the last tasks


def advance(state: State, busy: Busy, now: float) -> Action | None:
    if busy.broken or not state.count(Status.LANDING):
        return None
    if not busy.landing and (passed := _passed(state)):
        return LandBatch(passed)
    if busy.merging or (state.stopping and state.gates_landings):
        return None
    for task in state.by_status[Status.LANDING].values():
        if task.failure and not task.unmet:  # it failed on ungated work, which has now landed unchanged
            return e.LandingRefused(task.id, task.failure, policy.judge(state, task, task.failure, now))
    if batch := _arrivals(state):
        return batch
    if state.queue and state.gates_landings and not (busy.gate or busy.landing):
        return None if now < gate_due(state) else _gate_or_blame(state)
    return None


def gate_due(state: State) -> float:
    """Once every task has started, the gate waits a little for those that still run.

    Nothing then needs an early landing, and a gate that is under way when the last task ends would hold up the run.
    """
    is_near_the_end = state.count(Status.RUNNING) and not (state.count(Status.PENDING) or state.origin.protocol)
    if not (is_near_the_end and state.queue) or any(commit in state.red for commit in state.queue.values()):
        return 0
    first = state.tasks[next(iter(state.queue))]
    return (first.attempt.ended or 0) + PATIENCE * state.gate_seconds


def _passed(state: State) -> dict[str, str]:
    """The queue up to its last green commit."""
    entries = list(state.queue.items())
    while state.gates_landings and entries and entries[-1][1] not in state.green:
        entries.pop()
    return dict(entries)


def _arrivals(state: State) -> MergeBatch | None:
    contested = turns.contested_files(state)
    arrivals = tuple(
        Arrival(task.id, task.version, task.work, task.work.base in state.lineage, may_be_held=not task.has_turn)
        for task in state.by_status[Status.LANDING].values()
        if task.work and not (task.failure or task.id in state.queue or turns.is_held(state, task))
    )
    return MergeBatch(state.head, arrivals, contested) if arrivals else None


def merged(
    state: State, batch: MergeBatch, result: e.Merged, conflicts: Mapping[str, tuple[str, ...]]
) -> list[e.Event]:
    """The events that follow from a merge. There are none if a task was withdrawn meanwhile, and it is done again."""
    if state.head != batch.onto or any(state.tasks[it.task].version != it.version for it in batch.arrivals):
        return []
    refusals = [
        e.LandingRefused(task_id, Failure(Kind.CONFLICT, one_line(f"in {some(paths, 3)}")), policy.LOST_RACE, paths)
        for task_id, paths in conflicts.items()
    ]
    return [result, *refusals]


def _gate_or_blame(state: State) -> Action:
    """Gate the whole queue. If part of it is known to be red, gate the first half of that part."""
    ids, commits = tuple(state.queue), tuple(state.queue.values())
    first_red = next((position for position, commit in enumerate(commits) if commit in state.red), None)
    if first_red == 0:
        return _judge_first(state, state.tasks[ids[0]], commits[0])
    size = len(commits) if first_red is None else (first_red + 1) // 2
    return gate.run_on(state, commits[size - 1], ids[:size])


def _judge_first(state: State, task: Task, commit: str) -> Action:
    """The first task in the queue is red. Rule out the branch itself, a flake and a lost race before blaming it."""
    assert task.work is not None
    if state.tip not in state.green and not state.has_repaired:
        return gate.check_tip(state)
    own = task.work.commit
    has_raced = task.work.base != state.tip and not task.moved_from  # moved work already holds others' newer work
    if has_raced and own not in state.green and own not in state.red:
        return gate.run_on(state, own, (task.id,), alone=True)
    is_red_by_itself = has_raced and own in state.red
    is_seen_twice = is_red_by_itself and task.work.base in state.green  # once merged, and once on its own base
    failure = state.red[commit][-1] if is_seen_twice else gate.confirmed_failure(state, commit)
    if failure is None:
        return gate.run_on(state, commit, (task.id,))
    if failure.made_fixes and not task.takes_gate_fixes:
        verdict = Verdict("retry", recheck=True)  # in the task's own slot, tri takes the fixes with no builder
    elif task.moved_from or (has_raced and not is_red_by_itself):
        verdict = policy.LOST_RACE
    else:
        verdict = policy.judge(state, task, failure, state.now)
    return e.LandingRefused(task.id, failure, verdict)
