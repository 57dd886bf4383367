"""The attempts that are under way, and what they report."""

import random
import shutil
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from errno import ENOSPC
from functools import partial
from pathlib import Path

import anyio
from anyio import to_thread

from tri.attempt.input import AttemptInput, Runner, input_for
from tri.core import policy, reduce
from tri.core.events import AttemptEnded, Event, Progressed
from tri.core.failures import Failure, Kind
from tri.core.task import Status, Task
from tri.core.values import Outcome, Progress, Verdict
from tri.process.interrupter import Interrupter
from tri.runtime.run import Run
from tri.workspace import unlanded

PROGRESS_LINES = 50  # a second, at most, however many builders there are
NEARLY_FULL = 64 * 1024


class Attempts:
    def __init__(self, run: Run, runner: Runner) -> None:
        self.run, self.state, self.runner = run, run.state, runner
        self.controls: dict[str, Interrupter] = {}
        # By task, a further check of its final message. A failure's evidence goes back to the conversation.
        self.answer_checks: dict[str, Callable[[str], Failure | None]] = {}
        self._sequels: dict[str, Event] = {}
        self._ended: dict[str, anyio.Event] = {}
        self._unjournalled: dict[str, Task] = {}
        self._progress_due = 0.0

    def assign(self, task: Task, *, adopt: bool = False) -> Callable[[], Awaitable[None]]:
        """Take on a task's current attempt. Returns the coroutine function that sees it through."""
        interrupter = self.controls[task.id] = Interrupter(partial(self._report, task))
        return partial(self._attempt, task, input_for(self.state, task, adopt=adopt), interrupter)

    async def interrupt(self, task: Task, reason: Failure, sequel: Event | None = None) -> None:
        """Returns once the attempt is over. The sequel is recorded in the same step as its end, and overrules it."""
        if sequel:
            self._sequels[task.id] = sequel
        self.controls[task.id].interrupt(reason)
        await self._ended.setdefault(task.id, anyio.Event()).wait()

    def journal_progress(self) -> None:
        if self._unjournalled and time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + len(self._unjournalled) / PROGRESS_LINES
            while self._unjournalled:
                task = self._unjournalled.popitem()[1]
                self.run.record(Progressed(task.id, task.attempt.progress))

    def _report(self, task: Task, progress: Progress) -> None:
        before = task.attempt.progress
        if (progress.built, progress.work, progress.thread) != (before.built, before.work, before.thread):
            self.run.record(Progressed(task.id, progress))  # what a later dispatcher would need
        else:
            reduce.apply(self.state, Progressed(task.id, progress), time.time())
            self._unjournalled[task.id] = task
        if progress.throttled and not before.throttled:
            self.run.record(policy.throttle(self.state, task.engine))

    async def _attempt(self, task: Task, attempt: AttemptInput, interrupter: Interrupter) -> None:
        try:
            outcome = await self.runner.run(attempt, interrupter)
            self._unjournalled.pop(task.id, None)
            if outcome:
                self._conclude(task, outcome)
            if sequel := self._sequels.pop(task.id, None):
                self.run.record(sequel)
        finally:
            del self.controls[task.id]
            if ended := self._ended.pop(task.id, None):
                ended.set()
        if task.work and task.status in (Status.FAILED, Status.SKIPPED):
            await to_thread.run_sync(self.run.repo.set_refs, {unlanded.ref_for(self.state, task): task.work.commit})

    def _conclude(self, task: Task, outcome: Outcome) -> None:
        if task.id in self._sequels:
            return self.run.record(
                AttemptEnded(task.id, replace(outcome, failure=Failure(Kind.KILLED)), Verdict("cancel"))
            )
        if outcome.failure is None and (check := self.answer_checks.get(task.id)):
            outcome = replace(outcome, failure=check(outcome.message))
        elif outcome.failure and (full := self._full_disk()):
            self._record(task, replace(outcome, failure=Failure(Kind.INTERRUPTED, "the disk is full")))
            raise OSError(ENOSPC, f"No space left on device for {full}")
        return self._record(task, outcome)

    def _full_disk(self) -> Path | None:
        host = self.run.host
        places = self.run.folder, host.repo.pool(host.run_id) if host.repo else host.root
        return next((it for it in places if it.exists() and shutil.disk_usage(it).free < NEARLY_FULL), None)

    def _record(self, task: Task, outcome: Outcome) -> None:
        for event in policy.attempt_ended(self.state, task, outcome, time.time(), random.random()):
            self.run.record(event)
