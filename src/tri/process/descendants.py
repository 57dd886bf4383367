"""Finding and ending all that an attempt started, even what left its session or ignores SIGTERM.

Every process of a run carries a variable that names its attempt. On Linux the dispatcher also adopts orphans, which
finds those that dropped the variable, and makes the usual case, nothing left behind, one small read.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

from tri.runs.layout import name_for

if TYPE_CHECKING:
    import psutil

GRACE = 3.0
OWN = "-"  # marks tri's own helpers, and what they leave running, such as a signing agent
_PR_SET_CHILD_SUBREAPER = 36


class Descendants:
    def __init__(self, attempts: Path) -> None:
        self.variable = f"TRI_MARK_{name_for(str(attempts))}"
        self.wrappers: set[int] = set()
        self._spared: set[int] = set()
        self._children: str | None = None

    def adopt_orphans(self) -> None:
        """Call on the main thread, which must then start no process of its own but through a Job."""
        children = f"/proc/self/task/{os.getpid()}/children"
        if sys.platform == "linux" and os.path.exists(children):
            import ctypes

            if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0:
                self._children = children
                self._spared = self._orphans()

    def may_remain(self) -> bool:
        """Whether a job of this process that has exited could have left anything."""
        return self._children is None or bool(self._orphans())

    def end(self, is_doomed: Callable[[str], bool], leader: int | None = None, tree: Path | None = None) -> None:
        """End the processes whose mark is doomed, the `leader`'s session, and all below them. Blocks."""
        import psutil

        deadline = time.monotonic() + GRACE
        warned: set[psutil.Process] = set()
        while alive := {found for found in warned | self._find(is_doomed, leader, tree) if _is_alive(found)}:
            late = time.monotonic() - deadline
            if late > GRACE:  # stuck in the kernel, or another user's
                return
            # A wrapper goes first, so that it cannot record a stopped builder as a finished one.
            for process in sorted(alive if late > 0 else alive - warned, key=lambda found: found.pid != leader):
                with contextlib.suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL if late > 0 else signal.SIGTERM)
            warned |= alive
            time.sleep(0.02)
        if self._children:
            self._orphans()

    def _orphans(self) -> set[int]:
        assert self._children is not None
        with open(self._children, "rb", buffering=0) as file:
            strangers = set(map(int, file.read().split())) - self.wrappers - self._spared
        return {pid for pid in strangers if not _reap(pid)}

    def _find(self, is_doomed: Callable[[str], bool], leader: int | None, tree: Path | None) -> "set[psutil.Process]":
        import psutil

        orphans = self._orphans() if self._children else set()
        found, children = [], dict[int, list[psutil.Process]]()
        for pid in set(psutil.pids()) - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
                mark = process.environ().get(self.variable)
                if mark == OWN:
                    self._spared |= {pid} & orphans
                elif mark is not None:
                    found += [process] if is_doomed(mark) else []
                elif os.getsid(pid) == leader or (pid in orphans and self._is_stray(process, leader, tree)):
                    found.append(process)
        for process in found:
            found += children.pop(process.pid, ())
        return set(found)

    def _is_stray(self, orphan: "psutil.Process", leader: int | None, tree: Path | None) -> bool:
        """An orphan without a mark is this job's if it is in its tree, or if no other job is left to own it."""
        return not self.wrappers - {leader} or (tree is not None and Path(orphan.cwd()).is_relative_to(tree))

    def has_group(self, leader: int) -> bool:
        if self._children:
            self._orphans()  # a zombie would count
        try:
            os.killpg(leader, 0)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def end_all_but(self, marks: Collection[str] = ()) -> None:
        self.end(lambda mark: mark not in marks)


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _reap(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] != 0
    except ChildProcessError:
        return True
