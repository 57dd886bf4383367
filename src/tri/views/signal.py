"""The signal: a run in one line."""

from tri.core.endings import Ending
from tri.core.state import LONG_PAUSE, State
from tri.core.task import SETTLED, UNDER_WAY, Status
from tri.text import clip, short_id
from tri.units import format_duration
from tri.views import evidence, wording

LONGEST = 79  # bytes, before the newline


def signal(state: State, now: float) -> str:
    return clip(_ended(state, state.ending) if state.ending else _live(state, now), LONGEST)


def _live(state: State, now: float) -> str:
    active = f"active={state.count(*UNDER_WAY)}"
    pauses = wording.pauses(state, now)
    if concern := wording.concern(state, now):
        reason, subject = concern
        if reason == "failed":
            task = state.tasks[subject]
            rest = f"failed:{task.failure and task.failure.kind} retry:{task.retries_spent}/{task.spec.retry_limit}"
        elif reason == "paused":
            rest = f"usage_limit until={wording.clock(pauses[subject], dated=True)} {active}"
        else:
            rest = f"{reason} {active}"
        room = LONGEST - len(f"ATTENTION  {rest}")
        return f"ATTENTION {short_id(subject, room)} {rest}"
    percent = 100 * state.count(*SETTLED) // max(1, len(state.tasks))
    line = f"RUNNING {wording.progress(state)} {percent}% {active}"
    if pauses:
        engine, until = min(pauses.items(), key=lambda pause: pause[1])
        line += f" paused={short_id(engine, 12)} until={wording.clock(until, dated=until - now > LONG_PAUSE)}"
    return line


def _ended(state: State, ending: Ending) -> str:
    if ending.phase == "FATAL":
        return f"FATAL {ending.reason} check:digest.txt"
    elapsed = f"elapsed={format_duration(state.elapsed(state.now))}"
    ungated = ["ungated"] if state.applied_ungated else []
    left_out = [f"left_out={len(state.left_out)}"] if state.left_out else []
    if ending.phase == "FAILED" and ending.reason and state.origin.protocol:  # its count of questions says nothing
        return " ".join(["FAILED", ending.reason, "check:report.md", *ungated])
    if ending.phase == "FAILED":
        failed = [f"{count} failed"] if (count := state.count(Status.FAILED)) else []
        head = f"FAILED {wording.progress(state)} ok"
        return " ".join([head, *failed, ending.reason or elapsed, *ungated, *left_out])
    succeeded = state.having(Status.SUCCESS)
    doubts = [evidence.doubt(state, task) for task in succeeded]
    tallies = {
        "unchecked": doubts.count("unchecked"),
        "unproven": doubts.count("unproven"),
        "skipped": state.count(Status.SKIPPED),
        "absent": state.count(Status.FAILED),
        "undone": sum(task.undone for task in succeeded),
    }
    remarks = left_out + [f"{name}={count}" for name, count in tallies.items() if count]
    if state.has_unapplied_commits:
        remarks.append("unapplied")
    remarks += ungated
    head = f"COMPLETED {wording.progress(state)} 100%"
    line = " ".join([head, elapsed, *remarks])
    return line if len(line) <= LONGEST else " ".join([head, *remarks])
