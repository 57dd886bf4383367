"""The slots of one repository. They outlive a run, which leases those that it needs.

    slots/POOL/2/       the home of a slot number 2; `2.1`, `2.2` and so on serve runs that overlap
    slots/POOL/runs/    a file for each run that may hold leases, with its first commit and its folder

They are away from the checkout, where test runners would find them, and from `.git`, where agents may not write.
"""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from tri.frozen import Frozen
from tri.runs import layout
from tri.workspace import ports
from tri.workspace.removal import remove, remove_trees
from tri.workspace.repo import Repo, locked

LIFETIME = 7 * 24 * 3600  # seconds for which an unused slot is kept
_LEASE = "lease"


def all_slots() -> Path:
    """Holds every pool of this machine."""
    return Path(layout.state_home(), "slots")


class Pool(Frozen):
    folder: Path

    @classmethod
    def of(cls, repo: Repo) -> "Pool":
        return cls.named(str(repo.common_dir))

    @classmethod
    def named(cls, key: str) -> "Pool":
        """Its path is short, as the paths of sockets in a slot's `TMPDIR` must be."""
        return cls(all_slots() / layout.name_for(key)[:8])

    def reserve(self, run_id: str, base: str, run_folder: Path) -> bool:
        """False if another run of the repository has this id."""
        with self._locked():
            if self.has_run(run_id):
                return False
            self._run_file(run_id).write_bytes(os.fsencode(f"{base}\n{run_folder}"))
            return True

    def has_run(self, run_id: str) -> bool:
        return self._run_file(run_id).exists()

    def forget(self, run_id: str) -> None:
        """Call once the run has given back all its slots."""
        remove(self._run_file(run_id))

    def lease(self, run_id: str, number: int) -> Path:
        """The home of the run's slot of this number: the one that it has, or else the first that is free."""
        with self._locked():
            if home := self.leased(run_id, number).get(number):
                return home
            home = self._free_home(number)
            home.mkdir(exist_ok=True)
            layout.write(home, _LEASE, run_id)
            return home

    def leased(self, run_id: str, number: int | None = None) -> dict[int, Path]:
        """By number, the homes of the run's slots."""
        homes = (home for home in self._homes() if number in (None, _number(home)))
        return {_number(home): home for home in homes if layout.read(home, _LEASE) == run_id}

    def release(self, home: Path) -> None:
        remove(home / _LEASE)

    def adopt_moved(self, run_id: str, base: str) -> None:
        """A pool is named after its repository's path, so after a `mv` of that, fetch the run's slots from the old."""
        for other in pools():
            recorded_base, run_folder = other._recorded(run_id)
            # If the run's folder is still there, this is a copy of the repository, and the slots are the original's.
            if other != self and recorded_base == base and not os.path.exists(run_folder):
                with self._locked():
                    for number, home in other.leased(run_id).items():
                        ports.give_up(home)
                        home.rename(next(name for name in self._names(number) if not name.exists()))
                    other.forget(run_id)

    def remove_idle(self, unused_for: float = 0) -> int:
        """Returns how many slots went. One whose run was deleted counts as idle, once it is a week old."""
        with locked(self.folder) if self.folder.is_dir() else contextlib.nullcontext():
            doomed = [home for home in self._homes() if _age(home) >= unused_for and self._is_idle(home)]
            self._move_to_bin(doomed)
        self._empty_bins()
        return len(doomed)

    def discard(self, homes: Iterable[Path]) -> None:
        with self._locked():
            self._move_to_bin(list(homes))
        self._empty_bins()

    def size(self) -> tuple[int, int]:
        """How many slots there are, and the bytes that they take."""
        if not (homes := self._homes()):
            return 0, 0
        measured = subprocess.run(["du", "-sk", self.folder], capture_output=True).stdout
        return len(homes), 1024 * int(measured.partition(b"\t")[0] or 0)

    def _is_idle(self, home: Path) -> bool:
        if not (run_id := layout.read(home, _LEASE)):
            return True
        return _age(home) >= LIFETIME and not os.path.exists(self._recorded(run_id)[1])

    def _move_to_bin(self, homes: list[Path]) -> None:
        """A rename is quick, so no other run waits for the removal or leases half a slot."""
        for home in homes:
            ports.give_up(home)
            home.rename(self.folder / f"bin-{os.urandom(8).hex()}")

    def _empty_bins(self) -> None:
        remove_trees(list(self.folder.glob("bin-*")))

    def _free_home(self, number: int) -> Path:
        return next(home for home in self._names(number) if not (home / _LEASE).exists())

    def _names(self, number: int) -> Iterable[Path]:
        return (self.folder / (f"{number}.{twin}" if twin else str(number)) for twin in count())

    def _homes(self) -> list[Path]:
        names = os.listdir(self.folder) if self.folder.is_dir() else []
        return [self.folder / name for name in names if re.fullmatch(r"\d+(\.\d+)?", name)]

    def _run_file(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def _recorded(self, run_id: str) -> tuple[str, str]:
        """A run's first commit and its folder, or nothing."""
        with contextlib.suppress(FileNotFoundError):
            base, _, folder = os.fsdecode(self._run_file(run_id).read_bytes()).partition("\n")
            return base, folder
        return "", ""

    def _locked(self) -> contextlib.AbstractContextManager[None]:
        all_slots().mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "runs").mkdir(parents=True, exist_ok=True)
        return locked(self.folder)


def pools() -> list[Pool]:
    return [Pool(folder) for folder in all_slots().glob("*/")]


def remove_expired() -> None:
    """In every pool, as a repository that is no longer used starts no run that would do it."""
    for pool in pools():
        with contextlib.suppress(OSError):  # another repository's trouble must not end this one's run
            pool.remove_idle(unused_for=LIFETIME)


def _number(home: Path) -> int:
    return int(home.name.partition(".")[0])


def _age(home: Path) -> float:
    """Seconds since the slot was last used. Each use writes a file in its home."""
    return time.time() - home.stat().st_mtime
