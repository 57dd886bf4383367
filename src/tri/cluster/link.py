"""The dispatcher's link to one worker. Only news over an open link counts, so a lost worker's result is ignored."""

import asyncio
import uuid
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread

from tri.attempt.input import AttemptInput
from tri.cluster import logs, packs
from tri.cluster.connection import Connection, Worker, WorkerFailed
from tri.cluster.messages import Assignment, Report, RunInfo
from tri.cluster.supplies import TaskFiles, folder_key
from tri.cluster.worker.run import WorkerRun, open_run, serve_tri
from tri.runtime.run import Run

CHUNK = 4 << 20  # bytes of history in one call, each of which passes through the scheduler's memory


class Ticket:
    """An attempt's claim to a thread: a Dask task that does nothing but hold one. Its worker offers it back."""

    link: "Link"  # of the worker whose offer was taken

    def __init__(self, key: str = "") -> None:
        self.key = key or f"tri-{uuid.uuid4().hex}"
        self.placed = anyio.Event()
        self.reports = asyncio.Queue[Report | None]()  # None says that the link has closed


class Link:
    def __init__(self, connection: Connection, worker: Worker, run: Run, task_files: TaskFiles) -> None:
        self.worker = worker
        self.tickets: dict[str, Ticket] = {}  # the worker frees the thread of any other
        self.adopted: dict[str, Ticket] = {}  # by name, the attempts that it kept from an earlier dispatcher
        self.bases = deque[str](maxlen=8)  # the latest commits that it is known to have
        self._connection = connection
        self._run = run
        self._task_files = task_files
        self._key = folder_key(run.folder)
        self._token = uuid.uuid4().hex  # the worker obeys only the link that was opened last
        self._calls: set[anyio.CancelScope] = set()
        self._is_open = True
        self._files_sent: dict[Path, int] = {}
        self._plan_files: set[str] = set()

    async def open(self, info: RunInfo, keep: Collection[str]) -> None:
        """Take over the worker, which stops every attempt of this task folder except those to keep."""
        request = self._key, self._token, self.worker.name, info, keep
        kept, base = await self._connection.call(self.worker, open_run, *request)
        self.adopted = {name: self._take(Ticket(key)) for name, key in kept.items()}
        if base and await to_thread.run_sync(self._run.repo.resolve, base):
            self.bases.append(base)

    async def send_history(self, base: str, pack: bytes) -> None:
        for offset in range(0, len(pack), CHUNK):
            await self.call(WorkerRun.receive_history, pack[offset : offset + CHUNK], slow=True)
        await self.call(WorkerRun.unpack_history, base, slow=True)
        self.bases.append(base)

    async def listen(self, waiting: dict[str, Ticket]) -> None:
        """Only a ticket's first offer is taken, so that nothing runs twice when Dask restarts a lost worker's task."""
        while True:
            offers, reports = await self.call(WorkerRun.news, set(self.tickets))
            for key in offers & waiting.keys():
                self._take(waiting.pop(key))
            for key in reports.keys() & self.tickets.keys():
                self.tickets[key].reports.put_nowait(reports[key])

    async def start(self, ticket: Ticket, given: AttemptInput, tree: int) -> None:
        """Start an attempt, with whatever the worker lacks for it."""
        host = self._run.host
        wanted = {given.base, *packs.objects_of(given.adopted or given)}
        pack = await to_thread.run_sync(packs.pack, self._run.repo, wanted, tuple(self.bases))
        task_files, stamps = await to_thread.run_sync(self._task_files.read, given.spec, host.plan, self._files_sent)
        has_grown = len(host.plan_files) > len(self._plan_files)  # cheaper than a difference of large sets
        plan_files = host.plan_files - self._plan_files if has_grown else set()
        builder_logs = await to_thread.run_sync(logs.reclaim, host.attempts, given.name) if given.adopted else []
        assignment = Assignment(given, tree, pack, task_files, plan_files, builder_logs)
        await self.call(WorkerRun.start, ticket.key, assignment, slow=True)
        if given.base not in self.bases:
            self.bases.append(given.base)
        self._files_sent |= stamps
        self._plan_files |= plan_files

    async def call(self, method: Callable[..., Any], *args: object, slow: bool = False) -> Any:
        """Call a method of the worker's run."""
        with anyio.CancelScope() as scope:
            self._calls.add(scope)
            try:
                if self._is_open:
                    request = self._key, self._token, method, *args
                    return await self._connection.call(self.worker, serve_tri, *request, slow=slow)
            finally:
                self._calls.discard(scope)
        raise WorkerFailed("its link is closed")

    def close(self) -> None:
        self._is_open = False
        for scope in self._calls:
            scope.cancel()
        for ticket in self.tickets.values():
            ticket.reports.put_nowait(None)

    def _take(self, ticket: Ticket) -> Ticket:
        self.tickets[ticket.key] = ticket
        ticket.link = self
        ticket.placed.set()
        return ticket
