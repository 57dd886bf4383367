"""What the attempts on one worker share: the dispatcher's settings, with this machine's own paths and secrets."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyio import to_thread

from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.attempt.login import readiness, unconfined
from tri.cluster import logs, packs
from tri.cluster.connection import Unfit
from tri.cluster.messages import Assignment, Requirements, RunInfo
from tri.cluster.worker.folder import RunFolder, pool_of, write_file
from tri.process.clock import Clock
from tri.process.job import Job, JobFiles
from tri.runs import layout
from tri.specs.settings import Settings
from tri.text import some
from tri.workspace.git import git_version
from tri.workspace.slot import Slot

COPY_FROM = "TRI_COPY_FROM"
# Dask sets these for its own process. They would make a builder's tests slower, and their hashing not random.
_SET_BY_DASK = {
    ("OMP_NUM_THREADS", "1"), ("MKL_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1"), ("PYTHONHASHSEED", "6640"),
    ("MALLOC_TRIM_THRESHOLD_", "65536"),
}  # fmt: skip


class WorkerHost(Host):
    def __init__(self, folder: RunFolder, info: RunInfo, clock: Clock) -> None:
        repo, required = folder.repo, info.required
        for name in required.copied:
            own = _own_copy(name)
            write_file(repo.root / name, own.read_bytes(), own.stat().st_mode)
        attempts, plan = folder.path / layout.ATTEMPTS, folder.path_for(info.plan)
        plan.mkdir(parents=True, exist_ok=True)
        # By name, as this repository has no checkout with a `.worktreeinclude` to read.
        settings = _own_settings(required).model_copy(update={"copied": tuple(map(glob.escape, required.copied))})
        super().__init__(info.run_id, settings, repo.root, repo, attempts, plan)
        self.open()
        self.folder = folder
        self.clock = clock
        self.pool = pool_of(folder.path)
        self._import_roots = info.import_roots
        del os.environ[self.descendants.variable]  # it marks the run's processes, and this one outlives the run
        self._trees: dict[int, int] = {}  # by the run's slot, the number of a slot here
        self._jobs: dict[str, dict[JobFiles, None]] = {}  # by attempt, in order

    def receive(self, assignment: Assignment) -> AttemptInput:
        """Store what was sent with an attempt, and return its input with this machine's paths."""
        given, path_for = assignment.input, self.folder.path_for
        packs.unpack(self.folder.repo, assignment.pack)
        for path, file in assignment.task_files.items():
            write_file(path_for(path), *file)
        for stale in self._jobs.pop(given.name, ()):
            stale("exit").unlink(missing_ok=True)
        logs.write(self.attempts, assignment.builder_logs)
        self.plan_files |= assignment.plan_files
        self._trees[given.slot] = assignment.tree
        skill = given.spec.skill
        return replace(given, spec=replace(given.spec, skill=str(path_for(Path(skill))))) if skill else given

    def slot(self, number: int) -> Slot:
        return super().slot(self._trees[number])

    def job(self, name: str, mark: str) -> Job:
        job = super().job(name, mark)
        self._jobs.setdefault(mark, {})[job.files] = None
        return job

    def jobs_of(self, attempt: str) -> list[JobFiles]:
        return list(self._jobs.get(attempt, ()))

    def env_in(self, tree: Path, env: Mapping[str, str], folder: str = "") -> dict[str, str]:
        variables = super().env_in(tree, env, folder).items()
        return {
            name: value
            for name, value in variables
            if (name, value) not in _SET_BY_DASK and not name.startswith("DASK_")
        }


def listen_addresses(dask_worker: Any = None, dask_scheduler: Any = None) -> list[str]:
    """Where this process really listens, which by default is every interface. Dask fills in one of the arguments."""
    return [listener.listen_address for listener in (dask_worker or dask_scheduler).listeners]


async def check_requirements(required: Requirements) -> list[str]:
    """Raise `Unfit` if this machine cannot build. Otherwise say which account pays for each engine."""
    return await to_thread.run_sync(lambda: list(_logins(required)))


def _logins(required: Requirements) -> Iterator[str]:
    git_version()
    if missing := [name for name in required.copied if not _own_copy(name).is_file()]:
        raise Unfit(f"`copy` files are not sent; put {some(missing, 3)} in a folder there, named by {COPY_FROM}")
    for engine in required.engines:
        if unset := [name for name in required.withheld.get(engine, ()) if name not in os.environ]:
            raise Unfit(f"secrets in engines.{engine}.env are not sent; start it with its own {some(unset)}")
        login = readiness(engine, _own_settings(required))
        if not login.ok:
            raise Unfit(f"{engine}: {login.detail}")
        if login.detail:
            yield f"{engine}: {login.detail}"
    if warning := unconfined(required.engines, True, _own_settings(required)):
        yield f"warning: {warning}"


def _own_copy(name: str) -> Path:
    """This worker's version of a file that `copy` names."""
    return Path(os.environ.get(COPY_FROM) or os.devnull, name).expanduser()


def _own_settings(required: Requirements) -> Settings:
    """The dispatcher's settings, with this worker's value for each secret that was withheld."""
    engines = dict(required.settings.engines)
    for engine, names in required.withheld.items():
        own = {name: os.environ[name] for name in names if name in os.environ}
        engines[engine] = engines[engine].model_copy(update={"env": engines[engine].env | own})
    return required.settings.model_copy(update={"engines": engines})
