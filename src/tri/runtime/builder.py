"""Starting a task's builder, or its shell command, and following it to its end."""

import contextlib
import json
import os
import time
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import to_thread

from tri.core.values import Conflict, Failure, Progress
from tri.engines import engine_named, program_of
from tri.engines.base import Launch, Transcript
from tri.runtime import prompt
from tri.runtime.order import Control, Order
from tri.runtime.site import Site
from tri.tail import Tail, last_text, size_of
from tri.text import one_line
from tri.units import format_duration
from tri.workspace.folder import changed_since

LINGER = 5.0  # how long a CLI may take to exit once it has given its result
_SETTLED = 1.0  # a builder that has been silent for this long is looked into only this often, until it speaks
LONGEST_ANSWER, LONGEST_OUTPUT = 1 << 20, 2000
_SILENT, _LINGERING = Failure("stalled"), Failure("lingering")


class Builder:
    def __init__(self, site: Site, order: Order, control: Control, tree: Path) -> None:
        self.site, self.order, self.control, self.tree = site, order, control, tree
        self.engine = engine_named(order.engine, site.settings) if order.spec.is_agent else None
        self.converses = bool(self.engine and self.engine.converses)
        self.transcript = self.engine.transcript(order.thread_usage) if self.engine else Transcript()
        self.env = site.envs.for_engine(order.engine) if self.engine else site.envs.for_checks
        self.prices = site.settings.for_engine(order.engine).prices if self.engine else None
        self.job = site.job(order.name, order.name)
        self.progress = order.adopted or Progress()
        self._out = self.job.files("out")
        self._tail = Tail(self._out)
        self._heard = self._looked = site.pulse.awake()
        self._action = "", ""  # as the builder said it, and as it is shown
        self._since = 0.0

    @property
    def variables(self) -> dict[str, str]:
        return {"TRI_TASK": self.order.spec.id, "TRI_ATTEMPT": str(self.order.number), "TRI_SLOT": str(self.order.slot)}

    def start(self, conflict: Conflict | None) -> None:
        site, order, spec, files = self.site, self.order, self.order.spec, self.job.files
        env = site.env_in(self.tree, self.env) | self.variables
        if self.engine is None:
            return self.job.start_shell(spec.run or "", self.tree, env)
        text = prompt.compose(order, site.plan, site.settings.gate, conflict, self.converses)
        files("prompt.md").write_text(text, "utf-8", errors="replace")
        if spec.question:
            files("schema.json").write_text(json.dumps(spec.question.schema))
            env["TRI_SCHEMA"] = str(files("schema.json"))
        own = site.settings.for_engine(order.engine)
        launch = Launch(
            tree=self.tree,
            mode=site.settings.approval_mode,
            access=spec.question.access if spec.question else "read" if spec.readonly else "write",
            model=order.model,
            thread=order.thread,
            allow=site.settings.allow or (),
            checks=(*spec.verify, *site.settings.gate),
            readable=(*((site.plan,) if spec.file else ()), *((Path(spec.skill).parent,) if spec.skill else ())),
            schema=files("schema.json") if spec.question else None,
            allowance=order.allowance,
            args=own.args,
        )
        if order.model and not self.converses:
            env["TRI_MODEL"] = order.model
        argv = [*program_of(order.engine, site.settings), *self.engine.arguments(launch)]
        return self.job.start(argv, self.tree, env, files("prompt.md"))

    def report(self, progress: Progress) -> None:
        if progress != self.progress:
            self.progress = progress
            self.control.report(progress)

    async def follow(self) -> Failure | None:
        """Wait for the end, leave nothing of it running, and say how it went."""
        if self.converses:
            self._since = os.path.getmtime(self.job.files("prompt.md"))
        with self._tail.held_open() if self.engine else contextlib.nullcontext():
            stopped = await self._watch()
        sum_up = self._has_summed_up if self.converses and not self.transcript.finished else None
        await self.job.finish(self.tree if self.site.repo else None, stop=stopped is not None, sum_up=sum_up)
        while self.converses and self._tail.unread():
            self._read()
            await anyio.lowlevel.checkpoint()
        if self.converses:
            self.transcript.feed(self._tail.unterminated())
            self._read()
        if self.engine or size_of(self._out) or self.job.is_scripted:
            await to_thread.run_sync(self.job.files.redact, self.site.secrets)
            if not self.converses:
                self.transcript.message = last_text(
                    self._out, LONGEST_ANSWER if self._answers else LONGEST_OUTPUT
                ).strip()
        return self._verdict(stopped)

    @property
    def _answers(self) -> bool:
        return self.order.spec.is_agent or self.order.spec.readonly

    async def _watch(self) -> Failure | None:
        patience = self.site.settings.stall_timeout
        while (stopped := await self.job.wait(self.control, self.order.spec.time_limit, self._check)) is _SILENT:
            moment = time.time() - patience
            spoke = os.path.getmtime(self.job.files("err"))
            changed = spoke if spoke > moment else await to_thread.run_sync(changed_since, self.tree, moment)
            if changed is None:
                return Failure("stalled", f"no output and no change to a file for {format_duration(patience)}")
            self._heard = self.site.pulse.awake() - max(0.0, time.time() - changed)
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
        if self.order.allowance is not None and (self.progress.cost or 0) >= self.order.allowance:
            return Failure("budget", "it has spent its share of --max-cost")
        patience = self.site.settings.stall_timeout + transcript.delay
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
            shown = self.site.secrets.redact(said.action[:4000]).replace(f"{self.tree}/", "")
            self._action = said.action, one_line(shown, 120)
        action, built, work = self._action[1], self.progress.built, self.progress.work
        self.report(Progress(said.thread, said.model, usage, cost, action, said.throttled, built, work))

    def _verdict(self, stopped: Failure | None) -> Failure | None:
        if self.progress.built:
            return None
        if stopped and stopped is not _LINGERING and not (self.transcript.succeeded and stopped.kind != "killed"):
            return stopped
        code = self.job.exit_code
        if code is None and self.transcript.finished and (self.transcript.succeeded or not self.job.is_adopted):
            code = 0
        if code is None:
            return (
                Failure("interrupted", "while no dispatcher was running")
                if self.job.is_adopted
                else Failure("crashed", "killed")
            )
        stderr = last_text(self.job.files("err"), 16384) if self.engine else ""
        failure = self.transcript.verdict(code, stderr or ("" if self.converses else self.transcript.message[-1000:]))
        return failure and replace(failure, detail=failure.detail.replace(f"{self.tree}/", ""))
