"""Seeing a prepared run through to its end."""

import contextlib
import gc
import os
import resource
import sys
from collections.abc import Callable
from pathlib import Path

import anyio

from tri.attempt import last_quota
from tri.attempt.input import Runner
from tri.attempt.stages import LocalRunner
from tri.core.events import QuotaRecalled
from tri.core.state import State
from tri.engines import engine_names
from tri.operations import run_records
from tri.operations.start import Prepared
from tri.runtime.dispatcher import Dispatcher, Program
from tri.runtime.publisher import Publisher
from tri.runtime.run import Run


def execute(prepared: Prepared, program: Program | None, attach: Callable[[Dispatcher], None]) -> None:
    """`attach` may add observers to the dispatcher before it starts."""

    async def main() -> None:
        async with contextlib.AsyncExitStack() as stack:
            runner = await _runner(prepared, stack)
            dispatcher = Dispatcher(prepared.run, runner, resumed=prepared.resumed, checkout=prepared.checkout)
            attach(dispatcher)
            dispatcher.on_end.append(lambda: run_records.remember(prepared.run))
            await dispatcher.dispatch(program)

    _recall_quotas(prepared.run)
    _allow_open_files(prepared.run.state.config.concurrency)
    gc.freeze()  # what has been loaded stays, so no collection need walk it
    gc.set_threshold(50_000)
    anyio.run(main)


def _recall_quotas(run: Run) -> None:
    """An engine whose plan was already used up to the user's limit starts no builder. Workers have their own plans."""
    config = run.state.config
    for name in engine_names(config.settings):
        if config.quota_limit(name) and not config.cluster:
            run.record(QuotaRecalled(name, last_quota.recall(name, config.settings, run.host.envs.for_engine(name))))


def _allow_open_files(builders: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < (wanted := 128 + 8 * builders):  # a builder's pipe and output, or its git's pipes
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


async def _runner(prepared: Prepared, stack: contextlib.AsyncExitStack) -> Runner:
    if not prepared.run.state.config.cluster:
        return LocalRunner(prepared.run.host)
    from tri.cluster.runner import cluster_runner

    return await stack.enter_async_context(cluster_runner(prepared.run))


def detach(prepared: Prepared) -> bool:
    """Fork. True in the process that carries on with the run, which then has no terminal."""
    Publisher(prepared.run.folder).publish(prepared.run.state)
    sys.stdout.flush()
    sys.stderr.flush()
    waiting, ready = os.pipe()
    if os.fork():
        os.close(ready)
        os.read(waiting, 1)  # until a signal to the caller's group can no longer reach it
        return False
    os.setsid()
    prepared.claim.detached()
    with open(os.devnull) as nothing, Path(prepared.run.folder, "dispatch.log").open("a") as log:
        for source, descriptor in ((nothing, 0), (log, 1), (log, 2)):
            os.dup2(source.fileno(), descriptor)
    os.close(waiting)
    os.close(ready)
    return True


def exit_code(state: State) -> int:
    assert state.ending is not None
    if state.ending.phase == "COMPLETED" and state.pull_request_problem:
        return 1
    return state.ending.meaning.exit_code
