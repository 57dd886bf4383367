"""The functions that a dispatcher has Dask call in a worker's process."""

import contextlib
import logging
import os
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import Any

import anyio
from anyio import to_thread

from tri import __version__
from tri.cluster.connection import gist
from tri.cluster.messages import Charter, Needs, Unfit
from tri.cluster.outpost import Outpost
from tri.cluster.quarters import COPY_FROM, own_copy, own_settings
from tri.operations.options import installed_engines
from tri.operations.preflight import git_version, readiness
from tri.specs.settings import Settings
from tri.text import some

_outposts: dict[str, Outpost] = {}  # by task folder
_opening = anyio.Lock()


def version() -> str:
    """Every release has this function here, so that any dispatcher can tell what a worker has."""
    return __version__


def installed(settings: Settings) -> list[str]:
    return installed_engines(settings)


async def check_needs(needs: Needs) -> list[str]:
    with _reporting():
        return await to_thread.run_sync(lambda: list(_logins(needs)))


def _logins(needs: Needs) -> Iterator[str]:
    git_version()
    if missing := [name for name in needs.copied if not own_copy(name).is_file()]:
        raise Unfit(f"`copy` files are not sent; put {some(missing, 3)} in a folder there, named by {COPY_FROM}")
    for engine in needs.engines:
        if unset := [name for name in needs.withheld.get(engine, ()) if name not in os.environ]:
            raise Unfit(f"secrets in engines.{engine}.env are not sent; start it with its own {some(unset)}")
        login = readiness(engine, own_settings(needs))
        if not login.ok:
            raise Unfit(f"{engine}: {login.detail}")
        if login.detail:
            yield f"{engine}: {login.detail}"


async def open_outpost(key: str, token: str, name: str, charter: Charter, keep: Collection[str]) -> dict[str, str]:
    """Hand a task folder's outpost to the dispatcher with this token. Returns each kept attempt's ticket."""
    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
    async with _opening:
        with _reporting():
            if (outpost := _outposts.get(key)) and (outpost.is_closed or outpost.run_id != charter.run_id):
                await _outposts.pop(key).close()  # a folder has one dispatcher at a time, so that run was given up
            if key not in _outposts:
                _outposts[key] = await Outpost.found(charter, f"{key} {name}")
            return await _outposts[key].hand_over(token, charter, keep)


async def serve_tri(key: str, token: str, method: Callable[..., Awaitable[Any]], *args: object) -> Any:
    outpost = _outposts.get(key)
    if outpost is None or outpost.token != token:
        raise ConnectionError("this link is no longer the current one")
    with _reporting():
        return await method(outpost, *args)


async def hold_seat(key: str, ticket: str) -> None:
    """The task that Dask places. It starts nothing unless the dispatcher honours its ticket, so it may run twice."""
    if outpost := _outposts.get(key):
        await outpost.hold_seat(ticket)


async def close_outpost(key: str, keep_work: bool) -> None:
    async with _opening:
        if key in _outposts:
            await (_outposts[key].stop_builders() if keep_work else _outposts.pop(key).close())


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except (Unfit, ConnectionError):
        raise
    except Exception as error:
        raise Unfit(gist(error)) from None


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Dask logs each call, of which there are several a second, and the arguments of one that fails."""
    return serve_tri.__name__ not in str(record.args)
