"""`tri doctor --gate`: running the setup, the gate and the pre-commit hook in a slot, as a dispatch would."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from tri.attempt import hooks
from tri.attempt.checks import Checker
from tri.attempt.fixes import check_unchanged
from tri.attempt.host import Host
from tri.attempt.release import release_slots
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure, Kind
from tri.process.interrupter import Interrupter
from tri.specs.settings import Settings
from tri.workspace import unlanded
from tri.workspace.repo import Repo

Step = tuple[str, Sequence[str], Failure | None]  # its name, its commands, and how it failed


def rehearse(repo: Repo, settings: Settings, commit: str, plan: Path) -> list[Step]:
    """Nothing is kept but the slot, which is then warm for the first dispatch."""
    run_id = f"doctor-{os.getpid()}"
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "logs", run_id).resolve()
        host = Host(run_id, settings, repo.root, repo, run / "attempts", plan)
        host.open()
        host.pool.reserve(run_id, commit, run)
        try:
            return anyio.run(_steps, host, commit)
        finally:
            host.descendants.end_all_but()
            release_slots(host, commit)
            repo.set_refs(dict.fromkeys(repo.refs(unlanded.prefix(run_id))))


async def _steps(host: Host, commit: str) -> list[Step]:
    tree, settings = Worktree(host, host.slot(0)), host.settings
    checker = Checker(host, "doctor", tree.path, Interrupter(), {"TRI_SLOT": "0"})
    async with host.clock.running():
        failure = await tree.reset_for_checks(commit, checker)
        steps: list[Step] = [("setup", settings.setup or (), failure)]
        if failure:
            return steps
        steps.append(("gate", settings.gate, await check_unchanged(tree, checker, Kind.GATE, settings.gate)))
        if settings.hooks and (hook := hooks.find(tree.repo, tree.path).get("pre-commit")):
            checker.folder = ""
            if failure := await checker.run(Kind.GATE, [hook.command]):
                detail = "the pre-commit hook fails with nothing staged; mend it, or write `hooks: false` in tri.yaml"
                failure = replace(failure, detail=detail)
            steps.append(("hook", ["pre-commit, with nothing staged"], failure))
    return steps
