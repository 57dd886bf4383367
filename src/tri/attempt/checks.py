"""Running setup, verify and gate commands, and picking out the part of their output that matters."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from anyio import to_thread

from tri.attempt.host import Host
from tri.core.failures import Failure, Kind
from tri.process.command import Command, Purpose
from tri.process.interrupter import Interrupter
from tri.process.shell import argv_for, as_check
from tri.tail import Tail, size_of
from tri.text import clip, one_line, printable

_TROUBLE = re.compile(rb"(?i)error|fail|fatal|panic|exception|traceback|assert|not ok|expected")
# What a task runner adds after the command that failed.
_EPILOGUE = re.compile(
    r"\s*($|npm (error|ERR!)|ELIFECYCLE|make(\[\d+\])?: |error Command failed|info Visit |Node\.js v)"
)
_LONGEST_READ = 8 << 20
_FIRST_TROUBLE, _AFTER_TROUBLE, _LAST_LINES, _WIDTH = 40, 3, 50, 240


@dataclass
class Checker:
    """Runs commands in one tree, on behalf of one attempt or one run of the gate."""

    host: Host
    name: str
    tree: Path
    interrupter: Interrupter
    variables: Mapping[str, str] = field(default_factory=dict)
    count: int = 0

    async def run(self, kind: Kind, commands: Sequence[str]) -> Failure | None:
        """The first failure, of class `kind`; or the interruption, if one came."""
        for command in commands:
            if failure := self.interrupter.interruption or await self._run_one(kind, command):
                return failure
        return None

    async def _run_one(self, kind: Kind, command: str) -> Failure | None:
        host = self.host
        self.count += 1
        script = await to_thread.run_sync(as_check, command)
        job = host.job(f"{self.name}.{self.count}-{kind}", self.name)
        purpose = Purpose.SETUP if kind is Kind.SETUP else Purpose.CHECK
        env = host.env_in(self.tree, host.envs.for_checks) | dict(self.variables)
        job.start(Command(purpose, argv_for(script, job.files("sh")), self.tree, env))
        stopped = await job.wait(self.interrupter, host.settings.check_timeout)
        await job.finish(self.tree if host.repo else None, stop=stopped is not None)
        await to_thread.run_sync(job.files.redact, host.secrets)
        if stopped and stopped.kind is not Kind.TIMEOUT:
            return stopped
        if not stopped and job.exit_code == 0:
            return None
        output = await to_thread.run_sync(excerpt, job.files("out"))
        how = f"timed out {stopped.detail}" if stopped else f"exited {job.exit_code or 'by a signal'}"
        gist = one_line(_gist(output), 100)
        detail = f"`{one_line(command, 80)}` {how}" + (gist and f": {gist}")
        return host.secrets.redact_failure(Failure(kind, detail, f"$ {command}\n{output}\n({how})"))


def _gist(output: str) -> str:
    lines = output.splitlines() or [""]
    return next((line for line in reversed(lines) if not _EPILOGUE.match(line)), lines[-1])


def excerpt(log: Path) -> str:
    """The first lines that speak of trouble, with what follows them, and the end."""
    tail = Tail(log)
    tail.offset = max(0, size_of(log) - _LONGEST_READ)
    last = deque[tuple[int, bytes]](maxlen=_LAST_LINES)
    trouble: dict[int, bytes] = {}
    wanted_until = number = -1
    for number, line in enumerate(tail.lines()):
        last.append((number, line[: 2 * _WIDTH]))
        if len(trouble) < _FIRST_TROUBLE:
            wanted_until = number + _AFTER_TROUBLE if _TROUBLE.search(line, 0, _WIDTH) else wanted_until
            if number <= wanted_until:
                trouble[number] = last[-1][1]
    shown, expected = [], 0
    for position, line in sorted({**trouble, **dict(last), number + 1: tail.unterminated()[: 2 * _WIDTH]}.items()):
        if position > expected:
            shown.append(f"[{position - expected} lines left out]")
        shown.append(clip(printable(line.decode(errors="replace")), _WIDTH))
        expected = position + 1
    return "\n".join(shown).strip()
