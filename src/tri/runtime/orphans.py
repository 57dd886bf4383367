"""Builders whose dispatcher has died."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from tri.core.state import State
from tri.core.task import Status
from tri.runs import layout, lock
from tri.runtime import job
from tri.runtime.descendants import Descendants
from tri.runtime.stored import secrets_of


def _exit_files(run: Path) -> list[Path]:
    return [path for path in (run / layout.ATTEMPTS).glob("*.exit") if path.read_bytes().count(b"\n") < 2]


def has_live_jobs(run: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return any(map(lock.is_held, _exit_files(run)))
    return False


def stop_orphans(run: Path, is_doomed: Callable[[str], bool] = lambda mark: True) -> None:
    """Their trees stay as they are, and a resume continues them. The caller keeps dispatchers away meanwhile."""
    family, builders = Descendants(run / layout.ATTEMPTS), []
    for path in _exit_files(run):
        if is_doomed(path.stem) and lock.is_held(path) and (wrapper := path.read_bytes().strip()).isdigit():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                job.interrupt(int(wrapper))
                builders.append(int(wrapper))
    deadline = time.monotonic() + job.SUM_UP
    while any(map(family.has_group, builders)) and time.monotonic() < deadline:
        time.sleep(0.02)
    family.end(is_doomed)


def redact_leftovers(run: Path, state: State) -> None:
    """The output of the jobs that ended with no dispatcher to see to it."""
    names = [task.attempt_name(task.attempt.number) for task in state.having(Status.RUNNING)]
    starts = tuple(f"{name}." for name in (*names, f"gate.{state.gate_runs}"))
    secrets, folder = secrets_of(state), run / layout.ATTEMPTS
    for name in os.listdir(folder) if folder.is_dir() else ():
        if name.endswith(".exit") and name.startswith(starts) and not lock.is_held(folder / name):
            job.JobFiles(folder / name.removesuffix(".exit")).redact(secrets)
