"""Whether a task's change is in a commit's tree, through any amend, rebase, squash or revert.

Trailers say that a change arrived, and a revert's message that it left. Where messages are silent, content tells.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from tri.workspace import archive, history
from tri.workspace.content import Content
from tri.workspace.history import ABSENT, Change, Commit, Edit, Mark
from tri.workspace.repo import Repo

_Step = tuple[Commit, Edit]  # one commit's edit of one file


@dataclass(eq=False)
class Landing:
    """One commit's worth of a task's work, and what has become of it."""

    change: Change
    commit: Commit | None = None  # the one in history that has its trailers
    is_own: bool = True  # else the task's own commit is unknown, and `change` is all of a squash
    arrival: Commit | None = None  # the one in history that brought it, with or without trailers
    stands: bool | None = False  # None where neither messages nor content tell
    is_whole: bool = False  # it arrived with its trailers, or with every line, so the original may be dropped

    @property
    def mark(self) -> Mark:
        return self.change.mark


def find(repo: Repo, head: str, since: Sequence[str], changes: Sequence[Change]) -> list[Landing]:
    """Each task that `head`'s history names after the commits `since`, and each of `changes`, oldest first.

    `changes` are those of tri's own commits that are known, oldest first.
    """
    commits = history.log(repo, "--ignore-missing", head, *(f"^{commit}" for commit in since))
    with repo.git.borrowing(archive.folder_of(repo)).blobs() as read_blob:
        content = Content(read_blob)
        landings = _pair(commits, changes, content)
        judge = _Judge(repo, head, commits, changes, content)
        for landing in reversed(landings):  # newest first, as a task may have rewritten an earlier one's lines
            judge.decide(landing)
    return landings


def _pair(commits: list[Commit], changes: Sequence[Change], content: Content) -> list[Landing]:
    """A landing for each mark in history, and one for each change that no commit names."""
    known = {change.mark: change for change in changes}
    unnamed, landings = dict(known), []
    for commit in commits:
        for mark in dict.fromkeys(commit.marks):
            own = known.get(mark)
            if own and own.edits != commit.edits and any(map(content.is_lost, own.edits)):
                unnamed.pop(mark, None)
                own = None  # the commit's files can be followed, and the task's own cannot
            if own and (commit.squashes(own) or content.carries(commit.edits, own.edits)):
                unnamed.pop(mark, None)
                landings.append(Landing(own, commit))
            else:
                landings.append(Landing(commit.as_change(mark), commit, is_own=not commit.is_squash))
    landings += map(Landing, unnamed.values())
    ages = {mark: (change.time, index) for index, (mark, change) in enumerate(known.items())}
    return sorted(landings, key=lambda landing: ages.get(landing.mark, (landing.change.time, len(ages))))


def _is_about_others(commit: Commit, mark: Mark) -> bool:
    """Whether tri made it for other work. To undo one run's version of a task may take out another run's too."""
    undone = {(it.task, it.revision) for it in commit.undoes}
    return commit.is_one_task or (bool(undone) and (mark.task, mark.revision) not in undone)


class _Judge:
    def __init__(
        self, repo: Repo, head: str, commits: list[Commit], changes: Sequence[Change], content: Content
    ) -> None:
        self.repo, self.head, self.content = repo, head, content
        known = {change.mark: change.edits for change in changes}
        # The commits that can bring no other task's change: each holds just one task's, or takes back such a commit.
        self.plain = {it.sha for it in commits if it.is_one_task and known.get(it.marks[0], it.edits) == it.edits}
        # The files as the tasks that history names left them. Such a version is no faint trace of another task.
        self.explained = {edit.new for it in commits for mark in it.marks for edit in known.get(mark, ())}
        self.tasks_edits = {edit for change in changes for edit in change.edits}
        self.reverts: dict[str | Mark, list[Commit]] = defaultdict(list)  # by the sha or the mark that they name
        self.steps: dict[str, list[_Step]] = defaultdict(list)  # by file, oldest first
        shas = {commit.sha[:7]: commit.sha for commit in commits}
        for commit in commits:
            self._note_revert(commit, [sha for it in commit.reverts if (sha := shas.get(it[:7], "")).startswith(it)])
            for edit in commit.edits:
                self.steps[edit.path].append((commit, edit))
        self.later: dict[str, list[tuple[Landing, Edit]]] = defaultdict(list)  # by file, the standing landings so far
        self._step_numbers: dict[str, dict[Hashable, list[int]]] = {}  # by file, and by each part of a footprint

    def decide(self, landing: Landing) -> None:
        named, edits = landing.commit, landing.change.edits
        revert = named and self._revert_of(named, landing.mark)
        if revert and revert is not named and not revert.is_one_revert and self._is_plainly_there(edits):
            revert = None  # the squash that names the revert has also done the work again
        if named and not revert:
            arrival: Commit | None = named
        elif landing.is_own or revert is not named:
            arrival = self._arrival(edits, revert.position if revert else 0)
        else:
            arrival = None
        landing.arrival = arrival or named
        landing.is_whole = bool(named or (arrival and all(map(self._came_whole, edits))))
        if arrival:
            landing.stands = self._still_stands(edits, arrival)
        elif not named and self._may_have_arrived(edits):
            landing.stands = None
        if named and arrival and not landing.is_own and self._is_partly_there(arrival, landing):
            landing.stands = None
        if landing.stands and landing.is_own:
            for edit in edits:
                if named or self._arrival([edit], 0):
                    self.later[edit.path].append((landing, edit))

    def _note_revert(self, commit: Commit, named: list[str]) -> None:
        """`named` are the commits in history that its message says it reverts."""
        if len(commit.reverts) > max(1, len(commit.undoes)):
            return  # it is a squash, whose reverts may cancel out
        undone = [mark for mark in commit.undoes if commit.undoes.count(mark) > commit.marks.count(mark)]
        for target in undone if commit.undoes or commit.marks else named:
            self.reverts[target].append(commit)
            if commit.is_one_revert and (commit.undoes or target in self.plain):
                self.plain.add(commit.sha)

    def _revert_of(self, commit: Commit, mark: Mark | None = None) -> Commit | None:
        """The commit whose message takes back this one, or this task's part of it, and was not itself reverted."""
        # A squash lists its commits in either order, so there only the count can tell.
        if mark and commit.undoes.count(mark) >= commit.marks.count(mark):
            return commit
        reverts = self.reverts[commit.sha] + (self.reverts[mark] if mark else [])
        return next((it for it in reverts if it.position > commit.position and not self._revert_of(it)), None)

    def _arrival(self, edits: Sequence[Edit], start: int) -> Commit | None:
        """The user's commit that last brought a change, from the position `start` on.

        Each file must have come. Up to half may be lost to git, and of those it is enough that they were changed.
        """
        arrivals = []
        for edit in edits:
            approaches = [(commit, step) for commit, step in self._approaches(edit) if commit.position >= start]
            if sure := [commit for commit, step in approaches if self.content.shows(edit, step.new)]:
                arrivals.append(sure[-1])
            elif (squash := self._brought_by_successor(edit)) and squash.position >= start:
                arrivals.append(squash)
            elif not (approaches and self.content.is_lost(edit)):
                return None
        return min(arrivals, key=lambda commit: commit.position) if 2 * len(arrivals) >= len(edits) > 0 else None

    def _still_stands(self, edits: Sequence[Edit], arrival: Commit) -> bool | None:
        """None if some files were taken out, and the rest cannot be compared."""
        if not edits or any(map(self._shown_now, edits)):
            return True
        left = [edit for edit in edits if not self._is_taken_out(edit, arrival)]
        is_unclear = 0 < len(left) < len(edits) and all(map(self.content.is_lost, left))
        return None if is_unclear else bool(left)

    def _is_plainly_there(self, edits: Sequence[Edit]) -> bool:
        shown = set(map(self._shown_now, edits))
        return True in shown and False not in shown

    def _came_whole(self, edit: Edit) -> bool:
        is_in_a_step = any(self.content.shows_all(edit, step.new) for _, step in self._steps_about(edit))
        return is_in_a_step or self._squashed_with_successor(edit) is not None

    def _may_have_arrived(self, edits: Sequence[Edit]) -> bool:
        shown = {edit: self._shown_now(edit) for edit in edits}
        is_absent = False in shown.values() and True not in shown.values()
        return not is_absent and any(shown[edit] is not False and self._approaches(edit) for edit in edits)

    def _approaches(self, edit: Edit) -> list[_Step]:
        """The user's steps that may have brought the edit."""
        found = []
        for commit, step in self._steps_about(edit):
            if commit.sha in self.plain:
                continue
            after = self.content.shows(edit, step.new)
            may_show = after or (after is None and step.new not in self.explained)
            if step.new == edit.new or (may_show and not self.content.shows(edit, step.old)):
                found.append((commit, step))
        return found

    def _squashed_with_successor(self, edit: Edit) -> Commit | None:
        """The squash that brought a later task which rewrote the edit's lines."""
        for successor, rewrite in reversed(self.later[edit.path]):
            if successor.arrival and successor.arrival.sha not in self.plain:
                if not self.content.shows(edit, rewrite.old):
                    return None
                if not self.content.shows(edit, rewrite.new):
                    return successor.arrival
        return None

    def _brought_by_successor(self, edit: Edit) -> Commit | None:
        """The squash whose own diff does not show the edit, but which brought a task that built on it."""
        if squash := self._squashed_with_successor(edit):
            had_such_lines = any(self.content.shows(edit, it.old) for it in squash.edits if it.path == edit.path)
            return None if had_such_lines else squash
        # An edit that only brought back the file's earlier lines came if the task took up the very file that it left.
        for successor, rewrite in self.later[edit.path]:
            if (squash := successor.arrival) and rewrite.old == edit.new and squash.sha not in self.plain:
                steps = (step for step in squash.edits if step.path == edit.path and step.old != edit.new)
                if any(self.content.shows(edit, step.new) for step in steps):
                    return squash
        return None

    def _is_taken_out(self, edit: Edit, arrival: Commit) -> bool:
        """To edit a change, move it or build on it is not to take it out, nor is anything that a later task does."""
        now = self._shown_now(edit)
        if now:
            return False
        older_versions = {step.old for commit, step in self.steps[edit.path] if commit.position <= arrival.position}
        as_it_came = [step for step in arrival.edits if step.path == edit.path]  # in a squash, over other lines
        is_replaced = False  # which counts only if the user had not taken it out before
        for commit, step in reversed(self._steps_about(edit)):
            is_back = self.content.shows(edit, step.new) or step.new == arrival.version_of(edit.path)
            if commit.position <= arrival.position or is_back:
                break
            goes_back = step.new in older_versions and step not in self.tasks_edits
            had_it = self.content.shows(edit, step.old)
            is_undo = bool(commit.undoes) and commit.is_one_revert
            is_reverted = had_it and (is_undo or any(self.content.reverses(step, it) for it in as_it_came))
            if (goes_back and had_it is not False) or is_reverted or self.content.reverses(step, edit):
                is_replaced = self._is_replaced_in(commit, edit) or self.content.moves(commit.edits, edit)
                if not is_replaced:
                    return True
        is_missing = not is_replaced and (now is False or self._never_came(edit, arrival))
        return is_missing and not (self._squashed_with_successor(edit) or self.content.moves(arrival.edits, edit))

    def _never_came(self, edit: Edit, arrival: Commit) -> bool:
        """A squash has the trailers also of a task that was taken out before it was made."""
        since = (step for commit, step in self._steps_about(edit) if commit.position >= arrival.position)
        if any(self.content.shows(edit, step.new) for step in since):
            return False
        version = arrival.version_of(edit.path)
        return not version or self.content.shows(edit, version) is False

    def _is_replaced_in(self, commit: Commit, edit: Edit) -> bool:
        """Whether it was a task that took the edit out, and not work of the user's in the same commit."""
        if commit.is_one_task and commit.sha in self.plain:
            return True
        rewrites = (rewrite for successor, rewrite in self.later[edit.path] if successor.arrival is commit)
        for rewrite in rewrites:
            before = self.content.shows(edit, rewrite.old)
            may_have_had_it = before or (before is None and rewrite.old != ABSENT)
            if may_have_had_it and not self.content.shows(edit, rewrite.new):
                return True
        return False

    def _is_partly_there(self, squash: Commit, landing: Landing) -> bool:
        """Whether some of a squash was taken back. Without the task's own change, nothing says if that was its part."""
        if not landing.stands:
            return any(self._shown_now(edit) is not False for edit in squash.edits)
        if len(squash.reverts) > len(squash.undoes):
            lines = {line.lstrip("* ").rstrip('"') for line in squash.text_before(landing.mark).splitlines()}
            if lines.intersection(re.findall(r'(?m)^[ *]*(?:(?:Revert|Reapply) ")+(.+?)"+\r?$', squash.message)):
                return True
        return any(
            self.content.takes_back(step, edit)
            and self._shown_now(step) is not False
            and not self.content.moves(commit.edits, edit)
            for edit in squash.edits
            for commit, step in self._steps_about(edit)
            if commit.position > squash.position and not _is_about_others(commit, landing.mark)
        )

    def _steps_about(self, edit: Edit) -> list[_Step]:
        """The steps that changed the same lines, or their neighbours. A busy file has a great many others."""
        steps, footprint = self.steps[edit.path], self.content.footprint(edit)
        if footprint is None:
            return steps
        if edit.path not in self._step_numbers:
            numbers = self._step_numbers[edit.path] = defaultdict(list)
            for number, (_, step) in enumerate(steps):
                for part in self.content.footprint(step) or (step.old, step.new):
                    numbers[part].append(number)
        found = {number for part in footprint for number in self._step_numbers[edit.path].get(part, ())}
        return [steps[number] for number in sorted(found)]

    def _shown_now(self, edit: Edit) -> bool | None:
        return self.content.shows(edit, self._files.get(edit.path, ABSENT))

    @cached_property
    def _files(self) -> dict[str, str]:
        """The version of each file in `head`."""
        entries = (entry.partition("\t") for entry in self.repo.git.fields("ls-tree", "-rz", "--full-tree", self.head))
        return {path: f"{about[:6]} {about.rpartition(' ')[2]}" for about, _, path in entries}
