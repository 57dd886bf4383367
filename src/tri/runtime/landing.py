"""The merge queue. All that is waiting is gated at once, and a red batch is bisected."""

import time
from dataclasses import dataclass, field

import anyio
from anyio import to_thread

from tri.core import policy
from tri.core.events import Landed, LandingRefused, Noted
from tri.core.task import Status, Task
from tri.core.values import Failure
from tri.runtime.gate import Gate
from tri.runtime.run import Run
from tri.text import one_line, some
from tri.workspace import branches, history, keepsakes
from tri.workspace.merge import merge


@dataclass
class _Batch:
    links: list[tuple[Task, int, str]] = field(
        default_factory=list
    )  # each task, its ticket, and its commit in the chain
    conflicts: list[tuple[Task, tuple[str, ...]]] = field(default_factory=list)


class MergeQueue:
    def __init__(self, run: Run, gate: Gate) -> None:
        self.run, self.state, self.gate = run, run.state, gate
        self.moving = anyio.Lock(fast_acquire=True)  # held while the branch moves, so that no kill can come too late
        self._lineage = {self.state.tip}  # tips that the current one is known to descend from

    async def land_waiting(self) -> None:
        """One round. A task that is neither landed nor refused in it waits for the next."""
        if self.state.tip not in self._lineage:
            self._lineage = {self.state.tip}
        batch = await to_thread.run_sync(self._chain, self.state.having(Status.LANDING))
        for task, paths in batch.conflicts:
            self._refuse(task, Failure("conflict", one_line(f"in {some(paths, 3)}")))
        links, red = batch.links, None
        size = len(links)
        while links:
            gated = self.state.config.gates_each and not (red and size == len(links))
            failure = (
                await self.gate.check(links[size - 1][2], (task.id for task, _, _ in links[:size])) if gated else red
            )
            if failure and size == 1:
                return self._refuse(links[0][0], failure)
            if failure:
                links, red = links[:size], failure
            elif await self._land(links[:size]):
                links = links[size:]
            else:
                return None
            size = max(1, len(links) // 2)
        return None

    def _chain(self, tasks: list[Task]) -> _Batch:
        repo, batch, tip = self.run.repo, _Batch(), self.state.tip
        head = tip
        for task in tasks:
            work, ticket = task.work, task.ticket
            assert work is not None
            merged = merge(repo, work.base, work.commit, head, descends=work.base in self._lineage)
            if merged.conflicts:
                # A clash with a task ahead in this batch is none until that task has landed.
                batch.conflicts += [(task, merged.conflicts)] if head == tip else []
                continue
            if head == work.base and not repo.signs:
                head = work.commit
            else:
                head = repo.commit(merged.tree, head, history.message_for(task.spec, self.state.run_id), final=True)
            batch.links.append((task, ticket, head))
        return batch

    async def _land(self, links: list[tuple[Task, int, str]]) -> bool:
        async with self.moving:
            if any(task.ticket != ticket for task, ticket, _ in links):  # killed or skipped since
                return False
            tip = links[-1][2]
            stray = await to_thread.run_sync(self._move_branch, tip)
            self._lineage.add(tip)
            self.run.record(Landed({task.id: commit for task, _, commit in links}, tip))
            if stray:
                self.run.record(
                    Noted(f"someone moved {self.state.branch}; that commit does not land, and is kept as {stray}")
                )
            return True

    def _move_branch(self, tip: str) -> str | None:
        repo, ref = self.run.repo, f"refs/heads/{self.state.branch}"
        try:
            branches.fast_forward(repo, ref, self.state.tip, tip)
        except branches.Blocked:
            found = repo.resolve(ref)
            if found == self.state.tip or branches.checkout_of(repo, ref):
                raise
            stray = found and f"{keepsakes.prefix(self.state.run_id)}stray-{found[:8]}"
            repo.set_refs({ref: tip} | ({stray: found} if stray else {}))
            return stray
        return None

    def _refuse(self, task: Task, failure: Failure) -> None:
        if task.status is Status.LANDING:
            self.run.record(LandingRefused(task.id, failure, policy.judge(self.state, task, failure, time.time())))
