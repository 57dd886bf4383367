"""The loop of a live run: ask the core what to do, do it, and tell the core what happened."""

import contextlib
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from errno import EACCES, EPERM, EROFS
from functools import partial

import anyio
from anyio import to_thread

from tri.attempt.input import Channel, Runner
from tri.core import actions as a
from tri.core import controls
from tri.core import events as e
from tri.core.decide import decide
from tri.core.endings import Ending, Reason
from tri.core.failures import Failure, Kind
from tri.core.task import Status
from tri.process import clock
from tri.process.descendants import OWN
from tri.runtime import delivery, recovery
from tri.runtime.attempts import Attempts
from tri.runtime.checkout_watch import CheckoutWatch
from tri.runtime.gate import Gate
from tri.runtime.inbox import Inbox
from tri.runtime.interrupts import obey_signals
from tri.runtime.merge_queue import MergeQueue
from tri.runtime.orphans import redact_leftovers
from tri.runtime.proofs import prove
from tri.runtime.publisher import Publisher
from tri.runtime.run import Run
from tri.text import one_line
from tri.workspace.branches import Blocked
from tri.workspace.git import CannotSign, GitKilled, is_disk_full

# A program drives a run by adding tasks to it, as the protocols do. It is cancelled if the run stops. If it returns no
# Ending of its own, the run goes on to gate and apply what has landed.
Program = Callable[["Dispatcher"], Awaitable[Ending | None]]
Effect = Callable[[], Awaitable[object]]
PUBLISHING_DELAY = 0.1  # seconds for which events are gathered, since writing the files at each would be slow
_DELETED = Ending.of(
    Reason.INTERRUPTED, "its run folder was deleted, as by `git clean -x`; the journal has been put back"
)


class Dispatcher:
    def __init__(
        self, run: Run, runner: Runner, *, resumed: bool = False, checkout: dict[str, str] | None = None
    ) -> None:
        """`checkout` is the uncommitted changes that the user's checkout had at the start."""
        self.run, self.state, self.resumed = run, run.state, resumed
        self.busy = a.Busy()
        self.queue = MergeQueue(run)
        self.attempts = Attempts(run, runner, self.busy)
        self.on_tick: list[Callable[[], None]] = []
        self.on_end: list[Callable[[], None]] = []  # after every observer has heard of it, and before the signal
        self._watch = CheckoutWatch(run, checkout) if checkout is not None else None
        self._publisher = Publisher(run.folder, run.host.envs.for_checks | {run.host.descendants.variable: OWN})
        self._changed, self._unpublished = anyio.Event(), anyio.Event()
        self._to_proofs, self._to_gate = Channel(), Channel()
        self._at_gate: tuple[str, ...] = ()  # the queued tasks whose work the latest gate holds
        self._program_scope = anyio.CancelScope()
        self._ending: Ending | None = None

    async def dispatch(self, program: Program | None = None) -> None:
        """See a run through to its end, granting requests and keeping its status files up to date meanwhile."""
        self.run.observers.append(lambda state, event: self._unpublished.set())
        async with self._running(on_tick=partial(self._serve, Inbox(self.run.folder))):
            self._group.start_soon(self._publish_events)
            if self.resumed:
                await self._guarded(self._take_over)
            if program:
                self._spawn_as("program", partial(self._follow, program))
            await self._run_to_end()
            for callback in self.on_end:
                callback()
            self._publisher.publish_last(self.state)

    async def apply(self, request: e.ApplyRequested) -> None:
        """`tri apply`: the same loop on a run that has ended, where the core only rebases, gates and applies."""
        async with self._running(on_tick=lambda: None):
            self.run.record(request)
            await self._run_to_end()

    async def changed(self) -> None:
        """Wait until something may have happened."""
        if self._changed.is_set():
            self._changed = anyio.Event()
        await self._changed.wait()

    def stop(self, ending: Ending) -> None:
        if self.state.stopping is None and self._ending is None:
            self.run.record(e.RunStopping(ending))

    async def _run_to_end(self) -> None:
        while True:
            self._act()
            if self._ending:
                break
            await self.changed()
        self.attempts.stop_preparing()
        while self.busy.preparing:
            await self.changed()
        with contextlib.suppress(OSError):
            self._restore_folder()
        await self._guarded(self._look_at_checkout)
        if self.run.host.repo and not self.run.broken:
            await self._guarded(self._tidy)
        self.run.record(e.RunEnded(_fatal(self.run.broken) if self.run.broken else self._ending))
        with contextlib.suppress(OSError):
            self.run.journal.sync()

    def _act(self) -> None:
        """Do all that the core asks for now."""
        self._note_sleep()
        while not self._ending:
            if self.run.broken:
                self._break_down(_fatal(self.run.broken))
            action = decide(self.state, self.busy, time.time())
            if action is None:
                return
            self._perform(action)

    def _perform(self, action: a.Action) -> None:
        match action:
            case e.AttemptStarted():
                self.run.record(action)
                self._spawn(self.attempts.assign(self.state.tasks[action.task]))
            case a.Adopt():
                self._spawn(self.attempts.assign(self.state.tasks[action.task], adopt=True))
            case a.Interrupt():
                self.attempts.interrupt(action.task, action.reason)
            case a.InterruptAll():
                self.busy.interrupted_all = True
                self.attempts.interrupt_all(action.reason)
                self._to_proofs.interrupt(action.reason)
                self._to_gate.interrupt(action.reason)
                self._program_scope.cancel()
            case a.PrepareSlot():
                self._spawn(self.attempts.prepare_slot(action.slot, action.commit))
            case a.RunGate():
                self.run.record(e.GateStarted(action.commit, action.tasks))
                self._to_gate, self._at_gate = Channel(), action.tasks
                self._spawn_as("gate", lambda: Gate(self.run, action, self._to_gate).check())
            case e.ProofStarted():
                self.run.record(action)
                self.busy.proofs.add(action.task)
                proof = partial(prove, self.run, self.attempts.runner, action, self._to_proofs)
                self._spawn(proof, then=partial(self.busy.proofs.remove, action.task))
            case a.MergeBatch():
                self._spawn_as("merging", partial(self.queue.merge, action))
            case a.LandBatch():
                self._spawn_as("landing", partial(self.queue.land, action.commits))
            case a.ProposeRebase() | e.BranchRewritten() | a.Apply():
                self._spawn_as("delivering", partial(self._deliver, action))
            case e.RunEnded():  # recorded once the run has been tidied up
                self._ending = action.ending
            case _:
                self.run.record(action)

    def _spawn_as(self, flag: str, work: Effect) -> None:
        """Spawn work, with the flag of that name in `busy` set until it is over."""
        setattr(self.busy, flag, True)
        self._spawn(work, then=partial(setattr, self.busy, flag, False))

    def _spawn(self, work: Effect, then: Callable[[], None] = lambda: None) -> None:
        async def run() -> None:
            await self._guarded(work)
            then()
            self._changed.set()

        self._group.start_soon(run)

    async def _guarded(self, work: Effect) -> None:
        """Whatever breaks, the builders are stopped in good order and the run can be resumed."""
        try:
            await work()
        except GitKilled as killed:
            self._break_down(Ending.of(Reason.INTERRUPTED, str(killed)))
        except Exception as error:
            if isinstance(error, FileNotFoundError) and str(error.filename).startswith(str(self.run.folder)):
                self._break_down(_DELETED)  # a write came between the deletion and the tick that notices it
                return
            with contextlib.suppress(OSError), open(self.run.folder / "crash.log", "a") as log:
                log.write(self.run.host.secrets.redact(traceback.format_exc()))
            self._break_down(_fatal(error))

    def _break_down(self, ending: Ending) -> None:
        """A breakdown overrules any lesser reason for which the run was stopping."""
        self.busy.broken = True
        stopping = self.state.stopping
        is_news = stopping is None or (ending.meaning.is_breakdown and not stopping.meaning.is_breakdown)
        if is_news and self._ending is None:
            self.run.record(e.RunStopping(ending))

    async def _tidy(self) -> None:
        for warning in await to_thread.run_sync(recovery.tidy, self.run):
            self.run.record(e.Noted(warning))

    async def _take_over(self) -> None:
        """End what the last dispatcher left running, except the attempts that this one adopts."""
        adopted = {task.current_name for task in self.state.having(Status.RUNNING)}
        await to_thread.run_sync(self.run.host.descendants.end_all_but, adopted)
        await to_thread.run_sync(redact_leftovers, self.run.folder, self.state)

    async def _follow(self, program: Program) -> None:
        with self._program_scope:
            if ending := await program(self):
                self.run.record(e.Ruled(ending))

    async def _deliver(self, action: a.ProposeRebase | e.BranchRewritten | a.Apply) -> None:
        if isinstance(action, a.Apply):
            await self._look_at_checkout()
        await delivery.perform(self.run, action)

    async def _look_at_checkout(self) -> None:
        """Once only, and before tri's own change to it."""
        if watch := self._watch:
            self._watch = None
            await watch.look()

    @contextlib.asynccontextmanager
    async def _running(self, on_tick: Callable[[], None]) -> AsyncIterator[None]:
        """Keep time and obey signals."""
        self.run.host.descendants.adopt_orphans()
        to_thread.current_default_thread_limiter().total_tokens = 256  # threads here only wait for processes
        self.run.observers.append(lambda state, event: self._changed.set())
        async with anyio.create_task_group() as self._group:
            await self._group.start(obey_signals, lambda name: self.stop(Ending.of(Reason.INTERRUPTED, f"by {name}")))
            self._group.start_soon(self._keep_time, on_tick)
            yield
            self._group.cancel_scope.cancel()

    def _note_sleep(self) -> None:
        if slept := self.run.host.clock.slept():
            self.run.record(e.Slept(slept))

    def _restore_folder(self) -> None:
        if self.run.restore_folder():
            self._publisher.forget()
            self.stop(_DELETED)

    async def _keep_time(self, on_tick: Callable[[], None]) -> None:
        async def tick() -> None:
            self._restore_folder()
            self._note_sleep()
            self.run.host.clock.tick()
            on_tick()

        while True:
            await self._guarded(tick)
            self._changed.set()
            await anyio.sleep(clock.INTERVAL)

    def _serve(self, inbox: Inbox) -> None:
        """At each tick of a live run: tell the world how it is going, and hear what the world asks."""
        self.attempts.journal_progress()
        for callback in self.on_tick:
            callback()
        self._publisher.publish(self.state)
        if not (self._ending or self.busy.requests) and (requests := inbox.take()):
            self._spawn_as("requests", partial(inbox.answer, requests, self._grant))
        if self.run.journal.unsynced:
            self._group.start_soon(self._guarded, partial(to_thread.run_sync, self.run.journal.sync))

    async def _grant(self, request: controls.Request) -> None:
        async with self.queue.moving:
            event = controls.event_for(self.state, request)
        await self.attempts.grant(event)
        if not self.state.queue.keys() >= set(self._at_gate):  # its result is of no use, and that work may hang it
            self._to_gate.interrupt(Failure(Kind.STOPPED))
        self._publisher.publish(self.state)  # the files must show the effect before whoever asked hears of it

    async def _publish_events(self) -> None:
        """Write the status files soon after an event, without waiting for the next tick."""
        while True:
            await self._unpublished.wait()
            await anyio.sleep(PUBLISHING_DELAY)
            self._unpublished = anyio.Event()
            with contextlib.suppress(OSError):  # the next tick meets the same error, and stops the run
                self._publisher.publish(self.state)


def _fatal(error: BaseException) -> Ending:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if is_disk_full(error):
        return Ending.of(Reason.DISK_FULL, f"{getattr(error, 'strerror', None) or 'the disk is full'}; free some space")
    if isinstance(error, OSError) and error.errno in (EACCES, EPERM, EROFS):
        return Ending.of(Reason.UNWRITABLE, one_line(f"{error.strerror}; make this writable: {error.filename}", 300))
    if isinstance(error, CannotSign):
        return Ending.of(Reason.CANNOT_SIGN, one_line(str(error), 300))
    if isinstance(error, Blocked):
        return Ending.of(Reason.BRANCH_BLOCKED, f"the run's branch cannot move; switch away from it: {error}")
    return Ending.of(Reason.INTERNAL, one_line(f"see crash.log: {str(error) or type(error).__name__}", 300))
