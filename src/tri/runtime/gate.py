"""Running the gate on a commit, in a slot of its own."""

from collections.abc import Iterable
from dataclasses import replace

from tri.attempt.checks import Checker
from tri.attempt.workdir import tree_at
from tri.core.events import GateEnded, GateStarted
from tri.core.failures import Failure, Kind
from tri.process.interrupter import Interrupter
from tri.runtime.run import Run

GATE_SLOT = 0


class Interrupted(Exception):
    """The run is stopping, so the gate has no verdict."""


class Gate:
    def __init__(self, run: Run) -> None:
        self.run, self.interrupter = run, Interrupter()

    async def check(self, commit: str, tasks: Iterable[str] = ()) -> Failure | None:
        state, host = self.run.state, self.run.host
        if not state.config.gate or (host.repo and commit in state.green):
            return None
        self.run.record(GateStarted(commit, tuple(tasks)))
        tree = tree_at(host, GATE_SLOT)
        checker = Checker(host, f"gate.{state.gate_runs}", tree.path, self.interrupter, {"TRI_SLOT": str(GATE_SLOT)})
        failure = await tree.reset_for_checks(commit, checker) or await checker.run(Kind.GATE, state.config.gate)
        interrupted = failure is not None and failure is self.interrupter.interruption
        failure = failure if interrupted or failure is None else replace(failure, kind=Kind.GATE)
        self.run.record(GateEnded(commit, failure))
        if interrupted:
            raise Interrupted
        return failure
