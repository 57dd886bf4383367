"""One attempt on a worker, run by the same code as on the dispatcher's machine, and what there is to tell of it."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace

import anyio
from anyio import to_thread

from tri.attempt.input import AttemptInput
from tri.attempt.rules import review_secrets
from tri.attempt.stages import LocalRunner
from tri.attempt.workdir import Changes, Worktree
from tri.cluster import logs, packs
from tri.cluster.connection import root_cause
from tri.cluster.messages import Report
from tri.cluster.worker.host import WorkerHost
from tri.core.values import Outcome, Progress, Work
from tri.process.interrupter import Interrupter
from tri.workspace.git import GitError

FIRST_CHECKPOINT, CHECKPOINT_EVERY = 1, 30  # seconds; the gap doubles from the one to the other


class WorkerAttempt:
    def __init__(self, host: WorkerHost, order: AttemptInput, ticket: str, on_end: Callable[[], None]) -> None:
        self.host, self.order, self.ticket, self._on_end = host, order, ticket, on_end
        self.interrupter = Interrupter(self._note)
        self.outcome: Outcome | None = None
        self.worker_error = ""
        self.ended = anyio.Event()
        self._progress = order.adopted or Progress()
        self._checkpoint: tuple[str, Work] | None = None  # a tree, and its commit
        self._task = asyncio.create_task(self._run())

    @property
    def progress(self) -> Progress:
        progress, checkpoint = self._progress, self._checkpoint
        return replace(progress, work=checkpoint[1]) if checkpoint and not progress.built else progress

    def _note(self, progress: Progress) -> None:
        self._progress = progress

    async def _run(self) -> None:
        try:
            async with anyio.create_task_group() as group:
                if self.order.spec.is_agent and not self.order.spec.readonly:
                    group.start_soon(self._keep_checkpoints)
                self.outcome = await LocalRunner(self.host).run(self.order, self.interrupter)
                group.cancel_scope.cancel()
        except Exception as error:
            self.worker_error = self.host.secrets.redact(root_cause(error))
            await to_thread.run_sync(self.host.descendants.end, self.order.name.__eq__)
        finally:
            self.ended.set()
            self._on_end()

    async def _keep_checkpoints(self) -> None:
        """So that a lost worker costs a builder's last half minute, and `tri diff` has something to show."""
        gap = FIRST_CHECKPOINT
        while True:
            await anyio.sleep(gap)
            with contextlib.suppress(GitError, OSError):  # the builder may be doing anything to its tree
                if await to_thread.run_sync(self._take_checkpoint):
                    gap = min(2 * gap, CHECKPOINT_EVERY)

    def _take_checkpoint(self) -> bool:
        """Whether the builder was at work. What setup or a check writes is never taken for its work."""
        order, worktree = self.order, Worktree(self.host, self.order.slot)
        builder = self.host.job(order.name, order.name)
        if not builder.is_running():
            return False
        tree = worktree.peek(order.base)
        before = self._checkpoint[0] if self._checkpoint else worktree.repo.git("rev-parse", f"{order.base}^{{tree}}")
        if tree != before and builder.is_running():
            laid_out = self._progress.work or order.work
            work = Work(worktree.repo.commit(tree, order.base), order.base, laid_out.conflict if laid_out else None)
            if not review_secrets(self.host, Changes(work=work)):  # another worker would not know it for one
                self._checkpoint = tree, work
        return True


class Reporter:
    """What one dispatcher has been told of an attempt."""

    def __init__(self, attempt: WorkerAttempt) -> None:
        self._attempt, self._reader = attempt, logs.Reader(attempt.host.secrets)
        self._progress: Progress | None = None
        self._sent, self._known = {attempt.order.base}, [attempt.order.base]

    @property
    def is_behind(self) -> bool:
        return self._reader.is_behind

    def report(self) -> Report | None:
        attempt, host = self._attempt, self._attempt.host
        ended, progress = attempt.ended.is_set(), attempt.progress  # before the files, which are then complete for them
        report = Report(self._reader.read(host.jobs_of(attempt.order.name)))
        if self.is_behind and progress.built:
            return report
        if progress != self._progress:
            report.progress = self._progress = progress
        if ended and not self.is_behind:
            report.ended, report.outcome, report.worker_error = True, attempt.outcome, attempt.worker_error
        wanted = packs.objects_of(progress.work) | packs.objects_of(report.outcome.work if report.outcome else None)
        if wanted := wanted - self._sent:
            report.pack = packs.pack(host.folder.repo, wanted, self._known)
            self._sent |= wanted
            self._known[1:] = (f"{name}^{{tree}}" for name in wanted)  # the next commit is no child of these
        return report if report != Report([]) else None
