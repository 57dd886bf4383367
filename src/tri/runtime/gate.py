"""Running the gate on a commit, in a slot of its own."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from tri.attempt.check_turns import CHECK_TURNS
from tri.attempt.checks import Checker
from tri.attempt.fixes import check_unchanged
from tri.attempt.input import input_for
from tri.attempt.workdir import tree_at
from tri.core.actions import RunGate
from tri.core.events import GateEnded, GateProgressed, GateStarted
from tri.core.failures import Failure, Kind
from tri.process.interrupter import Interrupter
from tri.runtime.run import Run
from tri.specs.model import TaskSpec

GATE_SLOT = 0


class Gate:
    def __init__(self, run: Run) -> None:
        self.run, self.interrupter = run, Interrupter()

    def start(self, action: RunGate) -> Callable[[], Awaitable[None]]:
        """Returns the coroutine function that sees this run of the gate through."""
        self.run.record(GateStarted(action.commit, action.tasks))
        return partial(self._run, action)

    async def _run(self, action: RunGate) -> None:
        failure = await self._check(action)
        if failure and failure.kind is Kind.SETUP:
            failure = replace(failure, kind=Kind.GATE)
        self.run.record(GateEnded(action.commit, failure))

    def _announce(self, command: str) -> None:
        if command:
            self.run.record(GateProgressed(command))

    async def _check(self, action: RunGate) -> Failure | None:
        state, host = self.run.state, self.run.host
        CHECK_TURNS.colliding.update(state.flakes)
        tree, in_slot = tree_at(host, GATE_SLOT), {"TRI_SLOT": str(GATE_SLOT)}
        checker = Checker(host, f"gate.{state.gate_runs}", tree.path, self.interrupter, in_slot, alone=action.alone)
        checker.announce = self._announce
        if failure := await tree.reset_for_checks(action.commit, checker):
            return failure
        if failure := (await check_unchanged(tree, checker, Kind.GATE, state.config.gate)).failure:
            return failure
        passed: set[tuple[str, str, str | None]] = {(command, host.settings.dir, None) for command in state.config.gate}
        for task in (state.tasks[task_id] for task_id in action.verifying):
            checker.variables = input_for(state, task).variables | in_slot
            checker.folder = task.spec.folder(host.settings.dir)
            checks = {_identity(command, checker.folder, task.spec) for command in task.spec.verify}
            if checks <= passed:  # many tasks name the same suite
                continue
            if failure := (await check_unchanged(tree, checker, Kind.GATE, task.spec.verify)).failure:
                return failure if failure is self.interrupter.interruption else _of_task(task.id, failure)
            passed.update(checks)
        return None


def _identity(command: str, folder: str, spec: TaskSpec) -> tuple[str, str, str | None]:
    """What makes two tasks' checks the same. One that is given an item, or names tri's variables, is the task's own."""
    is_own = spec.item is not None or "TRI_" in command
    return command, folder, spec.id if is_own else None


def _of_task(task_id: str, failure: Failure) -> Failure:
    evidence = f"This is the check of the task {task_id}, which passed when that task was built.\n{failure.evidence}"
    return replace(failure, detail=f"{task_id}'s verify: {failure.detail}", evidence=evidence)
