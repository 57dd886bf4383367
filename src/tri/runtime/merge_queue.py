"""The merge queue's work in git: making its chain of commits, and moving the run's branch along it."""

import anyio
from anyio import to_thread

from tri.attempt import commit_message
from tri.core import merge_queue
from tri.core.actions import MergeBatch
from tri.core.events import Landed, Merged, Noted
from tri.core.values import Work
from tri.runtime.run import Run
from tri.workspace import branches, unlanded
from tri.workspace.merge import merge_work


class MergeQueue:
    def __init__(self, run: Run) -> None:
        self.run, self.state = run, run.state
        self.moving = anyio.Lock(fast_acquire=True)  # held while the branch moves, so that no kill can come too late

    async def merge(self, batch: MergeBatch) -> None:
        result, conflicts = await to_thread.run_sync(self._merge, batch)
        for event in merge_queue.merged(self.state, batch, result, conflicts):
            self.run.record(event)

    def _merge(self, batch: MergeBatch) -> tuple[Merged, dict[str, tuple[str, ...]]]:
        """Returns what joined the queue or was held back, and by task the files that conflict."""
        repo, head = self.run.repo, batch.onto
        commits, held, conflicts = {}, [], dict[str, tuple[str, ...]]()
        contested = set(batch.contested)
        for arrival in batch.arrivals:
            work = arrival.work
            merged = merge_work(repo, work.base, work.commit, head, descends=arrival.base_is_ancestor)
            if merged.conflicts:
                conflicts[arrival.task] = merged.conflicts
                contested.update(merged.conflicts)
            elif contested and arrival.may_be_held and not contested.isdisjoint(self._paths(work)):
                held.append(arrival.task)
            elif head == work.base and not repo.signs:
                head = commits[arrival.task] = work.commit
            else:
                spec = self.state.tasks[arrival.task].spec
                message = commit_message.whole(spec, self.state.run_id, work.message, self.run.host.secrets)
                head = commits[arrival.task] = repo.commit(merged.tree, head, message, final=True)
        if commits and self.state.config.gates_each:  # else they land at once
            self.run.host.hold([head])
        return Merged(commits, tuple(held)), conflicts

    def _paths(self, work: Work) -> list[str]:
        return list(self.run.repo.git.changed_paths(work.base, work.commit))

    async def land(self, commits: dict[str, str]) -> None:
        async with self.moving:
            if not commits.items() <= self.state.queue.items():  # one was killed or skipped just now
                return
            tip = list(commits.values())[-1]
            stray = await to_thread.run_sync(self._move_branch, tip)
            self.run.record(Landed(commits, tip))
        if stray:
            warning = f"someone moved {self.state.branch}; that commit does not land, and is kept as {stray}"
            self.run.record(Noted(warning))

    def _move_branch(self, tip: str) -> str | None:
        """If someone else has put a commit on the branch, returns the ref that now keeps it."""
        repo, ref = self.run.repo, self.state.ref
        try:
            branches.fast_forward(repo, ref, self.state.tip, tip)
        except branches.Blocked:
            found = repo.resolve(ref)
            if found == self.state.tip or branches.checkout_of(repo, ref):
                raise
            stray = unlanded.stray_ref(self.state, found) if found else None
            repo.set_refs({ref: tip} | ({stray: found} if stray else {}))
            return stray
        return None
