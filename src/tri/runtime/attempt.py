"""One attempt on this machine: prepare, build, commit, check. Each step can be picked up by a later dispatcher."""

from dataclasses import dataclass, replace

from anyio import to_thread

from tri.core.values import Failure, Outcome, Work
from tri.runtime import review
from tri.runtime.builder import Builder
from tri.runtime.checks import Checker
from tri.runtime.order import DEPENDENCY_MESSAGE, Control, Order
from tri.runtime.site import Site
from tri.runtime.trees import Changes, Unrecordable, tree_at
from tri.text import clip, one_line, some

RUN_IS_STOPPING = ("interrupted", "stopped", "budget")


@dataclass
class LocalRunner:
    site: Site

    async def run(self, order: Order, control: Control) -> Outcome | None:
        return await _Attempt(self.site, order, control).run()


class _Attempt:
    def __init__(self, site: Site, order: Order, control: Control) -> None:
        self.site, self.order, self.spec, self.control = site, order, order.spec, control
        self.tree = tree_at(site, order.slot)
        self.builder = Builder(site, order, control, self.tree.path)
        self.checker = Checker(site, order.name, self.tree.path, control, self.builder.variables)
        adopted = order.adopted
        self.work: Work | None = adopted.work if adopted and (adopted.work or adopted.built) else order.work

    async def run(self) -> Outcome | None:
        if failure := await self._build():
            return self._outcome(failure)
        failure = await self._verify()
        return None if failure and failure.kind in RUN_IS_STOPPING else self._outcome(failure)

    async def _build(self) -> Failure | None:
        builder = self.builder
        if not (self.order.adopted and builder.job.was_started()) and (failure := await self._start()):
            return failure
        failure = await builder.follow()
        if builder.progress.built:  # by an earlier dispatcher, which also reviewed it
            return None
        if self.order.adopted and not self.tree.holds(self.order):
            return Failure("interrupted", "its worktree is gone")
        conflict = self.work.conflict if self.work else None
        try:
            changes = await self.tree.collect(self.order)
        except Unrecordable as error:
            return Failure("crashed", one_line(str(error), 400))
        self.work = None if self.spec.readonly or not changes.work else replace(changes.work, conflict=conflict)
        if failure:
            return failure
        failure = await self._review(changes)
        builder.progress = replace(builder.progress, built=True, work=self.work)
        if self.spec.verify and not failure:
            self.control.report(builder.progress)
        return failure

    async def _start(self) -> Failure | None:
        if self.order.adopted:
            await self.builder.job.finish(None)  # a setup command may still be running
        self.work, failure = await self.tree.prepare(self.order, self.checker)
        if self.work != self.order.work:
            self.builder.report(replace(self.builder.progress, work=self.work))
        if failure := failure or self.control.interruption:
            return failure
        self.builder.start(self.work.conflict if self.work else None)
        return None

    async def _review(self, changes: Changes) -> Failure | None:
        work, failure = self.work, review.review(self.spec, self.builder.transcript, changes)
        if work and work.conflict and not (failure and failure.kind == "gave_up"):
            resolution = work.conflict, work.commit, self.builder.transcript.message
            if unresolved := await to_thread.run_sync(review.review_resolution, self.site, *resolution):
                return unresolved
            self.work = replace(work, conflict=None)
        if failure or not (work and changes.may_leak):
            return failure
        return await to_thread.run_sync(review.review_secrets, self.site, changes)

    async def _verify(self) -> Failure | None:
        if not self.spec.verify:
            return None
        self.builder.report(replace(self.builder.progress, action="verifying"))
        failure = await self.tree.show(self.work.commit if self.work else self.order.base, self.checker)
        failure = failure or await self.checker.run("verify", self.spec.verify)
        if failure is None or not failure.evidence:
            return failure
        removed = self.tree.removed
        hint = (
            f"\nIgnored files do not land, so these were removed or restored first: {some(removed, 10)}"
            if removed
            else ""
        )
        return replace(failure, kind="verify", evidence=failure.evidence + hint)

    def _outcome(self, failure: Failure | None) -> Outcome:
        secrets = self.site.secrets
        message = secrets.redact(self.builder.transcript.message)
        why = None if failure or self.work or not self.spec.is_agent else review.declared(message, "nothing_to_change")
        return Outcome(
            progress=replace(self.builder.progress, action="", work=None),
            failure=failure and secrets.redact_failure(failure),
            work=self.work,
            message=message if self.spec.readonly else clip(message, DEPENDENCY_MESSAGE),
            note="" if why is None else f"nothing_to_change: {why}",
        )
