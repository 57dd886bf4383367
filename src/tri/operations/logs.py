"""`tri logs`: a task's attempts and checks, as a person would want to read them."""

import re
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from tri.core.controls import find_task
from tri.core.state import State
from tri.core.task import RUN_ENGINE, UNDER_WAY, Status, Task
from tri.engines import engine_named
from tri.engines.base import Transcript
from tri.runs import layout, lock
from tri.runtime.journal import Replay
from tri.runtime.stored_settings import secrets_of
from tri.tail import Tail
from tri.text import clip, one_line, printable

GATE = "gate"  # stands for the last run of the gate, unless a task has that id
_LONGEST = 20_000


class LogReader:
    def __init__(self, run: Path, state: State) -> None:
        self.folder, self.state, self.secrets = run / layout.ATTEMPTS, state, secrets_of(state).and_doubtful()
        self._sources: dict[str, tuple[Tail, Transcript]] = {}
        self._drained: set[str] = set()
        self._announced: set[str] = set()

    def read(self, task: Task) -> Iterator[str]:
        """The lines that are new since the last call."""
        for attempt in task.attempts:
            name = task.attempt_name(attempt.number)
            over = attempt.ended is not None or self.state.ending is not None
            engine = None if attempt.engine == RUN_ENGINE else engine_named(attempt.engine, self.state.config.settings)
            checks = self.check_files(name)
            role = ", reviewing" if attempt.review else ""
            yield from self._once(name, f"--- attempt {attempt.number} ({attempt.engine}{role})")
            for file in (file for file in checks if file.endswith("-setup.out")):
                yield from self._follow(file, "--- setup", over)
            yield from self._follow(f"{name}.out", "", over, engine.transcript() if engine else None)
            if attempt.failure or not (engine and engine.converses):  # a healthy CLI's stderr is only noise
                yield from self._follow(f"{name}.err", "--- stderr", over)
            for file in (file for file in checks if file.endswith("-verify.out")):
                yield from self._follow(file, "--- verify", over)
            if attempt.failure:
                yield from self._once(f"{name} failed", printable(f"--- {attempt.failure}"))
        for file in self.check_files(f"{task.file_name}.proof") if task.proof else ():
            yield from self._follow(file, "--- on the code before, with only the task's tests added", True)

    def read_gate(self) -> Iterator[str]:
        for file in self.check_files(f"{GATE}.{self.state.gate_runs}"):
            command = layout.read(self.folder, f"{file.removesuffix('.out')}.command")
            yield from self._once(file, command and f"--- {one_line(self.secrets.redact(command), 200)}")
            yield from self._follow(file, "", not self.state.gating)

    def check_files(self, name: str) -> list[str]:
        files: list[str] = []
        for number in count(1):
            named = (f"{name}.{number}-{kind}.out" for kind in ("setup", "verify", "gate"))
            if not (found := [file for file in named if (self.folder / file).exists()]):
                break
            files += found
        return files

    def _once(self, key: str, line: str) -> Iterator[str]:
        if line and key not in self._announced:
            self._announced.add(key)
            yield line

    def _follow(self, file: str, heading: str, over: bool, transcript: Transcript | None = None) -> Iterator[str]:
        tail, transcript = self._sources.setdefault(file, (Tail(self.folder / file), transcript or Transcript()))
        for lines in self._chunks(tail, over):
            readable = "\n".join(filter(None, map(transcript.feed, lines)))
            said = printable(re.sub("\r\n?", "\n", self.secrets.redact(readable)))
            if shown := [text if len(text) < _LONGEST else clip(text, _LONGEST) for text in said.splitlines()]:
                yield from self._once(file, heading)
                yield from shown

    def _chunks(self, tail: Tail, over: bool) -> Iterator[list[bytes]]:
        while tail.unread():
            yield tail.read()
        if over and tail.path not in self._drained:
            self._drained.add(tail.path)
            yield [tail.unterminated()]


def log_lines(run: Path, name: str, *, follow: bool = False) -> Iterator[str | None]:
    """None marks the end of what there was at the start. Following ends when the task can do no more."""
    live, replay = lock.is_live(run), Replay(run).to_end()
    state, reader = replay.state, LogReader(run, replay.state)
    if name == GATE and name not in state.tasks:
        yield from reader.read_gate()
        return
    task = find_task(state, name)
    yield from reader.read(task)
    yield None
    while follow and live and task.status in (*UNDER_WAY, Status.PENDING):
        time.sleep(0.1)
        live = lock.is_live(run)
        replay.to_end()
        yield from reader.read(task)
