"""Only one process writes to a task folder's runs. The kernel holds the lock, so it cannot outlive its holder."""

import fcntl
import os
import time

from tri.errors import Refusal
from tri.runs import layout

LOCK = "lock"


def acquire(descriptor: int, patience: float, mode: int = fcntl.LOCK_EX) -> bool:
    """Try for `patience` seconds to lock an open file. Returns whether that worked."""
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.01)
        else:
            return True


def is_held(path: str | os.PathLike[str]) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return not acquire(file.fileno(), 0, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def is_live(run: str | os.PathLike[str]) -> bool:
    """Whether a dispatcher is at work on this run."""
    logs, run_id = os.path.split(run)
    return run_id in layout.read(logs, LOCK).split()[1:] and is_held(os.path.join(logs, LOCK))


def holder(logs: str | os.PathLike[str]) -> int:
    """The pid of the process that took the folder's lock last, or 0."""
    return int(layout.read(logs, LOCK).partition(" ")[0].strip() or 0)


class FolderLock:
    def __init__(self, logs: str | os.PathLike[str]) -> None:
        self._descriptor = os.open(os.path.join(logs, LOCK), os.O_RDWR | os.O_CREAT, 0o600)
        if not acquire(self._descriptor, patience=0.3):  # a poller holds it for an instant, to see if it is free
            self.release()
            raise Refusal(
                f"another tri (pid {holder(logs)}) is at work on {os.path.dirname(logs)}; "
                "follow it with `tri wait`, or end it with `tri stop`"
            )
        self.announce()

    def announce(self, *run_ids: str) -> None:
        """Write the holder's pid and runs into the lock file, padded so that one write replaces all that was there."""
        line = " ".join((str(os.getpid()), *run_ids)).ljust(63)
        os.pwrite(self._descriptor, f"{line}\n".encode(), 0)

    def release(self) -> None:
        os.close(self._descriptor)

    def __enter__(self) -> "FolderLock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
