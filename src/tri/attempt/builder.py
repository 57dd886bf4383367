"""Starting a task's builder, or its shell command, and following it to its end."""

import contextlib
import json
import os
import time
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import to_thread

from tri.attempt import prompt
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.core.failures import Failure, Kind
from tri.core.values import Conflict, Progress
from tri.engines import engine_named, program_of
from tri.engines.base import Launch, Transcript
from tri.process.command import Command, Purpose
from tri.process.interrupter import Interrupter
from tri.process.shell import argv_for
from tri.tail import Tail, last_text, size_of
from tri.text import one_line
from tri.units import format_duration
from tri.workspace.fingerprints import changed_since

LINGER = 5.0  # how long a CLI may take to exit once it has given its result
_SETTLED = 1.0  # a builder that has been silent for this long is looked into only this often, until it speaks
LONGEST_ANSWER, LONGEST_OUTPUT = 1 << 20, 2000
_SILENT, _LINGERING = Failure(Kind.STALLED), Failure(Kind.LINGERING)


class Builder:
    def __init__(self, host: Host, attempt: AttemptInput, interrupter: Interrupter, tree: Path) -> None:
        self.host, self.attempt, self.interrupter, self.tree = host, attempt, interrupter, tree
        self.engine = engine_named(attempt.engine, host.settings) if attempt.spec.is_agent else None
        self.converses = bool(self.engine and self.engine.converses)
        self.transcript = self.engine.transcript(attempt.thread_usage) if self.engine else Transcript()
        self.env = host.envs.for_engine(attempt.engine) if self.engine else host.envs.for_checks
        self.prices = host.settings.for_engine(attempt.engine).prices if self.engine else None
        self.job = host.job(attempt.name, attempt.name)
        self.progress = attempt.adopted or Progress()
        self._out = self.job.files("out")
        self._tail = Tail(self._out)
        self._heard = self._looked = host.clock.awake()
        self._action = "", ""  # as the builder said it, and as it is shown
        self._since = 0.0

    @property
    def variables(self) -> dict[str, str]:
        return {
            "TRI_TASK": self.attempt.spec.id,
            "TRI_ATTEMPT": str(self.attempt.number),
            "TRI_SLOT": str(self.attempt.slot),
        }

    def start(self, conflict: Conflict | None) -> None:
        host, attempt, spec, files = self.host, self.attempt, self.attempt.spec, self.job.files
        env = host.env_in(self.tree, self.env) | self.variables
        if self.engine is None:
            return self.job.start(Command(Purpose.TASK, argv_for(spec.run or "", files("sh")), self.tree, env))
        text = prompt.compose(attempt, host.plan, host.settings.gate, conflict, self.converses)
        files("prompt.md").write_text(text, "utf-8", errors="replace")
        if spec.question:
            files("schema.json").write_text(json.dumps(spec.question.schema))
            env["TRI_SCHEMA"] = str(files("schema.json"))
        own = host.settings.for_engine(attempt.engine)
        launch = Launch(
            tree=self.tree,
            mode=host.settings.approval_mode,
            access=spec.question.access if spec.question else "read" if spec.readonly else "write",
            model=attempt.model,
            thread=attempt.thread,
            allow=host.settings.allow or (),
            checks=(*spec.verify, *host.settings.gate),
            readable=(*((host.plan,) if spec.file else ()), *((Path(spec.skill).parent,) if spec.skill else ())),
            schema=files("schema.json") if spec.question else None,
            allowance=attempt.allowance,
            args=own.args,
        )
        if attempt.model and not self.converses:
            env["TRI_MODEL"] = attempt.model
        argv = [*program_of(attempt.engine, host.settings), *self.engine.arguments(launch)]
        return self.job.start(Command(Purpose.BUILDER, argv, self.tree, env, stdin=files("prompt.md")))

    def report(self, progress: Progress) -> None:
        if progress != self.progress:
            self.progress = progress
            self.interrupter.report(progress)

    async def follow(self) -> Failure | None:
        """Wait for the end, leave nothing of it running, and say how it went."""
        if self.converses:
            self._since = os.path.getmtime(self.job.files("prompt.md"))
        with self._tail.held_open() if self.engine else contextlib.nullcontext():
            stopped = await self._watch()
        sum_up = self._has_summed_up if self.converses and not self.transcript.finished else None
        await self.job.finish(self.tree if self.host.repo else None, stop=stopped is not None, sum_up=sum_up)
        while self.converses and self._tail.unread():
            self._read()
            await anyio.lowlevel.checkpoint()
        if self.converses:
            self.transcript.feed(self._tail.unterminated())
            self._read()
        if self.engine or size_of(self._out) or self.job.files("sh").exists():
            await to_thread.run_sync(self.job.files.redact, self.host.secrets)
            if not self.converses:
                self.transcript.message = last_text(
                    self._out, LONGEST_ANSWER if self._answers else LONGEST_OUTPUT
                ).strip()
        return self._verdict(stopped)

    @property
    def _answers(self) -> bool:
        return self.attempt.spec.is_agent or self.attempt.spec.readonly

    async def _watch(self) -> Failure | None:
        patience = self.host.settings.stall_timeout
        while (stopped := await self.job.wait(self.interrupter, self.attempt.spec.time_limit, self._check)) is _SILENT:
            moment = time.time() - patience
            spoke = os.path.getmtime(self.job.files("err"))
            changed = spoke if spoke > moment else await to_thread.run_sync(changed_since, self.tree, moment)
            if changed is None:
                return Failure(Kind.STALLED, f"no output and no change to a file for {format_duration(patience)}")
            self._heard = self.host.clock.awake() - max(0.0, time.time() - changed)
        return stopped

    def _check(self, now: float) -> Failure | None:
        transcript = self.transcript
        if self._tail.unread():
            self._heard = now
            self._read()
        elif self._heard + _SETTLED < now < self._looked + _SETTLED:
            return None
        elif transcript.follow(self.env, self._since):
            self._heard = now
            self._publish()
        self._looked = now
        if transcript.finished:
            return _LINGERING if now - self._heard > LINGER else None
        if self.attempt.allowance is not None and (self.progress.cost or 0) >= self.attempt.allowance:
            return Failure(Kind.BUDGET, "it has spent its share of --max-cost")
        patience = self.host.settings.stall_timeout + transcript.delay
        silent = self.engine and not transcript.commands and now - self._heard > patience
        return transcript.hopeless or (_SILENT if silent else None)

    def _has_summed_up(self) -> bool:
        self._read()
        return self.transcript.finished or not self.job.has_processes()

    def _read(self) -> None:
        if not self.converses:  # only its last line is of interest
            self._tail.offset = size_of(self._out)
            self.transcript.action = last_text(self._out, LONGEST_OUTPUT).rstrip().rpartition("\n")[2]
        elif self._tail.unread():
            for line in self._tail.read():
                self.transcript.feed(line)
        self.transcript.follow(self.env, self._since)
        self._publish()

    def _publish(self) -> None:
        said, prices = self.transcript, self.prices
        cost, usage = said.cost, said.usage
        if cost is None and prices and usage.total:
            cost = (
                (usage.input - usage.cached) * prices.input
                + usage.cached * prices.cached
                + usage.output * prices.output
            )
            cost /= 1e6
        if said.action != self._action[0]:
            shown = self.host.secrets.redact(said.action[:4000]).replace(f"{self.tree}/", "")
            self._action = said.action, one_line(shown, 120)
        action, built, work = self._action[1], self.progress.built, self.progress.work
        self.report(Progress(said.thread, said.model, usage, cost, action, said.throttled, built, work))

    def _verdict(self, stopped: Failure | None) -> Failure | None:
        if self.progress.built:
            return None
        if (
            stopped
            and stopped is not _LINGERING
            and not (self.transcript.succeeded and stopped.kind is not Kind.KILLED)
        ):
            return stopped
        code = self.job.exit_code
        if code is None and self.transcript.finished and (self.transcript.succeeded or not self.job.is_adopted):
            code = 0
        if code is None:
            return (
                Failure(Kind.INTERRUPTED, "while no dispatcher was running")
                if self.job.is_adopted
                else Failure(Kind.CRASHED, "killed")
            )
        stderr = last_text(self.job.files("err"), 16384) if self.engine else ""
        failure = self.transcript.verdict(code, stderr or ("" if self.converses else self.transcript.message[-1000:]))
        return failure and replace(failure, detail=failure.detail.replace(f"{self.tree}/", ""))
