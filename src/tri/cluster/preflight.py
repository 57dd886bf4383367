"""Whether a cluster can do a run, asked before anything is spent, and again of each worker that joins."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

import anyio

from tri import __version__
from tri.cluster import address, version
from tri.cluster.connection import Connection, SchedulerLost, Worker, WorkerFailed, connect
from tri.cluster.messages import Requirements, Unfit
from tri.cluster.run_info import requirements_of
from tri.cluster.task_files import TaskFiles
from tri.cluster.worker import calls
from tri.core.values import Config
from tri.errors import Refusal
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings
from tri.text import some
from tri.units import plural

Answer = TypeVar("Answer")
_INSTALL = f"install 'tri[cluster]=={__version__}' there and restart it"


def common_engine(cluster: str, settings: Settings) -> str:
    """The first built-in engine that every worker has."""

    async def installed(connection: Connection, member: Worker) -> list[str]:
        await _check_version(connection, member)
        return list(await connection.call(member, calls.installed, settings))

    first, *others = ask_all(cluster, installed).values()
    if shared := [name for name in first if all(name in theirs for theirs in others)]:
        return shared[0]
    raise Refusal(f"--cluster {cluster}: neither codex nor claude is on every worker; install one, or name an --engine")


def check(config: Config, engines: Sequence[str], tasks: Sequence[TaskSpec], source: Path, root: Path) -> list[str]:
    """Returns what the user should hear."""
    required = requirements_of(config.settings, engines, root)
    task_files = TaskFiles(source, root, required.copied)
    for spec in {spec.skill: spec for spec in tasks}.values():
        for folder in task_files.folders_for(spec):
            task_files.listing(folder)  # refuses one that is too large
    logins = ask_all(config.cluster or "", lambda connection, member: check_worker(connection, member, required))
    threads = sum(member.threads for member in logins)
    notices = [f"cluster: {plural(len(logins), 'worker')} with room for {plural(threads, 'task')} at once"]
    if config.concurrency < min(threads, len(tasks)):
        notices[0] += f"; -j {threads} uses it all"
    for login in sorted({login for own in logins.values() for login in own}):
        names = sorted(member.name for member, own in logins.items() if login in own)
        notices.append(f"{login}, on {'every worker' if len(names) == len(logins) else some(names, 3)}")
    return notices


async def check_worker(connection: Connection, member: Worker, required: Requirements) -> list[str]:
    """Says who pays for each engine there."""
    await _check_version(connection, member)
    return list(await connection.call(member, calls.check_requirements, required))


async def _check_version(connection: Connection, member: Worker) -> None:
    if not address.is_private(member.address):
        raise Unfit(f"it listens on {member.address} without TLS; give it certificates, or --host 127.0.0.1")
    try:
        theirs = await connection.call(member, version)
    except WorkerFailed as error:
        if isinstance(error.__cause__, ImportError | AttributeError):
            raise Unfit(f"it lacks tri; {_INSTALL}") from None
        raise
    if theirs != __version__:
        raise Unfit(f"it has tri {theirs}; {_INSTALL}")


def ask_all(cluster: str, ask: Callable[[Connection, Worker], Awaitable[Answer]]) -> dict[Worker, Answer]:
    answers: dict[Worker, Answer] = {}
    faults: dict[str, list[str]] = {}  # the workers that have each

    async def ask_one(connection: Connection, member: Worker) -> None:
        try:
            answers[member] = await ask(connection, member)
        except (Unfit, WorkerFailed, SchedulerLost) as error:
            faults.setdefault(str(error), []).append(member.name)

    async def main() -> None:
        async with connect(cluster) as connection:
            await _check_scheduler(connection, cluster)
            members = await connection.workers()
            async with anyio.create_task_group() as group:
                for member in members:
                    group.start_soon(ask_one, connection, member)

    try:
        anyio.run(main)
    except SchedulerLost as error:
        remedy = "and the certificates" if cluster.startswith("tls:") else "and that `dask scheduler` runs there"
        raise Refusal(f"--cluster {cluster}: cannot reach a scheduler ({error}); check the address, {remedy}") from None
    if faults:
        lines = sorted(f"the worker {some(sorted(names), 3)} cannot be used: {why}" for why, names in faults.items())
        raise Refusal("\n".join(lines[:5]))
    if not answers:
        raise Refusal(f"--cluster {cluster} has no workers; start some with `dask worker {cluster}`")
    return answers


async def _check_scheduler(connection: Connection, cluster: str) -> None:
    """It unpickles each task that it places."""
    try:
        await connection.call_scheduler(version)
    except (ImportError, AttributeError):
        raise Refusal(f"--cluster {cluster}: the scheduler lacks tri; {_INSTALL}") from None
