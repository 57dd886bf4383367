"""The dispatcher's link to one worker. Only news over an open link counts, so a lost worker's result is ignored."""

import math
import uuid
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread
from anyio.abc import ObjectReceiveStream
from anyio.streams.memory import MemoryObjectSendStream

from tri.attempt.input import AttemptInput
from tri.cluster import packs
from tri.cluster.connection import Connection, Worker, WorkerFailed
from tri.cluster.messages import Assignment, LogChunk, News, Opened, Report, RunInfo
from tri.cluster.task_files import TaskFiles
from tri.cluster.worker import calls
from tri.cluster.worker.run import WorkerRun
from tri.runtime.run import Run

CHUNK = 4 << 20  # bytes of history in one call, each of which passes through the scheduler's memory


class Link:
    def __init__(self, connection: Connection, worker: Worker, key: str, run: Run, task_files: TaskFiles) -> None:
        self.worker = worker
        self._connection = connection
        self._run = run
        self._task_files = task_files
        self._key = key
        self._token = uuid.uuid4().hex  # the worker obeys only the link that was opened last
        self.adopted: dict[str, tuple[str, ObjectReceiveStream[Report]]] = {}  # by attempt, its ticket and reports
        self._inboxes: dict[str, MemoryObjectSendStream[Report]] = {}
        self._calls: set[anyio.CancelScope] = set()
        self._declined: list[str] = []
        self._is_open = True
        self._bases = deque[str](maxlen=8)  # the latest commits that the worker is known to have
        self._files_sent: dict[Path, int] = {}
        self._plan_files: set[str] = set()

    async def open(self, info: RunInfo, keep: Collection[str]) -> None:
        """Take over the worker, which stops every attempt of this task folder except those to keep."""
        request = self._key, self._token, self.worker.name, info, keep
        opened: Opened = await self._connection.call(self.worker, calls.open_run, *request)
        self.adopted = {name: (ticket, self._expect(name)) for name, ticket in opened.tickets.items()}
        if opened.base and await to_thread.run_sync(self._run.repo.resolve, opened.base):
            self._bases.append(opened.base)

    @property
    def lacks_history(self) -> bool:
        return not self._bases

    async def send_history(self, base: str, pack: bytes, tags: dict[str, str]) -> None:
        for offset in range(0, len(pack), CHUNK):
            await self.call(WorkerRun.receive_history, pack[offset : offset + CHUNK], slow=True)
        await self.call(WorkerRun.unpack_history, base, tags, slow=True)
        self._bases.append(base)

    async def listen(self, on_offer: Callable[["Link", str], None]) -> None:
        while True:
            declined, self._declined = self._declined, []
            news: News = await self.call(WorkerRun.news, declined)
            for ticket in news.offers:
                on_offer(self, ticket)
            for name, report in news.reports.items():
                if inbox := self._inboxes.get(name):
                    inbox.send_nowait(report)
                    if report.ended:
                        del self._inboxes[name]

    async def start(
        self, ticket: str, given: AttemptInput, tree: int, builder_logs: list[LogChunk]
    ) -> ObjectReceiveStream[Report]:
        """Start an attempt, with whatever the worker lacks for it. Its reports stop short if the link closes."""
        host, known = self._run.host, tuple(self._bases)
        wanted = {given.base, *packs.objects_of(given.adopted.work if given.adopted else given.work)}
        pack = await to_thread.run_sync(packs.pack, self._run.repo, wanted, known)
        task_files, stamps = await to_thread.run_sync(self._task_files.read, given.spec, host.plan, self._files_sent)
        has_grown = len(host.plan_files) > len(self._plan_files)  # cheaper than a difference of large sets
        plan_files = host.plan_files - self._plan_files if has_grown else set()
        reports = self._expect(given.name)
        assignment = Assignment(given, tree, pack, task_files, plan_files, builder_logs)
        await self.call(WorkerRun.start, ticket, assignment, slow=True)
        if given.base not in self._bases:
            self._bases.append(given.base)
        self._files_sent |= stamps
        self._plan_files |= plan_files
        return reports

    def decline(self, ticket: str) -> None:
        self._declined.append(ticket)

    async def call(self, method: Callable[..., Any], *args: object, slow: bool = False) -> Any:
        """Call a method of the worker's run."""
        with anyio.CancelScope() as scope:
            self._calls.add(scope)
            try:
                if self._is_open:
                    request = self._key, self._token, method, *args
                    return await self._connection.call(self.worker, calls.serve_tri, *request, slow=slow)
            finally:
                self._calls.discard(scope)
        raise WorkerFailed("its link is closed")

    def close(self) -> None:
        self._is_open = False
        for scope in self._calls:
            scope.cancel()
        for inbox in self._inboxes.values():
            inbox.close()

    def _expect(self, name: str) -> ObjectReceiveStream[Report]:
        self._inboxes[name], reports = anyio.create_memory_object_stream[Report](math.inf)
        return reports
