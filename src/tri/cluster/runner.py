"""One attempt on a cluster, as the dispatcher sees it: find it a worker, follow it, and survive that worker's loss."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace

import anyio
from anyio import to_thread
from anyio.abc import ObjectReceiveStream

from tri.attempt.input import AttemptInput, Channel
from tri.attempt.stages import LocalRunner
from tri.cluster import logs, packs
from tri.cluster.connection import SchedulerLost, WorkerFailed, root_cause
from tri.cluster.fleet import Fleet
from tri.cluster.link import Link
from tri.cluster.messages import Report, Unfit
from tri.cluster.worker.run import WorkerRun
from tri.core.endings import Ending, Reason
from tri.core.events import RunStopping
from tri.core.failures import Failure, Kind
from tri.core.values import Outcome, Progress
from tri.runtime.run import Run

FREE_LOSSES = 3  # a task that loses more workers is probably what brings them down
WAITING = "waiting for a worker"


@asynccontextmanager
async def cluster_runner(run: Run) -> AsyncIterator["ClusterRunner"]:
    fleet = Fleet(run)
    async with anyio.create_task_group() as group:
        group.start_soon(fleet.operate)
        yield ClusterRunner(fleet)
        await fleet.close()
        group.cancel_scope.cancel()


class ClusterRunner:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._losses = Counter[str]()  # by task, how many workers it has lost

    async def run(self, given: AttemptInput, channel: Channel) -> Outcome | None:
        host = self._fleet.run.host
        if given.adopted and not self._fleet.placements.of(given.name):
            if host.job(given.name, given.name).was_started():  # it began here, before the run moved to a cluster
                return await LocalRunner(host).run(given, channel)
            given = replace(given, adopted=None)
        return await _RemoteAttempt(self._fleet, given, channel, self._losses).run()


class _RemoteAttempt:
    def __init__(self, fleet: Fleet, given: AttemptInput, channel: Channel, losses: Counter[str]) -> None:
        self.fleet = fleet
        self.input = given
        self.channel = channel
        self.losses = losses
        self.host = fleet.run.host
        self.repo = fleet.run.repo
        self.progress = given.adopted or Progress()
        self.files: set[str] = set()

    async def run(self) -> Outcome | None:
        """The outcome, or None if a resume is to adopt the attempt: its checks were put off, or the cluster is lost."""
        outcome = await self._holding_thread(self._adopt if self.input.adopted else self._start)
        # Once its builder has finished, any worker can run the checks, and nothing is paid for again.
        while outcome is None and self.progress.built and not (self.channel.interruption or self.fleet.loss):
            outcome = await self._holding_thread(self._start)
        await to_thread.run_sync(self._redact_files)
        if outcome:
            secrets, failure = self.host.secrets, outcome.failure
            message, note = secrets.redact(outcome.message), secrets.redact(outcome.note)
            return replace(outcome, message=message, note=note, failure=failure and secrets.redact_failure(failure))
        if self.fleet.loss:
            self._stop_the_run(self.fleet.loss)
            return None
        reason = self.channel.interruption
        if reason is None or (self.progress.built and reason.handling.leaves_checks_to_resume):
            return None
        return self._cut_short(reason)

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
        ticket, reports = link.adopted.pop(self.input.name)
        self.fleet.reservations.book(ticket, [link.worker], held)
        return await self._follow(link, reports)

    async def _start(self, held: ExitStack) -> Outcome | None:
        """Have one worker do what is left."""
        if not (reserved := await self._reserve(held)):
            return None
        link, ticket = reserved
        built = self.progress.built
        builder_logs = await to_thread.run_sync(logs.reclaim, self.host.attempts, self.input.name) if built else []
        given = replace(self.input, adopted=self.progress if built else None)
        try:
            given, tree = self.fleet.placements.settle(given, link.worker.name)
            reports = await link.start(ticket, given, tree, builder_logs)
        except Unfit as why:
            self.fleet.retire(link.worker, why)
        except WorkerFailed:
            link.close()  # the attempt may have started after all; opening a new link stops it
        else:
            return await self._follow(link, reports)
        return self._lost(link.worker.name)

    async def _reserve(self, held: ExitStack) -> tuple[Link, str] | None:
        fleet = self.fleet
        if self.channel.interruption:
            return None
        self.channel.report(replace(self.progress, action=WAITING))
        with self.channel.interruptible():
            await fleet.ready.wait()
            preferred = None if self.progress.built else fleet.placements.preferred(self.input)
            return None if fleet.loss else await fleet.reservations.find(lambda: fleet.choice(preferred), held)
        return None

    async def _follow(self, link: Link, reports: ObjectReceiveStream[Report]) -> Outcome | None:
        report = Report([])
        async with reports, anyio.create_task_group() as group:
            group.start_soon(self._pass_on_interruption, link)
            async for report in reports:
                await to_thread.run_sync(self._store, report)
                if report.progress:
                    self.progress = replace(report.progress, action=self.host.secrets.redact(report.progress.action))
                    self.channel.report(self.progress)
                if report.ended:
                    break
            group.cancel_scope.cancel()
        if report.worker_error:
            self.fleet.retire(link.worker, report.worker_error)
        return report.outcome if report.ended and not report.worker_error else self._lost(link.worker.name)

    async def _pass_on_interruption(self, link: Link) -> None:
        with self.channel.interruptible():
            await anyio.sleep_forever()
        with suppress(WorkerFailed, SchedulerLost, Unfit):  # the link will close
            await link.call(WorkerRun.interrupt, self.input.name, self.channel.interruption)

    def _store(self, report: Report) -> None:
        logs.write(self.host.attempts, report.chunks)
        self.files.update(chunk.file for chunk in report.chunks)
        packs.unpack(self.repo, report.pack)
        if report.pack:
            works = (part.work for part in (report.progress, report.outcome) if part)
            self.host.hold(name for work in works for name in packs.objects_of(work))

    def _redact_files(self) -> None:
        """Mask the dispatcher's secrets in the logs. The worker could mask only its own."""
        for file in self.files:
            self.host.secrets.redact_file(self.host.attempts / file)

    def _stop_the_run(self, loss: Exception) -> None:
        run = self.fleet.run
        if not run.state.stopping:
            reason = Reason.CLUSTER_LOST if isinstance(loss, SchedulerLost) else Reason.INTERNAL
            run.record(RunStopping(Ending.of(reason, f"{run.state.config.cluster}: {root_cause(loss)}")))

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
