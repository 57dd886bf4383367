"""Granting the requests that reach a live run. Each is confirmed only once it has taken effect."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

import anyio

from tri.core import controls
from tri.core.events import Killed, Skipped, Steered
from tri.core.failures import Failure, Kind
from tri.errors import Refusal
from tri.runtime.attempts import Attempts
from tri.runtime.inbox import Inbox
from tri.runtime.merge_queue import MergeQueue
from tri.runtime.run import Run


class Desk:
    def __init__(self, run: Run, attempts: Attempts, queue: MergeQueue) -> None:
        self.run, self.attempts, self.queue = run, attempts, queue
        self.inbox = Inbox(run.folder)
        self._turn = anyio.Lock()  # each request is judged on the state that the last one left
        self.is_closed = False  # the run's end is decided; whoever asks now will find that it has ended

    def requests(self) -> Iterator[Callable[[Callable[[], None]], Awaitable[None]]]:
        """For each new request, a coroutine function that grants it. It takes the function that publishes the state."""
        return (partial(self._serve, name, request) for name, request in (() if self.is_closed else self.inbox.take()))

    async def _serve(self, name: str, request: controls.Request, publish: Callable[[], None]) -> None:
        try:
            async with self._turn:
                await self.grant(request)
        except Refusal as refusal:
            return self.inbox.answer(name, str(refusal))
        publish()
        return self.inbox.answer(name)

    async def grant(self, request: controls.Request) -> None:
        state = self.run.state
        async with self.queue.moving:
            event = controls.event_for(state, request)
        if not (isinstance(event, Steered | Killed | Skipped) and event.task in self.attempts.controls):
            self.run.record(event)
        elif isinstance(event, Steered):
            self.run.record(event)
            await self.attempts.interrupt(state.tasks[event.task], Failure(Kind.STEERED))
        else:
            await self.attempts.interrupt(state.tasks[event.task], Failure(Kind.KILLED), sequel=event)
