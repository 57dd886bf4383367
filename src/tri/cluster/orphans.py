"""Builders on workers whose dispatcher has died.

A local builder shows that it is alive by a lock. For each one on a worker, the watchdog locks its `.worker` file.
"""

import contextlib
from pathlib import Path
from typing import BinaryIO

import anyio

from tri.cluster.connection import ClusterError, Unfit, WorkerFailed, connect
from tri.cluster.preflight import ask_all
from tri.cluster.supplies import folder_key
from tri.cluster.worker.run import at_work, close_run
from tri.core.state import State
from tri.core.task import Status, Task
from tri.runs import layout, lock

POLL_INTERVAL = 1.0


def lock_for_builders(run: Path, state: State) -> dict[str, BinaryIO]:
    """By attempt, its locked file."""
    files: dict[str, BinaryIO] = {name: path.open("rb") for name, path in _placed(run, state).items()}
    for file in files.values():
        lock.acquire(file.fileno(), patience=1)
    return files


async def follow(run: Path, state: State, locked: dict[str, BinaryIO]) -> None:
    """Unlock each file when its attempt ends; and all of them, if a dispatcher is back or the cluster is gone."""
    with contextlib.suppress(ClusterError):
        async with connect(state.config.cluster or "") as connection:
            while locked and not lock.is_live(run):
                ended = set(locked)
                for worker in await connection.workers():
                    with contextlib.suppress(WorkerFailed, Unfit):
                        ended -= await connection.call(worker, at_work, folder_key(run))
                for name in ended:
                    locked.pop(name).close()
                await anyio.sleep(POLL_INTERVAL if locked else 0)
    for file in locked.values():
        file.close()


def stop_on_workers(run: Path, state: State, only: Task | None = None) -> None:
    """Stop a run's builders. Their work stays on the workers, and a resume collects it."""
    placed = _placed(run, state)
    spared = placed.keys() - {only.current_name} if only else set()
    keep_work = True
    ask_all(state.config.cluster or "", close_run, folder_key(run), keep_work, spared)
    for name in placed.keys() - spared:  # so that they are no longer shown at work
        with placed[name].open("rb") as file:
            lock.acquire(file.fileno(), patience=3 * POLL_INTERVAL)


def _placed(run: Path, state: State) -> dict[str, Path]:
    names = (task.current_name for task in state.having(Status.RUNNING))
    return {name: path for name in names if (path := run / layout.ATTEMPTS / f"{name}.worker").exists()}
