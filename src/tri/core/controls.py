"""What a user may ask of a run, checked against its state."""

import difflib
import shlex
from collections.abc import Iterable
from graphlib import CycleError
from typing import Literal

from tri.core import events as e
from tri.core import graph, review_policy
from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.core.task import SETTLED, Status, Task
from tri.core.values import Conversation
from tri.errors import Refusal
from tri.frozen import Frozen
from tri.specs.model import TaskSpec
from tri.text import some

Verb = Literal["steer", "kill", "skip", "retry", "approve", "revise", "add", "stop"]


class Request(Frozen):
    verb: Verb
    by: str
    task: str = ""
    text: str = ""
    specs: tuple[TaskSpec, ...] = ()
    landed: str = ""  # see `events.Revised`, also for the next
    conversation: Conversation | None = None


def find_task(state: State, name: str) -> Task:
    """The task of that id, or else the only one whose id differs by case or was shortened to that."""
    if name in state.tasks:
        return state.tasks[name]
    head, shortened, tail = name.partition("..")
    words = {"_".join(task_id.split()): task for task_id, task in state.tasks.items()}
    matches = [
        task
        for word, task in words.items()
        if word.casefold() == name.casefold() or (shortened and word.startswith(head) and word.endswith(tail))
    ]
    if len(matches) == 1:
        return matches[0]
    nearest = [task.id for task in matches] or difflib.get_close_matches(name, state.tasks, n=1)
    hint = f"did you mean {some(nearest)}?" if nearest else "`tri status` lists them"
    raise Refusal(f"run {state.run_id} has no task {name!r}; {hint}")


def plan_change(specs: tuple[TaskSpec, ...], by: str = "") -> e.PlanChanged:
    return e.PlanChanged(specs, tuple(spec.digest for spec in specs), by=by)


def event_for(state: State, request: Request) -> e.Event:
    """The event that grants a request. Raises a Refusal that says why there is none."""
    if request.verb == "stop":
        return e.RunStopping(Ending.of(Reason.STOPPED), request.by)
    if request.verb == "add":
        _check_addition(state, request.specs)
        return plan_change(request.specs, request.by)
    task = find_task(state, request.task)
    if objection := _objection(task, request):
        raise Refusal(f"cannot {request.verb} {task.id}: {objection}")
    match request.verb:
        case "steer":
            return e.Steered(task.id, request.text, request.by)
        case "revise":
            if state.stopping and not state.ending:
                raise Refusal(f"cannot revise {task.id}: the run is stopping; ask again when it has ended")
            return e.Revised(task.id, request.text, request.by, request.landed, conversation=request.conversation)
        case "kill":
            return e.Killed(task.id, request.by)
        case "skip":
            return e.Skipped(task.id, request.by)
        case "approve":
            return e.Approved(task.id, request.by)
        case "retry":
            return e.Reopened((task.id,), request.by)


def _objection(task: Task, request: Request) -> str | None:
    verb, status = request.verb, task.status
    if verb == "revise":
        return why_not_revisable(task.spec, request.text) or _why_not_landed(task)
    if verb in ("steer", "retry") and status is Status.SUCCESS and not why_not_revisable(task.spec):
        return f"it has already succeeded; `tri revise {shlex.quote(task.id)} TEXT` asks for a change to it"
    if verb == "retry":
        if status is Status.BLOCKED:
            return "it is blocked by a task that failed; retry that one"
        return None if status in (Status.FAILED, Status.SKIPPED) else f"it has not failed (it is {status})"
    if status in SETTLED:
        return f"it has already {'succeeded' if status is Status.SUCCESS else 'been skipped'}"
    if verb == "approve" and review_policy.can_be_approved(task):
        return "it is blocked by a task that failed; retry that one" if status is Status.BLOCKED else None
    if verb == "approve":
        return None if task.spec.needs_approval else "it needs no approval"
    if verb == "kill" and status is Status.FAILED:
        return "it has already failed; `tri retry` reopens it, and `tri skip` lets its dependants go ahead"
    if verb == "steer" and not task.spec.is_agent:
        return "it is a shell command; edit its spec, and `tri dispatch --resume` picks that up"
    if verb == "steer" and status is Status.LANDING:
        return "its builder has finished and its work is about to land"
    return "the text is empty" if verb == "steer" and not request.text.strip() else None


def why_not_revisable(spec: TaskSpec, text: str | None = None) -> str | None:
    if not spec.is_agent:
        return "it is a shell command; edit its spec, and dispatch again"
    if spec.readonly or spec.question:
        return "it is read-only, so it has no change to revise; edit its spec, and dispatch again"
    return "the text is empty" if text is not None and not text.strip() else None


def _why_not_landed(task: Task) -> str | None:
    if task.undone:
        return "it has been undone; dispatch it again"
    if task.status is not Status.SUCCESS:
        return f"it has not succeeded (it is {task.status}); `tri steer` tells its builder something"
    return None


def _check_addition(state: State, specs: tuple[TaskSpec, ...]) -> None:
    if state.stopping:
        raise Refusal("cannot add tasks: the run is stopping")
    if state.origin.protocol:
        raise Refusal(f"cannot add tasks: `tri {state.origin.protocol}` sets those of this run; dispatch them apart")
    if taken := [spec.id for spec in specs if spec.id in state.tasks]:
        raise Refusal(f"cannot add {some(taken)}: the run already has that id; choose another")
    refuse_cycle(specs)  # the run's own tasks cannot wait for new ones, so any cycle lies among these


def refuse_cycle(specs: Iterable[TaskSpec]) -> None:
    try:
        graph.in_order(specs)
    except CycleError as error:
        raise Refusal(f"dependency cycle: {' -> '.join(error.args[1])}; remove one of those dependencies") from None
