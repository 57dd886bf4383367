"""The digest: what the person or agent who drives a run needs in order to decide, in five short lines."""

from collections.abc import Iterator
from itertools import islice

from tri.core.endings import Reason
from tri.core.state import State
from tri.core.task import UNDER_WAY, Status
from tri.text import one_line, short_id
from tri.views import advice, wording

LARGEST = 400  # bytes
NEWS_LINES = 3  # before the two closing lines


def digest(state: State, now: float) -> str:
    spent = wording.spending(state.usage, wording.run_cost(state))
    closing = f"tokens: {spent}\nnext: {advice.next_command(state, now)}\n"
    cause = list(_cause(state))
    others = list(_other_news(state, now))
    failures = _failures(state, most=max(1, NEWS_LINES - len(cause) - len(others)))
    news = [*cause, *failures, *others][:NEWS_LINES] or [f"{wording.progress(state)} done"]
    room = LARGEST - len(closing.encode()) - len(news)  # each line also takes a newline
    return "".join(f"{line}\n" for line in _fit(news, room)) + closing


def _cause(state: State) -> Iterator[str]:
    if (ending := state.ending) and ending.reason is Reason.DISPATCHER_DIED:
        yield f"the dispatcher died with {wording.progress(state)} done; nothing is lost"
    elif ending and (cause := wording.cause(state)):
        yield f"{ending.reason}: {cause}".removeprefix(": ")
    elif ending and state.pull_request:
        yield f"pull request: {state.pull_request}"


def _failures(state: State, most: int) -> list[str]:
    failed = state.by_status[Status.FAILED]
    shown = list(islice(reversed(failed.values()), most))
    lines = [f"{short_id(task.id, 24)} failed: {task.failure}" for task in shown]
    if len(failed) > most:
        lines[0] = f"{len(failed)} failed. {lines[0]}"
    return lines


def _other_news(state: State, now: float) -> Iterator[str]:
    for reason, label in (("approval_needed", "approval needed"), ("token_budget_exceeded", "over its token warning")):
        if waiting := wording.flagged(state, reason):
            yield f"{label}: {wording.names(waiting)}"
    unfinished = state.having(*UNDER_WAY, Status.CANCELLED)
    for status in (Status.RUNNING, Status.CANCELLED):
        if ids := [task.id for task in unfinished if wording.shown_status(state, task) == status]:
            yield f"{status}: {wording.names(ids, 4)}"
    if state.gating and not state.count(Status.LANDING):
        yield f"running {wording.gate_doing(state, now)}"
    if not state.ending:
        for name, until in wording.pauses(state, now).items():
            is_by_choice = name in state.engines and state.engines[name].paused_by_choice
            limit = "the share of its quota that you allow" if is_by_choice else "its usage limit"
            yield f"{name} hit {limit}, and is paused until {wording.clock(until, dated=True)}"
    if state.proving and not state.ending:
        yield f"checking that the checks could fail: {wording.names(list(state.proving))}"
    if state.left_out and state.ending:
        yield f"left out: {wording.names(list(state.left_out))}; `tri report` says why"
    if unchanged := list(reversed(state.unchanged)):
        yield f"{wording.names(unchanged)} {state.unchanged[unchanged[0]].note}"
    if state.warnings:
        yield f"warning: {state.warnings[-1]}"


def _fit(lines: list[str], room: int) -> list[str]:
    """Clip lines to `room` bytes in all. Each gets an equal share, and short lines leave the rest to long ones."""
    fitted = list(lines)
    shortest_first = sorted(range(len(lines)), key=lambda position: len(lines[position].encode(errors="replace")))
    for done, position in enumerate(shortest_first):
        fitted[position] = one_line(lines[position], room // (len(lines) - done))
        room -= len(fitted[position].encode())
    return fitted
