"""Running setup, verify and gate commands, and saying why one failed."""

import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from anyio import to_thread

from tri.attempt.check_turns import CHECK_TURNS
from tri.attempt.excerpt import LONGEST_READ, excerpt, gist
from tri.attempt.host import Host
from tri.core.failures import Failure, Kind
from tri.engines.denials import denials_in
from tri.engines.policy import Policy
from tri.process import bubblewrap
from tri.process.command import Command
from tri.process.hidden_failures import as_check, is_plain, needed_programs
from tri.process.interrupter import Interrupter
from tri.process.job import Job
from tri.process.shell import argv_for
from tri.process.shell_syntax import BadSyntax
from tri.runs import layout
from tri.tail import last_text, size_of
from tri.text import one_line

_NOT_FOUND = 127  # a shell's exit code


@dataclass
class Checker:
    """Runs commands in one tree, on behalf of one attempt or one run of the gate."""

    host: Host
    name: str
    tree: Path
    interrupter: Interrupter
    variables: Mapping[str, str] = field(default_factory=dict)
    alone: bool = False  # no other check may run beside these
    folder: str | None = None  # where checks run, from the tree's root, if that is not the project's folder
    announce: Callable[[str], None] = lambda command: None  # hears of each command that starts, and "" as it ends
    expects_red: bool = False  # as a proof does, which doubts a red check only if others have collided
    count: int = 0
    outputs: dict[str, Path] = field(default_factory=dict)  # by command, the file with its latest output
    flakes: list[str] = field(default_factory=list)  # commands that were red beside another check, and green alone
    _doubted: Failure | None = None  # the latest that another check may have caused
    _suspects: set[str] = field(default_factory=set)  # commands that now get their second run

    async def confirmed(self, check: Callable[[], Awaitable[Failure | None]]) -> Failure | None:
        """A `verify` that is red beside another check gets a second run alone. The core does that for the gate.

        `check` resets the files and runs its commands, so that what a red run has left cannot turn the next one green.
        """
        while (failure := await check()) and failure is self._doubted:
            self._suspects.add(failure.command)
        self._suspects.clear()
        return failure

    async def run(self, kind: Kind, commands: Sequence[str], *, confined: bool = False) -> Failure | None:
        """The first failure, of class `kind`; or the interruption, if one came.

        Checks are always confined. A setup is if `confined` says so, as when a builder has changed its manifests.
        """
        run_one = partial(self._run_one, confined=confined) if kind is Kind.SETUP else self._in_turn
        for command in commands:
            try:
                if failure := self.interrupter.interruption or await run_one(kind, command):
                    return failure
            except BadSyntax as error:
                failure = Failure(Kind.PLAN, f"`{one_line(command, 80)}` is not valid shell, at {error}")
                return self.host.secrets.redact_failure(failure)
        return None

    async def _in_turn(self, kind: Kind, command: str) -> Failure | None:
        colliding, name = CHECK_TURNS.colliding, self.host.secrets.redact(command)
        alone = self.alone or name in colliding or name in self._suspects
        with self.interrupter.interruptible():
            await CHECK_TURNS.wait(alone=alone)
        if self.interrupter.interruption:
            return self.interrupter.interruption
        with CHECK_TURNS.running(alone=alone) as turn:
            failure = await self._run_one(kind, command)
        if failure is None and name in self._suspects:
            self._suspects.remove(name)
            colliding.add(name)
            self.flakes.append(name)
        elif failure and failure.kind is Kind.VERIFY and turn.overlapped and (colliding or not self.expects_red):
            self._doubted = failure
        return failure

    async def _run_one(self, kind: Kind, command: str, *, confined: bool = True) -> Failure | None:
        host = self.host
        self.count += 1
        script = command if is_plain(command) else await to_thread.run_sync(as_check, command)
        job = host.job(f"{self.name}.{self.count}-{kind}", self.name)
        self.outputs[command] = job.files("out")
        folder = host.settings.dir if self.folder is None or kind is Kind.SETUP else self.folder
        cwd = self.tree / folder
        cwd.mkdir(parents=True, exist_ok=True)  # git keeps no empty folder
        env = host.env_in(self.tree, host.envs.for_checks, folder) | dict(self.variables)
        policy = host.sandbox.for_check(self.tree, env, is_setup=kind is Kind.SETUP) if confined else None
        free = Command(argv_for(script, job.files("sh")), cwd, env)
        shown = host.secrets.redact(command)
        layout.write(host.attempts, job.files("command").name, f"{shown}\n")
        self.announce(f"{kind}: {one_line(shown, 120)}")
        job.start(bubblewrap.confine(free, policy) if policy else free)
        stopped = await job.wait(self.interrupter, host.settings.check_timeout)
        await job.finish(self.tree if host.repo else None, stop=stopped is not None)
        self.announce("")
        if stopped:
            layout.write(host.attempts, job.files("stopped").name, f"{stopped.kind}\n")
        elif job.exit_code == 0 and not size_of(job.files("out")):  # there is nothing to read, so no thread is needed
            job.files.redact(host.secrets)
            return None
        failure = await to_thread.run_sync(self._judge, kind, command, job, env, policy, stopped)
        return failure if failure is None or failure is stopped else host.secrets.redact_failure(failure)

    def _judge(
        self, kind: Kind, command: str, job: Job, env: Mapping[str, str], policy: Policy | None, stopped: Failure | None
    ) -> Failure | None:
        job.files.redact(self.host.secrets)
        if stopped and stopped.kind is not Kind.TIMEOUT:
            return stopped
        shown = one_line(command, 80)
        if program := _missing_program(command, job, env):
            return Failure(
                Kind.PLAN, f"{program} is on no PATH, so `{shown}` cannot run; install it, or mend the check"
            )
        if not stopped and job.exit_code == 0:
            return None
        output = excerpt(job.files("out"))
        how = f"timed out {stopped.detail}" if stopped else f"exited {job.exit_code or 'by a signal'}"
        cause = gist(output).replace(f"{self.tree}/", "")  # a slot's path would fill the line
        detail = f"`{shown}` {how}: {one_line(cause, 100)}".removesuffix(": ")
        if policy and (denial := next(denials_in(output, policy), None)):
            how += f", and the sandbox did not let it {denial}"
            detail = f"`{shown}` {how}"
        return Failure(kind, detail, f"$ {command}\n{output}\n({how})", command=self.host.secrets.redact(command))


def _missing_program(command: str, job: Job, env: Mapping[str, str]) -> str | None:
    """A program that the command itself names, and that the shell could not find. It may have passed, as `! rg x` does.

    A path such as `./run.sh` does not count, nor what a script of the project calls: a builder can mend those.
    """
    output = last_text(job.files("out"), LONGEST_READ)
    if job.exit_code != _NOT_FOUND and "not found" not in output:
        return None
    complaint = "[^:\n]+" if job.exit_code == _NOT_FOUND else "(command )?not found"  # it may be in any language
    for name in needed_programs(command):
        is_blamed = "/" not in name and re.search(rf"(?m)(: |[‘']){re.escape(name)}[’']?: {complaint}$", output)
        if is_blamed and not shutil.which(name, path=env.get("PATH", os.defpath)):
            return name
    return None
