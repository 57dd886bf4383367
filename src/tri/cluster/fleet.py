"""The workers that a run can use, as they come and go, and the seats that Dask finds on them."""

import contextlib
import time
import uuid
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread

from tri.cluster import packs, preflight, worker
from tri.cluster.charter import charter_for, key_for
from tri.cluster.connection import Connection, SchedulerLost, Worker, WorkerFailed, connect, gist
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
FAREWELL = 30  # how long a worker may take to clear up at the end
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
        self._address, self._key = run.state.config.cluster or "", key_for(run.folder)
        self._members: dict[Worker, anyio.CancelScope] = {}  # all dealings with one are cancelled as it leaves
        self._opening: set[Worker] = set()
        self._unfit: set[Worker] = set()
        self._requests: dict[str, _Request] = {}  # by ticket
        self._connection: Connection
        self._operating = anyio.CancelScope()
        self._history: tuple[str, bytes] | None = None  # a commit and all behind it, while workers are being opened
        self._packing = anyio.Lock()

    async def operate(self) -> None:
        """Until it is cancelled, or the cluster is lost."""
        with self._operating, self._or_lost():
            self._charter = await to_thread.run_sync(charter_for, self.run)
            self._papers = Papers(Path(self.run.state.origin.source), self.run.repo.root, self._charter.needs.copied)
            async with connect(self._address) as self._connection, anyio.create_task_group() as self._group:
                with self._or_lost():
                    await self._call_the_roll()

    async def dismiss(self) -> None:
        """Have workers remove all of the run, unless they hold a builder's work that nobody has collected."""
        keep_work = any(not task.attempt.progress.built for task in self.run.state.having(Status.RUNNING))

        async def tell(member: Worker) -> None:
            """One that does not hear of it stops its builders by itself, in time."""
            self._members[member] = scope = anyio.move_on_after(FAREWELL)
            with scope, contextlib.suppress(WorkerFailed, SchedulerLost, Unfit):
                await self._connection.call(member, worker.close_outpost, self._key, keep_work)

        async with anyio.create_task_group() as group:
            for member, scope in () if self.is_lost else self._members.items():
                scope.cancel()
                group.start_soon(tell, member)

    def lose(self, error: Exception) -> None:
        """Stop the run. Its attempts are left as they are, for a resume to adopt."""
        state, self.is_lost = self.run.state, True
        self.ready.set()
        self._operating.cancel()
        if not (state.stopping or state.ending):
            reason = "cluster_lost" if isinstance(error, SchedulerLost) else "internal"
            self.run.record(RunStopping(Ending("FATAL", reason, f"{self._address}: {gist(error)}")))

    @contextlib.contextmanager
    def _or_lost(self) -> Iterator[None]:
        """This must be known before any link closes, or attempts would blame their workers and start again."""
        try:
            yield
        except Exception as error:
            self.lose(error)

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
            with contextlib.suppress(WorkerFailed, SchedulerLost, Unfit):
                await link.call(Outpost.decline, ticket)

        if not self.is_lost:
            self._group.start_soon(decline)

    async def _call_the_roll(self) -> None:
        manned = time.monotonic()
        while True:
            present = set(await self._connection.workers())
            for gone in self._members.keys() - present:
                self._members.pop(gone).cancel()
            for new in () if self.run.state.ending else present - self._members.keys():
                self._members[new] = anyio.CancelScope()
                self._opening.add(new)
                self._group.start_soon(self._tend, new, self._members[new])
            self._note_opened()
            if self._choice(None) or not self.run.state.count(Status.RUNNING):
                manned = time.monotonic()
            elif time.monotonic() - manned > DESERTED or (present and present <= self._unfit):
                raise SchedulerLost("no worker is left that can build")
            await anyio.sleep(ROLL_CALL)

    async def _tend(self, member: Worker, scope: anyio.CancelScope) -> None:
        """Keep a link to one worker. Whatever it was doing when one broke is given up."""
        with scope:
            while member not in self._unfit:
                link = Link(self._connection, member, self._key, self.run.site, self._papers)
                try:
                    await self._open(link)
                    await link.listen(self._on_seat)
                except Unfit as why:
                    self.retire(member, str(why))
                except WorkerFailed:
                    pass
                except SchedulerLost as error:
                    self.lose(error)
                finally:
                    link.close()
                    if self.links.get(member.name) is link:
                        del self.links[member.name]
                    self._note_opened(member)
                await anyio.sleep(ROLL_CALL)

    async def _open(self, link: Link) -> None:
        member, state = link.worker, self.run.state
        await preflight.vet(self._connection, member, self._charter.needs)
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
