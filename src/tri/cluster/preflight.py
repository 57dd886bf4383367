"""Whether a cluster can do a run, asked before anything is spent, and again of each worker that joins."""

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from tri import __version__
from tri.cluster import version
from tri.cluster.connection import (
    ClusterError,
    Connection,
    SchedulerLost,
    Unfit,
    Worker,
    connect,
    is_private,
)
from tri.cluster.supplies import TaskFiles, requirements_of
from tri.cluster.worker.host import check_requirements, listen_addresses
from tri.core.values import Config
from tri.engines import engine_named, installed_engines
from tri.errors import Refusal
from tri.runs import layout
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings
from tri.text import some
from tri.units import plural
from tri.workspace.repo import Repo

_INSTALL = f"install tri {__version__} there, with its `cluster` extra, and restart it"


def common_engine(cluster: str, settings: Settings) -> str:
    """The first built-in engine that every worker has."""
    first, *others = ask_all(cluster, installed_engines, settings).values()
    if shared := [name for name in first if all(name in theirs for theirs in others)]:
        return str(shared[0])
    raise Refusal(f"--cluster {cluster}: no built-in engine is on every worker; install one, or name an --engine")


def check(config: Config, engines: Sequence[str], tasks: Sequence[TaskSpec], source: Path, repo: Repo) -> list[str]:
    """Refuse a run that the cluster cannot do. Otherwise return the notices for the user."""
    _refuse_git_filters(repo)
    if submodules := [path for path, commit in repo.gitlinks("HEAD").items() if repo.submodule(path, commit)]:
        raise Refusal(f"workers lack your submodules ({some(submodules, 3)}); dispatch without --cluster")
    required = requirements_of(config.settings, engines, repo.root)
    task_files = TaskFiles(source, repo.root, required.copied)
    for spec in {spec.skill: spec for spec in tasks}.values():
        for folder in task_files.folders_for(spec):
            task_files.listing(folder)  # refuses one that is too large
    logins = ask_all(config.cluster or "", check_requirements, required)
    threads = sum(worker.threads for worker in logins)
    notices = [f"cluster: {plural(len(logins), 'worker')} with room for {plural(threads, 'task')} at once"]
    if config.concurrency < min(threads, len(tasks)):
        notices[0] += f"; -j {threads} uses it all"
    for login in sorted({login for own in logins.values() for login in own}):
        names = sorted(worker.name for worker, own in logins.items() if login in own)
        notices.append(f"{login}, on {'every worker' if len(names) == len(logins) else some(names, 3)}")
    return [*notices, *_left_at_home(config, engines, tasks, repo, required.copied)]


def _left_at_home(
    config: Config, engines: Sequence[str], tasks: Sequence[TaskSpec], repo: Repo, copied: list[str]
) -> Iterator[str]:
    """Warnings of what an engine knows on this machine and not on a worker."""
    folders = {Path(spec.folder(config.settings.dir)) for spec in tasks}
    for name in engines:
        engine = engine_named(name, config.settings)
        assert engine is not None
        files = {str(file) for folder in folders for file in engine.personal_files(repo.root, folder)}
        for file in sorted(files.difference(copied)):
            if not repo.git.succeeds("cat-file", "-e", f"HEAD:{file}"):
                yield f"warning: {file} is not sent to workers; with `copy: [{file}]`, each uses its own"
        if config.quota_limit(name) and engine.reports_quota:
            yield (
                f"warning: {name}'s quota on workers is known only once a builder has had a reply, "
                "and the fullest account pauses all of them"
            )


def _refuse_git_filters(repo: Repo) -> None:
    """Workers lack the user's filters. Without LFS one would see pointers, and without git-crypt commit secrets."""
    tracked = repo.git.run("grep", "-h", "filter=", "HEAD", "--", ":(glob)**/.gitattributes", ok=(0, 1)).stdout
    attributes = os.fsdecode(tracked) + layout.read(repo.common_dir, "info/attributes")
    for name in re.findall(r"^[^#\n]*\sfilter=(\S+)", attributes, re.M):
        if any(key.startswith(f"filter.{name}.") for key in repo.config):
            raise Refusal(f"{repo.root} uses the git filter {name}, which workers lack; dispatch without --cluster")


async def ask(connection: Connection, worker: Worker, function: Callable[..., Any], *args: object) -> Any:
    """Call a function on a worker that is not yet known to be safe to use."""
    await _check_process(partial(connection.call, worker))
    return await connection.call(worker, function, *args)


async def _check_process(call: Callable[[Callable[..., Any]], Awaitable[Any]]) -> None:
    """Check a worker's version of tri, and its addresses. The scheduler too: it unpickles each task that it places."""
    try:
        theirs = await call(version)
    except Unfit:
        raise Unfit(f"it lacks tri; {_INSTALL}") from None
    if theirs != __version__:
        raise Unfit(f"it has tri {theirs}; {_INSTALL}")
    if not all(map(is_private, await call(listen_addresses))):
        raise Unfit(
            "it listens beyond loopback without TLS; "
            "start it with --host 127.0.0.1, or with certificates as docs/cluster.md shows"
        )


def ask_all(cluster: str, function: Callable[..., Any], *args: object) -> dict[Worker, Any]:
    """Connect, and ask every worker at once. Any fault is a refusal."""
    answers: dict[Worker, Any] = {}
    faults: dict[str, list[str]] = {}  # by fault, the workers that have it

    async def ask_one(connection: Connection, worker: Worker) -> None:
        try:
            answers[worker] = await ask(connection, worker, function, *args)
        except ClusterError as error:
            faults.setdefault(str(error), []).append(worker.name)

    async def main() -> None:
        async with connect(cluster) as connection:
            await _check_process(connection.call_scheduler)
            workers = await connection.workers()
            async with anyio.create_task_group() as group:
                for worker in workers:
                    group.start_soon(ask_one, connection, worker)

    try:
        anyio.run(main)
    except SchedulerLost as error:
        remedy = "and the certificates" if cluster.startswith("tls:") else "and that `dask scheduler` runs there"
        raise Refusal(f"--cluster {cluster}: cannot reach a scheduler ({error}); check the address, {remedy}") from None
    except Unfit as why:
        raise Refusal(f"--cluster {cluster}: the scheduler cannot be used: {why}") from None
    if faults:
        lines = sorted(f"the worker {some(sorted(names), 3)} cannot be used: {why}" for why, names in faults.items())
        raise Refusal("\n".join(lines[:5]))
    if not answers:
        raise Refusal(f"--cluster {cluster} has no workers; start `dask worker` on it, as docs/cluster.md shows")
    return answers
