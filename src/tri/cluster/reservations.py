"""Having Dask choose a worker for an attempt.

The attempt submits a Dask task that does nothing but hold a thread. That task's key is the attempt's ticket. The
worker that gets it offers the ticket back over its link, and the dispatcher then starts the attempt there.
"""

import uuid
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import anyio

from tri.cluster.connection import Connection, SchedulerLost, Worker, root_cause
from tri.cluster.link import Link
from tri.cluster.worker import calls

_LOOK_AGAIN = 0.5  # seconds


@dataclass
class _Request:
    link: Link | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)


class Reservations:
    def __init__(self, connection: Connection, key: str) -> None:
        self._connection = connection
        self._key = key
        self._requests: dict[str, _Request] = {}  # by ticket

    async def find(self, choose: Callable[[], Collection[Worker]], held: ExitStack) -> tuple[Link, str]:
        """Wait for a thread on one of the chosen workers, and hold it in `held`. Asks again if the choice changes."""
        while True:
            if not (choice := choose()):
                await anyio.sleep(_LOOK_AGAIN)
                continue
            ticket, request = f"tri-{uuid.uuid4().hex}", _Request()
            with ExitStack() as asking:
                future = self.book(ticket, choice, asking)
                self._requests[ticket] = request
                asking.callback(self._withdraw, ticket)
                while not (request.link or future.done()) and choice == choose():
                    with anyio.move_on_after(_LOOK_AGAIN):
                        await request.answered.wait()
                if request.link:
                    del self._requests[ticket]
                    held.push(asking.pop_all())
                    return request.link, ticket
                if future.status == "error":
                    raise SchedulerLost(root_cause(await future.exception()))

    def book(self, ticket: str, choice: Collection[Worker], held: ExitStack) -> Any:
        """Ask for a thread. The scheduler counts it as taken for as long as the future is held."""
        future = self._connection.submit(ticket, choice, calls.hold_thread, self._key, ticket)
        held.callback(future.release)
        return future

    def offered(self, link: Link, ticket: str) -> None:
        """Accept a ticket's first offer only, so that nothing runs twice when Dask restarts a lost worker's task."""
        if (request := self._requests.get(ticket)) and not request.link:
            request.link = link
            request.answered.set()
        else:
            link.decline(ticket)

    def _withdraw(self, ticket: str) -> None:
        if (request := self._requests.pop(ticket, None)) and request.link:
            request.link.decline(ticket)
