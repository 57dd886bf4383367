"""Where an attempt works: in a slot, or in the user's folder itself."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from tri.attempt.changes import Changes
from tri.attempt.checks import Checker
from tri.attempt.host import Host
from tri.attempt.in_place import InPlace
from tri.attempt.input import AttemptInput
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure
from tri.core.values import Work


class Tree(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def removed(self) -> list[str]:
        """The untracked paths that were cleared away for the checks."""

    async def prepare(self, attempt: AttemptInput, checker: Checker) -> tuple[Work | None, Failure | None]:
        """Lay out the attempt's work so far on its base. Returns that work, and a failure of `setup`."""

    def holds(self, attempt: AttemptInput) -> bool:
        """Whether it still has the files of an attempt that an earlier dispatcher began."""

    async def commit_changes(self, attempt: AttemptInput, answer: str = "") -> Changes:
        """Make one commit of all that the builder left. `answer` is its final message. Raises Unrecordable."""

    async def reset_for_checks(self, commit: str, checker: Checker, staged_on: str | None = None) -> Failure | None:
        """Make it exactly a commit, set up and ready for checks. It needs no task, so it also prepares a slot ahead.

        With `staged_on`, that commit is `HEAD` and the difference is staged, as git's hooks expect.
        """

    async def edits(self) -> Mapping[str, str]:
        """By path, a fingerprint of each tracked file that checks have changed since `reset_for_checks`."""

    async def undo_edits(self) -> None: ...

    async def with_fixes(self, attempt: AttemptInput, work: Work | None, paths: Sequence[str]) -> Changes:
        """The work, with these files as a check has left them."""

    def warnings(self, attempt: AttemptInput) -> list[str]:
        """What the task made that does not land, for the user."""


def tree_at(host: Host, slot: int) -> Tree:
    return Worktree(host, host.slot(slot)) if host.repo else InPlace(host)
