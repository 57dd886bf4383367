"""Starting a task's builder, or its shell command, and following it to its end."""

import contextlib
import os
import time
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import anyio
from anyio import to_thread

from tri.attempt import last_quota
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput, Channel
from tri.attempt.launch import agent_command, launch_of
from tri.core.failures import Failure, Kind, Response
from tri.core.values import Conflict, Denial, Progress
from tri.engines import engine_named
from tri.engines.base import Launch, Transcript
from tri.process.command import Command
from tri.process.shell import argv_for
from tri.tail import Tail, last_text, size_of
from tri.text import one_line
from tri.units import format_duration
from tri.workspace.fingerprints import changed_since

_LINGER = 5.0  # how long a CLI may take to exit once it has given its result
_LONGEST_PAUSE = 1.0  # seconds between looks at a builder that has long been silent
_LONGEST_ANSWER, _LONGEST_OUTPUT = 1 << 20, 2000
_SILENT, _LINGERING = Failure(Kind.STALLED), Failure(Kind.LINGERING)


class Builder:
    """A `run` task has no engine: its shell command stands in for the builder."""

    def __init__(self, host: Host, attempt: AttemptInput, channel: Channel, tree: Path) -> None:
        self.host, self.attempt, self.channel, self.tree = host, attempt, channel, tree
        self.engine = engine_named(attempt.engine, host.settings) if attempt.spec.is_agent else None
        self.converses = bool(self.engine and self.engine.converses)
        self.transcript = self.engine.transcript(attempt.thread_usage) if self.engine else Transcript()
        self.job = host.job(attempt.name, attempt.name)
        self.progress = attempt.adopted or Progress()
        self._folder = attempt.spec.folder(host.settings.dir)
        self._tail = Tail(self.job.files("out"))
        self._heard_at = host.clock.awake()
        self._started_at = 0.0
        self._redact = lru_cache(64)(host.secrets.redact)  # it is too slow to repeat for every line

    @cached_property
    def _env(self) -> dict[str, str]:
        envs, attempt = self.host.envs, self.attempt
        inherited = envs.for_engine(attempt.engine, attempt.model) if self.engine else envs.for_checks
        return self.host.env_in(self.tree, inherited, self._folder) | attempt.variables

    @cached_property
    def _launch(self) -> Launch:
        assert self.engine is not None
        return launch_of(self.host, self.attempt, self.engine, self.tree, self._env, self.job.files)

    def start(self, conflict: Conflict | None) -> None:
        folder, files = self.tree / self._folder, self.job.files
        folder.mkdir(parents=True, exist_ok=True)
        if self.engine:
            command = agent_command(self.host, self.attempt, self.engine, self._launch, conflict, files("prompt.md"))
        else:
            command = Command(argv_for(self.attempt.spec.run or "", files("sh")), folder, self._env)
        self.job.start(command)

    def report(self, progress: Progress) -> None:
        if progress != self.progress:
            self.progress = progress
            self.channel.report(progress)

    async def follow(self) -> Failure | None:
        """Wait for the end, leave nothing of it running, and say how it went."""
        transcript, files, spec = self.transcript, self.job.files, self.attempt.spec
        if self.converses:
            self._started_at, transcript.sandbox = os.path.getmtime(files("prompt.md")), self._launch.sandbox
        with self._tail.held_open() if self.engine else contextlib.nullcontext():
            stopped = await self._watch()
        sum_up = self._has_summed_up if self.converses and not transcript.finished else None
        await self.job.finish(self.tree if self.host.repo else None, stop=stopped is not None, sum_up=sum_up)
        if self.converses:
            await self._read_to_the_end()
        if transcript.quota:
            last_quota.remember(self.attempt.engine, self.host.settings, self._env, transcript.quota)
        if self.engine and transcript.sandbox:
            self.engine.tidy(self._launch)
        if self.engine or size_of(files("out")) or files("sh").exists():
            await to_thread.run_sync(files.redact, self.host.secrets)
            if not self.converses:
                longest = _LONGEST_ANSWER if spec.is_agent or spec.readonly else _LONGEST_OUTPUT
                transcript.message = last_text(files("out"), longest).strip()
        failure = self._verdict(stopped)
        self.progress = replace(self.progress, denials=self._denials())  # stderr may have told of more
        return failure

    async def _watch(self) -> Failure | None:
        """Why the builder must be stopped, or None once it has ended. A silent one may go on while its files change."""
        patience = self.host.settings.stall_timeout
        while (stopped := await self.job.wait(self.channel, self.attempt.spec.time_limit, self._check)) is _SILENT:
            if active_at := await to_thread.run_sync(self._last_activity, time.time() - patience):
                self._heard_at = self.host.clock.awake() - max(0.0, time.time() - active_at)
            elif (retrying := self.transcript.retrying) and retrying.handling.response is Response.BACK_OFF:
                return retrying  # a CLI that is waiting out a provider's error has not stalled
            else:
                return Failure(Kind.STALLED, f"no output and no change to a file for {format_duration(patience)}")
        return stopped

    def _last_activity(self, since: float) -> float | None:
        """When the builder wrote to stderr or changed a file, if it has since that time."""
        complained_at = os.path.getmtime(self.job.files("err"))
        return complained_at if complained_at > since else changed_since(self.tree, since)

    def _check(self, now: float) -> Failure | None:
        """At each tick of the clock: take in what is new, and say why the builder should be stopped, if it should."""
        if self._read():
            self._heard_at = now
        transcript, silence = self.transcript, now - self._heard_at
        self.job.next_check = now + min(silence / 2, _LONGEST_PAUSE)
        if transcript.finished:
            return _LINGERING if silence > _LINGER else None
        if self.attempt.allowance is not None and (self.progress.cost or 0) >= self.attempt.allowance:
            return Failure(Kind.BUDGET, "it has spent its share of --max-cost")
        if transcript.hopeless:
            return transcript.hopeless
        is_idle = self.engine is not None and not transcript.calls
        return _SILENT if is_idle and silence > self.host.settings.stall_timeout + transcript.delay else None

    def _has_summed_up(self) -> bool:
        """Whether an interrupted CLI has reported what it used, or never will."""
        self._read()
        return self.transcript.finished or not self.job.has_processes()

    async def _read_to_the_end(self) -> None:
        while self._read():
            await anyio.lowlevel.checkpoint()
        if last_line := self._tail.unterminated():
            self.transcript.feed(last_line)
            self.transcript.follow(self._env, self._started_at)
            self._publish()

    def _read(self) -> bool:
        """Returns whether there was anything new."""
        transcript, unread = self.transcript, self._tail.unread()
        if unread and self.converses:
            for line in self._tail.read():
                transcript.feed(line)
        elif unread:  # plain output matters only for its last line
            self._tail.offset += unread
            transcript.action = last_text(self.job.files("out"), _LONGEST_OUTPUT).rstrip().rpartition("\n")[2]
        is_news = transcript.follow(self._env, self._started_at) or unread > 0
        if is_news:
            self._publish()
        return is_news

    def _publish(self) -> None:
        said = self.transcript
        progress = replace(
            self.progress,
            thread=said.thread,
            model=said.model,
            usage=said.usage,
            cost=self._cost(),
            action=one_line(self._shown(said.action[:4000]), 120),
            throttled=said.throttled,
            denials=self._denials(),
            quota=said.quota,
        )
        self.report(progress)

    def _denials(self) -> tuple[Denial, ...]:
        return tuple(Denial(self._shown(it.what), self._shown(it.setting)) for it in self.transcript.denied)

    def _shown(self, text: str) -> str:
        return self._redact(text).replace(f"{self.tree}/", "")

    def _cost(self) -> float | None:
        """As the CLI reports it, or else at the user's prices."""
        usage, prices = self.transcript.usage, self.host.settings.for_engine(self.attempt.engine).prices
        if self.transcript.cost is not None or not prices or not usage.total:
            return self.transcript.cost
        fresh = usage.input - usage.cached
        return (fresh * prices.input + usage.cached * prices.cached + usage.output * prices.output) / 1e6

    def _verdict(self, stopped: Failure | None) -> Failure | None:
        """`stopped` is why tri ended the builder, if it did."""
        transcript, code = self.transcript, self.job.exit_code
        if self.progress.built:
            return None
        if stopped and stopped is not _LINGERING and (stopped.kind is Kind.KILLED or not transcript.succeeded):
            return stopped
        if code is None and self.job.is_adopted and not transcript.succeeded:
            return Failure(Kind.INTERRUPTED, "while no dispatcher was running")
        if code is None and not transcript.finished:  # if it was ended after its result, that decides
            return Failure(Kind.CRASHED, "killed")
        complaint = last_text(self.job.files("err"), 16384) if self.engine else ""
        if not (complaint or self.converses):  # a plain program may have said what went wrong on stdout
            complaint = transcript.message[-1000:]
        failure = transcript.verdict(code or 0, complaint)
        return failure and replace(failure, detail=self._shown(failure.detail))
