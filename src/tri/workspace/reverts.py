"""Which tasks' commits have been reverted, as far as commit messages tell."""

import re
from collections.abc import Sequence

from tri.workspace.history import Commit, Mark
from tri.workspace.repo import Repo

_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)
_REVERTS_MERGE = re.compile(
    r"^This reverts commit ([0-9a-f]{7,64}).*, reversing\s+changes made to ([0-9a-f]{7,64})", re.MULTILINE
)
_REVERTED_SUBJECT = re.compile(r'^[ *]*(?:(?:Revert|Reapply) ")+(.+?)"+\r?$', re.MULTILINE)


class Reverts:
    def __init__(self, repo: Repo, commits: Sequence[Commit]) -> None:
        """`commits` are oldest first, with their edits."""
        self._repo, self._commits = repo, commits
        self._by_prefix = {commit.sha[:7]: commit for commit in commits}
        self._reverted: dict[str, Commit] = {}  # by sha, the revert that stands
        self._undone: dict[tuple[str, str], list[tuple[Mark, Commit]]] = {}  # by run and task, newest first
        self.explained: set[str] = set()  # the reverts of tri's own commits, and the reverts of those
        targets = {commit.sha: self._targets_of(commit) for commit in commits}
        for commit in commits:
            if targets[commit.sha] and all(map(self.is_explained, targets[commit.sha])):
                self.explained.add(commit.sha)
        for commit in reversed(commits):  # newest first, so that a revert that was itself reverted counts for nothing
            if commit.sha not in self._reverted:
                for target in targets[commit.sha]:
                    self._reverted[target.sha] = commit
                for mark in commit.undoes:
                    self._undone.setdefault((mark.run, mark.task), []).append((mark, commit))

    def is_explained(self, commit: Commit) -> bool:
        """Whether its message accounts for all that it does: it is one task's work, or a revert of that."""
        return commit.sha in self.explained or (bool(commit.marks or commit.undoes) and not commit.is_squash)

    def revert_of(self, mark: Mark, commit: Commit) -> Commit | None:
        """The commit that took back a task's work, where `commit` brought that work."""
        for undone, undo in reversed(self._undone.get((mark.run, mark.task), [])):
            if undone.place and mark.place and undone != mark:
                continue
            # A squash lists its commits in either order, so there only the count can tell.
            is_cancelled_within = undo is commit and commit.undoes.count(undone) >= commit.marks.count(mark)
            if undo.position > commit.position or is_cancelled_within:
                return undo
        return self._reverted.get(commit.sha)

    def _targets_of(self, commit: Commit) -> list[Commit]:
        """The commits that `git revert` took back with this one."""
        if commit.undoes or commit.marks:
            return []
        named = _REVERTS.findall(commit.message)
        for merged, mainline in _REVERTS_MERGE.findall(commit.message):
            named += self._repo.git("rev-list", "--ignore-missing", merged, f"^{mainline}").split()
        found = [target for sha in named if (target := self._by_prefix.get(sha[:7])) and target.sha.startswith(sha)]
        return found or self._target_by_subject(commit)

    def _target_by_subject(self, revert: Commit) -> list[Commit]:
        """A rebase leaves a stale sha in a revert's message. Commits of one subject are told apart by their files."""
        subject = re.sub(r'^Reapply "(.*)"$', r'Revert "Revert "\1""', revert.subject)
        if not subject.startswith('Revert "'):
            return []
        paths = {edit.path for edit in revert.edits}
        for commit in reversed(self._commits[: revert.position]):
            if subject == f'Revert "{commit.subject}"' and paths == {edit.path for edit in commit.edits}:
                return [commit]
        return []


def may_be_reverted_within(squash: Commit, mark: Mark) -> bool:
    """Whether a squash also holds a `git revert` that names this task's subject."""
    if squash.message.count("This reverts commit ") <= len(squash.undoes):
        return False
    lines = {line.lstrip("* ").rstrip('"') for line in squash.text_before(mark).splitlines()}
    return not lines.isdisjoint(_REVERTED_SUBJECT.findall(squash.message))
