"""One run's presence on one worker. It obeys the latest dispatcher, and stops its builders if none is heard from."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass, field

import anyio
from anyio import to_thread

from tri.cluster import packs
from tri.cluster.errand import Errand, Feed
from tri.cluster.messages import Assignment, Charter, News
from tri.cluster.quarters import Quarters, WorkerSite
from tri.core.values import Failure
from tri.runtime.pulse import INTERVAL, Pulse

LONGEST_WAIT = 2.0  # for news; asking again is how a dispatcher shows that it lives
KEPT = 24 * 3600  # how long stopped work waits for a dispatcher
_UNOWNED = Failure("interrupted", "while no dispatcher was running")


@dataclass
class _Seat:
    errand: Errand | None = None
    is_announced: bool = False
    decided: anyio.Event = field(default_factory=anyio.Event)


class Outpost:
    def __init__(self, run_id: str, quarters: Quarters) -> None:
        self.run_id, self._quarters = run_id, quarters
        self.token, self.is_closed = "", False
        self._site: WorkerSite
        self._pulse, self._patience, self._heard = Pulse(), float(KEPT), time.monotonic()
        self._errands: dict[str, Errand] = {}  # ended ones too: a dispatcher may die before it records the end
        self._feeds: dict[str, Feed] = {}
        self._seats: dict[str, _Seat] = {}
        self._history = bytearray()
        self._stirred = anyio.Event()
        self._clock = asyncio.create_task(self._keep_time())  # Dask's loop offers no task group that would last

    @classmethod
    async def found(cls, charter: Charter, owner: str) -> "Outpost":
        to_thread.current_default_thread_limiter().total_tokens = 256  # threads here only wait for processes
        return cls(charter.run_id, await to_thread.run_sync(Quarters, charter, owner))

    async def hand_over(self, token: str, charter: Charter, keep: Collection[str]) -> dict[str, str]:
        self.token, self._feeds, self._history = token, {}, bytearray()
        self._patience, self._heard = charter.needs.settings.orphan_timeout, time.monotonic()
        await self.stop_builders(keep)
        self._errands = {name: errand for name, errand in self._errands.items() if name in keep}
        self._feeds = {name: Feed(errand) for name, errand in self._errands.items()}
        self._site = await to_thread.run_sync(WorkerSite, self._quarters, charter, self._pulse)
        return {name: errand.ticket for name, errand in self._errands.items()}

    async def receive_history(self, chunk: bytes, size: int) -> None:
        self._history += chunk
        if len(self._history) == size:
            history, self._history = bytes(self._history), bytearray()
            await to_thread.run_sync(packs.unpack, self._quarters.repo, history)

    async def hold_seat(self, ticket: str) -> None:
        """Returns when the ticket is declined, or its attempt has ended."""
        seat = self._seats[ticket] = _Seat()
        self._stirred.set()
        await seat.decided.wait()
        if seat.errand:
            await seat.errand.ended.wait()

    async def start(self, ticket: str, assignment: Assignment) -> None:
        site, name = self._site, assignment.order.name
        try:
            order = await to_thread.run_sync(site.take_in, assignment)
            if seat := self._seats.get(ticket):
                seat.errand = self._errands[name] = Errand(site, order, ticket, lambda: self._stirred.set())
                self._feeds[name] = Feed(seat.errand)
            else:
                raise ConnectionError("its seat was given up")
        finally:
            self._decide([ticket])

    async def interrupt(self, name: str, reason: Failure) -> None:
        self._errands[name].control.interrupt(reason)

    async def news(self, declined: list[str]) -> News:
        """Waits until there is some. Output is gathered once a beat, and a seat or an end is told at once."""
        self._decide(declined)
        token, feeds, news = self.token, self._feeds, News()
        self._heard = time.monotonic()
        deadline = self._heard + min(LONGEST_WAIT, self._patience / 4)
        while not (news.seats or news.reports) and time.monotonic() < deadline:
            with anyio.move_on_after(0 if any(feed.is_behind for feed in feeds.values()) else INTERVAL):
                await self._stirred.wait()
            if token != self.token:
                break
            self._stirred = anyio.Event()
            for ticket, seat in self._seats.items():
                news.seats.extend([] if seat.is_announced else [ticket])
                seat.is_announced = True
            for name, feed in list(feeds.items()):
                if report := await to_thread.run_sync(feed.report):
                    news.reports[name] = report
                    if report.ended:
                        del feeds[name]
        return news

    async def stop_builders(self, spared: Collection[str] = ()) -> None:
        """Their work is committed, and waits here for a dispatcher."""
        self._decide(list(self._seats))
        doomed = [errand for name, errand in self._errands.items() if name not in spared and not errand.ended.is_set()]
        for errand in doomed:
            errand.control.interrupt(_UNOWNED)
        for errand in doomed:
            await errand.ended.wait()

    async def close(self) -> None:
        if not self.is_closed:
            self.token, self.is_closed = "", True
            await self.stop_builders()
            self._errands.clear()
            await to_thread.run_sync(self._quarters.vacate)

    def _decide(self, tickets: list[str]) -> None:
        """A seat that has no errand by now is free again."""
        for ticket in self._seats.keys() & tickets:
            self._seats.pop(ticket).decided.set()

    async def _keep_time(self) -> None:
        while not self.is_closed:
            await anyio.sleep(INTERVAL)
            self._pulse.beat()
            if (silence := time.monotonic() - self._heard) > self._patience:
                await (self.close() if silence > KEPT else self.stop_builders())
