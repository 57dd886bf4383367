"""The exact command to run next, from where the run was started."""

import shlex

from tri.core.endings import Ending, Next
from tri.core.state import State
from tri.core.task import Status
from tri.text import printable, short_id
from tri.views import wording

_LONGEST_PATH = 120  # without a path, tri finds the latest run that was started from here
_FOR_CONCERN = {"approval_needed": "approve", "failed": "retry", "token_budget_exceeded": "logs"}


def next_command(state: State, now: float) -> str:
    if state.ending:
        return _after(state, state.ending)
    reason, subject = wording.concern(state, now) or ("", "")
    return command(state, _FOR_CONCERN[reason], subject) if reason in _FOR_CONCERN else command(state, "wait")


def command(state: State, verb: str, task_id: str = "") -> str:
    """A command about this run."""
    place = ["--dir", path] if (path := _path(state)) else []
    place += (
        []
        if state.is_latest or (verb in ("status", state.origin.protocol) and not task_id)
        else ["--run", state.run_id]
    )
    if task_id.startswith("-"):
        return shlex.join(["tri", verb, *place, "--", short_id(task_id, 40)])
    return shlex.join(["tri", verb, *([short_id(task_id, 40)] if task_id else []), *place])


def resume(state: State, *flags: str) -> str:
    if not state.is_latest:
        flags = ("--resume", state.run_id, *(flag for flag in flags if flag != "--resume"))
    flags = flags or ("--resume",)
    if state.origin.protocol:
        return f"{command(state, state.origin.protocol)} {shlex.join(flags)}"
    return shlex.join(["tri", "dispatch", *filter(None, [_path(state)]), *flags])


def _path(state: State) -> str:
    path = "" if state.origin.protocol and state.origin.typed == "." else state.origin.typed
    return path if len(shlex.quote(path).encode(errors="replace")) <= _LONGEST_PATH and _is_plain(path) else ""


def _is_plain(path: str) -> bool:
    return printable(path) == path and "\n" not in path


def _after(state: State, ending: Ending) -> str:
    is_protocol = bool(state.origin.protocol)
    if ending.phase == "COMPLETED" and state.has_unapplied_commits:
        return command(state, "apply")
    match ending.meaning.next:
        case Next.RESUME:
            return resume(state)
        case Next.APPLY:
            return command(state, "apply")
        case Next.RAISE_BUDGET:
            return resume(state, "--resume", *_twice_the_budget(state, ending.detail))
        case Next.APPROVE:
            waiting = next((subject for reason, subject in state.attention if reason == "approval_needed"), None)
            return command(state, "approve", waiting) if waiting else resume(state)
        case Next.READ_GATE_LOG:
            return command(state, "logs", "gate")
        case Next.READ_REPORT:
            return command(state, "report" if is_protocol else "status")
        case Next.GATE_AT_END:
            return command(state, "report") if is_protocol else resume(state, "--resume", "--gate", "end")
        case Next.RETRY_FAILED:
            if is_protocol:  # it asks again by itself for the answers that it lacks
                return resume(state) if ending.phase == "FATAL" else command(state, "report")
            return resume(state, "--retry-failed") if state.count(Status.FAILED) else resume(state)


def _twice_the_budget(state: State, flag: str) -> tuple[str, ...]:
    return {
        "--max-tokens": (flag, str(2 * max(1, state.usage.total))),
        "--max-cost": (flag, f"{max(0.01, 2 * state.spent):.2f}"),
        "--max-time": (flag, f"{2 * state.elapsed(state.now) + 1:.0f}s"),
    }.get(flag, ())
