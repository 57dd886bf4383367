"""Running the gate on a commit, in a slot of its own."""

from collections.abc import Iterable
from dataclasses import replace

from tri.core.events import GateEnded, GateStarted
from tri.core.values import Failure
from tri.runtime.checks import Checker
from tri.runtime.order import Control
from tri.runtime.run import Run
from tri.runtime.trees import tree_at

GATE_SLOT = 0


class Interrupted(Exception):
    """The run is stopping, so the gate has no verdict."""


class Gate:
    def __init__(self, run: Run) -> None:
        self.run, self.control = run, Control()

    async def check(self, commit: str, tasks: Iterable[str] = ()) -> Failure | None:
        state, site = self.run.state, self.run.site
        if not state.config.gate or (site.repo and commit in state.green):
            return None
        self.run.record(GateStarted(commit, tuple(tasks)))
        tree = tree_at(site, GATE_SLOT)
        checker = Checker(site, f"gate.{state.gate_runs}", tree.path, self.control, {"TRI_SLOT": str(GATE_SLOT)})
        failure = await tree.show(commit, checker) or await checker.run("gate", state.config.gate)
        interrupted = failure is not None and failure is self.control.interruption
        failure = failure if interrupted or failure is None else replace(failure, kind="gate")
        self.run.record(GateEnded(commit, failure))
        if interrupted:
            raise Interrupted
        return failure
