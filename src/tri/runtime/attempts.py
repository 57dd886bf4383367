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

from tri.attempt.checks import Checker
from tri.attempt.input import AttemptInput, Channel, Runner, input_for
from tri.attempt.workdir import tree_at
from tri.core import policy, reduce
from tri.core.actions import Busy
from tri.core.events import AttemptEnded, Event, Killed, Progressed, Skipped, Steered
from tri.core.failures import Failure, Kind
from tri.core.task import Status, Task
from tri.core.values import Outcome, Progress, Verdict
from tri.runtime.run import Run
from tri.workspace import unlanded

PROGRESS_LINES = 50  # a second, at most, however many builders there are
NEARLY_FULL = 64 * 1024


class _Job(Channel):
    """An attempt, or the setting up of a free slot, while it is under way."""

    def __init__(self) -> None:
        super().__init__()
        self.over = anyio.Event()
        self.overruled_by: Killed | Skipped | None = None
        self.command = ""  # that the slot's setup is running

    def announce(self, command: str) -> None:
        self.command = command
        self.report(Progress(command=command))


class Attempts:
    def __init__(self, run: Run, runner: Runner, busy: Busy) -> None:
        self.run, self.state, self.runner, self.busy = run, run.state, runner, busy
        # By task, a further check of its final message. A failure's evidence goes back to the conversation.
        self.answer_checks: dict[str, Callable[[str], Failure | None]] = {}
        self._attempts: dict[str, _Job] = {}  # by task
        self._preparations: dict[int, _Job] = {}  # by slot
        self._unjournalled: dict[str, Task] = {}
        self._progress_due = 0.0

    def assign(self, task: Task, *, adopt: bool = False) -> Callable[[], Awaitable[None]]:
        """Take on a task's current attempt. Returns the coroutine function that sees it through."""
        self.busy.attempts.add(task.id)
        self.busy.highest_slot = max(self.busy.highest_slot, task.attempt.slot)
        job = self._attempts[task.id] = _Job()
        job.report = partial(self._report, task)
        return partial(self._attempt, task, input_for(self.state, task, adopt=adopt), job)

    def prepare_slot(self, slot: int, commit: str) -> Callable[[], Awaitable[None]]:
        """Returns the coroutine function that gets a free slot ready."""
        self.busy.preparing.add(slot)
        self.busy.highest_slot = slot
        self._preparations[slot] = _Job()
        return partial(self._prepare, slot, commit)

    def interrupt(self, task_id: str, reason: Failure) -> None:
        self.busy.interrupted.add(task_id)
        self._attempts[task_id].interrupt(reason)

    def interrupt_all(self, reason: Failure) -> None:
        for task_id in self.busy.attempts - self.busy.interrupted:
            self.interrupt(task_id, reason)
        self.stop_preparing()

    def stop_preparing(self) -> None:
        for preparation in self._preparations.values():
            preparation.interrupt(Failure(Kind.STOPPED))

    async def grant(self, event: Event) -> None:
        """Record what a user has asked for. Returns once any attempt that this stops is over."""
        job = self._attempts.get(event.task) if isinstance(event, Killed | Skipped | Steered) else None
        if job and isinstance(event, Killed | Skipped):
            job.overruled_by = event  # it is recorded in the same step as the attempt's end
            self.interrupt(event.task, Failure(Kind.KILLED))
        else:
            self.run.record(event)
        if job:
            await job.over.wait()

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

    async def _prepare(self, slot: int, commit: str) -> None:
        """A failure is no news here: the task that gets the slot runs `setup` again, and reports it."""
        host, preparation = self.run.host, self._preparations[slot]
        try:
            tree = tree_at(host, slot)
            checker = Checker(host, f"slot.{slot}", tree.path, preparation, {"TRI_SLOT": str(slot)})
            checker.announce = preparation.announce
            await tree.reset_for_checks(commit, checker)
        finally:
            del self._preparations[slot]
            self.busy.preparing.remove(slot)
            preparation.over.set()

    async def _attempt(self, task: Task, attempt: AttemptInput, job: _Job) -> None:
        try:
            if preparation := self._preparations.get(attempt.slot):
                preparation.report = job.report  # the task shows the command that it waits for
                preparation.announce(preparation.command)
                with job.interruptible():
                    await preparation.over.wait()
                preparation.interrupt(Failure(Kind.STOPPED))
                await preparation.over.wait()
            if task.attempt.review:
                from tri.runtime import reviews  # most runs have none

                outcome = await reviews.ask(self.run, self.runner, task, attempt, job)
            else:
                outcome = await self.runner.run(attempt, job)
            self._unjournalled.pop(task.id, None)
            self._conclude(task, outcome, job.overruled_by)
            if task.work and task.status in (Status.FAILED, Status.SKIPPED, Status.BLOCKED):
                self.run.repo.set_refs({unlanded.ref_for(self.state, task): task.work.commit})
        finally:
            del self._attempts[task.id]
            self.busy.attempts.remove(task.id)
            self.busy.interrupted.discard(task.id)
            if task.status is Status.RUNNING:
                self.busy.left_to_resume.add(task.id)
            job.over.set()

    def _conclude(self, task: Task, outcome: Outcome | None, overruling: Event | None) -> None:
        """With no outcome, the run's stop caught the task at its checks, and it stays running for a resume."""
        if overruling:
            if outcome:
                killed = replace(outcome, failure=Failure(Kind.KILLED))
                self.run.record(AttemptEnded(task.id, killed, Verdict("cancel")))
            self.run.record(overruling)
        elif outcome and outcome.failure and (full := self._full_disk()):
            self._record(task, replace(outcome, failure=Failure(Kind.INTERRUPTED, "the disk is full")))
            raise OSError(ENOSPC, f"No space left on device for {full}")
        elif outcome and outcome.failure is None and (check := self.answer_checks.get(task.id)):
            self._record(task, replace(outcome, failure=check(outcome.message)))
        elif outcome:
            self._record(task, outcome)

    def _full_disk(self) -> Path | None:
        host = self.run.host
        places = self.run.folder, host.pool.folder if host.repo else host.root
        return next((it for it in places if it.exists() and shutil.disk_usage(it).free < NEARLY_FULL), None)

    def _record(self, task: Task, outcome: Outcome) -> None:
        for event in policy.attempt_ended(self.state, task, outcome, time.time(), random.random()):
            self.run.record(event)
