"""A run's folder on a worker: its own repository, the plan's files and the attempts' logs.

Run as a program, it clears one away. That is how builders are stopped when their worker is killed.
"""

import math
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tri.cluster.messages import RunInfo
from tri.runs import layout, lock
from tri.runs.claim import start_watchdog
from tri.runtime.orphans import stop_jobs
from tri.workspace.git import Git
from tri.workspace.pool import Pool
from tri.workspace.removal import remove_trees
from tri.workspace.repo import Repo

_CLEAR_TIMEOUT = 30  # seconds that the watchdog of a restarted worker may need


class RunFolder:
    def __init__(self, info: RunInfo, owner: str) -> None:
        """`owner` names the task folder and the worker. It fixes the paths, as a conversation goes on only in those."""
        self.path = Path(layout.state_home(), "cluster", f"{info.run_id}.{layout.name_for(owner)}")
        self._lock = _occupy(self.path)
        self._watchdog = start_watchdog(__name__, str(self.path), holding=self._lock)
        try:
            self.repo = _empty_repository(self.path / "repo", info)
        except Exception:
            self.remove()
            raise

    def path_for(self, path: Path) -> Path:
        """Where one of the dispatcher's files is here."""
        return self.path / "files" / path.relative_to("/")

    def remove(self) -> None:
        clear(self.path)
        self._watchdog.communicate(b"\n")
        os.close(self._lock)


def pool_of(folder: Path) -> Pool:
    """The slots that one worker keeps for one task folder, from run to run."""
    return Pool.named(f"worker{folder.suffix}")


def clear(folder: Path) -> None:
    stop_jobs(folder)
    pool = pool_of(folder)
    pool.discard(pool.leased(folder.stem).values())  # a run that ends in good order has given its slots back by now
    remove_trees([folder])


def _occupy(folder: Path) -> int:
    """Make the folder and lock it, having cleared those that nobody holds, as after a power cut."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    parent = os.open(folder.parent, os.O_RDONLY)  # workers may share a home
    try:
        lock.acquire(parent, math.inf)
        deadline = time.monotonic() + _CLEAR_TIMEOUT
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
        os.close(parent)


def _empty_repository(root: Path, info: RunInfo) -> Repo:
    Git(root.parent)("init", "-q", "--template=", f"--object-format={info.object_format}", str(root))
    for key, value in (info.git_config | {"gc.auto": "0"}).items():  # no ref holds its commits
        Git(root)("config", key, value)
    for name, data in info.git_files.items():
        write_file(root / ".git" / name, data, 0o600)
    repo = Repo.at(root)
    return replace(repo, identity=info.identity, git=replace(repo.git, env={**repo.git.env, **info.identity}))


def write_file(path: Path, data: bytes, mode: int) -> None:
    """Replace a file atomically, as another builder may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(data)
    os.chmod(draft.name, mode)
    os.replace(draft.name, path)


if __name__ == "__main__":
    clear(Path(sys.argv[1]))
