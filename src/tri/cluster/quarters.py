"""A run's folder on a worker: its own repository, the plan's files and the attempts' logs.

Run as a program, it clears one away. That is how builders are stopped when their worker is killed.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tri.cluster import packs, pieces
from tri.cluster.messages import Assignment, Charter, Needs
from tri.runs import layout, lock
from tri.runtime.job import Job, JobFiles
from tri.runtime.order import Order
from tri.runtime.orphans import stop_orphans
from tri.runtime.pulse import Pulse
from tri.runtime.site import Site
from tri.specs.settings import Settings
from tri.workspace.git import Git
from tri.workspace.repo import Repo
from tri.workspace.slot import Slot, remove_trees

COPY_FROM = "TRI_COPY_FROM"
_CLEARING = 30  # seconds that the watchdog of a restarted worker may need
_WATCHDOG = 'read ok || exec "$0" -P -m tri.cluster.quarters "$1"'  # the pipe closes with no line if the worker dies
# Dask sets these for its own process. They would make a builder's tests slower, and their hashing not random.
_SET_BY_DASK = {
    ("OMP_NUM_THREADS", "1"), ("MKL_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1"), ("PYTHONHASHSEED", "6640"),
    ("MALLOC_TRIM_THRESHOLD_", "65536"),
}  # fmt: skip


class Quarters:
    def __init__(self, charter: Charter, owner: str) -> None:
        """The same owner gets the same paths again, which a conversation needs in order to go on."""
        self.folder = Path(layout.state_home(), "cluster", f"{charter.run_id}.{layout.name_for(owner)}")
        self._lock = _occupy(self.folder)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, sys.executable, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[self._lock],
            start_new_session=True,
        )
        try:
            self.repo = _empty_repository(self.folder / "repo", charter)
        except Exception:
            self.vacate()
            raise

    def path_for(self, path: Path) -> Path:
        """Where one of the dispatcher's files is here."""
        return self.folder / "files" / path.relative_to("/")

    def vacate(self) -> None:
        clear(self.folder)
        self._watchdog.communicate(b"\n")
        os.close(self._lock)


class WorkerSite(Site):
    def __init__(self, quarters: Quarters, charter: Charter, pulse: Pulse) -> None:
        repo, needs = quarters.repo, charter.needs
        for name in needs.copied:
            own = own_copy(name)
            _put(repo.root / name, own.read_bytes(), own.stat().st_mode)
        attempts, plan = quarters.folder / layout.ATTEMPTS, quarters.path_for(charter.plan)
        plan.mkdir(parents=True, exist_ok=True)
        super().__init__(charter.run_id, own_settings(needs), repo.root, repo, attempts, plan)
        self.quarters, self.pulse, self._import_roots = quarters, pulse, charter.import_roots
        del os.environ[self.family.variable]  # this process outlives the run
        self._trees: dict[int, int] = {}  # by the run's slot
        self._jobs: dict[str, dict[JobFiles, None]] = {}  # by attempt, in order

    def take_in(self, assignment: Assignment) -> Order:
        """Returns the order as it reads here."""
        order, path_for = assignment.order, self.quarters.path_for
        packs.unpack(self.quarters.repo, assignment.pack)
        for path, file in assignment.papers.items():
            _put(path_for(path), *file)
        for stale in self._jobs.pop(order.name, ()):
            stale("exit").unlink(missing_ok=True)
        pieces.write(self.attempts, assignment.records)
        self.plan_files |= assignment.plan_files
        self._trees[order.slot] = assignment.tree
        skill = order.spec.skill
        return replace(order, spec=replace(order.spec, skill=str(path_for(Path(skill))))) if skill else order

    def slot(self, number: int) -> Slot:
        return super().slot(self._trees[number])

    def job(self, name: str, mark: str) -> Job:
        job = super().job(name, mark)
        self._jobs.setdefault(mark, {})[job.files] = None
        return job

    def jobs_of(self, attempt: str) -> list[JobFiles]:
        return list(self._jobs.get(attempt, ()))

    def env_in(self, tree: Path, env: Mapping[str, str]) -> dict[str, str]:
        variables = super().env_in(tree, env).items()
        return dict(pair for pair in variables if not (pair in _SET_BY_DASK or pair[0].startswith("DASK_")))


def own_copy(name: str) -> Path:
    """This worker's version of a file that `copy` names."""
    return Path(os.environ.get(COPY_FROM) or os.devnull, name).expanduser()


def own_settings(needs: Needs) -> Settings:
    """With this worker's value for each secret that was withheld."""
    engines = dict(needs.settings.engines)
    for engine, names in needs.withheld.items():
        own = {name: os.environ[name] for name in names if name in os.environ}
        engines[engine] = engines[engine].model_copy(update={"env": engines[engine].env | own})
    return needs.settings.model_copy(update={"engines": engines})


def clear(folder: Path) -> None:
    stop_orphans(folder)
    repo = Repo.find(folder / "repo") if (folder / "repo/.git").exists() else None
    if repo:
        remove_trees([repo.pool(folder.stem)])
    remove_trees([folder])


def _occupy(folder: Path) -> int:
    """Make the folder and lock it, having cleared those that nobody holds, as after a power cut."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    door = os.open(folder.parent, os.O_RDONLY)  # workers may share a home
    try:
        lock.acquire(door, math.inf)
        deadline = time.monotonic() + _CLEARING
        while lock.is_held(folder / lock.LOCK) and time.monotonic() < deadline:
            time.sleep(0.05)
        for other in folder.parent.iterdir():
            if not lock.is_held(other / lock.LOCK):
                clear(other)
        folder.mkdir()
        descriptor = os.open(folder / lock.LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        lock.acquire(descriptor, 1)
        return descriptor
    finally:
        os.close(door)


def _empty_repository(root: Path, charter: Charter) -> Repo:
    Git(root.parent)("init", "-q", "--template=", f"--object-format={charter.object_format}", str(root))
    Git(root)("config", "gc.auto", "0")  # no ref holds its commits
    for name, data in charter.git_files.items():
        _put(root / ".git" / name, data, 0o600)
    repo = Repo.at(root)
    return replace(repo, identity=charter.identity, git=replace(repo.git, env={**repo.git.env, **charter.identity}))


def _put(path: Path, data: bytes, mode: int) -> None:
    """At once, as another builder may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(data)
    os.chmod(draft.name, mode)
    os.replace(draft.name, path)


if __name__ == "__main__":
    clear(Path(sys.argv[1]))
