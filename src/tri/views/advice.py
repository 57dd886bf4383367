"""The exact command to run next, from where the run was started."""

import shlex

from tri.core.endings import Ending, Next
from tri.core.state import State
from tri.core.task import Status
from tri.text import printable, short_id
from tri.views import wording

_LONGEST_PATH = 120  # bytes; a longer path is left out, and tri then finds the last folder that was run from here
_LONGEST_ID = 100  # bytes; a shortened id may match several tasks, so only one that would swamp the digest is cut
_VERB_FOR_CONCERN = {"approval_needed": "approve", "failed": "retry", "token_budget_exceeded": "logs"}


def next_command(state: State, now: float) -> str:
    if state.ending:
        return _after(state, state.ending)
    reason, task_id = wording.concern(state, now) or ("", "")
    if reason in _VERB_FOR_CONCERN:
        return command(state, _VERB_FOR_CONCERN[reason], task_id)
    return command(state, "wait")


def command(state: State, verb: str, task_id: str = "") -> str:
    """A command about this run, with whatever flags are needed to find it."""
    flags = []
    if path := _path(state):
        flags += ["--dir", path]
    is_about_the_folder = verb in ("status", state.origin.protocol) and not task_id
    if not (state.is_latest or is_about_the_folder):
        flags += ["--run", state.run_id]
    task = [short_id(task_id, _LONGEST_ID)] if task_id else []
    if task_id.startswith("-"):
        return shlex.join(["tri", verb, *flags, "--", *task])
    return shlex.join(["tri", verb, *task, *flags])


def resume(state: State, *flags: str) -> str:
    """The command that resumes this run. Flags like `--retry` imply `--resume`."""
    if not state.is_latest:
        flags = ("--resume", state.run_id, *(flag for flag in flags if flag != "--resume"))
    flags = flags or ("--resume",)
    if state.origin.protocol:
        return f"{command(state, state.origin.protocol)} {shlex.join(flags)}"
    if path := _path(state):
        return shlex.join(["tri", "dispatch", path, *flags])
    return shlex.join(["tri", "dispatch", *flags])


def _path(state: State) -> str:
    """The task folder as the user typed it, or nothing if that is the default or does not fit on a short line."""
    path = state.origin.typed
    is_default = bool(state.origin.protocol) and path == "."
    is_short = len(shlex.quote(path).encode(errors="replace")) <= _LONGEST_PATH
    is_plain = printable(path) == path and "\n" not in path
    return path if is_short and is_plain and not is_default else ""


def _after(state: State, ending: Ending) -> str:
    is_protocol = bool(state.origin.protocol)
    if ending.phase == "COMPLETED" and state.has_unapplied_commits:
        return command(state, "apply")
    if ending.phase == "COMPLETED" and state.pull_request_problem:
        return command(state, "pr")
    match ending.meaning.next:
        case Next.RESUME:
            return resume(state)
        case Next.APPLY:
            return command(state, "apply")
        case Next.RAISE_BUDGET:
            return resume(state, "--resume", *twice_the_budget(state))
        case Next.APPROVE:
            waiting = wording.flagged(state, "approval_needed")
            return command(state, "approve", waiting[0]) if waiting else resume(state)
        case Next.READ_GATE_LOG:
            return command(state, "logs", "gate")
        case Next.READ_REPORT:
            return command(state, "report" if is_protocol else "status")
        case Next.GATE_AT_END:
            return resume(state, "--resume", "--gate", "end") if state.origin.is_dispatch else command(state, "report")
        case Next.RETRY_FAILED:
            if (
                not state.origin.is_dispatch
            ):  # a resumed protocol asks again for its missing answers, with no --retry-failed
                return resume(state) if ending.phase == "FATAL" else command(state, "report")
            return resume(state, "--retry-failed") if state.count(Status.FAILED) else resume(state)


def twice_the_budget(state: State) -> tuple[str, ...]:
    """The flag and value that double the limit which ended the run."""
    flag = state.ending.detail if state.ending else ""
    return {
        "--max-tokens": (flag, str(2 * max(1, state.usage.total))),
        "--max-cost": (flag, f"{max(0.01, 2 * state.spent):.2f}"),
        "--max-time": (flag, f"{2 * state.elapsed(state.now) + 1:.0f}s"),
    }.get(flag, ())
