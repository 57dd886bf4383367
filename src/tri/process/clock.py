"""One timer for everything that is watched, which is far cheaper than a timer for each job."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

INTERVAL = 0.25
LONGEST_TICK = 3.0  # a longer gap means that the machine was asleep, or tri was suspended


class Clock:
    def __init__(self) -> None:
        self.watchers: dict[Callable[[float], None], float] = {}  # each is given `awake()`, from that time on
        self._awake, self._last = 0.0, time.time()

    def awake(self) -> float:
        """Seconds, for timeouts. It stands still while the machine sleeps."""
        gap = time.time() - self._last
        return self._awake + (gap if 0 < gap < LONGEST_TICK else 0)

    def slept(self) -> float:
        """How long the machine has slept since this was last asked."""
        now = time.time()
        gap = now - self._last
        self._awake = self.awake()
        self._last = now
        return gap if gap >= LONGEST_TICK else 0

    def tick(self) -> None:
        self.slept()
        for watcher, due in list(self.watchers.items()):
            if due <= self._awake:
                watcher(self._awake)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Tick by itself, where there is no dispatcher to do it."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._keep_ticking)
            yield
            group.cancel_scope.cancel()

    async def _keep_ticking(self) -> None:
        while True:
            await anyio.sleep(INTERVAL)
            self.tick()
