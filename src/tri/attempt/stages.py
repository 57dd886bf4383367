"""One attempt on this machine: prepare, build, commit, check. A later dispatcher can pick up at any step."""

from dataclasses import dataclass, replace

from anyio import to_thread

from tri.attempt import commit_message, rules
from tri.attempt.builder import Builder
from tri.attempt.changes import Changes, Unrecordable
from tri.attempt.checks import Checker
from tri.attempt.hooks import HookChecks
from tri.attempt.host import Host
from tri.attempt.input import DEPENDENCY_MESSAGE, AttemptInput, Channel
from tri.attempt.verification import Verification
from tri.attempt.workdir import tree_at
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure, Kind
from tri.core.values import Outcome, Work
from tri.text import one_line, some


@dataclass
class LocalRunner:
    host: Host

    async def run(self, attempt: AttemptInput, channel: Channel) -> Outcome | None:
        return await _Attempt(self.host, attempt, channel).run()


class _Attempt:
    def __init__(self, host: Host, attempt: AttemptInput, channel: Channel) -> None:
        self.host, self.attempt, self.spec, self.channel = host, attempt, attempt.spec, channel
        self.tree = tree_at(host, attempt.slot)
        self.builder = Builder(host, attempt, channel, self.tree.path)
        self.checker = Checker(host, attempt.name, self.tree.path, channel, attempt.variables, announce=self._announce)
        self.checker.folder = attempt.spec.folder(host.settings.dir)
        self.changes = Changes()  # as the builder left them
        adopted = attempt.adopted
        self.work: Work | None = adopted.work if adopted and (adopted.work or adopted.built) else attempt.work

    def _announce(self, command: str) -> None:
        self.builder.report(replace(self.builder.progress, command=command))

    async def run(self) -> Outcome | None:
        if self.attempt.is_proof:
            return self._outcome(await self.checker.confirmed(self._prove))
        self._announce("")  # an earlier dispatcher may have journalled a command's start, and not its end
        if failure := await (self._move() if self.attempt.recheck else self._build()):
            return self._outcome(failure)
        return await self._verify()

    async def _prove(self) -> Failure | None:
        self.checker.expects_red = True
        failure = await self.tree.reset_for_checks(self.attempt.base, self.checker)
        return failure or await self.checker.run(Kind.VERIFY, self.spec.verify)

    async def _verify(self) -> Outcome | None:
        verification = Verification(self.tree, self.checker, self.attempt, self.work)
        if verification.is_due:
            self.builder.report(replace(self.builder.progress, action="verifying"))
            failure = await verification.run()
            self.work = verification.work
            if failure:
                return None if failure.handling.leaves_checks_to_resume else self._outcome(failure)
        return replace(self._outcome(None), examination=await verification.examine(self.changes))

    async def _build(self) -> Failure | None:
        builder = self.builder
        if not (self.attempt.adopted and builder.job.was_started()) and (failure := await self._start()):
            return failure
        failure = await builder.follow()
        if builder.progress.built:  # by an earlier dispatcher, which also held it to the rules
            if isinstance(self.tree, Worktree) and not self.tree.holds(self.attempt):  # the files name the hooks to run
                await self.tree.check_out(self.work.commit if self.work else self.attempt.base)
            return None
        if self.attempt.adopted and not self.tree.holds(self.attempt):
            return Failure(Kind.INTERRUPTED, "its slot is gone")
        conflict = self.work.conflict if self.work else None
        try:
            self.changes = changes = await self.tree.commit_changes(self.attempt, builder.transcript.message)
        except Unrecordable as error:
            return Failure(Kind.CRASHED, one_line(str(error), 400))
        self.work = None if self.spec.readonly or not changes.work else replace(changes.work, conflict=conflict)
        if failure:
            return failure
        failure = await self._broken_rule(changes)
        builder.progress = replace(builder.progress, built=True, work=self.work)
        return failure

    async def _move(self) -> Failure | None:
        """Put work that is already built on the attempt's base. A conflict is left for a builder's attempt."""
        if self.attempt.adopted:
            await self.builder.job.finish(None)  # its checks may still be running
        failure = await self._prepare()
        if self.work and self.work.conflict:
            return Failure(Kind.CONFLICT, one_line(f"in {some(self.work.conflict.paths, 3)}"))
        if failure is None:
            self.work = (await self.tree.commit_changes(self.attempt)).work
        return failure

    async def _start(self) -> Failure | None:
        if self.attempt.adopted:
            await self.builder.job.finish(None)  # a setup command may still be running
        failure = await self._prepare()
        if self.work != self.attempt.work:
            self.builder.report(replace(self.builder.progress, work=self.work))
        if failure := failure or self.channel.interruption:
            return failure
        self.builder.start(self.work.conflict if self.work else None)
        return None

    async def _prepare(self) -> Failure | None:
        self.work, failure = await self.tree.prepare(self.attempt, self.checker)
        if failure or self.spec.readonly or not (self.host.settings.hooks and isinstance(self.tree, Worktree)):
            return failure
        if not (hooks := HookChecks(self.tree, self.checker, self.attempt)).untried():
            return None
        if failure := await hooks.try_out():
            return failure
        self.work, failure = await self.tree.prepare(self.attempt, self.checker)
        return failure

    async def _broken_rule(self, changes: Changes) -> Failure | None:
        work = self.work
        failure = rules.broken_rule(self.spec, self.host, self.builder.transcript, changes)
        if work and work.conflict and not (failure and failure.kind is Kind.GAVE_UP):
            resolution = work.conflict, work.commit, self.builder.transcript.message
            if unresolved := await to_thread.run_sync(rules.unresolved_conflict, self.host, *resolution):
                return unresolved
            self.work = replace(work, conflict=None)
        if self._may_hear_of_ignored_files() and (failure is None or failure.kind is Kind.NO_CHANGES):
            failure = rules.ignored_source(self.host, changes) or failure
        return failure or (changes.leak if work else None)

    def _may_hear_of_ignored_files(self) -> bool:
        """Not twice in a row, as that costs no retry and could go on for ever."""
        last = self.attempt.last_failure
        return self.spec.is_agent and not self.spec.readonly and not (last and last.kind is Kind.IGNORED)

    def _outcome(self, failure: Failure | None) -> Outcome:
        secrets = self.host.secrets
        message = secrets.redact(self.builder.transcript.message)
        summary = commit_message.summary(message, self.attempt.summary, DEPENDENCY_MESSAGE)
        why = None if failure or self.work or not self.spec.is_agent else rules.declared(message, "nothing_to_change")
        return Outcome(
            progress=replace(self.builder.progress, action="", work=None),
            failure=failure and secrets.redact_failure(failure),
            work=self.work,
            message=message if self.spec.readonly else summary,
            note="" if why is None else f"nothing_to_change: {why}",
            warnings=tuple(map(secrets.redact, self.tree.warnings(self.attempt))),
            flakes=tuple(self.checker.flakes),
        )
