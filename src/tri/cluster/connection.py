"""The dispatcher's one door to Dask."""

import asyncio
import contextlib
import logging
import os
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import anyio

from tri.cluster import address as addresses
from tri.cluster.messages import Unfit
from tri.errors import Refusal
from tri.text import one_line

CONNECT_TIMEOUT, SCHEDULER_TIMEOUT = 5, 30  # seconds
WORKER_TIMEOUT = 2 * SCHEDULER_TIMEOUT  # the longer, so that a lost scheduler is not taken for lost workers


class SchedulerLost(Exception):
    pass


class WorkerFailed(Exception):
    """A call did not reach a worker, or its answer did not come back."""


@dataclass(frozen=True)
class Worker:
    address: str
    name: str  # its address too, unless it was started with --name
    threads: int
    scratch: str  # new at each start, so that a worker restarted on the same port is another


class Connection:
    def __init__(self, client: Any) -> None:
        self._client = client

    async def workers(self) -> list[Worker]:
        with _asking_scheduler():
            listed = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        return [Worker(at, str(its["name"]), its["nthreads"], its["local_directory"]) for at, its in listed.items()]

    async def call_scheduler(self, function: Callable[..., Any]) -> Any:
        with _asking_scheduler():
            try:
                return await self._client.run_on_scheduler(function)
            except (ImportError, AttributeError) as error:
                raise Unfit(root_cause(error)) from error

    async def call(self, worker: Worker, function: Callable[..., Any], *args: object, slow: bool = False) -> Any:
        """Run a function on one worker, outside its threads. A `slow` one may take any time."""
        with contextlib.nullcontext() if slow else _timeout(WORKER_TIMEOUT):
            try:
                answers = await self._client.run(function, *args, workers=[worker.address], on_error="return")
            except OSError as error:
                raise SchedulerLost(root_cause(error)) from error
            if isinstance(answer := answers[worker.address], OSError):
                raise WorkerFailed(root_cause(answer)) from answer
            if isinstance(answer, Exception):  # also if it cannot unpickle the call, which no retry would mend
                raise Unfit(root_cause(answer)) from answer
            return answer
        raise WorkerFailed(f"no answer for {WORKER_TIMEOUT} s")

    def submit(self, ticket: str, workers: Iterable[Worker], function: Callable[..., Any], *args: object) -> Any:
        """Have Dask run a function on one of these workers, once it has a thread free. Returns the future."""
        if self._client.status != "running":
            raise SchedulerLost("it closed the connection")
        return self._client.submit(function, *args, key=ticket, workers=[worker.address for worker in workers])


@contextlib.asynccontextmanager
async def connect(address: str) -> AsyncIterator[Connection]:
    """Runs on the caller's event loop and starts no thread, so the process may fork afterwards."""
    address = addresses.checked(address)
    try:
        from distributed import Client
    except ImportError:
        raise Refusal(
            "--cluster needs Dask; install tri with its `cluster` extra, as in `pip install '.[cluster]'` in its source"
        ) from None
    logging.disable()  # Dask would print a traceback for each trouble that tri reports in a line
    warnings.filterwarnings("ignore", module="distributed")
    if address.startswith("tls:"):
        _check_certificates()
    with _asking_scheduler():
        client = await Client(address, timeout=CONNECT_TIMEOUT, asynchronous=True, set_as_default=False, name="tri")  # type: ignore[no-untyped-call]
    try:
        yield Connection(client)
    finally:
        with anyio.move_on_after(CONNECT_TIMEOUT, shield=True), contextlib.suppress(OSError):
            await client.close()


def _check_certificates() -> None:
    import dask.config

    for key in ("ca-file", "client.cert", "client.key"):
        path = dask.config.get(setting := f"distributed.comm.tls.{key}")
        if not os.path.isfile(path or "") and (path or key != "client.key"):  # a key may be in its certificate's file
            cause = f"{path}: no such file" if path else "--cluster: tls:// needs certificates"
            raise Refusal(f"{cause}; set Dask's {setting}, as docs/cluster.md shows")


@contextlib.contextmanager
def _asking_scheduler() -> Iterator[None]:
    with _timeout(SCHEDULER_TIMEOUT):
        try:
            yield
        except OSError as error:
            raise SchedulerLost(root_cause(error)) from error
        return
    raise SchedulerLost(f"no answer for {SCHEDULER_TIMEOUT} s")


@contextlib.contextmanager
def _timeout(seconds: float) -> Iterator[None]:
    """The last two seconds are counted afresh: if this process was suspended, the answer may be waiting."""
    loop = asyncio.get_running_loop()
    with anyio.CancelScope() as scope:
        timer = loop.call_later(seconds - 2, lambda: loop.call_later(2, scope.cancel))
        try:
            yield
        finally:
            timer.cancel()


def root_cause(error: BaseException) -> str:
    """Dask wraps the telling error in ones of its own."""
    while cause := error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__:
        error = cause
    timed_out = isinstance(error, TimeoutError | asyncio.CancelledError)
    return one_line(str(error).rpartition(">: ")[2] or ("no answer" if timed_out else repr(error)))
