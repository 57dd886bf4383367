"""The part of the reducer that moves a task from one status to another, and keeps the state's indexes true."""

import heapq
from collections.abc import Iterator

from tri.core import graph, proofs, review_policy
from tri.core.failures import Failure, Kind
from tri.core.schedule import fallbacks
from tri.core.state import Lane, State
from tri.core.task import SETTLED, Status, Task
from tri.specs.model import TaskSpec

_STUCK = (Status.FAILED, Status.BLOCKED)


def raise_attention(state: State, reason: str, subject: str) -> None:
    if (reason, subject) not in state.attention:
        state.attention_count += 1
        state.attention[reason, subject] = state.attention_count


def set_status(state: State, task: Task, status: Status) -> None:
    state.by_status[task.status].pop(task.id, None)
    state.by_status[status][task.id] = task
    task.status = status
    task.version += 1
    state.delayed.pop(task.id, None)
    state.unchanged.pop(task.id, None)
    state.interruptions.pop(task.id, None)
    state.held.discard(task.id)
    state.attention.pop(("failed", task.id), None)
    state.attention.pop(("approval_needed", task.id), None)
    if status in (*SETTLED, *_STUCK):
        state.attention.pop(("token_budget_exceeded", task.id), None)
        _release(state, task)
    if task.id in state.queue:
        if status is Status.SUCCESS:
            _leave_queue(state, task)
        else:
            _cut_queue(state, task.id)


def _release(state: State, task: Task) -> None:
    """Give up a task's slot, and its place among the contenders."""
    if task.slot is not None:
        del state.slots[task.slot]
        task.slot = None
    if state.contenders.pop(task.id, None):
        task.contested, task.lost_gates, task.lost_to, task.has_turn = frozenset(), 0, (), False
        state.held.clear()


def enqueue(state: State, task: Task) -> None:
    """Put a pending task where the scheduler will find it, if nothing but a slot is missing."""
    if task.status is not Status.PENDING:
        return
    lane = state.lane(task)
    task.engine = _engine_to_wait_for(state, task, lane)
    if not task.may_start:
        return
    is_unapproved = task.spec.needs_approval and not (task.approved or task.is_outdated)
    if is_unapproved or review_policy.has_no_reviewer(state, task):
        raise_attention(state, "approval_needed", task.id)
        return
    if task.not_before > state.now:
        state.delayed[task.id] = task
    task.version += 1
    entry = (task.slot is None, -task.rank, task.index, task.version, task.id)
    heapq.heappush(state.ready.setdefault((task.engine, lane), []), entry)


def _engine_to_wait_for(state: State, task: Task, lane: Lane) -> str:
    """A conversation that a fallback has begun stays there, unless that engine is out too."""
    last = task.last_build.engine if task.attempts else task.engine
    if lane is None:
        return last
    has_conversation = task.thread and not task.review.is_due and last in fallbacks(state, lane.engine)
    return last if has_conversation and state.back_at(last, lane) <= state.now else lane.engine


def wait_again(state: State, task: Task) -> None:
    """Have a task that has begun wait for its next attempt."""
    if task.unmet and any(state.tasks[need].status in _STUCK for need in task.needs):
        _block(state, task)
        _block_downstream(state, task)
    else:
        set_status(state, task, Status.CANCELLED if state.stopping else Status.PENDING)
        enqueue(state, task)


def succeed(state: State, task: Task) -> None:
    finished = [task]
    for done in finished:  # grows by the dependants that had nothing to land, and waited only for this
        if done.work and proofs.is_wanted(done):
            state.proofs_due[done.id] = done.work
        done.failure = done.work = None
        done.is_outdated = False
        if done.attempts:  # git may tell of a landing whose attempt's end the journal lost
            done.attempt.ended = done.attempt.ended or state.now
        if done.spec.question is None:
            state.finished[done.spec.is_agent, Status.SUCCESS] += 1
        set_status(state, done, Status.SUCCESS)
        if done.note:
            state.unchanged[done.id] = done
        for dependant in _dependants(state, done):
            dependant.unmet -= 1
            enqueue(state, dependant)
            if dependant.status is Status.LANDING and not (dependant.work or dependant.unmet or dependant.failure):
                finished.append(dependant)


def fail(state: State, task: Task) -> None:
    set_status(state, task, Status.FAILED)
    if task.spec.question is None:  # a protocol goes on without an absent member
        raise_attention(state, "failed", task.id)
    _block_downstream(state, task)


def _block_downstream(state: State, task: Task) -> None:
    stuck = [task]
    for upstream in stuck:  # grows by each task that is blocked
        for dependant in _dependants(state, upstream):
            if dependant.status is Status.PENDING:
                _block(state, dependant)
                stuck.append(dependant)
            elif dependant.status is Status.RUNNING:
                state.interruptions[dependant.id] = Failure(Kind.BLOCKED, f"{upstream.id} did not land")


def _block(state: State, task: Task) -> None:
    """Its work is kept. Its conversation is not, since that remembers the paths of a slot that others now get."""
    if task.slot is not None:
        task.forget_conversation()
    set_status(state, task, Status.BLOCKED)


def _dependants(state: State, task: Task) -> Iterator[Task]:
    return (state.tasks[task_id] for task_id in state.dependants.get(task.id, ()))


def join_queue(state: State, task: Task, commit: str) -> None:
    state.queue[task.id] = commit
    state.lineage.add(commit)
    state.held.discard(task.id)
    for dependant in _dependants(state, task):
        dependant.unmet_in_queue += 1
        if dependant.may_start_early:
            enqueue(state, dependant)


def _leave_queue(state: State, task: Task) -> None:
    del state.queue[task.id]
    for dependant in _dependants(state, task):
        dependant.unmet_in_queue -= 1
        if dependant.status is Status.PENDING:
            dependant.version += 1


def _cut_queue(state: State, first: str) -> None:
    """Take a task out of the queue, with all behind it, whose commits hold its work. Those are merged again."""
    ids = list(state.queue)
    removed = ids[ids.index(first) :]
    commits = {state.queue[task_id] for task_id in removed}
    state.lineage -= commits
    for task_id in removed:
        _leave_queue(state, state.tasks[task_id])
    for task in list(state.slots.values()):
        if task.attempt.base in commits:
            displace(state, task)
        elif first in task.lost_to and task.spec.is_agent and task.status is Status.PENDING and not task.has_turn:
            check_again(task)  # its conflict may have left with that task


def empty_queue(state: State) -> None:
    if state.queue:
        _cut_queue(state, next(iter(state.queue)))
    state.lineage = {state.tip}
    state.held.clear()


def displace(state: State, task: Task) -> None:
    """The commit under a task's work is no longer what will land, so the work must be moved and checked again."""
    task.is_displaced = True
    if task.status is not Status.LANDING:
        return
    if task.spec.readonly or task.failure:  # a builder that remembered its last answer would not think again
        task.forget_conversation()
    elif task.spec.is_agent:
        check_again(task)
    wait_again(state, task)


def check_again(task: Task) -> None:
    """Have the task's next attempt only check its work, unless its builder has a message to hear."""
    task.needs_recheck = not task.has_new_steering


def reindex(state: State) -> None:
    """Work out all that follows from the graph, after a change to it."""
    ordered = graph.in_order(task.spec for task in state.tasks.values())
    ranks = graph.ranks(ordered)
    state.dependants, state.conflicts, state.ready = {}, {}, {}
    outdated = []  # begun without work that they now need, such as a revision, or a skipped task that is retried
    for spec in ordered:
        task = state.tasks[spec.id]
        task.rank = ranks[spec.id]
        needed = task.needs
        _index_needs(state, task)
        has_new_need = task.slot is not None and task.unmet and not set(task.needs).issubset(needed)
        would_land_too_soon = task.status is Status.LANDING and spec.is_agent and not task.is_ready
        if has_new_need or would_land_too_soon:
            outdated.append(task)
        for other in spec.conflicts_with:
            state.conflicts.setdefault(spec.id, set()).add(other)
            state.conflicts.setdefault(other, set()).add(spec.id)
        if task.status in (Status.PENDING, Status.BLOCKED):
            is_blocked = any(state.tasks[need].status in _STUCK for need in task.needs)
            if is_blocked and task.status is Status.PENDING:
                _block(state, task)
            elif not is_blocked and task.status is Status.BLOCKED:
                set_status(state, task, Status.PENDING)
            enqueue(state, task)
    for task in outdated:
        displace(state, task)


def _index_needs(state: State, task: Task) -> None:
    spec = task.spec
    task.needs = _needs(state, spec)
    task.unmet = sum(state.tasks[need].status is not Status.SUCCESS for need in task.needs)
    task.unmet_in_queue = sum(need in state.queue for need in task.needs)
    # A command, or a task that needs approval, may act on the world, and that cannot be moved to another commit.
    is_movable = spec.is_agent and not (spec.needs_approval or spec.question)
    task.may_start_early = is_movable and state.config.gates_each
    for need in task.needs:
        state.dependants.setdefault(need, []).append(spec.id)


def _needs(state: State, spec: TaskSpec) -> tuple[str, ...]:
    """Skipping the middle of a chain must not let its end start before its beginning."""
    needs: list[str] = []
    for need in spec.depends_on:
        if task := state.tasks.get(need):
            needs += task.needs if task.status is Status.SKIPPED else (need,)
    return tuple(dict.fromkeys(needs))
