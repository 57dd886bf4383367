"""`tri status ID`: why a task is where it is."""

from collections.abc import Iterator
from typing import Any

from tri.core import review_policy
from tri.core.state import State
from tri.core.task import SETTLED, Status, Task
from tri.text import clip, one_line, printable
from tri.units import format_duration, plural
from tri.views import advice, evidence, wording
from tri.views.summary import task_row

_EVIDENCE_LINES = 12
_EVIDENCE_BYTES = 800
_REQUEST_BYTES = 8000  # of a task that the user is asked to approve
_MOST_REMARKS = 3


def task_page(state: State, task: Task, now: float) -> str:
    return printable("".join(f"{line}\n" for line in _lines(state, task, now)))


def explained_row(state: State, task: Task, now: float) -> dict[str, Any]:
    why, output = wording.why(state, task, now), _output_of(task) or None
    return task_row(state, task, now) | {"title": task.spec.title, "why": why, "evidence": output}


def task_data(state: State, task: Task, now: float) -> dict[str, Any]:
    attempts, reviews = _tries(task)
    return explained_row(state, task, now) | {
        "attempts": attempts,
        "reviews": reviews,
        "message": task.message or None,
        "next": _next(state, task),
    }


def _lines(state: State, task: Task, now: float) -> Iterator[str]:
    why = one_line(wording.why(state, task, now), 400)
    head = f"{task.id} {wording.shown_status(state, task)}"
    yield f"{head}: {why}" if why else head
    if task.attempts:
        took = format_duration(task.duration(state.clock(now)))
        tokens = f", {wording.spending(task.usage, task.cost)}" if task.usage.total else ""
        builder = task.last_build.agent if task.rung else task.last_build.engine
        yield f"{builder}, {effort(task)}, {took}{tokens}"
    if line := evidence.line(state, task):
        yield f"evidence: {line}"
    if task.examination and task.examination.concerns:
        yield f"touches its checks: {one_line('; '.join(task.examination.concerns), 300)}"
    remarks = [finding for finding in task.review.findings if not finding.blocking]
    yield from (f"remark: {one_line(str(finding), 300)}" for finding in remarks[:_MOST_REMARKS])
    if output := _output_of(task):
        yield output
    elif task.message and task.status is Status.SUCCESS:
        yield task.message if task.spec.readonly else clip(task.message, _EVIDENCE_BYTES)
    elif task.spec.needs_approval and not task.approved:
        yield clip(task.spec.prompt.strip(), _REQUEST_BYTES)
    yield from (f"denied: {denial}" for denial in task.denials)
    if task.status is Status.FAILED and review_policy.can_be_approved(task):
        yield f"to overrule the reviewer: {advice.command(state, 'approve', task.id)}"
    if command := _next(state, task):
        yield f"next: {command}"


def effort(task: Task) -> str:
    attempts, reviews = _tries(task)
    return plural(attempts, "attempt") + (f", {plural(reviews, 'review')}" if reviews else "")


def _tries(task: Task) -> tuple[int, int]:
    """How many of its attempts were not reviewers', and how many were."""
    reviews = sum(attempt.review for attempt in task.attempts)
    return len(task.attempts) - reviews, reviews


def _output_of(task: Task) -> str:
    """The last lines of the output that explains a task's failure. The error itself gives the first."""
    evidence = task.failure.evidence if task.failure and task.status not in SETTLED else ""
    return "\n".join(evidence[-_EVIDENCE_BYTES:].splitlines()[-_EVIDENCE_LINES:])


def _next(state: State, task: Task) -> str | None:
    if task.status is Status.FAILED and not task.spec.question:
        return advice.resume(state, "--retry", task.id) if state.ending else advice.command(state, "retry", task.id)
    if ("approval_needed", task.id) in state.attention:
        return advice.command(state, "approve", task.id)
    return None
