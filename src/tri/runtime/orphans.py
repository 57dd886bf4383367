"""Builders whose dispatcher has died."""

import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path

from tri.runs import layout, lock
from tri.runtime.descendants import Descendants


def _exit_files(run: Path) -> list[Path]:
    return [path for path in (run / layout.ATTEMPTS).glob("*.exit") if path.read_bytes().count(b"\n") < 2]


def has_live_jobs(run: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return any(map(lock.is_held, _exit_files(run)))
    return False


def stop_orphans(run: Path, unless: Callable[[], bool] = lambda: False) -> None:
    """Their trees stay as they are, and a resume continues them."""
    if unless() or lock.is_live(run):
        return
    for path in _exit_files(run):
        if lock.is_held(path) and (pid := path.read_bytes().strip()).isdigit():
            with contextlib.suppress(ProcessLookupError):
                os.kill(
                    int(pid), signal.SIGKILL
                )  # the wrapper, so that it cannot record a stopped builder as a failed one
    Descendants(run / layout.ATTEMPTS).end_all_but()
