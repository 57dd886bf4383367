"""One attempt on a worker, run by the same code as on the dispatcher's machine, and what there is to tell of it."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace

import anyio
from anyio import to_thread

from tri.attempt.input import AttemptInput, Channel
from tri.attempt.leaks import leak_in
from tri.attempt.stages import LocalRunner
from tri.attempt.worktree import Worktree
from tri.cluster import logs, packs
from tri.cluster.connection import root_cause
from tri.cluster.messages import Report
from tri.cluster.worker.host import WorkerHost
from tri.core.values import Outcome, Progress, Work
from tri.workspace.git import GitError

FIRST_CHECKPOINT = 1  # seconds; the gap between checkpoints doubles, up to
CHECKPOINT_EVERY = 30


class WorkerAttempt:
    def __init__(self, host: WorkerHost, given: AttemptInput, ticket: str, on_end: Callable[[], None]) -> None:
        self.host = host
        self.input = given
        self.ticket = ticket
        self._on_end = on_end
        self.channel = Channel(self._note)
        self.outcome: Outcome | None = None
        self.error = ""
        self.ended = anyio.Event()
        self._progress = given.adopted or Progress()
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
                if self.input.spec.is_agent and not self.input.spec.readonly:
                    group.start_soon(self._keep_checkpoints)
                self.outcome = await LocalRunner(self.host).run(self.input, self.channel)
                group.cancel_scope.cancel()
        except Exception as error:
            self.error = self.host.secrets.redact(root_cause(error))
            await to_thread.run_sync(self.host.descendants.end, lambda mark: mark == self.input.name)
        finally:
            self.ended.set()
            self._on_end()

    async def _keep_checkpoints(self) -> None:
        """Commit the builder's work now and then, so that a lost worker costs half a minute and `tri diff` shows it."""
        gap = FIRST_CHECKPOINT
        while True:
            await anyio.sleep(gap)
            with contextlib.suppress(GitError, OSError):  # the builder may be doing anything to its tree
                if await to_thread.run_sync(self._take_checkpoint):
                    gap = min(2 * gap, CHECKPOINT_EVERY)

    def _take_checkpoint(self) -> bool:
        """Returns whether the builder was running. Only then is one taken, to keep out what setup or a check writes."""
        given, worktree = self.input, Worktree(self.host, self.host.slot(self.input.slot))
        builder = self.host.job(given.name, given.name)
        if not builder.is_running():
            return False
        tree = worktree.peek(given.base)
        before = self._checkpoint[0] if self._checkpoint else worktree.repo.git("rev-parse", f"{given.base}^{{tree}}")
        if tree != before and builder.is_running():
            laid_out = self._progress.work or given.work
            work = Work(worktree.repo.commit(tree, given.base), given.base, laid_out.conflict if laid_out else None)
            if not leak_in(self.host, work):  # another worker could not tell it is a secret
                self._checkpoint = tree, work
        return True


class Reporter:
    """What one dispatcher has been told of an attempt."""

    def __init__(self, attempt: WorkerAttempt) -> None:
        self._attempt = attempt
        self._reader = logs.Reader(attempt.host.secrets)
        self._progress: Progress | None = None
        self._sent: set[str] = set()
        # A checkpoint is no child of the last one, so git leaves out that one's files only if it is given its tree.
        self._last_trees: list[str] = []

    @property
    def is_behind(self) -> bool:
        return self._reader.is_behind

    def report(self) -> Report | None:
        attempt, host = self._attempt, self._attempt.host
        # These are read before the logs, so that a report of the end comes with all of the output.
        ended, progress = attempt.ended.is_set(), attempt.progress
        chunks = self._reader.read(host.jobs_of(attempt.input.name))
        if self.is_behind and progress.built:
            return Report(chunks)
        ended = ended and not self.is_behind
        if not (chunks or ended or progress != self._progress):
            return None
        news, self._progress = (progress if progress != self._progress else None), progress
        if ended:
            return Report(chunks, news, self._pack(progress, attempt.outcome), True, attempt.outcome, attempt.error)
        return Report(chunks, news, self._pack(progress))

    def _pack(self, *holders: Progress | Outcome | None) -> bytes:
        base = self._attempt.input.base
        if not (wanted := packs.objects_of(*holders) - self._sent - {base}):
            return b""
        pack = packs.pack(self._attempt.host.folder.repo, wanted, [base, *self._last_trees])
        self._sent |= wanted
        self._last_trees = [f"{name}^{{tree}}" for name in wanted]
        return pack
