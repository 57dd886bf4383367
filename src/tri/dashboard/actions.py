"""The page's buttons: which of them apply, and what each does. They do only what a `tri` command does."""

import os
from pathlib import Path
from typing import cast

from tri.core import controls, review_policy
from tri.core.controls import Request, Verb
from tri.core.endings import Next
from tri.core.state import State
from tri.core.task import UNDER_WAY, Status, Task
from tri.errors import Refusal
from tri.operations import control
from tri.operations.subcommand import run_tri
from tri.text import printable
from tri.views import advice

TASK_VERBS = "steer", "kill", "skip", "retry", "approve", "revise"
RUN_VERBS = "resume", "raise_budget", "retry_failed", "apply", "stop"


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
    return verbs


def on_task(run: Path, state: State, verb: str, task: Task, text: str) -> str:
    """Returns a confirmation, or raises a Refusal."""
    if verb == "revise":
        where = f"--dir={_typed(run.parents[1])}", f"--run={state.run_id}"
        run_tri("revise", *where, "--detach", "--no-open", "--", task.id, printable(text))
        return f"revising {task.id}"
    if verb == "retry" and state.ending:
        return _resume(run, state, f"--retry={task.id}")
    return control.request(run, cast(Verb, verb), task.id, text, control.whoami("dashboard"))


def on_run(run: Path, state: State, verb: str) -> str:
    if verb not in for_run(state):
        raise Refusal(f"cannot {verb.replace('_', ' ')}: that does not apply to the run as it is now")
    match verb:
        case "stop":
            return control.request(run, "stop", by=control.whoami("dashboard"))
        case "apply":
            return run_tri("apply", f"--dir={run.parents[1]}", f"--run={state.run_id}").stdout.strip()
        case "retry_failed":
            return _resume(run, state, "--retry-failed")
        case "raise_budget":
            return _resume(run, state, *advice.twice_the_budget(state))
    return _resume(run, state)


def _resume(run: Path, state: State, *flags: str) -> str:
    """The run goes on in the background, so it outlives the dashboard."""
    if state.origin.protocol:
        command = state.origin.protocol, f"--dir={_typed(run.parents[1])}"
    else:
        plan = os.path.relpath(state.origin.source, state.origin.folder)  # the folder itself, or a file in it
        command = "dispatch", _typed(run.parents[1] / plan)
    run_tri(*command, f"--resume={state.run_id}", *flags, "--detach", "--no-open")
    return "resumed"


def _typed(path: Path) -> str:
    """A path as the user would type it where they started the dashboard. The run's advice repeats it."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith(("-", "..")) else relative
