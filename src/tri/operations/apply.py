"""`tri apply`: bringing an ended run's checked work to the user's branch."""

from pathlib import Path

import anyio

from tri.attempt.stages import LocalRunner
from tri.core.events import ApplyRequested
from tri.errors import Obstacle, Refusal
from tri.operations import offline, preflight
from tri.operations.control import whoami
from tri.runtime import recovery
from tri.runtime.dispatcher import Dispatcher
from tri.runtime.run import Run
from tri.workspace.branches import short_name


def apply(folder: Path, branch: str | None = None, *, gated: bool = True) -> str:
    with offline.reopened(folder) as run:
        state = run.state
        if state.config.in_place:
            raise Refusal(f"run {state.run_id} worked in place, so there is nothing to apply")
        if branch is not None:
            preflight.check_branch_name(run.repo, branch)
        target = f"refs/heads/{branch}" if branch else state.target
        recovery.reconcile(run)
        was_waiting = state.tip != state.delivered(target)
        anyio.run(_deliver, run, ApplyRequested(target, gated, whoami()))
        if state.obstacle or state.tip != state.delivered(target):
            interruption = f"{state.stopping.reason} {state.stopping.detail}" if state.stopping else ""
            raise Obstacle(f"nothing was applied: {state.obstacle or interruption}")
        return f"applied to {short_name(target)} as {state.tip[:8]}" if was_waiting else "nothing to apply"


async def _deliver(run: Run, request: ApplyRequested) -> None:
    await Dispatcher(run, LocalRunner(run.host)).apply(request)
