"""Builders whose dispatcher has died."""

import contextlib
import os
import signal
from pathlib import Path

from tri.runs import layout, lock
from tri.runtime.descendants import Descendants


def _exit_files(run: Path) -> list[Path]:
    return [path for path in (run / layout.ATTEMPTS).glob("*.exit") if path.read_bytes().count(b"\n") < 2]


def has_live_jobs(run: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return any(map(lock.is_held, _exit_files(run)))
    return False


def stop_orphans(run: Path) -> None:
    """Their trees stay as they are, and a resume continues them. The caller keeps dispatchers away meanwhile."""
    for path in _exit_files(run):
        # The wrapper goes first, so that it cannot record a stopped builder as a failed one.
        if lock.is_held(path) and (wrapper := path.read_bytes().strip()).isdigit():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(wrapper), signal.SIGKILL)
    Descendants(run / layout.ATTEMPTS).end_all_but()
