"""The phrases that several views share."""

import math
import time
from collections import Counter
from collections.abc import Iterable

from tri.core import merge_queue, schedule, turns
from tri.core.endings import Reason
from tri.core.failures import Kind
from tri.core.quota import Window, current
from tri.core.state import LONG_PAUSE, State, pause_label
from tri.core.task import SETTLED, UNDER_WAY, Status, Task
from tri.core.values import Usage
from tri.text import one_line, short_id, some
from tri.units import format_count, format_duration


def shown_status(state: State, task: Task) -> str:
    """The status that users see. A task in the merge queue is `running`, and so is a builder that outlives the run."""
    if task.status in UNDER_WAY:
        is_at_work = not state.ending or task.id in state.orphans
        return Status.RUNNING.value if is_at_work else Status.CANCELLED.value
    return task.status.value


def counts(state: State) -> dict[str, int]:
    """How many tasks have each shown status."""
    found = Counter[str]()
    for status, tasks in state.by_status.items():
        if status in UNDER_WAY:
            found.update(shown_status(state, task) for task in tasks.values())
        elif tasks:
            found[status.value] += len(tasks)
    return dict(found)


def has_no_failure_left(state: State) -> bool:
    """Whether the run ended for its failed tasks alone, and the user has since skipped them all."""
    if state.ending is None or state.ending.phase == "COMPLETED":
        return False
    return state.ending.reason in (Reason.NONE, Reason.ALL_FAILED) and not state.count(Status.FAILED)


def cause(state: State) -> str:
    """What there is to say of the run's end, beyond its signal."""
    if has_no_failure_left(state):
        return "the failed tasks have been skipped, and a resume finishes the run"
    if state.ending and state.ending.phase == "COMPLETED" and state.pull_request_problem:
        return f"no pull request: {state.pull_request_problem}"
    return state.ending.detail if state.ending else ""


def running(command: str, seconds: float) -> str:
    """`setup: npm ci` with its age, which goes first as a long line is cut: `setup (35s): npm ci`."""
    kind, _, text = command.partition(": ")
    return f"{kind} ({format_duration(max(0, seconds))}): {text}"


def gate_doing(state: State, now: float) -> str:
    if not state.gate_command:
        return "the gate"
    doing = running(state.gate_command, now - state.gate_command_started)
    return f"the {doing}" if doing.startswith(Kind.GATE) else f"the gate's {doing}"


def progress(state: State) -> str:
    return f"{state.count(*SETTLED)}/{len(state.tasks)}"


def run_cost(state: State) -> float | None:
    """The run's cost in dollars, or None unless every token has a price."""
    return None if state.unpriced_tokens or not state.cost else state.cost


def money(cost: float | None) -> str:
    if cost is None:
        return ""
    return f"${cost:.2f}" if cost >= 0.1 else f"${cost:.4f}"


def spending(usage: Usage, cost: float | None) -> str:
    return f"in={format_count(usage.input)} out={format_count(usage.output)} {money(cost)}".rstrip()


def clock(moment: float, *, dated: bool = False) -> str:
    return time.strftime("%Y-%m-%dT%H:%M" if dated else "%H:%M", time.localtime(moment))


def names(ids: list[str], most: int = 3) -> str:
    """`a, b, c and 7 more`, with long ids shortened."""
    shown = [short_id(task_id, 24) for task_id in ids[:most]]
    return some(shown + ids[most:], most)


def pauses(state: State, now: float) -> dict[str, float]:
    """The engines and the models that wait for a usage limit to reset, and until when."""
    ends = ((name, model, until) for name, engine in state.engines.items() for model, until in engine.pauses.items())
    return {pause_label(name, model): until for name, model, until in ends if until > now}


def quota_left(windows: Iterable[Window], now: float) -> str:
    """`58% left of 5h (resets 18:20), 90% left of 7d (resets 2027-01-09T08:00)`."""
    return ", ".join(
        f"{max(0, 100 - window.used):.0f}% left of {window.name} "
        f"(resets {clock(window.resets_at, dated=window.resets_at - now > LONG_PAUSE)})"
        for window in current(windows, now)
    )


def flagged(state: State, reason: str) -> list[str]:
    """The tasks that want attention for this reason, oldest first."""
    return [subject for raised, subject in state.attention if raised == reason]


def concern(state: State, now: float) -> tuple[str, str] | None:
    """The (reason, task or engine) that most needs a decision: an approval, which holds up the run, else the newest."""
    if unapproved := flagged(state, "approval_needed"):
        return "approval_needed", unapproved[0]
    for reason, subject in reversed(state.attention):
        if reason != "paused" or subject in pauses(state, now):
            return reason, subject
    return None


def why(state: State, task: Task, now: float) -> str:
    """Why a task is where it is, in a line."""
    match task.status:
        case Status.FAILED:
            return str(task.failure)
        case Status.SUCCESS:
            return task.note or (f"landed as {task.commit[:8]}" if task.commit else "")
        case Status.SKIPPED:
            return "its dependants go ahead without it"
        case Status.BLOCKED:
            blockers = _needs(state, task, Status.FAILED) or _needs(state, task, Status.BLOCKED)
            return f"needs {names(blockers)}"
        case Status.PENDING:
            return _wait(state, task, now)
    if task.id in state.orphans:
        return "its builder works on with no dispatcher; a resume adopts it"
    if state.ending or task.status is Status.CANCELLED:
        return "a resume continues it"
    if task.status is Status.LANDING:
        return _landing(state, task, now)
    retry = f"retry {task.retries} after {task.failure.kind}: " if task.retries and task.failure else ""
    attempt = task.attempt
    if attempt.review:
        return f"under review by {attempt.agent}"
    if attempt.progress.command:
        return retry + running(attempt.progress.command, now - attempt.command_started)
    return retry + (attempt.progress.action or "working")


def _landing(state: State, task: Task, now: float) -> str:
    if task.work is None or task.failure:
        return f"waits for {names(_needs(state, task, Status.LANDING))} to land"
    if task.id not in state.queue and turns.is_held(state, task):
        return f"checked; lands after {names(list(state.contenders))}, which lost a race"
    if state.gating:
        return f"at {gate_doing(state, now)}"
    return "checked; the gate waits for the last tasks" if now < merge_queue.gate_due(state) else "landing"


def _needs(state: State, task: Task, *statuses: Status) -> list[str]:
    return [need for need in task.needs if state.tasks[need].status in statuses]


def _wait(state: State, task: Task, now: float) -> str:
    if not task.may_start:
        unfinished = [need for need in task.needs if state.tasks[need].status not in SETTLED]
        return f"waits for {names(unfinished)}"
    if task.spec.needs_approval and not task.approved:
        return "waits for approval"
    if task.review.has_failed and task.review.is_due and task.failure:
        return task.failure.detail
    lane = state.lane(task)
    until = min(state.back_at(name, lane) for name in schedule.fallbacks(state, task.engine))
    if until == math.inf:
        return one_line(f"{task.engine} cannot be used: {state.engine(task.engine).retired}")
    if state.ending:
        return "a resume continues it" if task.attempts else "not started"
    if lane and until > now:
        return f"{task.engine} is paused until {clock(until)}"
    if task.not_before > now:
        return f"retries in {format_duration(task.not_before - now)} after {task.failure}"
    if turns.must_wait(state, task, now):
        return f"waits for its turn at {some(sorted(task.contested), 2) or 'the gate'}"
    conflicting = [other.id for other in state.slots.values() if other.id in state.conflicts.get(task.id, ())]
    if conflicting:
        return f"conflicts with {names(conflicting)}"
    if state.gating and len(state.slots) < state.config.concurrency:
        return f"waits for {gate_doing(state, now)}"
    return "waits for its review" if task.review.is_due else "waits for a free slot"
