"""The merge queue. All that is waiting is gated at once, and a red batch is bisected."""

import time
from typing import NamedTuple

import anyio
from anyio import to_thread

from tri.core import policy
from tri.core.events import Landed, LandingRefused, Noted
from tri.core.failures import Failure, Kind
from tri.core.task import Status, Task
from tri.core.values import Work
from tri.runtime.gate import Gate
from tri.runtime.run import Run
from tri.text import one_line, some
from tri.workspace import branches, history, unlanded
from tri.workspace.merge import merge


class _Entry(NamedTuple):
    """A task as it stood when its round began."""

    task: Task
    version: int
    work: Work
    commit: str = ""  # its place in the round's chain

    @property
    def is_withdrawn(self) -> bool:
        """Killed or skipped since."""
        return self.task.version != self.version


class MergeQueue:
    def __init__(self, run: Run, gate: Gate) -> None:
        self.run, self.state, self.gate = run, run.state, gate
        self.moving = anyio.Lock(fast_acquire=True)  # held while the branch moves, so that no kill can come too late
        self._lineage = {self.state.tip}  # tips that the current one is known to descend from

    async def land_waiting(self) -> None:
        """One round. A task that is neither landed nor refused in it waits for the next."""
        if self.state.tip not in self._lineage:
            self._lineage = {self.state.tip}
        waiting = [_Entry(task, task.version, task.work) for task in self.state.having(Status.LANDING) if task.work]
        links, conflicts = await to_thread.run_sync(self._chain, waiting)
        for entry, paths in conflicts:
            self._refuse(entry, Failure(Kind.CONFLICT, one_line(f"in {some(paths, 3)}")))
        size, red = len(links), None
        while links:
            gated = self.state.config.gates_each and not (red and size == len(links))
            failure = (
                await self.gate.check(links[size - 1].commit, (it.task.id for it in links[:size])) if gated else red
            )
            if failure and size == 1:
                return self._refuse(links[0], failure)
            if failure:
                links, red = links[:size], failure
            elif await self._land(links[:size]):
                links = links[size:]
            else:
                return None
            size = max(1, len(links) // 2)
        return None

    def _chain(self, waiting: list[_Entry]) -> tuple[list[_Entry], list[tuple[_Entry, tuple[str, ...]]]]:
        """Each on top of the one before; and those that conflict with what has landed, with the paths."""
        repo, links, conflicts = self.run.repo, [], []
        head = tip = self.state.tip
        for entry in waiting:
            work = entry.work
            merged = merge(repo, work.base, work.commit, head, descends=work.base in self._lineage)
            if merged.conflicts:
                if head == tip:  # a clash with a task ahead in this batch is none until that task has landed
                    conflicts.append((entry, merged.conflicts))
                continue
            if head == work.base and not repo.signs:
                head = work.commit
            else:
                head = repo.commit(
                    merged.tree, head, history.message_for(entry.task.spec, self.state.run_id), final=True
                )
            links.append(entry._replace(commit=head))
        return links, conflicts

    async def _land(self, links: list[_Entry]) -> bool:
        async with self.moving:
            if any(link.is_withdrawn for link in links):
                return False
            tip = links[-1].commit
            stray = await to_thread.run_sync(self._move_branch, tip)
            self._lineage.add(tip)
            self.run.record(Landed({link.task.id: link.commit for link in links}, tip))
            if stray:
                self.run.record(
                    Noted(f"someone moved {self.state.branch}; that commit does not land, and is kept as {stray}")
                )
            return True

    def _move_branch(self, tip: str) -> str | None:
        repo, ref = self.run.repo, self.state.ref
        try:
            branches.fast_forward(repo, ref, self.state.tip, tip)
        except branches.Blocked:
            found = repo.resolve(ref)
            if found == self.state.tip or branches.checkout_of(repo, ref):
                raise
            stray = found and unlanded.stray_ref(self.state, found)
            repo.set_refs({ref: tip} | ({stray: found} if stray else {}))
            return stray
        return None

    def _refuse(self, entry: _Entry, failure: Failure) -> None:
        if not entry.is_withdrawn:
            verdict = policy.judge(self.state, entry.task, failure, time.time())
            self.run.record(LandingRefused(entry.task.id, failure, verdict))
