"""Whether a task's change is in a commit's tree, through any amend, rebase, squash or revert.

Trailers say that a change arrived, and a revert's message that it left. Where messages are silent, content tells.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tri.workspace import history
from tri.workspace.content import Content
from tri.workspace.history import ABSENT, Change, Commit, Edit, Mark
from tri.workspace.repo import Repo
from tri.workspace.reverts import Reverts, may_be_reverted_within


@dataclass(eq=False)
class Landing:
    """One commit's worth of a task's work, and what has become of it."""

    change: Change
    commit: Commit | None = None  # the one in history that has its trailers
    is_own: bool = True  # else the task's own commit is unknown, and `change` is all of a squash
    arrival: Commit | None = None  # the one in history that brought it, with or without trailers
    stands: bool | None = False  # None where neither messages nor content tell

    @property
    def mark(self) -> Mark:
        return self.change.mark


def find(repo: Repo, head: str, since: Sequence[str], changes: Sequence[Change]) -> list[Landing]:
    """Each task that `head`'s history names after the commits `since`, and each of `changes`, oldest first.

    `changes` are those of tri's own commits that are known, oldest first.
    """
    commits = history.log(repo, "--raw", "--ignore-missing", head, *(f"^{commit}" for commit in since))
    with repo.git.blobs() as read_blob:
        return _Search(repo, head, commits, read_blob).run(changes)


class _Step(NamedTuple):
    """One commit's edit of one file."""

    commit: Commit
    edit: Edit


class _Search:
    def __init__(self, repo: Repo, head: str, commits: list[Commit], read_blob: Callable[[str], bytes | None]) -> None:
        self.repo, self.head, self.commits = repo, head, commits
        self.reverts = Reverts(repo, commits)
        self.content = Content(read_blob)
        self.steps: dict[str, list[_Step]] = defaultdict(list)  # each file's history, oldest first
        self.last_by_user: dict[str, int] = {}  # by file, the position of its last step that is no single task's
        for commit in commits:
            for edit in commit.edits:
                self.steps[edit.path].append(_Step(commit, edit))
                if not _is_one_task(commit):
                    self.last_by_user[edit.path] = commit.position
        self._step_numbers: dict[str, dict[Hashable, list[int]]] = {}  # by file, and by each part of a footprint
        self.altered: set[str] = set()  # tasks' commits that differ from what tri made, as after a fixup
        self.later: dict[str, list[tuple[Landing, Edit]]] = defaultdict(list)  # by file, the landings judged so far

    def run(self, changes: Sequence[Change]) -> list[Landing]:
        known = {change.mark: change for change in changes}
        order = {mark: index for index, mark in enumerate(known)}
        landings = self._pair_with_history(known)
        landings.sort(key=lambda pair: (pair[0].change.time, order.get(pair[0].mark, len(order))))
        for landing, mark in reversed(landings):  # newest first, as a task may have rewritten an earlier one's lines
            if landing.commit:
                self._judge_by_message(landing, landing.commit, mark)
            else:
                self._judge_by_content(landing)
            for edit in landing.change.edits if landing.is_own else ():
                self.later[edit.path].append((landing, edit))
        return [landing for landing, _ in landings]

    def _pair_with_history(self, known: dict[Mark, Change]) -> list[tuple[Landing, Mark]]:
        """A landing for each mark in history, with that mark; and one for each change that no commit names."""
        by_short_mark = {Mark(mark.run, mark.task): change for mark, change in known.items()}  # as in format 1
        unnamed = dict(known)
        pairs = []
        for commit in self.commits:
            for mark in dict.fromkeys(commit.marks):
                own = known.get(mark) or by_short_mark.get(mark)
                if own and (commit.is_squash or self._carries(commit, own)):
                    unnamed.pop(own.mark, None)
                    if commit.edits != own.edits:
                        self.altered.add(commit.sha)
                    pairs.append((Landing(own, commit), mark))
                else:
                    pairs.append((Landing(commit.as_change(mark), commit, is_own=not commit.is_squash), mark))
        return pairs + [(Landing(change), mark) for mark, change in unnamed.items()]

    def _is_explained(self, commit: Commit) -> bool:
        """Whether it holds only what its message says, and so no other task's change."""
        return commit.sha not in self.altered and self.reverts.is_explained(commit)

    def _carries(self, commit: Commit, change: Change) -> bool:
        if commit.edits == change.edits:
            return True
        versions = {edit.path: edit.new for edit in commit.edits}
        return any(self.content.shows(edit, versions[edit.path]) for edit in change.edits if edit.path in versions)

    def _judge_by_message(self, landing: Landing, commit: Commit, mark: Mark) -> None:
        landing.arrival = commit
        revert = self.reverts.revert_of(mark, commit)
        if not landing.is_own and revert in (None, commit) and may_be_reverted_within(commit, mark):
            landing.stands = None
        elif revert is None:
            landing.stands = self._remains(landing, commit)
        elif (landing.is_own or revert is not commit) and (again := self._arrival(landing, revert.position)):
            landing.arrival = again
            landing.stands = self._remains(landing, again)

    def _judge_by_content(self, landing: Landing) -> None:
        landing.arrival = self._arrival(landing, 0)
        if landing.arrival:
            landing.stands = self._remains(landing, landing.arrival)
            return
        shown = {edit: self._shown_now(edit) for edit in landing.change.edits}
        is_absent = False in shown.values() and True not in shown.values()
        if not is_absent and any(shown[edit] is not False and self._approaches(edit, 0) for edit in shown):
            landing.stands = None

    def _arrival(self, landing: Landing, start: int) -> Commit | None:
        """The user's commit that brought the change, from the position `start` on. None if a file was left out."""
        arrivals = []
        for edit in landing.change.edits:
            approaches = self._approaches(edit, start)
            if approaches and self.content.shows(edit, approaches[-1].edit.new):
                arrivals.append(approaches[-1].commit)
            elif (squash := self._squashed_with_successor(edit)) and squash.position >= start:
                arrivals.append(squash)
            elif not approaches:
                return None
        return max(arrivals, key=lambda commit: commit.position, default=None)

    def _approaches(self, edit: Edit, start: int) -> list[_Step]:
        """The user's steps that may have brought the edit, up to the first that surely did."""
        found = []
        for step in self._steps_about(edit):
            if step.commit.position < start or self._is_explained(step.commit):
                continue
            after = self.content.shows(edit, step.edit.new)
            if after is not False and not self.content.shows(edit, step.edit.old):
                found.append(step)
                if after:
                    break
        return found

    def _steps_about(self, edit: Edit) -> list[_Step]:
        """The steps that changed the same lines, or their neighbours. A busy file has a great many others."""
        steps, footprint = self.steps[edit.path], self.content.footprint(edit)
        if footprint is None:
            return steps
        if edit.path not in self._step_numbers:
            numbers = self._step_numbers[edit.path] = defaultdict(list)
            for number, step in enumerate(steps):
                for part in self.content.footprint(step.edit) or (step.edit.old, step.edit.new):
                    numbers[part].append(number)
        found = {number for part in footprint for number in self._step_numbers[edit.path].get(part, ())}
        return [steps[number] for number in sorted(found)]

    def _squashed_with_successor(self, edit: Edit) -> Commit | None:
        """If a later task rewrote the edit's lines and then came in a squash, the edit came with it."""
        for successor, rewrite in reversed(self.later[edit.path]):
            if successor.stands and successor.arrival and not self._is_explained(successor.arrival):
                if not self.content.shows(edit, rewrite.old):
                    return None
                if not self.content.shows(edit, rewrite.new):
                    return successor.arrival
        return None

    def _remains(self, landing: Landing, arrival: Commit) -> bool:
        """A change remains until all of it has been taken out. To edit it, move it or build on it is not that."""
        edits = landing.change.edits
        return not edits or not all(self._is_taken_out(edit, arrival) for edit in edits)

    def _is_taken_out(self, edit: Edit, arrival: Commit) -> bool:
        steps = self.steps[edit.path]
        is_as_left = bool(steps) and steps[-1].edit.new == self._files.get(edit.path, ABSENT)  # else a merge changed it
        if is_as_left and self.last_by_user.get(edit.path, -1) < arrival.position and _is_one_task(arrival):
            return False
        now = self._shown_now(edit)
        if now:
            return False
        older_versions = {step.edit.old for step in steps if step.commit.position <= arrival.position}
        for commit, step in reversed(self._steps_about(edit)):
            if commit.position <= arrival.position or self.content.shows(edit, step.new):
                break
            goes_back = step.new in older_versions and self.content.shows(edit, step.old) is not False
            if goes_back or self.content.reverses(step, edit):
                return not (_is_one_task(commit) or any(self.content.moves(other, edit) for other in commit.edits))
        return now is False and not self._squashed_with_successor(edit)

    def _shown_now(self, edit: Edit) -> bool | None:
        return self.content.shows(edit, self._files.get(edit.path, ABSENT))

    @cached_property
    def _files(self) -> dict[str, str]:
        """The version of each file in `head`."""
        entries = (entry.partition("\t") for entry in self.repo.git.fields("ls-tree", "-rz", "--full-tree", self.head))
        return {path: f"{about[:6]} {about.rpartition(' ')[2]}" for about, _, path in entries}


def _is_one_task(commit: Commit) -> bool:
    return bool(commit.marks) and not commit.is_squash
