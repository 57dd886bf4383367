"""How a running job is told to stop."""

from collections.abc import Callable

import anyio

from tri.core.failures import Failure
from tri.core.values import Progress


class Interrupter:
    """The line between the dispatcher and one attempt, or one run of the gate."""

    def __init__(self, report: Callable[[Progress], None] = lambda progress: None) -> None:
        self.report = report
        self.interruption: Failure | None = None
        self._scope: anyio.CancelScope | None = None

    def interrupt(self, reason: Failure) -> None:
        self.interruption = reason
        if self._scope:
            self._scope.cancel()

    def interruptible(self) -> anyio.CancelScope:
        """A scope that is cancelled by an interruption, whether that came before or comes during it."""
        self._scope = anyio.CancelScope()
        if self.interruption:
            self._scope.cancel()
        return self._scope
