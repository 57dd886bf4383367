"""Which commits and records belong to a task. A moved spec is the same task, and a copy of it is a new one."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from tri.operations import places
from tri.operations.run_records import RunRecords, Success
from tri.specs.model import TaskSpec
from tri.text import one_line
from tri.workspace import history, landings
from tri.workspace.git import literal
from tri.workspace.history import Commit, Mark
from tri.workspace.landings import Landing
from tri.workspace.repo import Repo


class Lineage:
    """Git is asked each thing at most once, and only if it is needed. Set `specs` before asking about any of them."""

    def __init__(self, records: RunRecords, repo: Repo | None, head: str, folder: Path) -> None:
        self.records, self.repo, self.head, self.folder = records, repo, head, folder
        self.specs: Sequence[TaskSpec] = ()
        self.is_partial = False  # the plan has other specs too, which --only left out
        self.successes: dict[str, list[tuple[str, Success]]] = defaultdict(list)  # by id, each with its run
        for run_id, task_id, success in records.successes():
            self.successes[task_id].append((run_id, success))

    def earlier_ids(self) -> set[str]:
        """Of the tasks that were ever done for this folder, in any clone."""
        marks = (mark for commit in self._tris_commits for mark in commit.marks)
        return {*self.successes, *(mark.task for mark in marks if self._is_from_here(mark))}

    def run_ids(self) -> set[str]:
        """Of the runs that have commits in the repository."""
        return {mark.run for commit in self._tris_commits for mark in commit.marks}

    def landings_named(self, task_id: str, tag: str) -> list[Landing]:
        """Of whichever tasks of this folder have had that id."""
        found = (landing for landing in self._index[0].get(task_id, ()) if self._is_from_here(landing.mark))
        return [landing for landing in found if not landing.mark.place or places.tag_of(landing.mark.place) == tag]

    def landings_of(self, spec: TaskSpec) -> list[Landing]:
        """Every version of the task that was ever committed, with its revisions, in the order they were made."""
        by_task, by_digest = self._index
        namesakes = [it for it in by_task.get(spec.id, ()) if not self._is_renamed(it.mark)]
        # Once a spec is known to have moved, its other versions at the old place are its own too.
        homes = {it.mark.place for it in namesakes if it.mark.place and self._is_version_of(it, spec)}
        own = [it for it in namesakes if it.mark.place in homes or self._is_version_of(it, spec)]
        if len(self._specs_by_digest.get(spec.digest, ())) > 1:
            return own
        renamed = (it for it in by_digest.get(spec.digest, ()) if it.mark.task != spec.id and self._is_renamed(it.mark))
        return [*renamed, *own]

    def _is_renamed(self, mark: Mark) -> bool:
        """Whether the spec that it carried out now has another id, as when a file is renamed or a plan renumbered."""
        alike = self._specs_by_digest.get(mark.digest, ())
        if len(alike) != 1 or alike[0].id == mark.task or not self._has_moved(mark.task, mark.place, alike[0]):
            return False
        # If two tasks have each landed the same words, and one is then edited, the other is still no more than a copy.
        has_own = any(it.mark.task == alike[0].id for it in self._index[1][mark.digest])
        return not (has_own and mark.task in self._digests_by_place.get(mark.place, ()))

    def _is_version_of(self, landing: Landing, spec: TaskSpec) -> bool:
        mark = landing.mark
        if mark.place:
            is_alike = mark.digest == spec.digest
            return mark.place == spec.place or (is_alike and self._has_moved(spec.id, mark.place, spec))
        # Format 1 names no place.
        if mark.run not in self.records.runs:
            text = landing.commit.text_before(mark) if landing.commit else landing.change.subject
            return (one_line(spec.title, 200) or spec.id) in (line.lstrip("* ") for line in text.splitlines())
        return not places.tag_of(spec.place) or self.digest_of(landing, spec) == spec.digest

    def digest_of(self, landing: Landing, spec: TaskSpec) -> str:
        """Of the spec that a landing carried out. Format 1's trailers lack it."""
        mark, record = landing.mark, self.records.runs.get(landing.mark.run)
        if mark.digest:
            return mark.digest
        if record is None:
            return "" if self._was_edited_since(landing.change.commit, spec) else spec.digest
        success = record.successes.get(mark.task)
        has_better = any(it.mark.task == mark.task and it.mark.digest for it in record.changes or ())
        return success.digest if success and not (has_better and landing.change in (record.changes or ())) else ""

    def _was_edited_since(self, commit: str, spec: TaskSpec) -> bool:
        """Only a committed file that holds no other task can tell."""
        assert self.repo
        if len(self._digests_by_place.get(spec.place, ())) > 1:
            return False
        path = places.file_of(spec.place)
        compared = self.repo.git.run("diff", "--quiet", "--diff-filter=M", commit, "--", literal(path), ok=None)
        return compared.returncode == 1

    def successes_of(self, spec: TaskSpec) -> list[tuple[str, Success]]:
        return [
            (run_id, it)
            for run_id, it in self.successes.get(spec.id, ())
            if it.digest == spec.digest
            and (it.place in ("", spec.place) or not spec.place or self._has_moved(spec.id, it.place, spec))
        ]

    def _has_moved(self, old_id: str, old_place: str, spec: TaskSpec) -> bool:
        """Whether `spec` is the one that had this id and place. If that one is still there, `spec` is a copy."""
        if not (self.repo and old_place) or places.tag_of(old_place) != places.tag_of(spec.place):
            return False
        there = self._digests_by_place.get(old_place)
        if there and (old_id in there or not self.is_partial):
            return there.get(old_id) != spec.digest
        return not os.path.lexists(self.repo.root / places.file_of(old_place))

    def _is_from_here(self, mark: Mark) -> bool:
        if mark.run in self.records.runs or not (self.repo and mark.place):
            return mark.run in self.records.runs
        return Path(os.path.normpath(self.repo.root / places.file_of(mark.place))).is_relative_to(self.folder)

    @cached_property
    def _tris_commits(self) -> list[Commit]:
        """Those of any branch or reflog. A squash that dropped their trailers may have brought their change here."""
        if self.repo is None:
            return []
        searched = [f"^{self.records.searched}"] if self.records.searched else []
        everywhere = "--ignore-missing", self.head, "--branches", "--remotes", "--reflog"
        found = history.log(self.repo, "--raw", history.WITH_TRAILERS, *everywhere, *searched)
        has_landings = self.records.others or self.records.changes()  # which history may no longer name
        if not self._is_shallow and not (has_landings and searched):
            self.records.searched = found[0].parent if found else self.head
        return found

    @cached_property
    def _relevant_commits(self) -> list[Commit]:
        ids = {name for spec in self.specs for name in (spec.id, *spec.depends_on)}

        def is_relevant(mark: Mark) -> bool:
            return mark.task in ids or mark.digest in self._specs_by_digest or mark.run in self.records.runs

        return [commit for commit in self._tris_commits if any(map(is_relevant, commit.marks))]

    @cached_property
    def since(self) -> list[str]:
        """A commit that is older than all that could matter, if there is one."""
        assert self.repo
        bases = [record.base for record in self.records.runs.values() if not record.in_place]
        oldest = [*bases[:1], *(commit.parent for commit in self._relevant_commits[:1])]
        if self.records.others and self.records.searched:
            oldest.append(self.records.searched)
        shared = self.repo.git.run("merge-base", "--octopus", self.head, *oldest, ok=None)
        return shared.stdout.decode().split()

    @cached_property
    def landings(self) -> list[Landing]:
        recorded, others = self.records.changes(), self.records.others
        seen = {it.mark for it in (*recorded, *others)} | {Mark(it.mark.run, it.mark.task) for it in recorded}
        for commit in self._relevant_commits:  # of a commit and its amended copies, the oldest is tri's own
            if not commit.is_squash and commit.marks[0] not in seen:
                seen.add(commit.marks[0])
                others.append(commit.as_change(commit.marks[0]))
        if self.repo is None or not (recorded or others or self._relevant_commits):
            return []
        return landings.find(self.repo, self.head, self.since, [*others, *recorded])

    @cached_property
    def _index(self) -> tuple[dict[str, list[Landing]], dict[str, list[Landing]]]:
        """The landings by task, and by digest."""
        by_task, by_digest = defaultdict(list), defaultdict(list)
        for landing in self.landings:
            by_task[landing.mark.task].append(landing)
            by_digest[landing.mark.digest].append(landing)
        return by_task, by_digest

    @cached_property
    def _digests_by_place(self) -> dict[str, dict[str, str]]:
        """For each place, the digest of each id there."""
        found: dict[str, dict[str, str]] = {}
        for spec in self.specs:
            found.setdefault(spec.place, {})[spec.id] = spec.digest
        return found

    @cached_property
    def _specs_by_digest(self) -> dict[str, list[TaskSpec]]:
        found: dict[str, list[TaskSpec]] = {}
        for spec in self.specs:
            found.setdefault(spec.digest, []).append(spec)
        return found

    @property
    def _is_shallow(self) -> bool:
        return self.repo is not None and (self.repo.common_dir / "shallow").exists()

    @cached_property
    def older_than_history(self) -> set[str]:
        """In a shallow clone, the files of the commits at which its history is cut off."""
        if not (self.repo and self._is_shallow):
            return set()
        git = self.repo.git
        oldest = git("rev-list", "--max-parents=0", self.head).split()
        cut = [commit for commit in oldest if "\nparent " in git("cat-file", "commit", commit).partition("\n\n")[0]]
        return {path for commit in cut for path in git.fields("ls-tree", "-rz", "--name-only", commit)}
