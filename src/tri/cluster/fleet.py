"""The workers that a run can use, as they come and go, and the seats that Dask finds on them."""

import contextlib
import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from tri.cluster import packs, preflight, worker
from tri.cluster.charter import charter_for, key_for
from tri.cluster.connection import CONNECTING, Connection, SchedulerLost, Worker, WorkerFailed, connect, gist
from tri.cluster.link import Link
from tri.cluster.messages import Unfit
from tri.cluster.outpost import Outpost
from tri.cluster.papers import Papers
from tri.cluster.placements import Placements
from tri.core.events import Noted, RunStopping
from tri.core.task import Status
from tri.core.values import Ending
from tri.runtime.run import Run
from tri.text import one_line

ROLL_CALL = 1.0  # seconds between looks at who is in the cluster
DESERTED = 600  # how long a run waits with no worker that it can use


@dataclass
class _Request:
    link: Link | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)


class Fleet:
    def __init__(self, run: Run, placements: Placements) -> None:
        self.run, self.placements = run, placements
        self.links: dict[str, Link] = {}  # by the worker's name
        self.ready = anyio.Event()  # set once the first workers have answered, or failed to
        self.is_lost = False
        self._key = key_for(run.folder)
        self._members: dict[Worker, anyio.CancelScope] = {}
        self._opening: set[Worker] = set()
        self._unfit: set[Worker] = set()
        self._requests: dict[str, _Request] = {}  # by ticket
        self._connection: Connection | None = None
        self._history: tuple[str, bytes] | None = None  # a commit and all behind it, while workers are being opened
        self._packing = anyio.Lock()

    async def operate(self) -> None:
        """Until it is cancelled, or the cluster is lost."""
        try:
            self._charter = await to_thread.run_sync(charter_for, self.run)
            self._papers = Papers(Path(self.run.state.origin.source), self.run.repo.root, self._charter.needs.copied)
            async with connect(self.run.state.config.cluster or "") as connection:
                self._connection = connection
                async with anyio.create_task_group() as self._group:
                    await self._call_the_roll(connection, self._group)
        except Exception as error:
            self.lose(error)

    async def dismiss(self) -> None:
        """Have workers remove all of the run, unless they hold a builder's work that nobody has collected."""
        unfinished = any(not task.attempt.progress.built for task in self.run.state.having(Status.RUNNING))
        if self._connection and not self.is_lost:
            for scope in self._members.values():
                scope.cancel()
            await tell_all(self._connection, self._members, self._key, keep_work=unfinished)

    def lose(self, error: Exception) -> None:
        state, self.is_lost = self.run.state, True
        self.ready.set()
        if not (state.stopping or state.ending):
            self.run.record(RunStopping(Ending("FATAL", "cluster_lost", f"lost the cluster: {gist(error)}")))

    def retire(self, unfit: Worker, why: str) -> None:
        """It gets no more attempts."""
        if unfit not in self._unfit and not self.run.state.ending:
            self._unfit.add(unfit)
            self.run.record(Noted(one_line(f"the worker {unfit.name} is not used: {why}", 300)))

    async def seat(self, preferred: str | None, held: contextlib.ExitStack) -> tuple[Link, str]:
        """A worker with a thread set aside, and the ticket to it. A preferred worker that is there is waited for."""
        while True:
            if not (choice := self._choice(preferred)):
                await anyio.sleep(ROLL_CALL / 5)
                continue
            ticket, request = f"tri-{uuid.uuid4().hex}", _Request()
            with contextlib.ExitStack() as asking:
                future = self.book(ticket, choice, asking)
                self._requests[ticket] = request
                asking.callback(self._withdraw, ticket)
                while not (request.link or future.done()) and choice == self._choice(preferred):
                    with anyio.move_on_after(ROLL_CALL):
                        await request.answered.wait()
                if link := self._requests.pop(ticket).link:
                    held.push(asking.pop_all())
                    return link, ticket
                if future.status == "error":
                    raise SchedulerLost(gist(await future.exception()))

    def book(self, ticket: str, choice: Collection[Worker], held: contextlib.ExitStack) -> Any:
        """The scheduler counts the thread as taken for as long as the future is held."""
        assert self._connection is not None
        future = self._connection.submit(ticket, choice, worker.hold_seat, self._key, ticket)
        held.callback(future.release)
        return future

    def _withdraw(self, ticket: str) -> None:
        if (request := self._requests.pop(ticket, None)) and request.link:
            self._decline(request.link, ticket)

    def _choice(self, preferred: str | None) -> set[Worker]:
        usable = {link.worker for link in self.links.values()} - self._unfit
        return {member for member in usable if member.name == preferred} or usable

    def _on_seat(self, link: Link, ticket: str) -> None:
        """A ticket is good once, so nothing comes of Dask starting a lost worker's task again."""
        if (request := self._requests.get(ticket)) and not request.link:
            request.link = link
            request.answered.set()
        else:
            self._decline(link, ticket)

    def _decline(self, link: Link, ticket: str) -> None:
        async def decline() -> None:
            with contextlib.suppress(WorkerFailed):
                await link.call(Outpost.decline, ticket)

        if not self.is_lost:
            self._group.start_soon(decline)

    async def _call_the_roll(self, connection: Connection, group: TaskGroup) -> None:
        manned = time.monotonic()
        while True:
            present = set(await connection.workers())
            for gone in self._members.keys() - present:
                self._members.pop(gone).cancel()
            for new in present - self._members.keys():
                self._members[new] = anyio.CancelScope()
                self._opening.add(new)
                group.start_soon(self._tend, connection, new, self._members[new])
            self._note_opened()
            if self._choice(None) or not self.run.state.count(Status.RUNNING):
                manned = time.monotonic()
            elif time.monotonic() - manned > DESERTED or (present and present <= self._unfit):
                raise SchedulerLost("no worker is left that can build")
            await anyio.sleep(ROLL_CALL)

    async def _tend(self, connection: Connection, member: Worker, scope: anyio.CancelScope) -> None:
        """Keep a link to one worker. Whatever it was doing when one broke is given up."""
        with scope:
            while member not in self._unfit:
                link = Link(connection, member, self._key, self.run.site, self._papers)
                try:
                    await self._open(connection, link)
                    await link.listen(self._on_seat)
                except Unfit as why:
                    self.retire(member, str(why))
                except WorkerFailed:
                    pass
                finally:
                    link.close()
                    if self.links.get(member.name) is link:
                        del self.links[member.name]
                    self._note_opened(member)
                await anyio.sleep(ROLL_CALL)

    async def _open(self, connection: Connection, link: Link) -> None:
        member, state = link.worker, self.run.state
        await preflight.vet(connection, member, self._charter.needs)
        async with self._packing:
            tip = state.tip
            history = self._history = self._history or (tip, await to_thread.run_sync(packs.pack, self.run.repo, [tip]))
        running = () if self.ready.is_set() else state.having(Status.RUNNING)
        names = (task.attempt_name(task.attempt.number) for task in running)
        keep = [name for name in names if (place := self.placements.of(name)) and place.worker == member.name]
        await link.open(self._charter, keep, *history)
        self.links[member.name] = link
        self._note_opened(member)

    def _note_opened(self, *members: Worker) -> None:
        self._opening.difference_update(members)
        if not self._opening:
            self._history = None
            self.ready.set()


async def tell_all(connection: Connection, members: Collection[Worker], key: str, *, keep_work: bool) -> None:
    """Stop a task folder's builders. A worker that does not hear of it does so by itself, in time."""

    async def tell(member: Worker) -> None:
        with contextlib.suppress(WorkerFailed, SchedulerLost), anyio.move_on_after(2 * CONNECTING):
            await connection.call(member, worker.close_outpost, key, keep_work)

    async with anyio.create_task_group() as group:
        for member in members:
            group.start_soon(tell, member)
