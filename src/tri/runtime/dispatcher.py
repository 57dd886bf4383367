"""The loop of a live run: ask the core what to do, do it, and tell the core what happened."""

import contextlib
import time
import traceback
from collections.abc import Awaitable, Callable
from errno import EACCES, EPERM, EROFS
from functools import partial
from typing import TypeVar

import anyio
from anyio import to_thread

from tri.attempt.input import Runner
from tri.attempt.workdir import is_disk_full
from tri.core import events as e
from tri.core import policy, schedule
from tri.core.endings import Ending, Reason
from tri.core.failures import Failure
from tri.core.state import State
from tri.core.task import Status
from tri.process import clock
from tri.process.descendants import OWN
from tri.runtime import conclusion, delivery, recovery
from tri.runtime.attempts import Attempts
from tri.runtime.checkout_watch import CheckoutWatch
from tri.runtime.desk import Desk
from tri.runtime.gate import Gate, Interrupted
from tri.runtime.interrupts import obey_signals
from tri.runtime.merge_queue import MergeQueue
from tri.runtime.orphans import redact_leftovers
from tri.runtime.publisher import Publisher
from tri.runtime.run import Run
from tri.text import one_line
from tri.workspace.branches import Blocked
from tri.workspace.git import GitKilled

# Drives a run by adding tasks to it, as the protocols do. It is cancelled if the run stops. With no Ending of its own,
# the run goes on to gate and apply what has landed.
Program = Callable[["Dispatcher"], Awaitable[Ending | None]]
Result = TypeVar("Result")
GROUPING = 0.1  # seconds


class Dispatcher:
    def __init__(
        self, run: Run, runner: Runner, *, resumed: bool = False, checkout: dict[str, str] | None = None
    ) -> None:
        """`checkout` is the uncommitted changes that the user's checkout had at the start."""
        self.run, self.state, self.resumed = run, run.state, resumed
        self.gate = Gate(run)
        self.queue = MergeQueue(run, self.gate)
        self.attempts = Attempts(run, runner)
        self.desk = Desk(run, self.attempts, self.queue)
        self.on_tick: list[Callable[[], None]] = []
        self.on_end: list[Callable[[], None]] = []  # after every observer has heard of it, and before the signal
        self._watch = CheckoutWatch(run, checkout) if checkout is not None else None
        self._publisher = Publisher(run.folder, run.host.envs.for_checks | {run.host.descendants.variable: OWN})
        self._changed, self._unpublished = anyio.Event(), anyio.Event()
        self._busy = 0
        self._landing, self._may_land = False, True
        self._program_scope = anyio.CancelScope()
        self._program_ending: Ending | None = None

    async def dispatch(self, program: Program | None = None) -> None:
        self.run.host.descendants.adopt_orphans()
        to_thread.current_default_thread_limiter().total_tokens = 256  # threads here only wait for processes
        self.run.observers.append(self._note_event)
        async with anyio.create_task_group() as self._group:
            await self._group.start(obey_signals, lambda name: self._interrupt(f"by {name}"))
            self._group.start_soon(self._keep_time)
            self._group.start_soon(self._publish_events)
            ending = await self._guarded(partial(self._work, program))
            self.desk.is_closed = True
            await self._drain()
            ending = ending or self.state.stopping or Ending.of(Reason.INTERNAL)
            await self._guarded(self._tidy)
            self.run.record(e.RunEnded(_fatal(self.run.broken) if self.run.broken else ending))
            with contextlib.suppress(OSError):
                self.run.journal.sync()
            for callback in self.on_end:
                callback()
            self._publisher.publish_last(self.state)
            self._group.cancel_scope.cancel()

    def wake(self) -> None:
        self._changed.set()

    async def changed(self) -> None:
        """Wait until something may have happened."""
        if self._changed.is_set():
            self._changed = anyio.Event()
        await self._changed.wait()

    def stop(self, ending: Ending) -> None:
        if self.state.stopping is None and self.state.ending is None:
            self.run.record(e.RunStopping(ending))

    async def _work(self, program: Program | None) -> Ending | None:
        state = self.state
        if self.resumed:
            await self._take_over()
        if ending := await conclusion.check_start(self.run, self.gate):
            return ending
        if program:
            self._spawn(partial(self._follow, program))
        while True:
            await self._drain()
            if self._watch:
                await self._watch.look()
            if state.stopping and program:
                return state.stopping
            if self._is_idle():
                ending = self._program_ending or policy.unfinished(state)
                ending = ending or await conclusion.conclude(self.run, self.gate)
                if ending and self._is_idle():
                    return self._program_ending or policy.unfinished(state) or ending

    def _is_idle(self) -> bool:
        """A request may have been granted at any await, even after the last task."""
        now = time.time()
        return not (self._busy or schedule.next_attempt(self.state, now) or schedule.is_waiting(self.state, now))

    async def _take_over(self) -> None:
        adopted = self.state.having(Status.RUNNING)
        await to_thread.run_sync(self.run.host.descendants.end_all_but, {task.current_name for task in adopted})
        await to_thread.run_sync(redact_leftovers, self.run.folder, self.state)
        for task in adopted:
            self._spawn(self.attempts.assign(task, adopt=True))
        try:
            if self.run.host.repo:
                await delivery.catch_up(self.run, self.gate)
        except Blocked as obstacle:
            self.stop(Ending.of(Reason.APPLY_BLOCKED, str(obstacle)))

    async def _follow(self, program: Program) -> None:
        with self._program_scope:
            self._program_ending = await program(self)

    async def _drain(self) -> None:
        """Until nothing is under way, and nothing more will start."""
        state = self.state
        while True:
            now = time.time()
            self._check_limits(now)
            while not self.desk.is_closed and (started := schedule.next_attempt(state, now)):
                self.run.record(started)
                self._spawn(self.attempts.assign(state.tasks[started.task]))
                self._check_limits(now)
            may_land = self._may_land and not (self.run.broken or (state.stopping and state.config.gates_each))
            if state.count(Status.LANDING) and may_land and not self._landing:
                self._landing = True
                self._spawn(self._land)
            if not self._busy and (self.desk.is_closed or not schedule.is_waiting(state, now)):
                return
            await self.changed()

    async def _land(self) -> None:
        try:
            await self.queue.land_waiting()
        finally:
            self._landing = False

    def _check_limits(self, now: float) -> None:
        if slept := self.run.host.clock.slept():
            self.run.record(e.Slept(slept))
        if not self.state.stopping and (
            ending := _fatal(self.run.broken) if self.run.broken else policy.reason_to_stop(self.state, now)
        ):
            self.stop(ending)
        if stopping := self.state.stopping:
            reason = stopping.meaning.interrupts_as
            for interrupter in (self.gate.interrupter, *self.attempts.controls.values()):
                if interrupter.interruption is None:
                    interrupter.interrupt(Failure(reason, stopping.detail))
            self._program_scope.cancel()

    def _spawn(self, work: Callable[[], Awaitable[object]]) -> None:
        async def counted() -> None:
            await self._guarded(work)
            self._busy -= 1
            self.wake()

        self._busy += 1
        self._group.start_soon(counted)

    async def _guarded(self, work: Callable[[], Awaitable[Result]]) -> Result | None:
        """Whatever breaks, the builders are stopped in good order and the run can be resumed."""
        try:
            return await work()
        except Interrupted:
            pass
        except GitKilled as killed:
            self._interrupt(str(killed))
            self._may_land = False
        except Exception as error:
            with contextlib.suppress(OSError), open(self.run.folder / "crash.log", "a") as log:
                log.write(self.run.host.secrets.redact(traceback.format_exc()))
            self._may_land = False
            if self.state.stopping is None or not self.state.stopping.meaning.is_breakdown:
                self.run.record(e.RunStopping(_fatal(error)))
        return None

    async def _tidy(self) -> None:
        if self.run.host.repo and not self.run.broken:
            await to_thread.run_sync(recovery.tidy, self.run)

    async def _keep_time(self) -> None:
        while True:
            await self._guarded(self._tick)
            self.wake()
            await anyio.sleep(clock.INTERVAL)

    def _note_event(self, state: State, event: e.Event) -> None:
        self._unpublished.set()
        self.wake()

    async def _publish_events(self) -> None:
        """Sooner than the next tick would, but in groups."""
        while True:
            await self._unpublished.wait()
            await anyio.sleep(GROUPING)
            self._unpublished = anyio.Event()
            with contextlib.suppress(OSError):  # the tick meets it too, and deals with it
                self._publisher.publish(self.state)

    async def _tick(self) -> None:
        if self.run.restore_folder():
            self._publisher.forget()
            self._interrupt("its run folder was deleted, as by `git clean -x`; the journal has been put back")
        self._check_limits(time.time())
        self.run.host.clock.tick()
        self.attempts.journal_progress()
        for callback in self.on_tick:
            callback()
        self._publisher.publish(self.state)
        for request in self.desk.requests():
            self._spawn(partial(request, self._publish))
        if self.run.journal.unsynced:
            self._group.start_soon(self._guarded, partial(to_thread.run_sync, self.run.journal.sync))

    def _publish(self) -> None:
        self._check_limits(time.time())
        self._publisher.publish(self.state)

    def _interrupt(self, how: str) -> None:
        self.stop(Ending.of(Reason.INTERRUPTED, how))
        self._check_limits(time.time())


def _fatal(error: BaseException) -> Ending:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if is_disk_full(error):
        return Ending.of(Reason.DISK_FULL, f"{getattr(error, 'strerror', None) or 'the disk is full'}; free some space")
    if isinstance(error, OSError) and error.errno in (EACCES, EPERM, EROFS):
        return Ending.of(Reason.UNWRITABLE, one_line(f"{error.strerror}; make this writable: {error.filename}", 300))
    if isinstance(error, Blocked):
        return Ending.of(Reason.BRANCH_BLOCKED, f"the run's branch cannot move; switch away from it: {error}")
    return Ending.of(Reason.INTERNAL, one_line(f"see crash.log: {str(error) or type(error).__name__}", 300))
