"""The functions that a dispatcher has Dask call in a worker's process."""

import contextlib
import logging
import os
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import Any

import anyio
from anyio import to_thread

from tri.attempt.login import readiness, unconfined
from tri.cluster.connection import root_cause
from tri.cluster.messages import Opened, Requirements, RunInfo, Unfit
from tri.cluster.worker.host import COPY_FROM, own_copy, own_settings
from tri.cluster.worker.run import WorkerRun
from tri.engines import installed_engines
from tri.specs.settings import Settings
from tri.text import some
from tri.workspace.git import git_version

_runs: dict[str, WorkerRun] = {}  # by task folder
_runs_lock = anyio.Lock()


def listen_addresses(dask_worker: Any = None, dask_scheduler: Any = None) -> list[str]:
    """Where this process really listens, which by default is every interface. Dask fills in one of the arguments."""
    return [listener.listen_address for listener in (dask_worker or dask_scheduler).listeners]


def engines(settings: Settings) -> list[str]:
    return installed_engines(settings)


async def check_requirements(required: Requirements) -> list[str]:
    with _reporting():
        return await to_thread.run_sync(lambda: list(_logins(required)))


def _logins(required: Requirements) -> Iterator[str]:
    git_version()
    if missing := [name for name in required.copied if not own_copy(name).is_file()]:
        raise Unfit(f"`copy` files are not sent; put {some(missing, 3)} in a folder there, named by {COPY_FROM}")
    for engine in required.engines:
        if unset := [name for name in required.withheld.get(engine, ()) if name not in os.environ]:
            raise Unfit(f"secrets in engines.{engine}.env are not sent; start it with its own {some(unset)}")
        login = readiness(engine, own_settings(required))
        if not login.ok:
            raise Unfit(f"{engine}: {login.detail}")
        if login.detail:
            yield f"{engine}: {login.detail}"
    if warning := unconfined(required.engines, True, own_settings(required)):
        yield f"warning: {warning}"


async def open_run(key: str, token: str, name: str, info: RunInfo, keep: Collection[str]) -> Opened:
    """Hand a task folder's run to the dispatcher with this token."""
    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
    async with _runs_lock:
        with _reporting():
            if (run := _runs.get(key)) and (run.is_closed or run.run_id != info.run_id):
                await _runs.pop(key).close()  # a folder has one dispatcher at a time, so that run was given up
            if key not in _runs:
                _runs[key] = await WorkerRun.create(info, f"{key} {name}")
            return await _runs[key].hand_over(token, info, keep)


async def serve_tri(key: str, token: str, method: Callable[..., Awaitable[Any]], *args: object) -> Any:
    """Call a method of a `WorkerRun`, if the caller is the link that it obeys."""
    run = _runs.get(key)
    if run is None or run.token != token:
        raise ConnectionError("this link is no longer the current one")
    with _reporting():
        return await method(run, *args)


async def hold_thread(key: str, ticket: str) -> None:
    """The task that Dask places. It starts nothing unless the dispatcher honours its ticket, so it may run twice."""
    if run := _runs.get(key):
        await run.hold_thread(ticket)


async def close_run(key: str, keep_work: bool) -> None:
    async with _runs_lock:
        if key in _runs:
            await (_runs[key].stop_builders() if keep_work else _runs.pop(key).close())


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    """Turn an unexpected error into `Unfit`, so that the dispatcher stops using this worker and says why."""
    try:
        yield
    except (Unfit, ConnectionError):
        raise
    except Exception as error:
        raise Unfit(root_cause(error)) from None


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Keep tri's calls out of Dask's log: there are several a second, and a failed one is logged with its arguments."""
    return serve_tri.__name__ not in str(record.args)
