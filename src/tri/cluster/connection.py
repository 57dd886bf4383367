"""The dispatcher's connection to Dask. A cluster runs whatever it is sent, so beyond this machine it must use TLS."""

import asyncio
import contextlib
import logging
import os
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import anyio

from tri.errors import Refusal
from tri.text import one_line

CONNECT_TIMEOUT = 5  # seconds
SCHEDULER_TIMEOUT = 30
WORKER_TIMEOUT = 2 * SCHEDULER_TIMEOUT  # longer, so that a lost scheduler is not taken for lost workers


class ClusterError(Exception):
    """Its message says what went wrong."""


class SchedulerLost(ClusterError):
    """The cluster as a whole can no longer be used."""


class WorkerFailed(ClusterError):
    """A call did not reach a worker, or its answer did not come back."""


class Unfit(ClusterError):
    """A worker answers, but cannot build for this run."""


class Worker(NamedTuple):
    address: str
    name: str  # the same as its address, unless it was started with --name
    threads: int
    scratch: str  # a folder that is new at each start, so a worker restarted on the same port counts as a new one


class Connection:
    def __init__(self, client: Any) -> None:
        self.client = client

    async def workers(self) -> set[Worker]:
        with _asking_scheduler():
            listed = (await self.client.scheduler.identity(n_workers=-1))["workers"]
        return {Worker(at, str(it["name"]), it["nthreads"], it["local_directory"]) for at, it in listed.items()}

    async def call_scheduler(self, function: Callable[..., Any]) -> Any:
        with _asking_scheduler():
            try:
                return await self.client.run_on_scheduler(function)
            except (ImportError, AttributeError) as error:
                raise Unfit(root_cause(error)) from error

    async def call(self, worker: Worker, function: Callable[..., Any], *args: object, slow: bool = False) -> Any:
        """Run a function on one worker, outside its threads. A `slow` one may take any time."""
        with contextlib.nullcontext() if slow else _timeout(WORKER_TIMEOUT, WorkerFailed):
            try:
                answers = await self.client.run(function, *args, workers=[worker.address], on_error="return")
            except OSError as error:
                raise SchedulerLost(root_cause(error)) from error
        answer = answers[worker.address]
        if isinstance(answer, OSError):
            raise WorkerFailed(root_cause(answer)) from answer
        if isinstance(answer, Exception):  # this includes a call that it cannot unpickle, which no retry mends
            raise Unfit(root_cause(answer)) from answer
        return answer


@contextlib.asynccontextmanager
async def connect(address: str) -> AsyncIterator[Connection]:
    """Connect on the caller's event loop. No thread is started, so the process may fork afterwards."""
    address = checked(address)
    try:
        from distributed import Client
    except ImportError:
        raise Refusal(
            "--cluster needs Dask; add tri's `cluster` extra, as by `pipx install --force '.[cluster]'` in its source"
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


def checked(address: str) -> str:
    """The address with its scheme. It is refused if it is malformed, or open to other machines without TLS."""
    full = address.strip() if "://" in address else f"tcp://{address.strip()}"
    try:
        parts = urlsplit(full)
        is_whole = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and parts.path in ("", "/")
    except ValueError:
        is_whole = False
    if not is_whole:
        raise Refusal(f"--cluster {address}: not a scheduler's address; give one like tls://host:8786")
    if not is_private(full):
        raise Refusal(
            f"--cluster {address}: anyone who reaches a cluster without TLS can run commands on it; "
            "start it with certificates and use tls://, as docs/cluster.md shows"
        )
    return f"{parts.scheme}://{parts.netloc}"


def is_private(address: str) -> bool:
    """Whether the address uses TLS, or can be reached from this machine only."""
    parts = urlsplit(address)
    try:
        return parts.scheme == "tls" or parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    except ValueError:  # any other name may stand for any machine
        return False


def _check_certificates() -> None:
    import dask.config

    for key in ("ca-file", "client.cert", "client.key"):
        setting = f"distributed.comm.tls.{key}"
        path = dask.config.get(setting)
        if key == "client.key" and not path:  # the key may be in its certificate's file
            continue
        if not os.path.isfile(path or ""):
            cause = f"{path}: no such file" if path else "--cluster: tls:// needs certificates"
            raise Refusal(f"{cause}; set Dask's {setting}, as docs/cluster.md shows")


@contextlib.contextmanager
def _asking_scheduler() -> Iterator[None]:
    try:
        with _timeout(SCHEDULER_TIMEOUT, SchedulerLost):
            yield
    except OSError as error:
        raise SchedulerLost(root_cause(error)) from error


@contextlib.contextmanager
def _timeout(seconds: float, error: type[ClusterError]) -> Iterator[None]:
    """Cancel the block after this long, in two steps: a process that was suspended then has 2 s to read its answer."""
    loop = asyncio.get_running_loop()
    with anyio.CancelScope() as scope:
        timer = loop.call_later(seconds - 2, lambda: loop.call_later(2, scope.cancel))
        try:
            yield
        finally:
            timer.cancel()
    if scope.cancelled_caught:
        raise error(f"no answer for {seconds} s")


def root_cause(error: BaseException) -> str:
    """The message of the innermost error, which Dask wraps in errors of its own."""
    while inner := error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__:
        error = inner
    message = str(error).rpartition(">: ")[2]  # Dask puts "in <its connection>: " first
    timed_out = isinstance(error, TimeoutError | asyncio.CancelledError)
    return one_line(message or ("no answer" if timed_out else repr(error)))
