"""Builders whose dispatcher has died."""

import contextlib
import os
import time
from pathlib import Path

from tri.core.state import State
from tri.core.task import Status, Task
from tri.process.descendants import Descendants
from tri.process.job import SUM_UP, JobFiles, interrupt
from tri.runs import layout, lock
from tri.runtime.stored_settings import secrets_of


def _live_jobs(run: Path) -> list[JobFiles]:
    jobs = (JobFiles(path.with_suffix("")) for path in (run / layout.ATTEMPTS).glob("*.exit"))
    return [files for files in jobs if len(files.recorded()) < 2 and lock.is_held(files("exit"))]


def has_live_jobs(run: Path) -> bool:
    return bool(_live_jobs(run))


def stop_orphans(run: Path, state: State, only: Task | None = None) -> None:
    """Their trees stay as they are, and a resume continues them. The caller keeps dispatchers away meanwhile."""
    stop_jobs(run, f"{only.file_name}." if only else "")
    redact_leftovers(run, state)


def stop_jobs(run: Path, prefix: str = "") -> None:
    descendants = Descendants(run / layout.ATTEMPTS)
    wrappers = [pid for files in _live_jobs(run) if files.stem.name.startswith(prefix) for pid in files.recorded()[:1]]
    for wrapper in wrappers:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            interrupt(wrapper)
    deadline = time.monotonic() + SUM_UP
    while any(map(descendants.has_group, wrappers)) and time.monotonic() < deadline:
        time.sleep(0.02)
    descendants.end(lambda mark: mark.startswith(prefix))


def redact_leftovers(run: Path, state: State) -> None:
    """The output of the jobs that ended with no dispatcher to see to it."""
    names = [task.current_name for task in state.having(Status.RUNNING)]
    starts = tuple(f"{name}." for name in (*names, f"gate.{state.gate_runs}"))
    secrets, folder = secrets_of(state), run / layout.ATTEMPTS
    for name in os.listdir(folder) if folder.is_dir() else ():
        if name.endswith(".exit") and name.startswith(starts) and not lock.is_held(folder / name):
            JobFiles(folder / name.removesuffix(".exit")).redact(secrets)
