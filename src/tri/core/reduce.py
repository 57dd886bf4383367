"""State + event -> state. A live run and every replay of its journal go through here."""

from dataclasses import replace
from typing import assert_never

from tri.core import events as e
from tri.core.failures import Failure, Kind, Response
from tri.core.schedule import fallbacks
from tri.core.state import EngineState, State
from tri.core.task import REPAIRER, UNDER_WAY, Attempt, Status, Task
from tri.core.values import NO_USAGE, Outcome, Progress, Verdict
from tri.specs.model import TaskSpec

LONG_PAUSE = 6 * 3600


def begin(event: e.RunStarted, at: float) -> State:
    return State(event.run_id, event.config, event.origin, event.base, event.base, event.base, started=at, now=at)


def apply(state: State, event: e.Event, at: float) -> None:
    if isinstance(event, e.RunResumed):
        _pass_idly(state, at - state.now)
    if state.ending is None or isinstance(event, e.RunResumed):  # an ended run's clock stands still
        state.now = at
    match event:
        case e.Progressed():
            _progress(state, state.tasks[event.task], event.progress)
        case e.AttemptStarted():
            _start(state, state.tasks[event.task], event)
        case e.AttemptEnded():
            _end(state, state.tasks[event.task], event.outcome, event.verdict)
        case e.LandingRefused():
            task = state.tasks[event.task]
            task.failure = task.feedback = task.attempt.failure = event.failure
            _follow(state, task, event.verdict)
        case e.Landed():
            state.tip = event.tip
            for task_id, commit in event.commits.items():
                state.tasks[task_id].commit = commit
                _succeed(state, state.tasks[task_id])
        case e.BranchRewritten():
            state.base, state.tip, state.deliveries = event.base, event.tip, {}
            state.must_catch_up = False
            for task in state.slots.values():
                task.is_behind = True
            for task_id in event.commits.keys() & state.tasks.keys():
                state.tasks[task_id].commit = event.commits[task_id]
        case e.GateStarted():
            state.gate_runs += 1
            state.gating = True
        case e.GateEnded():
            state.gating = False
            if event.failure is None:
                state.green.add(event.commit)
        case e.Applied():
            state.deliveries[event.target], state.applied_to = event.tip, event.target
        case e.PlanChanged():
            _change_plan(state, event)
        case e.EnginePaused() | e.EngineThrottled() | e.EngineRetired():
            _limit_engine(state, event)
        case e.Steered() | e.Killed() | e.Skipped() | e.Approved():
            _control(state, state.tasks[event.task], event)
        case e.Reopened():
            for task_id in event.tasks:
                _reopen(state, state.tasks[task_id])
                state.engine(state.tasks[task_id].engine).retired = None  # the user may have paid, or logged in
            state.finished.clear()
            state.reindex()
        case e.Undone():
            for task_id in event.tasks:
                state.tasks[task_id].undone, state.tasks[task_id].note = True, "undone"
            for task_id in event.restored:
                state.tasks[task_id].undone, state.tasks[task_id].note = False, ""
            state.must_catch_up = True
        case e.WorkLost():
            for task_id in event.tasks:
                _lose_work(state, state.tasks[task_id])
        case e.Noted():
            state.warnings.append(event.text)
        case e.Recorded():
            state.records[event.name] = event.value
        case e.Slept():
            _pass_idly(state, event.seconds)
        case e.RunResumed():
            _resume(state, event)
        case e.RunStopping():
            state.stopping = event.ending
            for task in [task for task in state.slots.values() if task.status is Status.PENDING]:
                state.set_status(task, Status.CANCELLED)  # it was between two attempts
        case e.RunEnded():
            state.ending, state.gating = event.ending, False
        case e.RunStarted():
            raise ValueError("a run starts only once")
        case _:
            assert_never(event)


def _pass_idly(state: State, seconds: float) -> None:
    state.idle += seconds
    for task in state.having(Status.RUNNING):
        task.attempt.idle += seconds


def _start(state: State, task: Task, event: e.AttemptStarted) -> None:
    if task.attempts and event.engine != task.attempt.engine:
        task.forget_conversation()
    task.engine, task.slot, task.is_behind = event.engine, event.slot, False
    state.slots[event.slot] = task
    number, steering = len(task.attempts) + 1, len(task.steering)
    task.attempts.append(Attempt(number, event.engine, event.slot, event.base, state.now, steering, event.allowance))
    state.set_status(task, Status.RUNNING)


def _progress(state: State, task: Task, progress: Progress) -> None:
    before, task.attempt.progress = task.attempt.progress, progress
    state.cost += (progress.cost or 0) - (before.cost or 0)
    state.unpriced_tokens += progress.usage.total * (progress.cost is None) - before.usage.total * (before.cost is None)
    if progress.usage != before.usage:
        state.usage += progress.usage - before.usage
        usage = task.usage
        if usage.total - usage.cached > task.spec.token_warning:
            state.raise_attention("token_budget_exceeded", task.id)


def _end(state: State, task: Task, outcome: Outcome, verdict: Verdict) -> None:
    progress, failure = outcome.progress, outcome.failure
    _progress(state, task, progress)
    task.attempt.ended, task.attempt.failure = state.now, failure
    task.failure, task.work, task.note = failure, outcome.work, outcome.note
    task.message = outcome.message or task.message
    if progress.cost is None and task.attempt.allowance is not None:
        state.uncharged_tokens += progress.usage.total
    if progress.thread and (progress.usage.total or progress.built):  # else the prompt may never have been stored
        earlier = task.thread_usage if progress.thread == task.thread else NO_USAGE  # a cluster may start afresh
        task.thread, task.thread_usage = progress.thread, earlier + progress.usage
    if progress.built or (progress.thread and progress.usage.total):
        task.steering_heard, task.feedback = task.attempt.steering, None
    if failure and failure.evidence:
        task.feedback = failure
    if failure and failure.kind is Kind.CONTEXT:
        task.forget_conversation()
    engine = state.engine(task.engine)
    if engine.width and progress.built:
        engine.width += 1
    _follow(state, task, verdict)


def _follow(state: State, task: Task, verdict: Verdict) -> None:
    match verdict.next:
        case "land":
            state.set_status(task, Status.LANDING)
        case "succeed":
            _succeed(state, task)
        case "retry":
            task.retries += verdict.spends_retry
            task.not_before = verdict.not_before
            state.set_status(task, Status.CANCELLED if state.stopping else Status.PENDING)
            state.enqueue(task)
        case "cancel":
            state.set_status(task, Status.CANCELLED)
        case "fail":
            if task.spec.question is None and not (task.failure and task.failure.kind is Kind.KILLED):
                is_engines = task.failure is not None and task.failure.handling.response is Response.RETIRE_ENGINE
                state.finished[task.spec.is_agent and not is_engines, Status.FAILED] += 1
            state.fail(task)


def _succeed(state: State, task: Task) -> None:
    task.failure = task.work = None
    if task.attempts:  # git may tell of a landing whose attempt's end the journal lost
        task.attempt.ended = task.attempt.ended or state.now
    if task.spec.question is None:
        state.finished[task.spec.is_agent, Status.SUCCESS] += 1
    state.succeed(task)
    if task.note:
        state.unchanged[task.id] = task


def _reopen(state: State, task: Task) -> None:
    """Give a finished task its retries again. Its slot has gone to others, so its conversation cannot go on."""
    task.commit = None if task.undone else task.commit
    task.retries_forgiven, task.not_before, task.undone, task.note = task.retries, 0, False, ""
    task.engine = state.engine_for(task.spec)
    task.forget_conversation()
    state.earlier_messages.pop(task.id, None)
    state.set_status(task, Status.PENDING)


def _lose_work(state: State, task: Task) -> None:
    task.work = task.feedback = None
    task.attempt.progress = replace(task.attempt.progress, built=False, work=None)
    task.forget_conversation()
    if task.status is Status.LANDING:
        state.set_status(task, Status.CANCELLED)


def _change_plan(state: State, event: e.PlanChanged) -> None:
    state.has_repaired |= event.by == REPAIRER
    state.must_catch_up |= not state.tasks.keys().isdisjoint(event.earlier)
    for task_id in event.dropped:
        state.set_status(state.tasks[task_id], Status.SKIPPED)
        del state.tasks[task_id], state.by_status[Status.SKIPPED][task_id]
    for spec, digest in zip(event.tasks, event.digests, strict=True):
        if task := state.tasks.get(spec.id):
            _edit(state, task, spec, digest)
        else:
            state.tasks_seen += 1
            task = state.tasks[spec.id] = Task(spec, digest, state.tasks_seen, state.engine_for(spec), event.by)
            state.set_status(task, Status.PENDING)
        if (spec.done or spec.id in event.earlier) and task.status not in (*UNDER_WAY, Status.SUCCESS):
            task.note = "marked done in the plan" if spec.done else "landed by an earlier run"
            task.message, task.failure, task.work = event.earlier.get(spec.id, ""), None, None
            state.set_status(task, Status.SUCCESS)
    state.earlier_messages |= event.earlier
    state.reindex()


def _edit(state: State, task: Task, spec: TaskSpec, digest: str) -> None:
    old, task.spec = task.spec, spec
    if task.status not in UNDER_WAY and (old.engine, old.is_agent) != (spec.engine, spec.is_agent):
        task.engine = state.engine_for(spec)
    task.is_behind |= old.depends_on != spec.depends_on
    if old.done and not spec.done and task.commit is None and task.status is Status.SUCCESS:
        _reopen(state, task)
    if digest == task.digest:
        return
    task.digest, task.approved = digest, False
    if task.slot is not None:
        task.steering.append(
            "The task's spec has been edited. It now reads:\n\n" + "\n".join((spec.prompt, *spec.verify))
        )
        if task.status is Status.LANDING:
            state.set_status(task, Status.PENDING)
    elif task.status is not Status.SKIPPED:
        if old.prompt != spec.prompt:  # what was built for another request must not land with this one
            task.work = task.feedback = None
        _reopen(state, task)


def _limit_engine(state: State, event: e.EnginePaused | e.EngineThrottled | e.EngineRetired) -> None:
    engine = state.engine(event.engine)
    if isinstance(event, e.EngineThrottled):
        engine.width, engine.throttled_at, engine.throttled_until = event.width, state.now, event.until
        return
    was_out = engine.is_out(state.now)
    if isinstance(event, e.EngineRetired):
        engine.retired = event.failure
    else:
        engine.paused_until = event.until
        if not was_out:  # an earlier pause is over, and this one is news
            state.attention.pop(("paused", event.engine), None)
    for task in state.slots.values():  # those that waited for it as their fallback
        state.enqueue(task)
    for name, paused in list(state.engines.items()):
        is_stuck = all(state.engine(other).is_out(state.now + LONG_PAUSE) for other in fallbacks(state, name))
        if is_stuck and not paused.retired:
            state.raise_attention("paused", name)


def _control(state: State, task: Task, event: e.Steered | e.Killed | e.Skipped | e.Approved) -> None:
    if isinstance(event, e.Steered):
        task.steering.append(event.text)
    elif isinstance(event, e.Approved):
        task.approved = True
        state.attention.pop(("approval_needed", task.id), None)
        state.enqueue(task)
    elif isinstance(event, e.Skipped):
        state.set_status(task, Status.SKIPPED)
        state.finished.clear()
        state.reindex()
    else:
        task.failure = Failure(Kind.KILLED, f"by {event.by}")
        state.fail(task)
    if isinstance(event, e.Killed | e.Skipped) and task.attempts:
        task.attempt.ended = task.attempt.ended or state.now


def _resume(state: State, event: e.RunResumed) -> None:
    if event.config.settings.gate != state.config.settings.gate:
        state.green.clear()
    state.config, state.origin, state.stopping, state.ending = event.config, event.origin, None, None
    state.engines = {name: EngineState() for name in state.engines}  # the user may have paid, or logged in
    state.attention.clear()
    state.finished.clear()
    state.gating = state.has_repaired = False
    for task in state.tasks.values():
        if task.undone and not task.is_repair:
            _reopen(state, task)
        elif task.status in (Status.CANCELLED, Status.PENDING, Status.BLOCKED):
            task.not_before = 0
            task.engine = state.engine_for(task.spec)
            state.set_status(task, Status.PENDING)
    state.reindex()
