"""Granting the requests that reach a live run. Each is confirmed only once it has taken effect."""

from collections.abc import Callable

import anyio

from tri.core import controls
from tri.core.events import Killed, Skipped, Steered
from tri.errors import Refusal
from tri.runtime.attempts import Attempts
from tri.runtime.inbox import Inbox
from tri.runtime.merge_queue import MergeQueue
from tri.runtime.run import Run


class Requests:
    def __init__(self, run: Run, attempts: Attempts, queue: MergeQueue) -> None:
        self.run, self.attempts, self.queue = run, attempts, queue
        self.inbox = Inbox(run.folder)
        self._turn = anyio.Lock()  # each request is judged on the state that the last one left

    async def serve(self, name: str, request: controls.Request, publish: Callable[[], None]) -> None:
        """`publish` writes the status files, which must show the effect before whoever asked hears of it."""
        try:
            async with self._turn:
                await self._grant(request)
        except Refusal as refusal:
            self.inbox.answer(name, str(refusal))
        else:
            publish()
            self.inbox.answer(name)

    async def _grant(self, request: controls.Request) -> None:
        async with self.queue.moving:
            event = controls.event_for(self.run.state, request)
        if isinstance(event, Killed | Skipped) and self.attempts.is_live(event.task):
            await self.attempts.end_with(event)
            return
        self.run.record(event)
        if isinstance(event, Steered) and self.attempts.is_live(event.task):
            await self.attempts.ended(event.task)
