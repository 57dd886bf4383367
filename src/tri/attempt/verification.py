"""Putting a task's finished work through its hooks and checks, and then examining what it does to those checks."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from anyio import to_thread

from tri.attempt import rules
from tri.attempt.changes import Changes
from tri.attempt.checks import Checker
from tri.attempt.excerpt import excerpt
from tri.attempt.fixes import UNTRACK, check_unchanged
from tri.attempt.hooks import HookChecks
from tri.attempt.input import AttemptInput
from tri.attempt.workdir import Tree
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure, Kind
from tri.core.values import Examination, Work
from tri.review.revisions import reader
from tri.specs.globs import matcher
from tri.text import some
from tri.workspace.setup_inputs import is_manifest

_ROUNDS = 5  # of fixes, after which checks that still change the task's files are taken never to settle
_OUTPUT = 3000  # characters that a reviewer sees of the end of each check


class Verification:
    def __init__(self, tree: Tree, checker: Checker, attempt: AttemptInput, work: Work | None) -> None:
        self.tree, self.checker, self.attempt, self.work = tree, checker, attempt, work
        self.host, self.spec, self.settings = tree.host, attempt.spec, tree.host.settings
        self.slot = tree if isinstance(tree, Worktree) and not self.spec.readonly else None  # whose files may land
        self.hooks = HookChecks(self.slot, checker, attempt) if self.slot and work and self.settings.hooks else None

    @property
    def is_due(self) -> bool:
        return bool(self.spec.verify or self.attempt.takes_gate_fixes or (self.hooks and self.hooks.found))

    async def run(self) -> Failure | None:
        """If all passes, `work` has gained what the hooks and checks fixed in it."""
        failure = None
        if self.hooks and self.work:
            self.work, failure = await self.hooks.check_message(self.work)
        failure = failure or await self._check_and_fix()
        if self.hooks and failure:
            failure = self.hooks.explained(failure)
        if failure is None or not failure.evidence:
            return failure
        hints = self.tree.warnings(self.attempt)
        if removed := some(self.tree.removed or (), 10):
            hints.append(f"Ignored files do not land, so these were removed or restored first: {removed}")
        kind = Kind.VERIFY if failure.kind is Kind.SETUP else failure.kind
        return replace(failure, kind=kind, evidence="\n".join([failure.evidence, *hints]))

    async def _check_and_fix(self) -> Failure | None:
        """What a check fixes in the task's own files joins the work, even if it then fails, and all run again."""
        work = self.work
        for _ in range(_ROUNDS):
            if (failure := await self._check(work.commit if work else self.attempt.base)) is None:
                self.work = work
                return None
            if self.slot is None or failure.kind is not Kind.VERIFY:
                return failure
            if not (fixed := list(filter(self._is_own, await self.slot.edits()))):
                advice = "add that to the task's `files`, or use a check that only reads"
                is_forbidden = failure.made_fixes and self.spec.files  # so no builder is paid to try
                return Failure(Kind.PLAN, f"{failure.detail}; {advice}") if is_forbidden else failure
            changes = await self.slot.with_fixes(self.attempt, work, fixed)
            if (work := changes.work) is None or changes.leak:
                return changes.leak or replace(failure, detail="a check undid all of the work")
        return Failure(Kind.PLAN, f"{failure.detail}; {UNTRACK}") if failure and failure.made_fixes else failure

    async def _check(self, commit: str) -> Failure | None:
        """The hook goes first, so that the slower checks see its fixes."""
        hook = self.hooks and self.hooks.pre_commit
        for commands, folder, staged_on in (
            ([hook.command] if hook else (), "", self.attempt.base),
            (self.spec.verify, self.spec.folder(self.settings.dir), None),
            (self.settings.gate if self.attempt.takes_gate_fixes else (), self.settings.dir, None),
        ):
            self.checker.folder = folder
            check = partial(self._run_afresh, commands, commit, staged_on)
            if commands and (failure := await self.checker.confirmed(check)):
                return failure
        return None

    async def _run_afresh(self, commands: Sequence[str], commit: str, staged_on: str | None) -> Failure | None:
        failure = await self.tree.reset_for_checks(commit, self.checker, staged_on)
        return failure or await check_unchanged(self.slot, self.checker, Kind.VERIFY, commands, self._is_own)

    def _is_own(self, path: str) -> bool:
        """Those that match the task's `files`. Without that key, those it changed, and the lock files beside them."""
        if path in self.host.plan_files or rules.protection(self.spec, self.settings)(path):
            return False
        if self.spec.files:
            return matcher(self.spec.globs(self.settings.dir))(path)
        is_lock_file = is_manifest(path) and re.search(r"lock|\.sum$", os.path.basename(path))
        return path in self._changed or bool(is_lock_file and any(map(is_manifest, self._changed)))

    @cached_property
    def _changed(self) -> set[str]:
        assert self.slot is not None
        return set(self.slot.repo.git.changed_paths(self.work.base, self.work.commit) if self.work else ())

    async def examine(self, built: Changes) -> Examination | None:
        """`built` is what the builder left. If the work is still that, its paths need not be asked for."""
        if not (self.slot and self.work and self.spec.is_agent):
            return None
        from tri.review.judge import examine  # a run of commands alone never needs it

        git, work, redact = self.slot.repo.git, self.work, self.host.secrets.redact
        checks = [(self.spec.folder(self.settings.dir), command) for command in self.spec.verify]
        checks += [(self.settings.dir, command) for command in self.settings.gate]

        def examined() -> Examination:
            is_as_built = built.work is not None and built.work.commit == work.commit
            changed = built.paths if is_as_built else git.changed_paths(work.base, work.commit)
            found = examine(changed, reader(git, work.base), reader(git, work.commit), checks)
            outputs = (
                f"$ {command}\n{excerpt(self.checker.outputs[command])[-_OUTPUT:]}" for command in self.spec.verify
            )
            return replace(found, concerns=tuple(map(redact, found.concerns)), output=redact("\n\n".join(outputs)))

        return await to_thread.run_sync(examined)
