"""The part of the reducer that keeps a task's review: holding its work, the answer, and the user's approval."""

from dataclasses import replace

from tri.core import ladder, transitions
from tri.core.failures import Failure, Kind
from tri.core.state import State
from tri.core.task import Status, Task, Version
from tri.core.values import Outcome, Verdict


def forget_evidence(state: State, task: Task) -> None:
    """A builder is about to change the work, so what was known of it no longer holds."""
    task.review.passed_by = task.review.approved_by = ""
    task.examination = task.proof = None
    state.proofs_due.pop(task.id, None)


def hold(state: State, task: Task) -> None:
    """Work has passed its checks, and a reviewer is next."""
    review = task.review
    review.is_due, review.retries, review.has_failed, review.rejected_answer = True, 0, False, ""
    review.passed_by = review.approved_by = ""
    task.engine = ladder.reviewer(state.config.settings, task.spec).engine


def end(task: Task, outcome: Outcome, verdict: Verdict) -> None:
    """A reviewer's attempt is over. The builder's work, conversation and last words stay as they were."""
    review, failure = task.review, outcome.failure
    task.failure = failure
    if review.is_due and failure and failure.kind is not Kind.REVIEW:
        review.retries += verdict.next == "review" and verdict.spends_retry
        review.rejected_answer = failure.evidence if failure.kind is Kind.ANSWER else ""
        if verdict.next == "wait":
            review.has_failed = True
            task.failure = Failure(Kind.REVIEW, f"the reviewer failed, so the work waits for approval ({failure})")
        return
    if review.is_due:
        review.is_due, review.findings = False, outcome.findings
        review.passed_by = "" if failure else str(task.attempt.agent)
        review.blocked = _version(task) if failure else None
        task.feedback = failure
    task.engine = task.last_build.engine


def withdraw(state: State, task: Task) -> None:
    """The builder has something new to hear, so its present work needs neither a review nor an approval."""
    review = task.review
    was_due, review.is_due, review.approved = review.is_due, False, None
    if was_due and task.status is not Status.RUNNING:
        task.engine = task.last_build.engine
        state.attention.pop(("approval_needed", task.id), None)
        transitions.enqueue(state, task)


def approve(state: State, task: Task, by: str) -> None:
    """The user accepts the version that is held, or else the one that was last blocked, and no other."""
    review = task.review
    version = _version(task) if review.is_due else review.blocked
    withdraw(state, task)
    review.approved, review.approver = version, by
    if task.status is Status.RUNNING:
        state.interruptions[task.id] = Failure(Kind.STEERED, f"approved by {by}")
        return
    restore_approved(task)
    if task.status is Status.FAILED:
        transitions.set_status(state, task, Status.PENDING)
        state.finished.clear()
        transitions.reindex(state)


def restore_approved(task: Task) -> None:
    """Make the approved version the task's work. It is checked again, as its base may have moved."""
    review = task.review
    if version := review.approved:
        task.work, task.examination, task.message = version
        task.failure = task.feedback = None
        task.needs_recheck = True
        review.overruled += tuple(finding for finding in review.findings if finding.blocking)
        review.findings = tuple(replace(finding, blocking=False) for finding in review.findings)
        review.approved_by, review.approved, review.blocked = review.approver, None, None


def _version(task: Task) -> Version:
    assert task.work is not None
    return Version(task.work, task.examination, task.message)
