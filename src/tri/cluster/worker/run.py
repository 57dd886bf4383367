"""One run on one worker. It obeys the latest dispatcher, and stops its builders if none is heard from.

The functions here are what a dispatcher has Dask call.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from functools import partial
from typing import Any

import anyio
from anyio import to_thread

from tri.attempt.release import release_slots
from tri.cluster import packs
from tri.cluster.connection import Unfit, root_cause
from tri.cluster.messages import Assignment, Report, RunInfo
from tri.cluster.worker.attempt import Reporter, WorkerAttempt
from tri.cluster.worker.folder import RunFolder
from tri.cluster.worker.host import WorkerHost
from tri.core.failures import Failure, Kind
from tri.process.clock import INTERVAL, Clock

NEWS_TIMEOUT = 2.0  # seconds that a call for news may wait; the next call shows that the dispatcher is alive
KEEP_WORK_FOR = 24 * 3600  # seconds that stopped work waits for a dispatcher
_UNOWNED = Failure(Kind.INTERRUPTED, "while no dispatcher was running")

_runs: dict[str, "WorkerRun"] = {}  # by task folder
_runs_lock = anyio.Lock()


async def open_run(
    key: str, token: str, name: str, info: RunInfo, keep: Collection[str]
) -> tuple[dict[str, str], str | None]:
    """Obey the link with this token. Returns the ticket of each attempt kept, and a commit whose history is here."""
    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
    to_thread.current_default_thread_limiter().total_tokens = 256  # threads here only wait for processes
    async with _runs_lock:
        with _reporting():
            if key in _runs and _runs[key].info.run_id != info.run_id:
                await _runs.pop(key).close()  # a folder has one dispatcher at a time, so that run was given up
            if key not in _runs:
                _runs[key] = WorkerRun(key, info, await to_thread.run_sync(RunFolder, info, f"{key} {name}"))
            run = _runs[key]
            await run.hand_over(token, info, keep)
            return {name: attempt.ticket for name, attempt in run.attempts.items()}, run.base


async def serve_tri(key: str, token: str, method: Callable[..., Awaitable[Any]], *args: object) -> Any:
    """Call a method of a `WorkerRun`, if the caller is the link that it obeys."""
    if key not in _runs or _runs[key].token != token:
        raise ConnectionError("this link is no longer the current one")
    with _reporting():
        return await method(_runs[key], *args)


async def hold_thread(key: str, ticket: str) -> None:
    """The task that Dask places. It starts nothing unless the dispatcher takes its offer, so it may run twice."""
    if key in _runs:
        await _runs[key].offer(ticket).wait()


async def at_work(key: str) -> set[str]:
    attempts = _runs[key].attempts if key in _runs else {}
    return {name for name, attempt in attempts.items() if not attempt.ended.is_set()}


async def close_run(key: str, keep_work: bool, spared: Collection[str] = ()) -> None:
    async with _runs_lock:
        if key in _runs:
            await (_runs[key].stop_builders(spared) if keep_work else _runs.pop(key).close())


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    """Turn an unexpected error into `Unfit`, so that the dispatcher stops using this worker and says why."""
    try:
        yield
    except ConnectionError:
        raise
    except Exception as error:
        raise Unfit(root_cause(error)) from None


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Keep tri's calls out of Dask's log: there are several a second, and a failed one is logged with its arguments."""
    return serve_tri.__name__ not in str(record.args)


class WorkerRun:
    def __init__(self, key: str, info: RunInfo, folder: RunFolder) -> None:
        self.info = info
        self.token = ""  # of the link that it obeys
        self.base: str | None = None
        self.attempts: dict[str, WorkerAttempt] = {}  # ended ones too: a dispatcher may die before it records the end
        self._folder = folder
        self._clock = Clock()
        self._heard = time.monotonic()  # when a dispatcher last called
        self._threads: dict[str, anyio.Event] = {}  # by ticket; setting the event frees the thread
        self._offers: set[str] = set()  # the tickets that the dispatcher has yet to hear of
        self._reporters: dict[str, Reporter] = {}  # by ticket
        self._history = bytearray()
        self._changed = anyio.Event()
        self._ticking = asyncio.create_task(self._keep_time(key))  # Dask's loop offers no task group that would last

    async def hand_over(self, token: str, info: RunInfo, keep: Collection[str]) -> None:
        """Stop every attempt but those to keep, which are reported again from their start."""
        self.token, self.info, self._heard = token, info, time.monotonic()
        await self.stop_builders(keep)
        self.attempts = {name: attempt for name, attempt in self.attempts.items() if name in keep}
        self._reporters = {attempt.ticket: Reporter(attempt) for attempt in self.attempts.values()}
        self._history = bytearray()
        self._host = await to_thread.run_sync(WorkerHost, self._folder, info, self._clock)

    async def receive_history(self, chunk: bytes) -> None:
        self._history += chunk

    async def unpack_history(self, base: str) -> None:
        history, self._history = bytes(self._history), bytearray()
        await to_thread.run_sync(packs.unpack, self._folder.repo, history)
        await to_thread.run_sync(self._folder.repo.set_refs, self.info.tags)
        await to_thread.run_sync(self._folder.repo.git, "update-ref", "--no-deref", "HEAD", base)
        self.base = base

    def offer(self, ticket: str) -> anyio.Event:
        self._offers.add(ticket)
        self._changed.set()
        return self._threads.setdefault(ticket, anyio.Event())

    async def start(self, ticket: str, assignment: Assignment) -> None:
        host = self._host
        given = await to_thread.run_sync(host.receive, assignment)
        if ticket not in self._threads:
            raise ConnectionError("its thread was given up")
        attempt = self.attempts[given.name] = WorkerAttempt(host, given, ticket, on_end=partial(self._free, {ticket}))
        self._reporters[ticket] = Reporter(attempt)

    async def interrupt(self, name: str, reason: Failure) -> None:
        self.attempts[name].channel.interrupt(reason)

    async def news(self, taken: set[str]) -> tuple[set[str], dict[str, Report]]:
        """Wait for offers, or reports by ticket. Output is gathered once a tick; an offer or an end goes at once."""
        self._free(self._threads.keys() - self._offers - taken)
        token, reporters = self.token, self._reporters
        self._heard = time.monotonic()
        deadline = self._heard + min(NEWS_TIMEOUT, self.info.required.settings.orphan_timeout / 4)
        reports: dict[str, Report] = {}
        while not (self._offers or reports) and time.monotonic() < deadline and token == self.token:
            has_backlog = any(reporter.is_behind for reporter in reporters.values())
            with anyio.move_on_after(0 if has_backlog else INTERVAL):
                await self._changed.wait()
            self._changed = anyio.Event()
            if reporters:
                reports = await to_thread.run_sync(_reports, dict(reporters))
        for ticket, report in reports.items():
            if report.ended:
                del reporters[ticket]
        offers, self._offers = self._offers, set()
        return offers, reports

    async def stop_builders(self, spared: Collection[str] = ()) -> None:
        """Stop all attempts but the spared. Their work is committed, and waits here for a dispatcher."""
        in_use = {attempt.ticket for attempt in self.attempts.values() if not attempt.ended.is_set()}
        self._free(self._threads.keys() - in_use)
        doomed = [attempt for name, attempt in self.attempts.items() if name not in spared]
        for attempt in doomed:
            attempt.channel.interrupt(_UNOWNED)
        for attempt in doomed:
            await attempt.ended.wait()

    async def close(self) -> None:
        await self.stop_builders()
        if self.base:
            await to_thread.run_sync(release_slots, self._host, self.base)
        await to_thread.run_sync(self._folder.remove)
        self._ticking.cancel()

    def _free(self, tickets: set[str]) -> None:
        for ticket in self._threads.keys() & tickets:
            self._threads.pop(ticket).set()
            self._offers.discard(ticket)
            self._changed.set()

    async def _keep_time(self, key: str) -> None:
        while True:
            await anyio.sleep(INTERVAL)
            self._clock.tick()
            silence = time.monotonic() - self._heard
            if silence > self.info.required.settings.orphan_timeout and _runs.get(key) is self:
                await close_run(key, keep_work=silence < KEEP_WORK_FOR)


def _reports(reporters: dict[str, Reporter]) -> dict[str, Report]:
    return {ticket: report for ticket, reporter in reporters.items() if (report := reporter.report())}
