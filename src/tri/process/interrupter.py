"""How a running job is told to stop."""

import contextlib
from collections.abc import Iterator

import anyio

from tri.core.failures import Failure


class Interrupter:
    """Lets one party stop the jobs that others run, and say why."""

    def __init__(self) -> None:
        self.interruption: Failure | None = None
        self._scopes: set[anyio.CancelScope] = set()

    def interrupt(self, reason: Failure) -> None:
        self.interruption = reason
        for scope in self._scopes:
            scope.cancel()

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[anyio.CancelScope]:
        """A scope that is cancelled by an interruption, whether that came before or comes during it."""
        with anyio.CancelScope() as scope:
            self._scopes.add(scope)
            if self.interruption:
                scope.cancel()
            try:
                yield scope
            finally:
                self._scopes.remove(scope)
