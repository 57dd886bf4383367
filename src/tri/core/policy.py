"""How tri responds to each class of failure, and how a run ends."""

from dataclasses import replace
from itertools import chain

from tri.core import events as e
from tri.core import ladder, review_policy
from tri.core.endings import Ending, Reason
from tri.core.failures import Failure, Kind, Response
from tri.core.schedule import fallbacks, running_on, too_many_failures
from tri.core.state import State
from tri.core.task import SETTLED, Status, Task
from tri.core.values import Outcome, Verdict

LOST_RACE = Verdict("retry")  # to other work that landed first, which is no fault of the task's
MAX_BACKOFF = 120
UNKNOWN_RESET = 900  # how long to pause when a usage limit names no time


def attempt_ended(state: State, task: Task, outcome: Outcome, now: float, jitter: float) -> list[e.Event]:
    """The events that follow from an attempt's outcome. `jitter` is random, from 0 to 1."""
    if outcome.failure and _is_engines_error(state, task, outcome.failure):
        outcome = replace(outcome, failure=Failure(Kind.ENGINE, f"several tasks met this: {outcome.failure.detail}"))
    failure, warnings = outcome.failure, (f"{task.id}: {warning}" for warning in outcome.warnings)
    notes = [e.Noted(warning) for warning in warnings if warning not in state.warnings]
    if task.review.approved or (task.attempt.review and not task.review.is_due):
        verdict = Verdict("retry")  # the user has approved or steered meanwhile
    elif task.attempt.review and failure:
        verdict = _judge_reviewer(state, task, failure, now, jitter)
    elif task.attempt.review:
        objection = review_policy.objection(outcome.findings)
        outcome = replace(outcome, failure=objection)
        verdict = judge(state, task, objection, now) if objection else Verdict("land")
    elif failure:
        verdict = _excuse(state, task, outcome, failure) or judge(state, task, failure, now, jitter)
    else:
        verdict = _accept(state, task, outcome)
    if failure is None:
        return [*notes, e.AttemptEnded(task.id, outcome, verdict)]
    notes = notes if verdict.next == "fail" else []  # the next attempt may put it right
    return [*notes, *_engine_events(state, task, failure, verdict, now), e.AttemptEnded(task.id, outcome, verdict)]


def _accept(state: State, task: Task, outcome: Outcome) -> Verdict:
    if task.has_new_steering:
        return Verdict("retry")
    if review_policy.needs_review(state, task, outcome):
        return Verdict("review")
    # With no work to land, a task that started early still waits in the queue for what it needs.
    must_queue = outcome.work or (task.may_start_early and task.unmet) or task.is_displaced
    return Verdict("land" if must_queue else "succeed")


def _is_engines_error(state: State, task: Task, failure: Failure) -> bool:
    """An unknown error is the engine's once a second task meets it, provided that a retry has failed to cure it."""
    if not failure.signature or task.spec.model:  # a model that one task names is that task's problem
        return False
    earlier = state.engine(task.engine).unknown_errors
    met_by = [task.id, *(other for signature, other in earlier if signature == failure.signature)]
    return len(set(met_by)) > 1 and (len(met_by) > len(set(met_by)) or task.retries_spent >= task.spec.retry_limit)


def _excuse(state: State, task: Task, outcome: Outcome, failure: Failure) -> Verdict | None:
    """The failures that spend no retry, as they may be no fault of the task's builder."""
    if failure.kind is Kind.CONTEXT and task.thread and not outcome.progress.usage.total:
        return Verdict("retry")  # its conversation is gone, and a new one takes over
    if failure.kind is Kind.VERIFY and task.is_outdated:
        return Verdict("retry", recheck=state.is_queued_commit(task.attempt.base) or task.is_displaced)
    if failure.kind is Kind.CONFLICT and task.attempt.recheck:
        return LOST_RACE
    # A task that started early may have failed because of the ungated work under it.
    is_on_ungated_work = task.is_displaced or state.is_queued_commit(task.attempt.base)
    if failure.kind is Kind.VERIFY and is_on_ungated_work and outcome.work:
        return Verdict("retry", recheck=True)
    if failure.kind in (Kind.VERIFY, Kind.GAVE_UP, Kind.SETUP) and is_on_ungated_work:
        return Verdict("land")  # the merge queue judges the failure if that work lands, and else the task starts again
    if failure.kind is Kind.VERIFY and task.moved_from and not task.moved_from.failure:
        return LOST_RACE
    return None


def judge(state: State, task: Task, failure: Failure, now: float, jitter: float = 0) -> Verdict:
    """What follows from a failure of the task's builder, its command or its work."""
    verdict = _respond(state, task, failure, now, jitter, task.retries_spent, task.spec.retry_limit)
    return ladder.climbing(state.config.settings, task, failure, verdict)


def _judge_reviewer(state: State, task: Task, failure: Failure, now: float, jitter: float) -> Verdict:
    """A reviewer that fails passes nothing, and fails nothing either. In the end the user must decide."""
    verdict = _respond(state, task, failure, now, jitter, task.review.retries, review_policy.RETRIES)
    if verdict.next == "cancel":
        return verdict
    return Verdict("wait") if verdict.next == "fail" else replace(verdict, next="review")


def _respond(state: State, task: Task, failure: Failure, now: float, jitter: float, spent: int, limit: int) -> Verdict:
    """`spent` of `limit` retries are gone."""
    kind, response = failure.kind, failure.handling.response
    if response in (Response.CONTINUE, Response.PAUSE_ENGINE):
        return Verdict("cancel" if state.stopping else "retry")
    if _retires_engine(task, failure):
        first_choice = ladder.next_agent(state.config.settings, task).engine
        others = [name for name in fallbacks(state, first_choice) if name != task.engine]
        return Verdict("retry" if any(not state.engine(name).retired for name in others) else "fail")
    if kind is Kind.TIMEOUT and (task.spec.question or task.attempt.review):  # a slow answer is not asked for twice
        return Verdict("fail")
    if response in (Response.FAIL, Response.RETIRE_ENGINE) or spent >= limit:
        return Verdict("fail")
    if response is Response.RETRY:
        return Verdict("retry", spends_retry=True)
    doublings = min(spent, 16)
    delay = min(state.config.settings.backoff * 2**doublings * (1 + jitter / 4), MAX_BACKOFF)
    return Verdict("retry", spends_retry=True, not_before=failure.retry_at or now + delay)


def pause_for_quota(state: State, now: float) -> e.EnginePaused | None:
    """An engine that tasks wait for, and whose plan is used as far as the user allows."""
    if state.stopping or not state.count(Status.PENDING):
        return None
    wanted = [name for (name, _), ready in state.ready.items() if ready]
    for name in (other for first in wanted for other in fallbacks(state, first)):
        if limit := state.config.quota_limit(name):
            engine = state.engine(name)
            until = max((window.resets_at for window in engine.quota if window.used >= limit), default=0)
            if until > max(now, engine.pauses.get(None, 0)):
                return e.EnginePaused(name, until, by_choice=True)
    return None


def throttle(state: State, engine: str, until: float = 0) -> e.EngineThrottled:
    return e.EngineThrottled(engine, max(1, running_on(state, engine) // 2), until)


def _retires_engine(task: Task, failure: Failure) -> bool:
    """A model that one task names is that task's problem, not the engine's."""
    names_model = task.spec.model or task.rung or task.attempt.review
    return failure.handling.response is Response.RETIRE_ENGINE and not (failure.kind is Kind.MODEL and names_model)


def _engine_events(state: State, task: Task, failure: Failure, verdict: Verdict, now: float) -> list[e.Event]:
    if failure.kind is Kind.USAGE_LIMIT:
        # A reset time that has passed must not turn free retries into a busy loop.
        until = max(failure.retry_at or now + UNKNOWN_RESET, now + state.config.settings.backoff)
        model = (task.attempt.agent.model or "") if failure.of_model else None
        return [e.EnginePaused(task.engine, until, model)]
    if failure.kind is Kind.RATE_LIMIT:
        return [throttle(state, task.engine, verdict.not_before)]
    return [e.EngineRetired(task.engine, failure)] if _retires_engine(task, failure) else []


def reason_to_stop(state: State, now: float) -> Ending | None:
    """Why a live run must not go on, if it must not."""
    config = state.config
    if state.obstacle and _has_work_left(state):
        return Ending.of(Reason.APPLY_BLOCKED, state.obstacle)
    if state.ruling and state.count(Status.PENDING, Status.RUNNING):  # questions that a resumed protocol did not need
        return state.ruling
    if config.fail_fast and (state.finished[True, Status.FAILED] or state.finished[False, Status.FAILED]):
        return Ending.of(Reason.NONE, "stopped at the first failure") if _has_work_left(state) else None
    is_late = config.max_time is not None and state.elapsed(now) >= config.max_time
    if is_late and (_has_work_left(state) or state.gating or state.proving):
        return Ending.of(Reason.BUDGET, "--max-time")
    for flag, spent, limit in (
        ("--max-tokens", state.usage.total, config.max_tokens),
        ("--max-cost", state.spent + 1e-6, config.max_cost),
    ):
        if limit is not None and spent >= limit and _will_spend_more(state):
            return Ending.of(Reason.BUDGET, flag)
    return None


def _has_work_left(state: State) -> bool:
    return state.count(Status.PENDING, Status.RUNNING, Status.LANDING) > 0


def _will_spend_more(state: State) -> bool:
    running, pending = state.by_status[Status.RUNNING].values(), state.by_status[Status.PENDING].values()
    building = (task for task in running if not (task.attempt.progress.built or task.attempt.recheck))
    to_build = (task for task in pending if not task.only_checks_next)
    return any(task.spec.is_agent for task in chain(building, to_build))


def unfinished(state: State) -> Ending | None:
    """How a run with nothing more to start ends, or None if every task is done."""
    if all(task.status in SETTLED or task.spec.question for task in state.tasks.values()):
        return None
    if state.stopping and state.stopping.reason:
        return state.stopping
    for name, engine in state.engines.items():
        stranded = (task for task in state.having(Status.FAILED, Status.PENDING) if task.engine == name)
        if engine.retired and any(stranded):
            return Ending.of(Reason(engine.retired.kind), f"{name}: {engine.retired.detail}")
    if state.count(Status.FAILED) and not state.count(Status.SUCCESS) and not state.stopping:
        return Ending.of(Reason.ALL_FAILED)
    if too_many_failures(state):
        why = "a hook refuses all tasks" if state.has_broken_hook else "over half of the finished agent tasks failed"
        return Ending.of(Reason.NONE, f"{why}, so no more were started")
    return state.stopping or Ending.of(Reason.NONE if state.count(Status.FAILED) else Reason.APPROVAL_NEEDED)
