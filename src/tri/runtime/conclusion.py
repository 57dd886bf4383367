"""What happens before a run's first task and after its last."""

from itertools import chain, count

from tri.core.controls import plan_change
from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.failures import Failure
from tri.core.task import REPAIRER, Status
from tri.runtime import delivery
from tri.runtime.gate import Gate
from tri.runtime.run import Run
from tri.specs.model import TaskSpec
from tri.workspace.branches import Blocked

REPAIR = "gate-repair"
_REPAIR_PROMPT = """\
# Make the project's checks pass

Every task of the plan has landed, but the project's checks fail on the result. Find the cause and fix it, with as
small a change as will do. Do not weaken or remove a check.

<output>
{}
</output>
"""


async def check_start(run: Run, gate: Gate) -> Ending | None:
    """A gate that is already red would blame every task, each at a builder's price."""
    state = run.state
    if any(task.attempts for task in state.tasks.values()) or state.origin.protocol:
        return None
    if state.config.gates_each and state.count(Status.PENDING) and (failure := await gate.check(state.tip)):
        advice = "fix it, or dispatch with --gate end if these tasks are meant to"
        return Ending.of(Reason.PREFLIGHT, f"the gate is red before any task; {advice}: {failure.detail}")
    return None


async def conclude(run: Run, gate: Gate) -> Ending | None:
    """Gate and apply a run whose tasks are all done. None means that there is more to do."""
    state = run.state
    if (state.has_unapplied_commits or state.config.in_place) and (failure := await gate.check(state.tip)):
        return _repair(run, failure)
    if state.count(Status.PENDING, Status.RUNNING, Status.LANDING):  # added while the gate ran
        return None
    if state.has_unapplied_commits and state.config.settings.approval_mode != "suggest":
        try:
            await delivery.deliver(run, gate, state.target)
        except Blocked as obstacle:
            return Ending.of(Reason.APPLY_BLOCKED, str(obstacle))
    return COMPLETED


def _repair(run: Run, failure: Failure) -> Ending | None:
    state = run.state
    engine = next((task.engine for task in state.tasks.values() if task.spec.is_agent and task.attempts), None)
    if state.has_repaired or engine is None:
        return Ending.of(Reason.GATE, failure.detail)
    prompt = _REPAIR_PROMPT.format(failure.evidence)
    names = chain([REPAIR], (f"{REPAIR}-{number}" for number in count(2)))
    name = next(name for name in names if name not in state.tasks)
    repair = TaskSpec(name, "Make the project's checks pass", prompt=prompt, engine=engine, verify=state.config.gate)
    run.record(plan_change((repair,), by=REPAIRER))
    return None
