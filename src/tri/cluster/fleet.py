"""The workers that a run can use, as they come and go, and having Dask choose among them."""

import contextlib
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from tri.cluster import packs, preflight
from tri.cluster.connection import ClusterError, SchedulerLost, Unfit, Worker, WorkerFailed, connect, root_cause
from tri.cluster.link import Link, Ticket
from tri.cluster.placements import Placements
from tri.cluster.supplies import TaskFiles, describe_run, folder_key
from tri.cluster.worker.host import check_requirements
from tri.cluster.worker.run import close_run, hold_thread
from tri.core.events import Noted
from tri.core.task import Status
from tri.runtime.run import Run
from tri.text import one_line

POLL_INTERVAL = 1.0  # seconds between looks at who is in the cluster
CLOSE_TIMEOUT = 30  # how long a worker may take to clear up at the end
NO_WORKER_TIMEOUT = 600  # how long attempts wait with no worker at all


class Fleet:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.placements = Placements(run)
        self.links: dict[str, Link] = {}  # by the worker's name
        self.ready = anyio.Event()  # set once the first workers have answered, or failed to
        self.closing = anyio.Event()
        self.loss: Exception | None = None  # why the cluster can no longer be used
        self._key = folder_key(run.folder)
        self._opening: set[Worker] = set()  # those whose first link is being opened
        self._unfit: set[Worker] = set()
        self._waiting: dict[str, Ticket] = {}  # by key, the tickets that no worker has offered yet
        self._operating = anyio.CancelScope()
        self._packing = anyio.Lock()
        self._history: tuple[str, bytes] | None = None  # a commit and a pack of its history, for new workers

    async def operate(self) -> None:
        """Keep a link to every worker, until `closing` is set or the cluster is lost."""
        state = self.run.state
        with self._operating, self._or_lost():
            self._info = await to_thread.run_sync(describe_run, self.run)
            self._task_files = TaskFiles(Path(state.origin.source), self.run.repo.root, self._info.required.copied)
            async with connect(state.config.cluster or "") as self._connection, anyio.create_task_group() as group:
                with self._or_lost():
                    await self._watch_workers(group)

    async def reserve(self, preferred: str | None, held: contextlib.ExitStack) -> Ticket:
        """Wait for a worker's thread, and hold it in `held`. Dask is asked again if the choice of workers changes."""
        await self.ready.wait()
        while True:
            if not (choice := self._choice(preferred)):
                await anyio.sleep(POLL_INTERVAL / 2)
                continue
            ticket = Ticket()
            self._waiting[ticket.key] = ticket
            future = held.enter_context(self.holding(ticket, choice))
            while not (ticket.placed.is_set() or future.done()) and choice == self._choice(preferred):
                with anyio.move_on_after(POLL_INTERVAL / 2):
                    await ticket.placed.wait()
            if ticket.placed.is_set():
                return ticket
            if future.status == "error":
                raise SchedulerLost(root_cause(await future.exception()))
            held.close()

    @contextlib.contextmanager
    def holding(self, ticket: Ticket, choice: Collection[Worker]) -> Iterator[Any]:
        """Have Dask give the ticket a thread on one of these workers. It counts as taken until the block ends."""
        client = self._connection.client
        if client.status != "running":
            raise SchedulerLost("it closed the connection")
        addresses = [worker.address for worker in choice]
        future = client.submit(hold_thread, self._key, ticket.key, key=ticket.key, workers=addresses)
        try:
            yield future
        finally:
            future.release()
            del (ticket.link.tickets if ticket.placed.is_set() else self._waiting)[ticket.key]

    def retire(self, unfit: Worker, why: object) -> None:
        """Give a worker no more attempts."""
        if unfit not in self._unfit:
            self._unfit.add(unfit)
            self._warn(f"the worker {unfit.name} is not used: {why}")

    def lose(self, error: Exception) -> None:
        self.loss = self.loss or error
        self.ready.set()
        self._operating.cancel()

    def _choice(self, preferred: str | None) -> set[Worker]:
        """The workers that may take an attempt: only the preferred one if it is usable, even while it is busy."""
        if self.loss:
            raise SchedulerLost
        usable = {link.worker for link in self.links.values()} - self._unfit
        return {worker for worker in usable if worker.name == preferred} or usable

    def _warn(self, text: str) -> None:
        if not (self.run.state.ending or self.loss):
            self.run.record(Noted(one_line(text, 300)))

    @contextlib.contextmanager
    def _or_lost(self) -> Iterator[None]:
        """Treat an error as the cluster's loss, before any link closes: else attempts would blame their workers."""
        try:
            yield
        except Exception as error:
            self.lose(error)

    async def _watch_workers(self, group: TaskGroup) -> None:
        state, last_usable = self.run.state, time.monotonic()
        scopes: dict[Worker, anyio.CancelScope] = {}  # a worker's is cancelled when it leaves
        while not self.closing.is_set():
            present = await self._connection.workers()
            for gone in scopes.keys() - present:
                scopes.pop(gone).cancel()
            for new in present - scopes.keys():
                scopes[new] = anyio.CancelScope()
                self._opening.add(new)
                group.start_soon(self._keep_linked, new, scopes[new])
            self._note_opened()
            if self.links or self._opening or not (state.count(Status.RUNNING) or state.proving):
                last_usable = time.monotonic()
            if time.monotonic() - last_usable > NO_WORKER_TIMEOUT or (present and present <= self._unfit):
                raise SchedulerLost("no worker is left that can build")
            with anyio.move_on_after(POLL_INTERVAL):
                await self.closing.wait()
        for scope in scopes.values():
            scope.cancel()
        for worker in await self._connection.workers():
            group.start_soon(self._dismiss, worker)

    async def _keep_linked(self, worker: Worker, scope: anyio.CancelScope) -> None:
        """Keep a link to one worker. When a link breaks, the attempts on it are given up."""
        failures = 0
        with scope:
            while worker not in self._unfit and not self.run.state.ending:
                link = Link(self._connection, worker, self.run, self._task_files)
                try:
                    await self._open(link)
                    await link.listen(self._waiting)
                except WorkerFailed as error:
                    failures += 1
                    if failures == 2:  # one failure may only mean that the worker is leaving
                        self._warn(f"the worker {worker.name} does not answer: {error}")
                except Unfit as why:
                    self.retire(worker, why)
                except Exception as error:
                    self.lose(error)
                finally:
                    link.close()
                    if self.links.get(worker.name) is link:
                        del self.links[worker.name]
                    self._note_opened(worker)
                await anyio.sleep(POLL_INTERVAL)

    async def _open(self, link: Link) -> None:
        await preflight.ask(self._connection, link.worker, check_requirements, self._info.required)
        is_starting = not self.ready.is_set()  # so the attempts that are running are an earlier dispatcher's
        await link.open(self._info, self.placements.running_on(link.worker.name) if is_starting else ())
        if not link.bases:
            await link.send_history(*await self._packed_history())
        self.links[link.worker.name] = link
        self._note_opened(link.worker)

    async def _packed_history(self) -> tuple[str, bytes]:
        async with self._packing:
            if self._history is None:
                tip, tags = self.run.state.tip, self._info.tags.values()
                self._history = tip, await to_thread.run_sync(packs.pack, self.run.repo, [tip, *tags])
            return self._history

    def _note_opened(self, *workers: Worker) -> None:
        self._opening.difference_update(workers)
        if not self._opening:
            self._history = None
            self.ready.set()

    async def _dismiss(self, worker: Worker) -> None:
        """Have a worker remove all of the run, unless some builder's work has yet to be collected.

        One that misses this call stops its builders by itself, after `orphan_timeout`.
        """
        keep_work = any(not task.attempt.progress.built for task in self.run.state.having(Status.RUNNING))
        with anyio.move_on_after(CLOSE_TIMEOUT), contextlib.suppress(ClusterError):
            await self._connection.call(worker, close_run, self._key, keep_work)
