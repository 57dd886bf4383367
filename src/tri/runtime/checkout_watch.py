"""Noticing changes in the user's checkout during a run."""

import contextlib
import os

from anyio import to_thread

from tri.core.events import Noted
from tri.runtime.run import Run
from tri.text import some
from tri.workspace.fingerprints import is_own_output


class CheckoutWatch:
    """A worktree is no sandbox, so a change in the user's checkout may be a builder's doing."""

    def __init__(self, run: Run, changes: dict[str, str]) -> None:
        self.run = run
        self._seen = self._stamped(changes)

    def _stamped(self, changes: dict[str, str]) -> set[tuple[str, int]]:
        root, own = self.run.repo.root, f"{self.run.host.plan}/"
        own = "" if own == f"{root}/" else own.removeprefix(f"{root}/")
        stamps = {path: 0 for path in changes if not (own and path.startswith(own))}
        for path in stamps.keys() - {path for path in stamps if path.endswith("/")}:
            with contextlib.suppress(OSError):
                stamps[path] = 0 if is_own_output(root / path) else os.lstat(root / path).st_mtime_ns
        return set(stamps.items())

    async def look(self) -> None:
        before, self._seen = self._seen, self._stamped(await to_thread.run_sync(self.run.repo.changes))
        if changed := sorted({path for path, _ in self._seen - before}):
            warning = f"your checkout changed during the run, perhaps by a builder: {some(changed, 3)}"
            if warning not in self.run.state.warnings:
                self.run.record(Noted(warning))
