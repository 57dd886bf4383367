"""A running command that can outlive the process that started it.

Its output and exit code go to files, and a lock shows that it is alive, so a later process can adopt it.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path

import anyio
from anyio import to_thread

from tri.core.failures import Failure, Kind
from tri.frozen import Frozen
from tri.process.clock import INTERVAL, Clock
from tri.process.command import Command
from tri.process.descendants import Descendants
from tri.process.interrupter import Interrupter
from tri.process.secrets import Secrets
from tri.runs import lock
from tri.units import format_duration

# The wrapper is a small shell that records its own pid, runs the command, and records the exit code. Its stdin is the
# locked exit file, and its stdout is a pipe that closes when it ends. The command inherits neither.
_WRAPPER = 'echo $$ >&0; {{ shift 2; "$@"; }} <"$1" >&2 {errors}; echo $? >&0'
SUM_UP = 2.0  # seconds that a stopped CLI gets to report what it used
_SHUTDOWN = 0.3  # seconds between the first and the last SIGTERM, when every process on the machine gets one
_SIGNALLED = (None, 128 + signal.SIGTERM, 128 + signal.SIGHUP, 128 + signal.SIGINT)


def interrupt(wrapper: int) -> None:
    """Send a job SIGINT, which makes a CLI report what it used.

    The wrapper is killed first, so that it cannot record the stopped job as a failed one.
    """
    os.kill(wrapper, signal.SIGKILL)
    os.killpg(wrapper, signal.SIGINT)


class JobFiles(Frozen):
    """The files of one job, which differ only in their suffix: `files("out")` is its output."""

    stem: Path

    def __call__(self, suffix: str) -> Path:
        return Path(f"{self.stem}.{suffix}")

    def recorded(self) -> list[int]:
        """The wrapper's pid once it has started, then the exit code once it has ended."""
        try:
            with open(f"{self.stem}.exit", "rb", buffering=0) as file:
                return [int(word) for word in file.read().split() if word.isdigit()]
        except FileNotFoundError:
            return []

    def redact(self, secrets: Secrets) -> None:
        if not secrets.known:
            return
        for suffix in ("out", "err", "prompt.md", "sh"):
            secrets.redact_file(self(suffix))


class Job:
    def __init__(self, files: JobFiles, mark: str, descendants: Descendants, clock: Clock) -> None:
        self.files, self.mark, self.descendants, self.clock = files, mark, descendants, clock
        self._process: subprocess.Popen[bytes] | None = None
        self.next_check = 0.0  # `wait` skips its `check` until this time
        self._pipe = -1
        self._exit_code: int | None = None
        self._born = clock.awake()

    def start(self, command: Command) -> None:
        wrapper = _WRAPPER.format(errors='2>"$2"' if command.has_own_stderr else "")
        stem = self.files.stem
        self._pipe, pipe = os.pipe()
        with open(f"{stem}.exit", "wb", buffering=0) as state, open(f"{stem}.out", "wb", buffering=0) as out:
            fcntl.flock(state, fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", wrapper, "tri", command.stdin or os.devnull, f"{stem}.err", *command.argv],
                cwd=command.cwd,
                env={**command.env, "PWD": str(command.cwd), self.descendants.variable: self.mark},
                stdin=state,
                stdout=pipe,
                stderr=out,
                start_new_session=True,
            )
        os.close(pipe)
        self.descendants.wrappers.add(self._process.pid)
        self._born = self.clock.awake()

    def was_started(self) -> bool:
        return self.is_running() or bool(self.files.recorded())

    def is_running(self) -> bool:
        return self._process.poll() is None if self._process else lock.is_held(self.files("exit"))

    def has_processes(self) -> bool:
        """Whether anything is left of its own process group."""
        recorded = self.files.recorded()
        return bool(recorded) and self.descendants.has_group(recorded[0])

    @property
    def is_adopted(self) -> bool:
        return self._process is None

    @property
    def exit_code(self) -> int | None:
        """None if it was stopped, or went down with the machine."""
        if self._exit_code is None and len(recorded := self.files.recorded()) > 1:
            self._exit_code = recorded[1]
        return self._exit_code

    async def wait(
        self, interrupter: Interrupter, limit: float, check: Callable[[float], Failure | None] | None = None
    ) -> Failure | None:
        """Return None once the job has ended, or else the reason to stop it.

        That is an interruption, `limit` seconds having passed, or whatever `check` returns at a tick of the clock.
        """
        reason: Failure | None = None

        def watch(now: float) -> None:
            nonlocal reason
            reason = reason or (check(now) if check else None)
            if not reason and now - self._born > limit:
                reason = Failure(Kind.TIMEOUT, f"after {format_duration(limit)}")
            if reason:
                scope.cancel()
            self.clock.watchers[watch] = min(self.next_check, self._born + limit)

        with interrupter.interruptible() as scope:
            self.clock.watchers[watch] = 0
            try:
                await self._ended()
            finally:
                del self.clock.watchers[watch]
        if scope.cancelled_caught and self.is_running():
            return interrupter.interruption or reason
        if self.exit_code not in _SIGNALLED or self.is_adopted:
            return None
        with interrupter.interruptible():  # the signal that ended the job may be about to reach tri too
            await anyio.sleep(_SHUTDOWN)
        return interrupter.interruption

    async def _ended(self) -> None:
        if self._process:
            await anyio.wait_readable(self._pipe)
        else:
            while self.is_running():
                await anyio.sleep(INTERVAL)

    async def finish(
        self, own_tree: Path | None, *, stop: bool = False, sum_up: Callable[[], bool] | None = None
    ) -> None:
        """Leave nothing of the job running. `own_tree` is a folder in which no other job works.

        With `sum_up`, a CLI that is stopped first gets a moment to report what it used, until `sum_up` returns true.
        """
        leader = self._wrapper_pid()
        if stop and sum_up and leader and self.is_running():
            with contextlib.suppress(ProcessLookupError, PermissionError), anyio.move_on_after(SUM_UP):
                interrupt(leader)
                if self._process:
                    self._process.wait()
                while not sum_up():
                    await anyio.sleep(0.02)
        if self._process and not stop:
            self._process.wait()
        if stop or self.is_adopted or self.descendants.may_remain():
            await to_thread.run_sync(self.descendants.end, self.mark.__eq__, leader, own_tree)
        if self._process:
            self._process.wait()
            self.descendants.wrappers.discard(self._process.pid)
            os.close(self._pipe)

    def _wrapper_pid(self) -> int | None:
        """None for an adopted job that has ended, as its pid may belong to another process by now."""
        if self._process:
            return self._process.pid
        recorded = self.files.recorded() if self.is_running() else []
        return recorded[0] if recorded else None
