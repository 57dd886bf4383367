"""Running the project's git hooks on a task's work, which is staged in its slot as it would be for `git commit`."""

import re
from dataclasses import replace

from anyio import to_thread

from tri.attempt import commit_message, hooks
from tri.attempt.checks import Checker
from tri.attempt.input import AttemptInput
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure, Kind
from tri.core.values import Work
from tri.text import one_line
from tri.workspace.ecosystems.found import text_of

_MEND = "mend the hook, or write `hooks: false` in tri.yaml and retry with --reload-settings"
_CANNOT_RUN = "(exited 126)", "(exited 127)"  # a program is missing, or is not executable


class HookChecks:
    def __init__(self, tree: Worktree, checker: Checker, attempt: AttemptInput) -> None:
        self.tree, self.checker, self.attempt = tree, checker, attempt
        self.pre_commit = hooks.find(tree.repo, tree.path, "pre-commit")
        self.commit_msg = hooks.find(tree.repo, tree.path, "commit-msg")

    async def check_message(self, work: Work) -> tuple[Work, Failure | None]:
        """Returns the work with whatever the `commit-msg` hook made of its message."""
        if self.commit_msg is None:
            return work, None
        host, file = self.tree.host, self.tree.path / hooks.MESSAGE_FILE
        if failure := await self.tree.reset_for_checks(work.commit, self.checker, staged_on=work.base):
            return work, failure
        message = commit_message.whole(self.attempt.spec, host.run_id, work.message, host.secrets)
        file.unlink(missing_ok=True)  # `setup` may have run a builder's code, and left a link here
        file.write_text(message, "utf-8", errors="replace")
        self.checker.folder = ""
        if failure := await self.checker.run(Kind.VERIFY, [self.commit_msg.command]):
            return work, _about_message(failure, self.commit_msg, message)
        edited = text_of(file) if file.is_file() and not file.is_symlink() else message
        if edited == message:
            return work, None
        kept = host.secrets.redact(commit_message.cleaned(edited))
        return await to_thread.run_sync(self.tree.as_work, self.attempt, f"{work.commit}^{{tree}}", kept), None

    async def explained(self, failure: Failure) -> Failure:
        """Name the `pre-commit` hook in its failure, and tell a broken hook from a refusal of the work."""
        hook = self.pre_commit
        if not (hook and failure.kind is Kind.VERIFY and failure.command == hook.command):
            return failure
        detail = _named(failure, hook, "pre-commit")
        if await self._is_broken(failure):
            return Failure(Kind.PLAN, f"with nothing staged too, {detail}; {_MEND}", of_hook=True)
        return replace(failure, detail=detail, evidence=f"This is the project's pre-commit hook.\n{failure.evidence}")

    async def _is_broken(self, failure: Failure) -> bool:
        """Whether the hook fails in the same way without the work.

        So does a sound hook that wants something added, such as a changelog entry. So a builder gets one try at it.
        """
        told = self.attempt.feedback
        has_had_try = self.attempt.recheck or (told is not None and told.command == failure.command)
        if failure.made_fixes or not (has_had_try or failure.evidence.endswith(_CANNOT_RUN)):
            return False
        if await self.tree.reset_for_checks(self.attempt.base, self.checker):
            return False
        self.checker.folder = ""
        without_work = await self.checker.run(Kind.VERIFY, [failure.command])
        return without_work is not None and _words(without_work) == _words(failure)


def _words(failure: Failure) -> set[str]:
    """What stays the same between two runs of a check, unlike its timings, its counts and the order of its lines."""
    return set(re.findall(r"\b[^\W\d]\w*", failure.evidence))


def _named(failure: Failure, hook: hooks.Hook, name: str) -> str:
    return failure.detail.replace(f"`{one_line(hook.command, 80)}`", f"the {name} hook", 1)


def _about_message(failure: Failure, hook: hooks.Hook, message: str) -> Failure:
    if failure.kind is not Kind.VERIFY:
        return failure
    detail = _named(failure, hook, "commit-msg")
    if failure.evidence.endswith(_CANNOT_RUN):
        return Failure(Kind.PLAN, f"{detail}; {_MEND}", of_hook=True)
    evidence = (
        f"{failure.evidence}\nThe project's commit-msg hook refused this commit message:\n\n"
        f"{commit_message.cleaned(message)}\n\n"
        "Give another, between a line <commit-message> and a line </commit-message>. Your files can stay as they are."
    )
    return replace(failure, detail=detail, evidence=evidence)
