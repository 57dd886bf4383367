"""Starting a task's builder, or its shell command, and following it to its end."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import to_thread

from tri.attempt import last_quota
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput, Channel
from tri.attempt.launch import agent_command, policy_for
from tri.core.failures import Failure, Kind, Response
from tri.core.values import Conflict, Denial, Progress
from tri.engines import engine_named
from tri.engines.base import Transcript
from tri.process.command import Command, Purpose
from tri.process.shell import argv_for
from tri.tail import Tail, last_text, size_of
from tri.text import one_line
from tri.units import format_duration
from tri.workspace.fingerprints import changed_since

LINGER = 5.0  # how long a CLI may take to exit once it has given its result
_SLOW_POLL = 1.0  # seconds between looks at a silent builder's other files, once it has been silent that long
LONGEST_ANSWER, LONGEST_OUTPUT = 1 << 20, 2000
_SILENT, _LINGERING = Failure(Kind.STALLED), Failure(Kind.LINGERING)


class Builder:
    """A `run` task has no engine: its shell command stands in for the builder."""

    def __init__(self, host: Host, attempt: AttemptInput, channel: Channel, tree: Path) -> None:
        self.host, self.attempt, self.channel, self.tree = host, attempt, channel, tree
        self.folder = tree / attempt.spec.folder(host.settings.dir)
        self.engine = engine_named(attempt.engine, host.settings) if attempt.spec.is_agent else None
        self.converses = bool(self.engine and self.engine.converses)
        self.transcript = self.engine.transcript(attempt.thread_usage) if self.engine else Transcript()
        self.env = host.envs.for_engine(attempt.engine) if self.engine else host.envs.for_checks
        self.prices = host.settings.for_engine(attempt.engine).prices if self.engine else None
        self.job = host.job(attempt.name, attempt.name)
        self.progress = attempt.adopted or Progress()
        self._out = self.job.files("out")
        self._tail = Tail(self._out)
        self._heard_at = self._looked_at = host.clock.awake()
        self._action_said = self._action_shown = ""
        self._started_at = 0.0

    @property
    def variables(self) -> dict[str, str]:
        return self.attempt.variables

    def start(self, conflict: Conflict | None) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        env = self._env_in_folder() | self.variables
        if self.engine:
            command = agent_command(self.host, self.attempt, self.engine, self.tree, env, conflict, self.job.files)
        else:
            argv = argv_for(self.attempt.spec.run or "", self.job.files("sh"))
            command = Command(Purpose.TASK, argv, self.folder, env)
        self.job.start(command)

    def _env_in_folder(self) -> dict[str, str]:
        return self.host.env_in(self.tree, self.env, self.attempt.spec.folder(self.host.settings.dir))

    def report(self, progress: Progress) -> None:
        if progress != self.progress:
            self.progress = progress
            self.channel.report(progress)

    async def follow(self) -> Failure | None:
        """Wait for the end, leave nothing of it running, and say how it went."""
        if self.converses:
            self._started_at = os.path.getmtime(self.job.files("prompt.md"))
            env = self._env_in_folder()
            self.transcript.sandbox = policy_for(self.host, self.attempt, self.tree, env)
        with self._tail.held_open() if self.engine else contextlib.nullcontext():
            stopped = await self._watch()
        sum_up = self._has_summed_up if self.converses and not self.transcript.finished else None
        await self.job.finish(self.tree if self.host.repo else None, stop=stopped is not None, sum_up=sum_up)
        if self.converses:
            await self._read_to_the_end()
        if self.transcript.quota:
            last_quota.remember(self.attempt.engine, self.host.settings, self.env, self.transcript.quota)
        if self.engine and self.transcript.sandbox:
            self.engine.tidy(self.folder)
        if self.engine or size_of(self._out) or self.job.files("sh").exists():
            await to_thread.run_sync(self.job.files.redact, self.host.secrets)
            if not self.converses:
                self._take_output_as_message()
        failure = self._verdict(stopped)
        self.progress = replace(self.progress, denials=self._denials())  # stderr may have told of more
        return failure

    async def _read_to_the_end(self) -> None:
        while self._tail.unread():
            self._read()
            await anyio.lowlevel.checkpoint()
        self.transcript.feed(self._tail.unterminated())
        self._read()

    def _take_output_as_message(self) -> None:
        is_answer = self.attempt.spec.is_agent or self.attempt.spec.readonly
        self.transcript.message = last_text(self._out, LONGEST_ANSWER if is_answer else LONGEST_OUTPUT).strip()

    async def _watch(self) -> Failure | None:
        """Why the builder must be stopped, or None once it has ended. A silent one may go on while its files change."""
        patience = self.host.settings.stall_timeout
        while True:
            stopped = await self.job.wait(self.channel, self.attempt.spec.time_limit, self._check)
            if stopped is not _SILENT:
                return stopped
            active_at = await to_thread.run_sync(self._last_activity, time.time() - patience)
            if active_at is None:
                stalled = Failure(Kind.STALLED, f"no output and no change to a file for {format_duration(patience)}")
                return self._providers_fault() or stalled
            self._heard_at = self.host.clock.awake() - max(0.0, time.time() - active_at)

    def _providers_fault(self) -> Failure | None:
        """A CLI that is silent because it is waiting out a provider's error has not stalled."""
        retrying = self.transcript.retrying
        return retrying if retrying and retrying.handling.response is Response.BACK_OFF else None

    def _last_activity(self, since: float) -> float | None:
        """When the builder wrote to stderr or changed a file, if it has since that time."""
        complained_at = os.path.getmtime(self.job.files("err"))
        return complained_at if complained_at > since else changed_since(self.tree, since)

    def _check(self, now: float) -> Failure | None:
        """At each tick of the clock: take in what is new, and say why the builder should be stopped, if it should."""
        transcript = self.transcript
        if self._tail.unread():
            self._heard_at = now
            self._read()
        elif now - self._heard_at > _SLOW_POLL and now - self._looked_at < _SLOW_POLL:
            return None
        elif transcript.follow(self.env, self._started_at):
            self._heard_at = now
            self._publish()
        self._looked_at = now
        silence = now - self._heard_at
        if transcript.finished:
            return _LINGERING if silence > LINGER else None
        if self.attempt.allowance is not None and (self.progress.cost or 0) >= self.attempt.allowance:
            return Failure(Kind.BUDGET, "it has spent its share of --max-cost")
        if transcript.hopeless:
            return transcript.hopeless
        is_idle = self.engine is not None and not transcript.commands
        return _SILENT if is_idle and silence > self.host.settings.stall_timeout + transcript.delay else None

    def _has_summed_up(self) -> bool:
        """Whether an interrupted CLI has reported what it used, or never will."""
        self._read()
        return self.transcript.finished or not self.job.has_processes()

    def _read(self) -> None:
        if not self.converses:  # plain output matters only for its last line
            self._tail.offset = size_of(self._out)
            self.transcript.action = last_text(self._out, LONGEST_OUTPUT).rstrip().rpartition("\n")[2]
        elif self._tail.unread():
            for line in self._tail.read():
                self.transcript.feed(line)
        self.transcript.follow(self.env, self._started_at)
        self._publish()

    def _publish(self) -> None:
        said = self.transcript
        if said.action != self._action_said:  # redacting is too slow to repeat for every line
            redacted = self.host.secrets.redact(said.action[:4000])
            self._action_said, self._action_shown = said.action, one_line(self._relative(redacted), 120)
        progress = replace(
            self.progress,
            thread=said.thread,
            model=said.model,
            usage=said.usage,
            cost=self._cost(),
            action=self._action_shown,
            throttled=said.throttled,
            denials=self._denials(),
            quota=said.quota,
        )
        self.report(progress)

    def _denials(self) -> tuple[Denial, ...]:
        redact, denied = self.host.secrets.redact, self.transcript.denied
        if len(denied) == len(self.progress.denials):
            return self.progress.denials
        return tuple(Denial(self._relative(redact(denial.what)), redact(denial.setting)) for denial in denied)

    def _cost(self) -> float | None:
        """As the CLI reports it, or else at the user's prices."""
        usage, prices = self.transcript.usage, self.prices
        if self.transcript.cost is not None or not prices or not usage.total:
            return self.transcript.cost
        fresh = usage.input - usage.cached
        return (fresh * prices.input + usage.cached * prices.cached + usage.output * prices.output) / 1e6

    def _relative(self, text: str) -> str:
        return text.replace(f"{self.tree}/", "")

    def _verdict(self, stopped: Failure | None) -> Failure | None:
        """`stopped` is why tri ended the builder, if it did."""
        transcript = self.transcript
        if self.progress.built:
            return None
        if stopped and stopped is not _LINGERING:
            finished_in_time = transcript.succeeded and stopped.kind is not Kind.KILLED
            if not finished_in_time:
                return stopped
        code = self.job.exit_code
        if code is None and transcript.finished and (transcript.succeeded or not self.job.is_adopted):
            code = 0  # it was ended after its result, which then decides
        if code is None and self.job.is_adopted:
            return Failure(Kind.INTERRUPTED, "while no dispatcher was running")
        if code is None:
            return Failure(Kind.CRASHED, "killed")
        failure = transcript.verdict(code, self._complaint())
        return failure and replace(failure, detail=self._relative(failure.detail))

    def _complaint(self) -> str:
        """The end of stderr. A plain program may have said what went wrong on stdout instead."""
        stderr = last_text(self.job.files("err"), 16384) if self.engine else ""
        return stderr or ("" if self.converses else self.transcript.message[-1000:])
