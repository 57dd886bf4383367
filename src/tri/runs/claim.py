"""A dispatch's hold on its task folder, from its first instant to its last."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator
from subprocess import DEVNULL, PIPE, Popen

from tri.errors import Refusal
from tri.runs import layout, poll
from tri.runs.lock import FolderLock, acquire
from tri.text import one_line

SETTLING = "settling"  # held by a dispatcher, its git commands and its watchdog, until the last of them is done


def start_watchdog(module: str, *args: str, holding: int) -> Popen[bytes]:
    """A shell that holds a lock, and waits for a line on its stdin, which this process writes when it ends properly.

    If the pipe closes with no line, this process has died, and only then is Python started to run the module.
    """
    command = ["/bin/sh", "-c", 'read ok || exec "$0" -P -m "$@"', sys.executable, module, *args]
    return Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, pass_fds=[holding], start_new_session=True)


class Claim:
    """Takes the folder's lock and moves `latest` at once, so nobody reads the last batch's signal as this one's."""

    current: "Claim | None" = None  # a process has at most one, which the command line releases however it ends

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Claim":
        cls.current = cls.current or cls(path)
        return cls.current

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not os.path.exists(path):
            raise Refusal(f"{os.fspath(path)} does not exist; name a folder of task files, or a plan file")
        self.logs, self.started = layout.logs_of(path), False
        try:
            os.makedirs(self.logs, mode=0o700, exist_ok=True)
            self._lock = FolderLock(self.logs)
            layout.hide_from_git(self.logs)
            self._settling = os.open(os.path.join(self.logs, SETTLING), os.O_RDWR | os.O_CREAT, 0o600)
            acquire(self._settling, patience=60)
            os.set_inheritable(self._settling, True)
            self.previous = os.path.basename(os.path.realpath(os.path.join(self.logs, layout.LATEST)))
            self.run, self._ids = "", _ids_from(time.strftime("%Y%m%d-%H%M%S"))
            self._watchdog = start_watchdog(
                "tri.operations.watchdog", self.logs, str(self._settling), holding=self._settling
            )
            self.take_next_id()
        except OSError as error:
            raise Refusal(f"cannot write to {self.logs}: {error.strerror}; tri keeps its runs there") from None
        self._remember(".")

    @property
    def run_id(self) -> str:
        return os.path.basename(self.run)

    def begin(self, root: str) -> None:
        """The dispatch has become a run, in the checkout at `root`."""
        self.started = True
        self._remember(".")
        self._remember(root)

    def _remember(self, place: str) -> None:
        with contextlib.suppress(OSError):  # with no state folder, commands need --dir
            layout.remember(self.logs, place, begun=self.started)

    def take_next_id(self) -> None:
        """Make a folder under the next free id, which is the start time, then that time with -2, -3 and so on."""
        run = os.path.join(self.logs, next(self._ids))
        while os.path.lexists(run):
            run = os.path.join(self.logs, next(self._ids))
        os.mkdir(run, 0o700)
        say(run, "RUNNING 0/0 0% active=0", "in preflight\nnext: tri wait")
        self.move_to(run)

    def cover(self, run: str) -> None:
        """Let pollers of `run` see a live dispatcher, as well as those who found this claim's own folder."""
        self._lock.announce(os.path.basename(run), self.run_id)

    def move_to(self, run: str) -> None:
        """Make `run` the latest, and drop the folders of dispatches that never became a run."""
        self.cover(run)
        self.run = run
        layout.link(self.run_id, os.path.join(self.logs, layout.LATEST))
        for name in set(os.listdir(self.logs)) - {self.run_id, *layout.run_ids(self.logs)}:
            if name[0].isdigit():
                _remove_unstarted(os.path.join(self.logs, name))

    def detached(self) -> None:
        """Note the new pid, after a fork."""
        self._lock.announce(self.run_id)

    def release(self, why: str = "the dispatch was refused") -> None:
        """Let go of the folder. If no run was started, its signal says so and its digest says why."""
        Claim.current = None
        with contextlib.suppress(OSError):
            if not self.started:
                reasons = [one_line(line, 110) for line in why.splitlines()[:3]]
                digest = "\n".join([*reasons, "next: fix that, and run the command again"])
                say(self.run, "FATAL preflight check:digest.txt", digest)
        assert self._watchdog.stdin is not None
        with contextlib.suppress(OSError), self._watchdog.stdin as lifeline:
            if poll.is_over(layout.read(self.run, layout.SIGNAL)):  # if not, the watchdog must end the run
                lifeline.write(b"\n")
        os.close(self._settling)
        self._lock.release()


def _ids_from(stamp: str) -> Iterator[str]:
    yield stamp
    for number in itertools.count(2):
        yield f"{stamp}-{number}"


def say(run: str, signal: str, digest: str) -> None:
    """Write the status files of a dispatch that has no state to show."""
    phase = signal.partition(" ")[0]
    layout.write(run, layout.SUMMARY, f'{{"runId": "{os.path.basename(run)}", "phase": "{phase}", "tasks": []}}\n')
    layout.write(run, layout.DIGEST, f"{digest}\n")
    layout.write(run, layout.STATUS, f"{signal}\n{digest}\n")
    layout.write(run, layout.SIGNAL, f"{signal}\n")


def _remove_unstarted(run: str) -> None:
    """Remove the folder of a dispatch that never became a run, unless it holds more than tri's status files."""
    with contextlib.suppress(OSError):
        for name in os.listdir(run):
            if name in (layout.SIGNAL, layout.DIGEST, layout.STATUS, layout.SUMMARY, layout.JOURNAL):
                os.unlink(os.path.join(run, name))
        os.rmdir(run)
