"""`landed.json`: a short record of each run of a task folder, which outlasts the journals that `tri clean` removes.

Git says which commits have landed. These records add what git cannot: the tasks that made no commit, builders' final
messages, and each task's own change, for when its commit has been amended or squashed.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from tri.attempt.input import DEPENDENCY_MESSAGE
from tri.core.state import State
from tri.core.task import UNDER_WAY, Status, Task
from tri.errors import Refusal
from tri.runs import layout
from tri.runtime.journal import Replay
from tri.runtime.run import Run
from tri.text import clip
from tri.workspace import archive, history
from tri.workspace.git import GitError, GitKilled
from tri.workspace.history import Change, Commit
from tri.workspace.repo import Repo

FILE, VERSION = "landed.json", 1


@dataclass
class Success:
    """A task that succeeded."""

    digest: str
    is_agent: bool
    committed: bool
    needs: tuple[str, ...]
    message: str
    undone: bool = False  # by `tri undo`; git has the last word on that
    place: str = ""
    is_revision: bool = False  # the run only revised what an earlier one had landed


@dataclass
class RunRecord:
    journal_size: int
    base: str
    tip: str
    in_place: bool
    branch: str | None  # where it delivered, if not to the branch that it started on
    unapplied: bool
    unfinished: bool  # it has paid-for work that a resume would finish
    successes: dict[str, Success]
    changes: list[Change] | None = None  # None until git has been asked
    rechecked: list[str] = field(default_factory=list)  # earlier runs' tasks whose `verify` it ran again, and passed


@dataclass
class RunRecords:
    version: int = VERSION
    runs: dict[str, RunRecord] = field(default_factory=dict)  # oldest first
    disowned: list[str] = field(default_factory=list)  # by --force: what these left unfinished or unclear is no concern
    others: list[Change] = field(default_factory=list)  # of the folder's runs in other clones, as first seen here
    searched: str = ""  # a commit whose history is known to hold none of tri's, so that no search need go through it

    @classmethod
    def read(
        cls, logs: str, repo: Repo | None = None, *, disown: bool = False, at_hand: State | None = None
    ) -> "RunRecords":
        """As stored, and brought up to date with the journals. That of the run `at_hand` need not be read again."""
        records = cls.stored(logs)
        run_ids = layout.run_ids(logs)
        if disown:
            records.disowned = list(dict.fromkeys([*records.runs, *run_ids]))
        for run_id in records.runs.keys() - run_ids:  # with its folder gone, a run cannot be resumed or applied
            records.runs[run_id].unfinished = records.runs[run_id].unapplied = False
        for run_id in run_ids:
            folder, known = Path(logs, run_id), records.runs.get(run_id)
            if known and known.journal_size == _journal_size(folder) and (known.changes is not None or not repo):
                continue
            if at_hand and at_hand.run_id == run_id:
                records.note(folder, at_hand, repo)
                continue
            with contextlib.suppress(Refusal) if run_id in records.disowned else contextlib.nullcontext():
                if (replay := Replay(folder).to_end()).has_begun:
                    records.note(folder, replay.state, repo)
        return records

    @classmethod
    def stored(cls, logs: str) -> "RunRecords":
        try:
            text = layout.read(logs, FILE)
            if not text:
                return cls()
            data = json.loads(text)  # pydantic's own reader refuses a file name that is not UTF-8
            if data["version"] > VERSION:
                raise Refusal(f"{logs}/{FILE} was written by a newer tri; upgrade tri to open it")
            return TypeAdapter(cls).validate_python(data)
        except (ValueError, KeyError, TypeError):
            raise Refusal(f"{logs}/{FILE} is damaged; delete it, and it is rebuilt from the runs that remain") from None

    def note(self, folder: Path, state: State, repo: Repo | None) -> None:
        """Bring one run's record up to date."""
        if not state.origin.has_builders:
            return
        known = self.runs.get(state.run_id)
        changes = known.changes if known else None
        if repo and not state.config.in_place:
            by_mark = {change.mark: change for change in (*(changes or ()), *_changes_of(state, repo))}
            changes = list(by_mark.values())
        built = {change.mark.task for change in changes or () if not change.mark.revision}
        done = (task for task in state.having(Status.SUCCESS) if _was_done_in(state, task))
        self.runs[state.run_id] = RunRecord(
            # Without git the record is incomplete, so it is left to look out of date.
            journal_size=_journal_size(folder) if repo or state.config.in_place else 0,
            base=state.first_base,
            tip=state.tip,
            in_place=state.config.in_place,
            branch=state.applied_to if state.applied_to not in ("", state.origin.target) else None,
            unapplied=state.has_unapplied_commits,
            unfinished=is_unfinished(state),
            successes={task.id: _success(task, bool(task.spec.revisions) and task.id not in built) for task in done},
            changes=[] if state.config.in_place else changes,
            rechecked=[it.id for it in state.having(Status.SUCCESS) if it.attempts and it.id in state.earlier_messages],
        )

    def write(self, logs: str, repo: Repo | None) -> None:
        if repo:
            archive.add(repo, (*self.others, *self.changes()))
        if self.runs or self.disowned or self.searched or self.others or os.path.exists(os.path.join(logs, FILE)):
            layout.write(logs, FILE, json.dumps(to_jsonable_python(self), separators=(",", ":")))

    def successes(self) -> Iterator[tuple[str, str, Success]]:
        """(run, task, success), oldest first."""
        for run_id, record in self.runs.items():
            for task_id, success in record.successes.items():
                yield run_id, task_id, success

    def changes(self) -> list[Change]:
        return [change for record in self.runs.values() for change in record.changes or ()]

    def search(self, repo: Repo, head: str) -> list[Commit]:
        """tri's commits on any branch or in a reflog. A squash that dropped their trailers may have brought them."""
        searched = [f"^{self.searched}"] if self.searched else []
        everywhere = "--ignore-missing", head, "--branches", "--remotes", "--reflog"
        found = history.log(repo, history.WITH_TRAILERS, *everywhere, *searched)
        has_landings = self.others or self.changes()  # which history may no longer name
        if not repo.is_shallow and not (has_landings and searched):
            self.searched = found[0].parent if found else head
        return found

    def with_changes_of(self, commits: Iterable[Commit]) -> list[Change]:
        """Every known change, once those of the commits are among them. Of several copies, the oldest is tri's own."""
        seen = {change.mark for change in (*self.others, *self.changes())}
        for commit in commits:
            if commit.is_one_task and commit.marks[0] not in seen:
                seen.add(commit.marks[0])
                self.others.append(commit.as_change(commit.marks[0]))
        return [*self.others, *self.changes()]

    def oldest_commits(self) -> list[str]:
        """No known change is older than all of these."""
        bases = [record.base for record in self.runs.values() if not record.in_place]
        return [*bases[:1], *([self.searched] if self.others and self.searched else [])]

    def runs_that_passed(self, task_id: str) -> set[str]:
        """Those in which the task passed its checks, with or without a builder."""
        return {run_id for run_id, it in self.runs.items() if task_id in it.successes or task_id in it.rechecked}

    def is_later(self, run_id: str, other: str) -> bool:
        """A run of another clone is known only by its id, which is its start in local time."""
        if run_id in self.runs and other in self.runs:
            order = list(self.runs)
            return order.index(run_id) > order.index(other)
        return (run_id[:15], len(run_id), run_id) > (other[:15], len(other), other)


def remember(run: Run) -> None:
    """Record a run as it ends, while git is sure to have its commits as tri made them."""
    state, logs = run.state, str(run.folder.parent)
    if run.host.repo is None or state.tip == state.first_base or not state.origin.has_builders:
        return
    # The run's ending must not change now. The next command makes the record from the journal, or says why it cannot.
    with contextlib.suppress(OSError, Refusal, GitError, GitKilled):
        records = RunRecords.stored(logs)
        records.note(run.folder, state, run.repo)
        records.write(logs, run.repo)


def is_unfinished(state: State) -> bool:
    return any(task.work or task.status in UNDER_WAY for task in state.slots.values())


def _journal_size(folder: Path) -> int:
    return (folder / layout.JOURNAL).stat().st_size


def _was_done_in(state: State, task: Task) -> bool:
    if task.undone and not task.commit:
        return False
    return bool(task.attempts) and not task.spec.question and task.id not in state.earlier_messages


def _success(task: Task, is_revision: bool) -> Success:
    spec, message = task.spec, clip(task.message, DEPENDENCY_MESSAGE)
    committed = task.commit is not None and not task.note.startswith("nothing_to_change")  # else an older version's
    return Success(
        task.digest, spec.is_agent, committed, spec.depends_on, message, task.undone, spec.place, is_revision
    )


def _changes_of(state: State, repo: Repo) -> list[Change]:
    """The run's commits that git still has: each task's last one, and all that are on the run's branch."""
    on_branch = history.log(repo, "--ignore-missing", "--first-parent", state.tip, f"^{state.base}")
    rest = {task.commit for task in state.tasks.values() if task.commit} - {commit.sha for commit in on_branch}
    before = history.log(repo, "--ignore-missing", "--no-walk", *sorted(rest)) if rest else []
    own = (it for it in (*before, *on_branch) if it.is_one_task and it.task_of(state.run_id))
    return [commit.as_change(commit.marks[0]) for commit in own]
