"""One run on one worker. It obeys the latest dispatcher, and stops its builders if none is heard from."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass, field

import anyio
from anyio import to_thread

from tri.attempt.release import release_slots
from tri.cluster import packs
from tri.cluster.messages import Assignment, News, Opened, Report, RunInfo
from tri.cluster.worker.attempt import Reporter, WorkerAttempt
from tri.cluster.worker.folder import RunFolder
from tri.cluster.worker.host import WorkerHost
from tri.core.failures import Failure, Kind
from tri.process.clock import INTERVAL, Clock

NEWS_TIMEOUT = 2.0  # seconds that a call for news may wait; the next call shows that the dispatcher is alive
KEEP_WORK_FOR = 24 * 3600  # seconds that stopped work waits for a dispatcher
_UNOWNED = Failure(Kind.INTERRUPTED, "while no dispatcher was running")


@dataclass
class _Reservation:
    """A thread that Dask has given to a ticket."""

    attempt: WorkerAttempt | None = None
    is_offered: bool = False
    decided: anyio.Event = field(default_factory=anyio.Event)


def _reports(reporters: dict[str, Reporter]) -> dict[str, Report]:
    return {name: report for name, reporter in reporters.items() if (report := reporter.report())}


class WorkerRun:
    def __init__(self, run_id: str, folder: RunFolder) -> None:
        self.run_id = run_id
        self.token = ""  # of the link that it obeys
        self.is_closed = False
        self._folder = folder
        self._host: WorkerHost
        self._clock = Clock()
        self._orphan_timeout = float(KEEP_WORK_FOR)
        self._heard = time.monotonic()  # when a dispatcher last called
        self._attempts: dict[str, WorkerAttempt] = {}  # ended ones too: a dispatcher may die before it records the end
        self._reporters: dict[str, Reporter] = {}
        self._reservations: dict[str, _Reservation] = {}
        self._history = bytearray()
        self._base: str | None = None
        self._changed = anyio.Event()
        self._ticking = asyncio.create_task(self._keep_time())  # Dask's loop offers no task group that would last

    @classmethod
    async def create(cls, info: RunInfo, owner: str) -> "WorkerRun":
        to_thread.current_default_thread_limiter().total_tokens = 256  # threads here only wait for processes
        return cls(info.run_id, await to_thread.run_sync(RunFolder, info, owner))

    async def hand_over(self, token: str, info: RunInfo, keep: Collection[str]) -> Opened:
        """Obey the dispatcher with this token from now on, and stop every attempt but those to keep."""
        self.token = token
        self._reporters = {}
        self._history = bytearray()
        self._orphan_timeout = info.required.settings.orphan_timeout
        self._heard = time.monotonic()
        await self.stop_builders(keep)
        self._attempts = {name: attempt for name, attempt in self._attempts.items() if name in keep}
        self._reporters = {name: Reporter(attempt) for name, attempt in self._attempts.items()}
        self._host = await to_thread.run_sync(WorkerHost, self._folder, info, self._clock)
        return Opened({name: attempt.ticket for name, attempt in self._attempts.items()}, self._base)

    async def receive_history(self, chunk: bytes) -> None:
        self._history += chunk

    async def unpack_history(self, base: str, tags: dict[str, str]) -> None:
        history, self._history = bytes(self._history), bytearray()
        await to_thread.run_sync(packs.unpack, self._folder.repo, history)
        await to_thread.run_sync(self._folder.repo.set_refs, tags)
        await to_thread.run_sync(self._folder.repo.git, "update-ref", "--no-deref", "HEAD", base)
        self._base = base

    async def hold_thread(self, ticket: str) -> None:
        """Returns when the ticket is declined, or its attempt has ended."""
        reservation = self._reservations[ticket] = _Reservation()
        self._changed.set()
        await reservation.decided.wait()
        if reservation.attempt:
            await reservation.attempt.ended.wait()

    async def start(self, ticket: str, assignment: Assignment) -> None:
        host, name = self._host, assignment.input.name
        try:
            given = await to_thread.run_sync(host.receive, assignment)
            if ticket not in self._reservations:
                raise ConnectionError("its thread was given up")
            attempt = WorkerAttempt(host, given, ticket, on_end=lambda: self._changed.set())
            self._reservations[ticket].attempt = self._attempts[name] = attempt
            self._reporters[name] = Reporter(attempt)
        finally:
            self._decide([ticket])

    async def interrupt(self, name: str, reason: Failure) -> None:
        self._attempts[name].interrupter.interrupt(reason)

    async def news(self, declined: list[str]) -> News:
        """Wait for news. Output is gathered once a tick, while an offer or an attempt's end is reported at once."""
        self._decide(declined)
        token, reporters, news = self.token, self._reporters, News()
        self._heard = time.monotonic()
        deadline = self._heard + min(NEWS_TIMEOUT, self._orphan_timeout / 4)
        while not (news.offers or news.reports) and time.monotonic() < deadline:
            has_backlog = any(reporter.is_behind for reporter in reporters.values())
            with anyio.move_on_after(0 if has_backlog else INTERVAL):
                await self._changed.wait()
            if token != self.token:
                break
            self._changed = anyio.Event()
            for ticket, reservation in self._reservations.items():
                if not reservation.is_offered:
                    reservation.is_offered = True
                    news.offers.append(ticket)
            if reporters:
                news.reports.update(await to_thread.run_sync(_reports, dict(reporters)))
        for name, report in news.reports.items():
            if report.ended:
                del reporters[name]
        return news

    async def stop_builders(self, spared: Collection[str] = ()) -> None:
        """Stop all attempts but the spared. Their work is committed, and waits here for a dispatcher."""
        self._decide(list(self._reservations))
        doomed = [attempt for name, attempt in self._attempts.items() if name not in spared]
        for attempt in doomed:
            attempt.interrupter.interrupt(_UNOWNED)
        for attempt in doomed:
            await attempt.ended.wait()

    async def close(self) -> None:
        if not self.is_closed:
            self.token, self.is_closed = "", True
            await self.stop_builders()
            self._attempts.clear()
            if self._base:
                await to_thread.run_sync(release_slots, self._host, self._base)
            await to_thread.run_sync(self._folder.remove)

    def _decide(self, tickets: list[str]) -> None:
        """End these tickets' wait for an attempt. A thread that got none is free again."""
        for ticket in self._reservations.keys() & tickets:
            self._reservations.pop(ticket).decided.set()

    async def _keep_time(self) -> None:
        while not self.is_closed:
            await anyio.sleep(INTERVAL)
            self._clock.tick()
            silence = time.monotonic() - self._heard
            if silence > self._orphan_timeout:
                await (self.close() if silence > KEEP_WORK_FOR else self.stop_builders())
