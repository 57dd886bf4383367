"""The part of the reducer that follows a task's attempts: their start, progress and end, and the verdict on each."""

from collections.abc import Iterable
from dataclasses import replace

from tri.core import events as e
from tri.core import ladder, quota, transitions
from tri.core.failures import Failure, Kind, Response
from tri.core.state import NO_COMMIT, State
from tri.core.task import Attempt, Status, Task
from tri.core.values import NO_USAGE, Outcome, Progress, Verdict
from tri.text import one_line


def start(state: State, task: Task, event: e.AttemptStarted) -> None:
    if not event.review:  # a review leaves the builder's conversation, and the place of its work, as they are
        if event.engine != (task.last_build.engine if task.attempts else task.engine):
            task.forget_conversation()
        task.is_behind = task.is_displaced = False
    if not (event.review or event.recheck):  # a builder will change the work, so what was known of it no longer holds
        task.review.passed_by = task.review.approved_by = ""
        task.examination = task.proof = None
        state.proofs_due.pop(task.id, None)
    task.engine, task.slot, task.needs_recheck = event.engine, event.slot, False
    task.has_turn = task.id in state.contenders
    state.slots[event.slot] = task
    state.alone = None if state.count(Status.RUNNING) or state.gating else task.id
    state.has_started, state.proposed_rebase = True, None
    state.green.pop(NO_COMMIT, None)
    state.red.pop(NO_COMMIT, None)
    number, steering = len(task.attempts) + 1, len(task.steering)
    settings = state.config.settings
    agent = ladder.agent_on(settings, event.engine, ladder.next_agent(settings, task))
    attempt = Attempt(number, event.engine, event.slot, event.base, state.now, steering, event.allowance, agent)
    attempt.recheck, attempt.review = event.recheck, event.review
    task.attempts.append(attempt)
    transitions.set_status(state, task, Status.RUNNING)


def note_progress(state: State, task: Task, progress: Progress) -> None:
    before, task.attempt.progress = task.attempt.progress, progress
    note_overlap_with_proofs(state)
    if progress.command != before.command:
        task.attempt.command_started = state.now
    state.cost += (progress.cost or 0) - (before.cost or 0)
    state.unpriced_tokens += _unpriced_tokens(progress) - _unpriced_tokens(before)
    if progress.quota != before.quota:
        engine = state.engine(task.attempt.engine)
        engine.quota = quota.merged(engine.quota, progress.quota)
    if progress.usage != before.usage:
        state.engine(task.attempt.engine).has_answered = True
        state.usage += progress.usage - before.usage
        usage = task.usage
        if usage.total - usage.cached > task.spec.token_warning:
            transitions.raise_attention(state, "token_budget_exceeded", task.id)


def note_overlap_with_proofs(state: State) -> None:
    """A proof may run beside a builder, but a task whose checks it overlaps has not had the machine to itself."""
    if state.proving and state.alone in state.tasks and state.tasks[state.alone].attempt.progress.built:
        state.alone = None


def _unpriced_tokens(progress: Progress) -> int:
    return progress.usage.total if progress.cost is None else 0


def end(state: State, task: Task, outcome: Outcome, verdict: Verdict) -> None:
    progress, failure = outcome.progress, outcome.failure
    note_progress(state, task, progress)
    task.attempt.ended, task.attempt.failure = state.now, failure
    if progress.cost is None and task.attempt.allowance is not None:
        state.uncharged_tokens += progress.usage.total
    engine = state.engine(task.engine)
    if failure and failure.signature:
        engine.unknown_errors.append((failure.signature, task.id))
    elif progress.built and not task.attempt.recheck:
        engine.unknown_errors.clear()
    if engine.width and progress.built:
        engine.width += 1
    if task.attempt.review:
        _end_review(task, outcome, verdict)
    else:
        _end_build(state, task, outcome, verdict)
    restore_approved(task)
    _follow(state, task, verdict)


def _end_build(state: State, task: Task, outcome: Outcome, verdict: Verdict) -> None:
    progress, failure = outcome.progress, outcome.failure
    task.examination = outcome.examination or task.examination
    had_given_up = task.failure is not None and task.failure.kind is Kind.GAVE_UP
    task.message = outcome.message or ("" if had_given_up else task.message)
    task.failure, task.work = failure, outcome.work
    if not task.attempt.recheck or task.work or (failure and failure.evidence):
        task.note = outcome.note
    task.verified_alone = outcome.work.commit if outcome.work and state.alone == task.id else None
    note_flakes(state, outcome.flakes)
    if progress.thread and (progress.usage.total or progress.built):  # else the prompt may never have been stored
        earlier = task.thread_usage if progress.thread == task.thread else NO_USAGE  # a cluster may start afresh
        task.thread, task.thread_usage = progress.thread, earlier + progress.usage
    has_heard_prompt = progress.built or (progress.thread and progress.usage.total)
    if has_heard_prompt and not task.attempt.recheck:
        task.steering_heard, task.feedback = task.attempt.steering, None
    if failure and failure.evidence:
        task.feedback = failure
    if failure and (task.work or task.note) and _were_checks_cut_short(task, failure):
        transitions.check_again(task)
    if failure and failure.kind is Kind.VERIFY and task.is_outdated and not verdict.recheck:
        task.is_outdated = False
        state.earlier_messages.pop(task.id, None)
    if failure and (failure.kind is Kind.CONTEXT or failure.signature):  # an unknown error may lie in the conversation
        task.forget_conversation()


def _were_checks_cut_short(task: Task, failure: Failure) -> bool:
    """Whether the work is finished, and all that went wrong is an interruption, or a check that could not run."""
    attempt = task.attempt
    if failure.kind is Kind.PLAN:
        return task.spec.is_agent and (attempt.recheck or attempt.progress.built)
    if attempt.recheck:
        return failure.handling.response is Response.CONTINUE
    return attempt.progress.built and failure.kind is Kind.BLOCKED


def _end_review(task: Task, outcome: Outcome, verdict: Verdict) -> None:
    """The builder's work, conversation and last words stay as they were."""
    review, failure = task.review, outcome.failure
    task.failure, task.engine = failure, task.last_build.engine
    if not review.is_due:  # the user has approved or steered meanwhile
        return
    if failure and failure.kind is not Kind.REVIEW:
        review.retries += verdict.next == "review" and verdict.spends_retry
        review.rejected_answer = failure.evidence if failure.kind is Kind.ANSWER else ""
        if verdict.next == "wait":
            review.has_failed = True
            task.failure = Failure(Kind.REVIEW, f"the reviewer failed, so the work waits for approval ({failure})")
        return
    review.is_due, review.findings = False, outcome.findings
    review.passed_by = "" if failure else str(task.attempt.agent)
    review.blocked = task.snapshot if failure else None
    task.feedback = failure


def restore_approved(task: Task) -> None:
    """Make the approved version the task's work. It is checked again, as its base may have moved."""
    review = task.review
    if approved := review.approved:
        task.work, task.examination, task.message = approved.work, approved.examination, approved.message
        task.failure = task.feedback = None
        task.needs_recheck = True
        review.overruled += tuple(finding for finding in review.findings if finding.blocking)
        review.findings = tuple(replace(finding, blocking=False) for finding in review.findings)
        review.approved_by, review.approved, review.blocked = review.approver, None, None


def note_flakes(state: State, commands: Iterable[str]) -> None:
    for command in commands:
        if command not in state.flakes:
            state.warnings.append(f"flaky: `{one_line(command, 80)}` was red, then green alone; it now runs alone")
        state.flakes[command] += 1


def refuse_landing(state: State, task: Task, event: e.LandingRefused) -> None:
    task.failure = task.feedback = task.last_build.failure = event.failure
    task.takes_gate_fixes |= event.failure.made_fixes
    _follow(state, task, event.verdict)
    verdict = event.verdict
    has_lost_race = verdict.next == "retry" and not (verdict.spends_retry or verdict.recheck or verdict.escalates)
    if has_lost_race and task.slot is not None:
        task.contested |= frozenset(event.conflicts)
        task.lost_gates += event.failure.kind is Kind.GATE
        task.lost_to, task.has_turn = tuple(state.queue), False
        state.contenders[task.id] = task


def _follow(state: State, task: Task, verdict: Verdict) -> None:
    match verdict.next:
        case "land":
            transitions.set_status(state, task, Status.LANDING)
            if task.is_displaced or not task.is_ready:
                transitions.displace(state, task)
        case "succeed":
            transitions.succeed(state, task)
        case "review" | "wait":
            if not task.attempt.review:
                review = task.review
                review.is_due, review.retries, review.has_failed = True, 0, False
                review.passed_by = review.approved_by = review.rejected_answer = ""
            task.not_before = verdict.not_before
            transitions.wait_again(state, task)
        case "retry":
            task.retries += verdict.spends_retry
            task.strikes += verdict.spends_retry and task.failure is not None and task.failure.handling.is_strike
            if verdict.escalates:
                _escalate(task)
            task.not_before = verdict.not_before
            if verdict.recheck:
                transitions.check_again(task)
                task.is_behind, task.may_start_early = True, False
                task.failure = task.feedback = None
            transitions.wait_again(state, task)
        case "cancel":
            transitions.set_status(state, task, Status.CANCELLED)
        case "fail":
            failure = task.failure
            if task.spec.question is None and not (failure and failure.kind is Kind.KILLED):
                is_engines_fault = failure is not None and failure.handling.response is Response.RETIRE_ENGINE
                state.finished[task.spec.is_agent and not is_engines_fault, Status.FAILED] += 1
            state.has_broken_hook |= failure is not None and failure.of_hook
            transitions.fail(state, task)


def _escalate(task: Task) -> None:
    """Hand the work so far to the next rung, with a fresh conversation, its own retries and the last evidence."""
    task.predecessor = str(task.last_build.agent), task.message
    task.rung, task.strikes, task.retries_forgiven = task.rung + 1, 0, task.retries
    task.forget_conversation()
    failures = (attempt.failure for attempt in reversed(task.attempts) if not attempt.review)
    task.feedback = task.feedback or next((failure for failure in failures if failure and failure.evidence), None)
