"""The part of the reducer that changes what is to be done: the plan's tasks, and what the user says of them."""

import re
from collections.abc import Collection
from dataclasses import replace

from tri.core import attempt_steps, graph, ladder, review_policy, transitions
from tri.core import events as e
from tri.core.failures import Failure, Kind
from tri.core.state import State
from tri.core.task import REPAIRER, UNDER_WAY, Review, Status, Task
from tri.reach import reachable
from tri.specs.model import TaskSpec

_REVISE = "The work on this task has landed, and your folder holds today's code. Make this further change to it:"
_OUTDATED = "The work on this task has landed, and is in your folder. A task that it builds on has since changed."


def change_plan(state: State, event: e.PlanChanged) -> None:
    if event.by == REPAIRER:
        state.has_repaired = True
    state.must_catch_up |= not state.tasks.keys().isdisjoint(event.earlier)
    for task_id in event.dropped:
        transitions.set_status(state, state.tasks[task_id], Status.SKIPPED)
        state.proofs_due.pop(task_id, None)
        del state.tasks[task_id], state.by_status[Status.SKIPPED][task_id]
    for spec, digest in zip(event.tasks, event.digests, strict=True):
        if task := state.tasks.get(spec.id):
            _edit(state, task, spec, digest)
        else:
            state.tasks_seen += 1
            engine = ladder.rungs(state.config.settings, spec)[0].engine
            task = state.tasks[spec.id] = Task(spec, digest, state.tasks_seen, engine, event.by)
            transitions.set_status(state, task, Status.PENDING)
        if (spec.done or spec.id in event.earlier) and task.status not in (*UNDER_WAY, Status.SUCCESS):
            task.note = "marked done in the plan" if spec.done else "landed by an earlier run"
            task.message, task.failure, task.work = event.earlier.get(spec.id, ""), None, None
            transitions.set_status(state, task, Status.SUCCESS)
    state.earlier_messages |= event.earlier
    left_out = state.left_out if event.left_out is None else event.left_out
    state.left_out = {name: why for name, why in left_out.items() if name not in state.tasks}
    for task_id, account in event.landed.items():
        state.tasks[task_id].landed = account
    transitions.reindex(state)


def _edit(state: State, task: Task, spec: TaskSpec, digest: str) -> None:
    old = task.spec
    task.spec = replace(spec, revisions=old.revisions) if digest == task.digest else spec
    task.is_behind |= old.depends_on != spec.depends_on
    if old.done and not spec.done and task.commit is None and task.status is Status.SUCCESS:
        reopen(state, task)
    if digest == task.digest:
        return
    task.digest, task.approved = digest, False
    state.attention.pop(("approval_needed", task.id), None)
    task.review = Review()
    task.needs_recheck = task.is_outdated = False
    state.earlier_messages.pop(task.id, None)
    if task.slot is not None:
        task.steering.append(
            "The task's spec has been edited. It now reads:\n\n" + "\n".join((spec.prompt, *spec.verify))
        )
        if task.status is Status.LANDING:
            transitions.set_status(state, task, Status.PENDING)
    elif task.status is not Status.SKIPPED:
        if not _only_adds(old.prompt, spec.prompt):  # what was built for another request must not land with this one
            task.work = task.feedback = None
        reopen(state, task)


def _only_adds(old: str, new: str) -> bool:
    """Whether the new text has every word of the old, in order, as it does when a hint has been added."""
    new_words = iter(re.findall(r"\w+", new))
    return all(word in new_words for word in re.findall(r"\w+", old))


def reopen(state: State, task: Task) -> None:
    """Give a finished task its retries again. Its slot has gone to others, so its conversation cannot go on."""
    if task.undone:
        task.steering = [] if task.spec.revisions else task.steering
        task.commit, task.landed, task.spec = None, "", replace(task.spec, revisions=())
    task.retries_forgiven, task.not_before, task.undone, task.note = task.retries, 0, False, ""
    task.rung, task.strikes, task.predecessor, task.review.is_due = 0, 0, None, False
    task.engine = ladder.builder(state.config.settings, task).engine
    task.forget_conversation()
    if not task.is_outdated:
        state.earlier_messages.pop(task.id, None)
    transitions.set_status(state, task, Status.PENDING)


def retry(state: State, task_ids: Collection[str]) -> None:
    for task in (state.tasks[task_id] for task_id in task_ids):
        reopen(state, task)
        state.engine(task.engine).retired = None  # the user may have paid, or logged in
        state.has_repaired |= task.is_repair
    state.finished.clear()
    state.has_broken_hook = False
    transitions.reindex(state)


def give_up(state: State, task: Task, event: e.Killed | e.Skipped) -> None:
    if task.attempts:
        task.attempt.ended = task.attempt.ended or state.now
    if isinstance(event, e.Killed):
        task.failure = Failure(Kind.KILLED, f"by {event.by}")
        transitions.fail(state, task)
    else:
        transitions.set_status(state, task, Status.SKIPPED)
        state.finished.clear()
        transitions.reindex(state)


def steer(state: State, task: Task, text: str) -> None:
    """Its builder has something new to hear, so its present work needs no check, review or approval."""
    task.steering.append(text)
    task.needs_recheck = task.is_outdated = task.review.is_due = False
    task.review.approved = None
    if task.status is Status.RUNNING:
        state.interruptions[task.id] = Failure(Kind.STEERED)
    _wait_anew(state, task)


def approve(state: State, task: Task, by: str) -> None:
    """Let a task start. Or accept the work that is held, else that which was last blocked, and no other."""
    review = task.review
    if review_policy.can_be_approved(task):
        review.approved = task.snapshot if review.is_due else review.blocked
        review.is_due, review.approver = False, by
        if task.status is Status.RUNNING:
            state.interruptions[task.id] = Failure(Kind.STEERED, f"approved by {by}")
            return
        attempt_steps.restore_approved(task)
        if task.status is Status.FAILED:
            transitions.set_status(state, task, Status.PENDING)
            state.finished.clear()
            transitions.reindex(state)
    else:
        task.approved = True
    _wait_anew(state, task)


def _wait_anew(state: State, task: Task) -> None:
    """What a pending task waits for has changed."""
    if task.status is Status.PENDING:
        task.version += 1
        if task.approved or not task.spec.needs_approval:
            state.attention.pop(("approval_needed", task.id), None)
        transitions.enqueue(state, task)


def revise(state: State, task: Task, event: e.Revised) -> None:
    has_landed = task.status is Status.SUCCESS or task.spec.revisions
    if task.status is Status.SUCCESS:
        conversation = event.conversation or task.conversation
        reopen(state, task)
        if conversation and conversation.engine == task.engine:
            task.thread, task.thread_usage = conversation.thread, conversation.usage
        task.steering = []  # all of it was about work that has landed
    if has_landed:  # else it has just been reopened for another reason, and the text is one more message
        task.spec = replace(task.spec, revisions=(*task.spec.revisions, event.text))
    task.steering.append(f"{_REVISE}\n\n{event.text}" if has_landed else event.text)
    task.landed, task.approved, task.is_outdated = event.landed or task.landed, True, False
    if event.key:
        state.revision_keys[event.key] = task.id
    dependants = graph.dependants_of(it.spec for it in state.tasks.values())
    outdate(state, reachable([task.id], dependants))


def outdate(state: State, task_ids: Collection[str]) -> None:
    for task in state.having(Status.SUCCESS):
        has_landed = not task.undone and (task.commit or task.id in state.earlier_messages)
        if task.id in task_ids and has_landed and task.spec.is_agent and task.spec.verify:
            task.is_outdated = True
            task.landed = task.landed or _OUTDATED
            reopen(state, task)
    transitions.reindex(state)


def lose_work(state: State, task: Task) -> None:
    task.work = task.feedback = None
    task.needs_recheck, task.review = False, Review()
    task.attempt.progress = replace(task.attempt.progress, built=False, work=None)
    task.forget_conversation()
    if task.status is Status.LANDING:
        transitions.set_status(state, task, Status.CANCELLED)
    _wait_anew(state, task)
