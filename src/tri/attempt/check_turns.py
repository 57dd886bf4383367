"""Letting the checks on one machine run side by side, or one alone. Checks may share a port or a database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import anyio


@dataclass(eq=False)
class Turn:
    overlapped: bool = False  # another check ran during some of it


class CheckTurns:
    def __init__(self) -> None:
        self.colliding: set[str] = set()  # commands that were red beside another check and green alone
        self._running: set[Turn] = set()
        self._is_taken = False  # by a check that runs alone
        self._line = anyio.Lock(fast_acquire=True)  # first come, first served, so that none starves
        self._ended: anyio.Event | None = None

    async def wait(self, *, alone: bool) -> None:
        """Returns when the check may begin. The caller must enter `running` before it awaits anything else."""
        async with self._line:
            while self._running and (alone or self._is_taken):
                self._ended = anyio.Event()
                await self._ended.wait()

    @contextmanager
    def running(self, *, alone: bool) -> Iterator[Turn]:
        turn, self._is_taken = Turn(overlapped=bool(self._running)), alone
        for other in self._running:
            other.overlapped = True
        self._running.add(turn)
        try:
            yield turn
        finally:
            self._running.remove(turn)
            if self._ended:
                self._ended.set()


CHECK_TURNS = CheckTurns()  # one for the process, as ports and databases belong to no one run or slot
