"""`tri apply`: bringing an ended run's checked work to the user's branch."""

from dataclasses import replace
from pathlib import Path

import anyio

from tri.core import policy
from tri.core.endings import COMPLETED, Reason
from tri.core.events import RunEnded
from tri.core.failures import Failure, Kind
from tri.errors import Obstacle, Refusal
from tri.operations import offline, preflight
from tri.process import clock
from tri.runtime import delivery, recovery
from tri.runtime.gate import Gate, Interrupted
from tri.runtime.interrupts import obey_signals
from tri.runtime.run import Run
from tri.workspace.branches import Blocked, short_name
from tri.workspace.git import GitKilled


def apply(folder: Path, branch: str | None = None, *, gated: bool = True) -> str:
    with offline.reopened(folder) as run:
        state = run.state
        if state.config.in_place:
            raise Refusal(f"run {state.run_id} worked in place, so there is nothing to apply")
        if branch is not None:
            preflight.check_branch_name(run.repo, branch)
        target = f"refs/heads/{branch}" if branch else state.target
        recovery.reconcile(run)
        waiting, config = state.tip != state.delivered(target), state.config
        state.config = config if gated else replace(config, gate_mode="off")
        try:
            obstacle = anyio.run(_deliver, run, target)
        finally:
            state.config = config
            recovery.tidy(run)
        if obstacle:
            raise Obstacle(f"nothing was applied: {obstacle}")
        if state.ending and state.ending.reason in (Reason.APPLY_BLOCKED, Reason.GATE) and not policy.unfinished(state):
            run.record(RunEnded(COMPLETED))
        return f"applied to {short_name(target)} as {state.tip[:8]}" if waiting else "nothing to apply"


async def _deliver(run: Run, target: str) -> str | None:
    """What was in the way, if anything."""
    gate = Gate(run)

    async def keep_time() -> None:
        while True:
            run.host.clock.tick()
            await anyio.sleep(clock.INTERVAL)

    async with anyio.create_task_group() as group:
        group.start_soon(keep_time)
        await group.start(obey_signals, lambda name: gate.interrupter.interrupt(Failure(Kind.INTERRUPTED)))
        try:
            await delivery.deliver(run, gate, target)
        except (Blocked, Interrupted, GitKilled) as obstacle:
            return str(obstacle) or "interrupted"
        finally:
            group.cancel_scope.cancel()
    return None
