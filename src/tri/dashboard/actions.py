"""The page's buttons: which of them apply, and the `tri` command that each runs."""

import os
from pathlib import Path
from typing import cast

from tri.core import controls, review_policy
from tri.core.controls import Request, Verb
from tri.core.endings import Next
from tri.core.state import State
from tri.core.task import UNDER_WAY, Status, Task
from tri.errors import Refusal
from tri.operations.subcommand import run_tri
from tri.text import printable
from tri.views import advice

TASK_VERBS = "steer", "kill", "skip", "retry", "approve", "revise"
RUN_VERBS = "resume", "raise_budget", "retry_failed", "apply", "stop"
_DETACHED = "--detach", "--no-open"  # so that the run outlives the dashboard
_BY_DASHBOARD = "--through=dashboard"


def for_task(state: State, task: Task) -> list[str]:
    return [verb for verb in TASK_VERBS if _allows(state, task, verb)]


def _allows(state: State, task: Task, verb: str) -> bool:
    if verb == "revise" and (state.config.in_place or state.origin.protocol):
        return False
    is_approved = task.approved and not review_policy.can_be_approved(task)
    if (verb == "approve" and is_approved) or (verb == "kill" and state.ending):
        return False
    try:
        controls.event_for(state, Request(cast(Verb, verb), "", task.id, "any text"))
    except Refusal:
        return False
    return True


def for_run(state: State) -> list[str]:
    """The most likely one comes first."""
    ending = state.ending
    if ending is None:
        return [] if state.stopping else ["stop"]
    verbs = []
    if ending.meaning.next is Next.RAISE_BUDGET:
        verbs.append("raise_budget")
    elif not ending.meaning.is_ruling:
        has_work_left = state.count(Status.PENDING, Status.CANCELLED, *UNDER_WAY)
        if has_work_left or not state.count(Status.FAILED):
            verbs.append("resume")
        if state.count(Status.FAILED):
            verbs.append("retry_failed")
    if state.has_unapplied_commits and not state.origin.protocol:
        verbs.insert(0 if ending.meaning.next is Next.APPLY else len(verbs), "apply")
    return [*verbs, "stop"] if state.orphans else verbs


async def on_task(run: Path, state: State, verb: str, task: Task, text: str) -> str:
    """Returns a confirmation, or raises a Refusal."""
    if verb == "retry" and state.ending:
        return await _resume(run, state, f"--retry={task.id}")
    if verb == "revise":
        await run_tri(verb, *_where(run), *_DETACHED, "--", task.id, printable(text))
        return f"revising {task.id}"
    texts = [printable(text)] if verb == "steer" else []
    return await run_tri(verb, *_where(run), _BY_DASHBOARD, "--", task.id, *texts)


async def on_run(run: Path, state: State, verb: str) -> str:
    if verb not in for_run(state):
        raise Refusal(f"cannot {verb.replace('_', ' ')}: that does not apply to the run as it is now")
    match verb:
        case "stop":
            return await run_tri(verb, *_where(run), _BY_DASHBOARD)
        case "apply":
            return await run_tri(verb, *_where(run))
        case "retry_failed":
            return await _resume(run, state, "--retry-failed")
        case "raise_budget":
            return await _resume(run, state, *advice.twice_the_budget(state))
    return await _resume(run, state)


async def _resume(run: Path, state: State, *flags: str) -> str:
    if state.origin.protocol:
        command = state.origin.protocol, f"--dir={_typed(run.parents[1])}"
    else:
        plan = os.path.relpath(state.origin.source, state.origin.folder)  # the folder itself, or a file in it
        command = "dispatch", _typed(run.parents[1] / plan)
    await run_tri(*command, f"--resume={state.run_id}", *flags, *_DETACHED)
    return "resumed"


def _where(run: Path) -> tuple[str, str]:
    return f"--dir={_typed(run.parents[1])}", f"--run={run.name}"


def _typed(path: Path) -> str:
    """A path as the user would type it where they started the dashboard. The run's advice repeats it."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith(("-", "..")) else relative
