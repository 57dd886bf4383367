"""Noticing what changes in the user's checkout during a run. A builder that is not confined may have done it."""

import contextlib
import os
from collections.abc import Iterator

from anyio import to_thread

from tri.core.events import Noted
from tri.runtime.run import Run
from tri.text import one_line, some
from tri.workspace.branches import short_name
from tri.workspace.fingerprints import is_own_output


class CheckoutWatch:
    def __init__(self, run: Run, changes: dict[str, str]) -> None:
        """`changes` are the checkout's uncommitted paths at the start."""
        self.run = run
        self._files = self._with_times(changes)
        self._commit, self._ref = run.repo.first_head, run.repo.first_ref

    async def look(self) -> None:
        for warning in await to_thread.run_sync(lambda: list(self._news())):
            if warning not in self.run.state.warnings:
                self.run.record(Noted(warning))

    def _news(self) -> Iterator[str]:
        repo = self.run.repo
        if changed := sorted(path for path, _ in self._with_times(repo.changes()) - self._files):
            yield f"your checkout changed during the run, perhaps by a builder: {some(changed, 3)}"
        commit, ref = self._position()
        if ref != self._ref:
            yield f"your checkout went from {_name(self._ref)} to {_name(ref)} during the run, perhaps by a builder"
        elif commit and commit != self._commit:
            what = "got a new commit" if repo.is_ancestor(self._commit, commit) else "was rewritten"
            newest = one_line(repo.git("log", "-1", "--format=%h %s", commit, "--"), 80)
            yield f"{_name(ref)} {what} during the run, perhaps by a builder: {newest}"

    def _position(self) -> tuple[str, str]:
        """The commit and the branch that are checked out. Both are empty on a branch that has no commit yet."""
        asked = self.run.repo.git.run("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", ok=None)
        commit, ref = os.fsdecode(asked.stdout).split() if asked.returncode == 0 else ("", "")
        return commit, ref

    def _with_times(self, changes: dict[str, str]) -> set[tuple[str, int]]:
        """Each path with the time of its last edit. The task folder is left out: it is there to be edited."""
        root, plan = self.run.repo.root, self.run.host.plan
        times = {path: 0 for path in changes if plan == root or not (root / path).is_relative_to(plan)}
        for path in times:
            with contextlib.suppress(OSError):
                if not (path.endswith("/") or is_own_output(root / path)):
                    times[path] = os.lstat(root / path).st_mtime_ns
        return set(times.items())


def _name(ref: str) -> str:
    return {"HEAD": "a detached HEAD", "": "a new branch"}.get(ref) or short_name(ref)
