"""How a running job is told to stop."""

import anyio

from tri.core.failures import Failure


class Interrupter:
    """Lets one party stop the jobs that another runs, one after the other, and say why."""

    def __init__(self) -> None:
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
