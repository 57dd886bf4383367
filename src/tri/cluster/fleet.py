"""The workers that a run can use, as they come and go."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from tri.cluster import packs, preflight
from tri.cluster.connection import SchedulerLost, Worker, WorkerFailed, connect
from tri.cluster.link import Link
from tri.cluster.messages import Unfit
from tri.cluster.placements import Placements
from tri.cluster.reservations import Reservations
from tri.cluster.run_info import describe_run, folder_key
from tri.cluster.task_files import TaskFiles
from tri.cluster.worker import calls
from tri.core.events import Noted
from tri.core.task import Status
from tri.runtime.run import Run
from tri.text import one_line

POLL_INTERVAL = 1.0  # seconds between looks at who is in the cluster
CLOSE_TIMEOUT = 30  # how long a worker may take to clear up at the end
NO_WORKER_TIMEOUT = 600  # how long attempts wait with no worker at all


class Fleet:
    reservations: Reservations  # exists once `ready` is set, unless the cluster was lost

    def __init__(self, run: Run) -> None:
        self.run = run
        self.placements = Placements(run)
        self.links: dict[str, Link] = {}  # by the worker's name
        self.ready = anyio.Event()  # set once the first workers have answered, or failed to
        self.loss: Exception | None = None  # why the cluster can no longer be used
        self._key = folder_key(run.folder)
        self._workers: dict[Worker, anyio.CancelScope] = {}  # a worker's scope is cancelled when it leaves
        self._opening: set[Worker] = set()  # those whose first link is being opened
        self._unfit: set[Worker] = set()
        self._listed = anyio.Event()  # set once the scheduler has named its workers
        self._operating = anyio.CancelScope()
        self._packing = anyio.Lock()
        self._history: tuple[str, bytes] | None = None  # a commit and a pack of its history, for new workers

    async def operate(self) -> None:
        """Keep a link to every worker, until this is cancelled or the cluster is lost."""
        state = self.run.state
        with self._operating, self._or_lost():
            self._info = await to_thread.run_sync(describe_run, self.run)
            self._task_files = TaskFiles(Path(state.origin.source), self.run.repo.root, self._info.required.copied)
            async with connect(state.config.cluster or "") as self._connection, anyio.create_task_group() as group:
                self.reservations = Reservations(self._connection, self._key)
                with self._or_lost():
                    await self._watch_workers(group)

    def choice(self, preferred: str | None) -> set[Worker]:
        """The workers that may take an attempt: only the preferred one if it is usable, even while it is busy."""
        if self.loss:
            raise SchedulerLost
        usable = {link.worker for link in self.links.values()} - self._unfit
        return {worker for worker in usable if worker.name == preferred} or usable

    def retire(self, unfit: Worker, why: object) -> None:
        """Give a worker no more attempts."""
        if unfit not in self._unfit:
            self._unfit.add(unfit)
            self._warn(f"the worker {unfit.name} is not used: {why}")

    def lose(self, error: Exception) -> None:
        self.loss = self.loss or error
        self.ready.set()
        self._listed.set()
        self._operating.cancel()

    async def close(self) -> None:
        """Have workers remove all of the run, unless they hold a builder's work that nobody has collected."""
        keep_work = any(not task.attempt.progress.built for task in self.run.state.having(Status.RUNNING))

        async def tell(worker: Worker, scope: anyio.CancelScope) -> None:
            """A worker that misses this call stops its builders by itself, after `orphan_timeout`."""
            with scope, contextlib.suppress(WorkerFailed, SchedulerLost, Unfit):
                await self._connection.call(worker, calls.close_run, self._key, keep_work)

        await self._listed.wait()
        if self.loss:
            return
        async with anyio.create_task_group() as group:
            for worker in self._workers:
                self._workers[worker].cancel()
                self._workers[worker] = anyio.move_on_after(CLOSE_TIMEOUT)
                group.start_soon(tell, worker, self._workers[worker])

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
        last_usable = time.monotonic()
        while True:
            present = set(await self._connection.workers())
            for gone in self._workers.keys() - present:
                self._workers.pop(gone).cancel()
            for new in present - self._workers.keys():
                self._workers[new] = anyio.CancelScope()
                self._opening.add(new)
                group.start_soon(self._keep_linked, new, self._workers[new])
            self._listed.set()
            self._note_opened()
            if self.links or self._opening or not (self.run.state.count(Status.RUNNING) or self.run.state.proving):
                last_usable = time.monotonic()
            if time.monotonic() - last_usable > NO_WORKER_TIMEOUT or (present and present <= self._unfit):
                raise SchedulerLost("no worker is left that can build")
            await anyio.sleep(POLL_INTERVAL)

    async def _keep_linked(self, worker: Worker, scope: anyio.CancelScope) -> None:
        """Keep a link to one worker. When a link breaks, the attempts on it are given up."""
        failures = 0
        with scope:
            while worker not in self._unfit and not self.run.state.ending:
                link = Link(self._connection, worker, self._key, self.run, self._task_files)
                try:
                    await self._open(link)
                    await link.listen(self.reservations.offered)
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
        worker, state = link.worker, self.run.state
        await preflight.check_worker(self._connection, worker, self._info.required)
        keep = []
        if not self.ready.is_set():  # the run is starting, so its running attempts are an earlier dispatcher's
            for task in state.having(Status.RUNNING):
                place = self.placements.of(task.current_name)
                if place and place.worker == worker.name:
                    keep.append(task.current_name)
        await link.open(self._info, keep)
        if link.lacks_history:
            await link.send_history(*await self._packed_history(), self._info.tags)
        self.links[worker.name] = link
        self._note_opened(worker)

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
