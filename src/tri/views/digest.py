"""The digest: what a strategist needs in order to decide, in five short lines."""

from collections.abc import Iterator
from itertools import islice

from tri.core.endings import Reason
from tri.core.state import State
from tri.core.task import UNDER_WAY, Status
from tri.text import one_line, short_id
from tri.views import advice, wording

LARGEST, NEWS_LINES = 400, 3


def digest(state: State, now: float) -> str:
    closing = (
        f"tokens: {wording.spending(state.usage, wording.run_cost(state))}\nnext: {advice.next_command(state, now)}\n"
    )
    cause, others = list(_cause(state)), list(_other_news(state, now))
    failures = _failures(state, max(1, NEWS_LINES - len(cause) - len(others)))
    news = [*cause, *failures, *others][:NEWS_LINES] or [f"{wording.progress(state)} done"]
    return "".join(f"{line}\n" for line in _fit(news, LARGEST - len(closing.encode()) - len(news))) + closing


def _cause(state: State) -> Iterator[str]:
    if (ending := state.ending) and ending.reason is Reason.DISPATCHER_DIED:
        yield f"the dispatcher died with {wording.progress(state)} done; nothing is lost"
    elif ending and ending.detail:
        yield f"{ending.reason}: {ending.detail}".removeprefix(": ")


def _failures(state: State, most: int) -> list[str]:
    failed = state.by_status[Status.FAILED]
    shown = list(islice(reversed(failed.values()), most))
    lines = [f"{short_id(task.id, 24)} failed: {task.failure}" for task in shown]
    if len(failed) > most:
        lines[0] = f"{len(failed)} failed. {lines[0]}"
    return lines


def _other_news(state: State, now: float) -> Iterator[str]:
    for reason, label in (("approval_needed", "approval needed"), ("token_budget_exceeded", "over its token warning")):
        if waiting := [subject for raised, subject in state.attention if raised == reason]:
            yield f"{label}: {wording.names(waiting)}"
    if unfinished := [task.id for task in state.having(*UNDER_WAY, Status.CANCELLED)]:
        yield f"{'cancelled' if state.ending else 'running'}: {wording.names(unfinished, 4)}"
    if state.gating and not state.count(Status.LANDING):
        yield "the gate is running"
    if not state.ending:
        for name, until in wording.pauses(state, now).items():
            yield f"{name} hit its usage limit, and is paused until {wording.clock(until, dated=True)}"
    for task in islice(reversed(state.unchanged.values()), 1):
        yield f"{wording.names(list(state.unchanged)[::-1])} {task.note}"
    yield from (f"warning: {warning}" for warning in state.warnings[-1:])


def _fit(lines: list[str], room: int) -> list[str]:
    """Short lines leave their share of the room to long ones."""
    fitted = {}
    for left, (position, line) in zip(
        range(len(lines), 0, -1),
        sorted(enumerate(lines), key=lambda pair: len(pair[1].encode(errors="replace"))),
        strict=True,
    ):
        fitted[position] = one_line(line, room // left)
        room -= len(fitted[position].encode())
    return [fitted[position] for position in range(len(lines))]
