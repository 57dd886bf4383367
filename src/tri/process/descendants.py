"""Finding and ending every process that a job started, even one that left its session or ignores SIGTERM.

Every process carries a mark: an environment variable that names its job's owner. On Linux tri also adopts orphans.
That finds those that dropped the variable, and makes the usual case, in which nothing is left, one small read.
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

GRACE = 3.0  # seconds between SIGTERM and SIGKILL
OWN = "-"  # marks tri's own helpers, and what they leave running, such as a signing agent
_PR_SET_CHILD_SUBREAPER = 36


class Descendants:
    def __init__(self, attempts: Path) -> None:
        self.variable = f"TRI_MARK_{name_for(str(attempts))}"
        self.wrappers: set[int] = set()  # the first process of each running job
        self._spared: set[int] = set()  # children of this process that are no job's
        self._children: str | None = None  # the file that lists them all, where orphans are adopted

    def adopt_orphans(self) -> None:
        """Become the parent of any descendant whose own parent exits, where the system allows it.

        Call this on the main thread. From then on that thread may start processes only through a Job.
        """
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
        while alive := set(filter(_is_alive, warned | self._find(is_doomed, leader, tree))):
            overdue = time.monotonic() - deadline
            if overdue > GRACE:  # what survives SIGKILL is stuck in the kernel, or is another user's
                return
            targets, ending = (alive, signal.SIGKILL) if overdue > 0 else (alive - warned, signal.SIGTERM)
            # A wrapper goes first, so that it cannot record a stopped builder as a finished one.
            for process in sorted(targets, key=lambda target: target.pid != leader):
                with contextlib.suppress(psutil.Error):
                    process.send_signal(ending)
            warned |= alive
            time.sleep(0.02)
        if self._children:
            self._orphans()

    def _orphans(self) -> set[int]:
        """The adopted processes that still run. Those that have exited are reaped."""
        assert self._children is not None
        with open(self._children, "rb", buffering=0) as file:
            strangers = set(map(int, file.read().split())) - self.wrappers - self._spared
        return {pid for pid in strangers if not _reap(pid)}

    def _find(self, is_doomed: Callable[[str], bool], leader: int | None, tree: Path | None) -> "set[psutil.Process]":
        import psutil

        orphans = self._orphans() if self._children else set()
        found: list[psutil.Process] = []
        children: dict[int, list[psutil.Process]] = {}
        for pid in set(psutil.pids()) - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
                mark = self._mark_of(process)
                if mark == OWN:
                    if pid in orphans:
                        self._spared.add(pid)
                elif mark is not None:
                    if is_doomed(mark):
                        found.append(process)
                elif os.getsid(pid) == leader or (pid in orphans and self._is_stray(process, leader, tree)):
                    found.append(process)
        for process in found:  # the list grows as it is read, down to the last descendant
            found += children.pop(process.pid, ())
        return set(found)

    def _mark_of(self, process: "psutil.Process") -> str | None:
        """None also if its environment cannot be read, and then its session or its parent may still give it away."""
        import psutil

        try:
            return process.environ().get(self.variable)
        except (psutil.AccessDenied, OSError, SystemError):  # macOS raises the last for a process that is exiting
            return None

    def _is_stray(self, orphan: "psutil.Process", leader: int | None, tree: Path | None) -> bool:
        """An orphan without a mark is this job's if it is in its tree, or if no other job is left to own it."""
        return not self.wrappers - {leader} or (tree is not None and Path(orphan.cwd()).is_relative_to(tree))

    def has_group(self, leader: int) -> bool:
        if self._children:
            self._orphans()  # reaps zombies, which would count as members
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
