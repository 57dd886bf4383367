"""When the gate runs, and when its result is believed. A red result counts only once it has been seen twice."""

from itertools import count

from tri.core import events as e
from tri.core.actions import Action, Busy, RunGate
from tri.core.controls import plan_change
from tri.core.endings import Ending, Reason
from tri.core.failures import Failure, Response
from tri.core.state import State
from tri.core.task import REPAIRER, Status, Task
from tri.specs.model import TaskSpec
from tri.text import one_line

REPAIR = "gate-repair"
_REPAIR_PROMPT = """\
# Make the project's checks pass

Every task of the plan has landed, but the project's checks fail on the result. Find the cause and fix it, with as
small a change as will do. Do not weaken or remove a check.

<output>
{}
</output>
"""
_MOST_CHECKS = 40  # that the repair's prompt lists


def confirmed_failure(state: State, commit: str) -> Failure | None:
    failures = state.red.get(commit, ())
    return failures[-1] if len(failures) >= 2 else None


def run_on(state: State, commit: str, tasks: tuple[str, ...] = (), *, alone: bool = False) -> RunGate:
    """A second look at a red commit runs alone, as the first may have collided with another check.

    With no attempt running, a green result counts as one that was got alone, so then a proof must not overlap it.
    """
    alone = alone or bool(state.proving and not state.count(Status.RUNNING))
    verifying = tuple(task.id for task in _tasks_to_verify(state, commit))
    return RunGate(commit, tasks, verifying, alone or commit in state.red)


def has_passed_alone(state: State, commit: str) -> bool:
    """Only this lets a commit be applied: a gate with builders beside it may have met another slot's server."""
    return state.green.get(commit) or not (state.config.gate or _tasks_to_verify(state, commit))


def _tasks_to_verify(state: State, commit: str) -> list[Task]:
    """With no gate, the agent tasks' own checks stand in for one. A repair must keep them green in any case."""
    config = state.config
    if config.gate_mode == "off" or (config.gate and not state.has_repaired):
        return []
    # In place, there is no commit on which to see whether an earlier run's check was red already.
    earlier = () if config.gate or config.in_place else state.earlier_messages
    checked = _checked_tasks(state)
    built = [task for task in checked if task.attempts and task.verified_alone != commit]
    return built + [task for task in checked if task.id in earlier and not (task.attempts or task.spec.done)]


def _checked_tasks(state: State) -> list[Task]:
    standing = (task for task in state.having(Status.SUCCESS) if not (task.undone or task.is_repair))
    return [task for task in standing if task.spec.is_agent and task.spec.verify and not task.spec.readonly]


def is_first_run_due(state: State, busy: Busy) -> bool:
    """A gate that is red from the start would blame every task, each at a builder's price."""
    if state.has_started or state.stopping or state.base_passed_before or not state.config.gates_each:
        return False
    return state.tip not in state.green and bool(state.count(Status.PENDING) or busy.program)


def check_tip(state: State) -> Action:
    """Run the gate on what has landed. If that is red, no task is to blame, and the run stops."""
    failure = confirmed_failure(state, state.tip)
    if failure is None:
        return run_on(state, state.tip)
    advice = "fix it, or dispatch with --gate end if these tasks are meant to"
    if state.tip == state.first_base:
        ending = Ending.of(Reason.PREFLIGHT, f"the gate is red before any task; {advice}: {failure.detail}")
    else:
        ending = Ending.of(Reason.GATE, f"it is red without the waiting tasks; {advice}: {failure.detail}")
    return e.RunStopping(ending)


def last_run(state: State) -> Action | None:
    """The gate on a run whose tasks are all done, and one repair if it is red. None once it has passed."""
    has_changes = state.has_unapplied_commits or state.config.in_place
    if not has_changes or has_passed_alone(state, state.tip):
        return None
    failure = confirmed_failure(state, state.tip)
    if failure is None:
        return run_on(state, state.tip, alone=True)
    engine = next((task.engine for task in state.tasks.values() if task.spec.is_agent and task.attempts), None)
    if state.has_repaired or engine is None or failure.handling.response is Response.FAIL:
        return e.RunEnded(Ending.of(Reason.GATE, failure.detail))
    return plan_change((_repair_task(state, failure, engine),), by=REPAIRER)


def _repair_task(state: State, failure: Failure, engine: str) -> TaskSpec:
    """The merge queue gates a repair. A run in place has no queue, so there the gate is the repair's `verify`."""
    names = (REPAIR if number == 1 else f"{REPAIR}-{number}" for number in count(1))
    prompt = _REPAIR_PROMPT.format(failure.evidence)
    built = (task for task in _checked_tasks(state) if task.attempts)
    checks = [f"- {task.id}: {one_line(check, 300)}" for task in built for check in task.spec.verify]
    if checks:
        prompt += "\n".join(["", "Every task's own checks must pass afterwards too, such as:", *checks[-_MOST_CHECKS:]])
    return TaskSpec(
        id=next(name for name in names if name not in state.tasks),
        title="Make the project's checks pass",
        prompt=prompt,
        engine=engine,
        verify=state.config.gate if state.config.in_place else (),
    )
