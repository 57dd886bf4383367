"""`status.txt`: one row for each task, the most urgent first, for as many as fit."""

from collections.abc import Iterator
from itertools import islice

from tri.core.state import State
from tri.core.task import Status, Task
from tri.text import one_line, short_id
from tri.units import format_duration
from tri.views import advice, wording
from tri.views.signal import signal

LARGEST = 2000  # bytes
MOST_ROWS = 24
MOST_QUOTAS = 4
_AFTER_FAILURES = Status.RUNNING, Status.LANDING, Status.CANCELLED, Status.PENDING, Status.BLOCKED, Status.SKIPPED


def status(state: State, now: float, dashboard: str = "") -> str:
    about = [f"run {state.run_id}", one_line(str(state.records.get("phase", "")), 60), dashboard]
    head = [signal(state, now), "  ".join(filter(None, about))]
    if cause := wording.cause(state):
        head.append(one_line(cause, 300))
    if state.gating and not state.count(Status.LANDING, Status.PENDING):  # else their rows say so
        head.append(one_line(f"running {wording.gate_doing(state, now)}"))
    foot = [
        ", ".join(f"{count} {name}" for name, count in wording.counts(state).items()),
        *(one_line(f"warning: {warning}") for warning in state.warnings[-1:]),
        *islice(_quotas(state, now), MOST_QUOTAS),
        f"tokens: {wording.spending(state.usage, wording.run_cost(state))}",
        f"next: {advice.next_command(state, now)}",
    ]
    room = LARGEST - sum(len(line.encode()) + 1 for line in head + foot)
    rows = []
    for row in _rows(state, now):
        room -= len(row.encode()) + 1
        if room < 0:
            break
        rows.append(row)
    return "".join(f"{line}\n" for line in head + rows + foot if line)


def _quotas(state: State, now: float) -> Iterator[str]:
    for name, engine in state.engines.items():
        if left := wording.quota_left(engine.quota, now):
            yield f"quota: {short_id(name, 24)} has {left}"


def _rows(state: State, now: float) -> Iterator[str]:
    tasks = list(islice(by_urgency(state), MOST_ROWS))
    for limit in (24, 48, 100):
        names = [short_id(task.id, limit) for task in tasks]
        if len(set(names)) == len(names):
            break
    width = max(map(len, names), default=0)
    for name, task in zip(names, tasks, strict=True):
        took = format_duration(task.duration(state.clock(now))) if task.attempts else ""
        why = one_line(wording.why(state, task, now), 140 if task.status is Status.FAILED else 70)
        yield f"{name:{width}} {wording.shown_status(state, task):9} {took:>5} {why}".rstrip()


def by_urgency(state: State) -> Iterator[Task]:
    """Failed tasks, newest first; those that wait for approval; the other unfinished ones; and then the successes."""
    yield from reversed(state.by_status[Status.FAILED].values())
    unapproved = {task_id: state.tasks[task_id] for task_id in wording.flagged(state, "approval_needed")}
    yield from unapproved.values()
    for kind in _AFTER_FAILURES:
        yield from (task for task in state.by_status[kind].values() if task.id not in unapproved)
    yield from reversed(state.by_status[Status.SUCCESS].values())
