"""One attempt on a cluster, as the dispatcher sees it: find it a worker, follow it, and survive that worker's loss."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace

import anyio
from anyio import to_thread

from tri.attempt.input import AttemptInput, Channel
from tri.attempt.stages import LocalRunner
from tri.cluster import logs, packs
from tri.cluster.connection import ClusterError, SchedulerLost, Unfit, WorkerFailed, root_cause
from tri.cluster.fleet import Fleet
from tri.cluster.link import Link, Ticket
from tri.cluster.messages import Report
from tri.cluster.worker.run import WorkerRun
from tri.core.endings import Ending, Reason
from tri.core.events import RunStopping
from tri.core.failures import Failure, Kind
from tri.core.values import Outcome, Progress
from tri.runtime.run import Run

FREE_LOSSES = 3  # a task that loses more workers is probably what brings them down


@asynccontextmanager
async def cluster_runner(run: Run) -> AsyncIterator["ClusterRunner"]:
    runner = ClusterRunner(run)
    async with anyio.create_task_group() as group:
        group.start_soon(runner.fleet.operate)
        yield runner
        runner.fleet.closing.set()


class ClusterRunner:
    def __init__(self, run: Run) -> None:
        self.fleet = Fleet(run)
        self._losses = Counter[str]()  # by task, how many workers it has lost

    async def run(self, given: AttemptInput, channel: Channel) -> Outcome | None:
        host = self.fleet.run.host
        if given.adopted and not self.fleet.placements.of(given.name):
            if host.job(given.name, given.name).was_started():  # it began here, before the run moved to a cluster
                return await LocalRunner(host).run(given, channel)
            given = replace(given, adopted=None)
        return await _RemoteAttempt(self.fleet, given, channel, self._losses).run()


class _RemoteAttempt:
    def __init__(self, fleet: Fleet, given: AttemptInput, channel: Channel, losses: Counter[str]) -> None:
        self.fleet = fleet
        self.input = given
        self.channel = channel
        self.losses = losses
        self.host = fleet.run.host
        self.progress = given.adopted or Progress()
        self.files: set[str] = set()

    async def run(self) -> Outcome | None:
        """The outcome, or None if a resume is to adopt the attempt: its checks were put off, or the cluster is lost."""
        outcome = await self._holding_thread(self._adopt if self.input.adopted else self._start)
        # Once its builder has finished, any worker can run the checks, and nothing is paid for again.
        while outcome is None and self.progress.built and not (self.channel.interruption or self.fleet.loss):
            outcome = await self._holding_thread(self._start)
        secrets, run = self.host.secrets, self.fleet.run
        for file in self.files:  # the worker could mask only its own secrets
            await to_thread.run_sync(secrets.redact_file, self.host.attempts / file)
        if outcome:
            message, note, failure = secrets.redact(outcome.message), secrets.redact(outcome.note), outcome.failure
            return replace(outcome, message=message, note=note, failure=failure and secrets.redact_failure(failure))
        if loss := self.fleet.loss:
            if not run.state.stopping:
                reason = Reason.CLUSTER_LOST if isinstance(loss, SchedulerLost) else Reason.INTERNAL
                run.record(RunStopping(Ending.of(reason, f"{run.state.config.cluster}: {root_cause(loss)}")))
            return None
        interruption = self.channel.interruption
        if interruption is None or (self.progress.built and interruption.handling.leaves_checks_to_resume):
            return None
        return self._cut_short(interruption)

    async def _holding_thread(self, step: Callable[[ExitStack], Awaitable[Outcome | None]]) -> Outcome | None:
        try:
            with ExitStack() as held:
                return await step(held)
        except SchedulerLost as error:
            self.fleet.lose(error)
            return None

    async def _adopt(self, held: ExitStack) -> Outcome | None:
        await self.fleet.ready.wait()
        place = self.fleet.placements.of(self.input.name)
        assert place is not None
        link = self.fleet.links.get(place.worker)
        if link is None or self.input.name not in link.adopted:
            return self._lost(place.worker)
        ticket = link.adopted.pop(self.input.name)
        held.enter_context(self.fleet.holding(ticket, [link.worker]))
        return await self._follow(ticket)

    async def _start(self, held: ExitStack) -> Outcome | None:
        """Have one worker do what is left."""
        placements, built = self.fleet.placements, self.progress.built
        self.channel.report(replace(self.progress, action="waiting for a worker"))
        with self.channel.interruptible():
            ticket = await self.fleet.reserve(None if built else placements.preferred(self.input), held)
        if self.channel.interruption:
            return None
        link, given = ticket.link, replace(self.input, adopted=self.progress if built else None)
        given, tree = held.enter_context(placements.settled(given, link.worker.name))
        try:
            await link.start(ticket, given, tree)
        except Unfit as why:
            self.fleet.retire(link.worker, why)
        except WorkerFailed:
            link.close()  # the attempt may have started after all; opening a new link stops it
        else:
            return await self._follow(ticket)
        return self._lost(link.worker.name)

    async def _follow(self, ticket: Ticket) -> Outcome | None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._pass_on_interruption, ticket.link)
            while report := await ticket.reports.get():
                await to_thread.run_sync(self._store, report)
                if report.progress:
                    self.progress = replace(report.progress, action=self.host.secrets.redact(report.progress.action))
                    self.channel.report(self.progress)
                if report.ended:
                    break
            group.cancel_scope.cancel()
        if report and not report.worker_error:
            return report.outcome
        if report:
            self.fleet.retire(ticket.link.worker, report.worker_error)
        return self._lost(ticket.link.worker.name)

    async def _pass_on_interruption(self, link: Link) -> None:
        with self.channel.interruptible():
            await anyio.sleep_forever()
        with suppress(ClusterError):  # the link will close
            await link.call(WorkerRun.interrupt, self.input.name, self.channel.interruption)

    def _store(self, report: Report) -> None:
        logs.write(self.host.attempts, report.chunks)
        self.files.update(chunk.file for chunk in report.chunks)
        if report.pack:
            packs.unpack(self.fleet.run.repo, report.pack)
            self.host.hold(packs.objects_of(report.progress, report.outcome))

    def _lost(self, worker: str) -> Outcome | None:
        if self.fleet.loss:
            return None
        self.losses[self.input.spec.id] += 1
        if self.losses[self.input.spec.id] > FREE_LOSSES:
            return self._cut_short(Failure(Kind.CRASHED, f"lost the worker {worker}, after {FREE_LOSSES} others"))
        return None if self.progress.built else self._cut_short(Failure(Kind.INTERRUPTED, f"lost the worker {worker}"))

    def _cut_short(self, failure: Failure) -> Outcome:
        """A failed outcome that keeps the last work which the worker sent."""
        progress = self.progress
        work = progress.work or (None if progress.built else self.input.work)
        return Outcome(replace(progress, action="", work=None), failure, work)
