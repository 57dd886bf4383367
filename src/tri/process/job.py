"""A process that does not need its dispatcher: its output and exit code go to files, and a lock shows that it lives."""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import anyio
from anyio import to_thread

from tri.core.failures import Failure, Kind
from tri.process.clock import INTERVAL, Clock
from tri.process.descendants import Descendants
from tri.process.interrupter import Interrupter
from tri.process.secrets import Secrets
from tri.process.shell import shell_for
from tri.runs import lock
from tri.units import format_duration

# Its stdin is the locked exit file, and its stdout a pipe that closes when it ends. The command inherits neither.
_WRAPPER = 'echo $$ >&0; {command} <"$1" >&2 {errors}; echo $? >&0'
_SUBSHELL = '(shift 2; "$@")'  # keeps `exit`, `exec` and `trap` away from the wrapper
_PLAIN = re.compile(r"([\w-]++)[\w ./:=,@+-]*", re.ASCII)
SUM_UP = 2.0  # seconds
_SHUTDOWN = 0.3  # seconds between the first and the last SIGTERM, when every process on the machine gets one
_SIGNALLED = (None, 128 + signal.SIGTERM, 128 + signal.SIGHUP, 128 + signal.SIGINT)
_LONGEST_ARGUMENT = 30_000  # characters; Linux takes 128 KB


@cache
def _is_program(word: str) -> bool:
    """Rather than a word of the shell's own."""
    return word != "command" and shutil.which(word) is not None


def interrupt(wrapper: int) -> None:
    """SIGINT has a CLI report what it used. The wrapper goes first, so that it records no stopped job as failed."""
    os.kill(wrapper, signal.SIGKILL)
    os.killpg(wrapper, signal.SIGINT)


@dataclass(frozen=True)
class JobFiles:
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
        for suffix in ("out", "err", "prompt.md", "sh") if secrets.values else ():
            secrets.redact_file(self(suffix))


class Job:
    def __init__(self, files: JobFiles, mark: str, descendants: Descendants, clock: Clock) -> None:
        self.files, self.mark, self.descendants, self.clock = files, mark, descendants, clock
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe = -1
        self._exit_code: int | None = None
        self.is_scripted = False  # its command is in a file
        self._born = clock.awake()

    def start_shell(self, command: str, cwd: Path, env: Mapping[str, str]) -> None:
        """Starts as few shells as it can."""
        if len(command) > _LONGEST_ARGUMENT:
            self.is_scripted = True
            self.files("sh").write_bytes(os.fsencode(command))
            self.start([shell_for(command), str(self.files("sh"))], cwd, env)
        elif (plain := _PLAIN.fullmatch(command)) and _is_program(plain[1]):
            self.start([], cwd, env, command=command)
        elif (shell := shell_for(command)) == "bash" or "$$" in command:  # in the subshell, `$$` would be the wrapper
            self.start([shell, "-c", command], cwd, env)
        else:
            self.start(["eval", f"set --; {command}"], cwd, env)

    def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        prompt: Path | None = None,
        command: str = _SUBSHELL,
    ) -> None:
        """A job with a prompt has its stderr kept apart."""
        wrapper = _WRAPPER.format(command=command, errors='2>"$2"' if prompt else "")
        stem = self.files.stem
        self._pipe, pipe = os.pipe()
        with open(f"{stem}.exit", "wb", buffering=0) as state, open(f"{stem}.out", "wb", buffering=0) as out:
            fcntl.flock(state, fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", wrapper, "tri", prompt or os.devnull, f"{stem}.err", *argv],
                cwd=cwd,
                env={**env, "PWD": str(cwd), self.descendants.variable: self.mark},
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
        """None once it has ended; or why it should be stopped. `check` is asked at each tick."""
        reason: Failure | None = None

        def watch(now: float) -> None:
            nonlocal reason
            reason = reason or (check(now) if check else None)
            if not reason and now - self._born > limit:
                reason = Failure(Kind.TIMEOUT, f"after {format_duration(limit)}")
            if reason:
                scope.cancel()

        with interrupter.interruptible() as scope:
            self.clock.watchers[watch] = None
            try:
                await self._ended()
            finally:
                del self.clock.watchers[watch]
        if scope.cancelled_caught and self.is_running():
            return interrupter.interruption or reason
        if self.exit_code not in _SIGNALLED or self.is_adopted:
            return None
        with interrupter.interruptible():  # what ended it may be about to stop the run too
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
        """Leave nothing of it running. With `sum_up`, a CLI first gets a moment to report what it used."""
        recorded = self.files.recorded() if self.is_adopted and self.is_running() else []
        leader = self._process.pid if self._process else recorded[0] if recorded else None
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
