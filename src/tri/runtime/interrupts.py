"""Ctrl-C, SIGTERM and SIGHUP."""

import math
import signal
import time
from collections.abc import Callable

import anyio
from anyio.abc import TaskStatus

from tri.workspace import git

_INSISTING = 1.0  # seconds after the first; sooner than that, a wrapper may only have passed the same one on


async def obey_signals(stop: Callable[[str], None], task_status: TaskStatus[None]) -> None:
    """Call `stop` with each signal's name. Git is left to finish, unless the user insists."""
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]  # as under nohup
    first = math.inf
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
        task_status.started()
        async for number in signals:
            stop(number.name)
            first = min(first, time.monotonic())
            if number != signal.SIGHUP and time.monotonic() - first > _INSISTING:
                git.abort_running()
