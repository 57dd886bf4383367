"""The one answer to whether a task is done already: from git first, and then from the records of earlier runs."""

import os
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from tri.core import graph
from tri.errors import Refusal
from tri.frozen import Frozen
from tri.operations import places
from tri.operations.lineage import Lineage, Name
from tri.operations.run_records import RunRecords, Success
from tri.reach import reachable
from tri.specs.load import load_plan
from tri.specs.model import Plan, TaskSpec
from tri.text import one_line, some
from tri.workspace import history, landings
from tri.workspace.branches import short_name
from tri.workspace.git import literal
from tri.workspace.history import Commit, Mark
from tri.workspace.landings import Landing
from tri.workspace.repo import Repo

_CHOOSE = "if that work is here, mark them `status: done`; if not, `--force --only ID` runs one with all that it needs"


class Standing(Frozen):
    run: str | None = None  # the run that did the task, if it is done
    message: str = ""  # its builder's last
    committed: bool = False
    doubt: str = ""  # why tri cannot tell, and what the user can do

    @property
    def is_done(self) -> bool:
        return self.run is not None


def those_done(standings: Mapping[str, Standing]) -> dict[str, Standing]:
    """Raises a Refusal if there is no telling for some of the tasks."""
    if doubt := next((standing.doubt for standing in standings.values() if standing.doubt), None):
        unclear = (task_id for task_id, standing in standings.items() if standing.doubt == doubt)
        raise Refusal(f"cannot tell whether these have landed: {some(unclear)}\n{doubt}")
    return {task_id: standing for task_id, standing in standings.items() if standing.is_done}


@dataclass
class Past:
    """All that was ever done for one task, oldest first."""

    landings: dict[Landing, str] = field(default_factory=dict)  # each with the digest of the spec that it carried out
    successes: list[tuple[str, Success]] = field(default_factory=list)  # each with its run

    @property
    def versions(self) -> list[Landing]:
        return [landing for landing in self.landings if not landing.mark.revision]

    @property
    def latest(self) -> Landing | None:
        return _latest_standing(self.versions)


def _latest_standing(versions: Sequence[Landing]) -> Landing | None:
    """The one that came last. Of several that came in one squash, the one that was made last."""
    standing = [landing for landing in reversed(versions) if landing.stands]
    return max(standing, key=lambda landing: landing.arrival.position if landing.arrival else 0, default=None)


@dataclass
class Landed:
    """What the commit `head` has of the tasks of one folder. With no repository, only the records can tell.

    Git is asked each thing at most once, and only if it is needed. So give `specs`, or load the plan, before asking.
    """

    records: RunRecords
    repo: Repo | None
    head: str
    folder: Path
    specs: Sequence[TaskSpec] = ()
    is_partial: bool = False  # the plan has other specs too, which --only left out
    _holding: dict[str, bool] = field(default_factory=dict, init=False)  # by commit, whether `head` has all of it

    def load_plan(
        self,
        path: Path,
        project: Path,
        format: str | None,
        only: Sequence[str],
        sample: int | None = None,
        known: Collection[str] = (),
    ) -> Plan:
        """Its specs may depend on `known` ids, and on the folder's earlier tasks, in any clone."""
        marks = (mark for commit in self.tris_commits for mark in commit.marks if self._is_from_here(mark))
        known = {*known, *(mark.task for mark in marks), *(name for _, name, _ in self.records.successes())}
        files = partial(places.committed_files, project, self.head)
        plan = load_plan(path, format=format, only=only, sample=sample, known=known, tracked_files=files)
        if self.repo:
            plan = replace(plan, tasks=places.placed(plan.tasks, plan.folder, self.repo.root, plan.tag))
        self.specs, self.is_partial = plan.tasks, bool(plan.only)
        return plan

    def past(self, spec: TaskSpec) -> Past:
        return self._pasts.get((spec.place, spec.id)) or Past()

    def standing(self, spec: TaskSpec) -> Standing:
        past = self.past(spec)
        latest = past.latest
        if latest and past.landings[latest] == spec.digest:
            later = past.versions[past.versions.index(latest) :]
            if any(it.stands is None and past.landings[it] != spec.digest for it in later):
                return Standing(doubt=f"another version of them may have landed since; {_CHOOSE}")
            return self._done_by(latest)

        def counts(run_id: str, digest: str) -> bool:
            return digest == spec.digest and not (latest and self.records.is_later(latest.mark.run, run_id))

        doubt = ""
        for run_id, success in reversed(past.successes):
            if not counts(run_id, success.digest):
                continue
            if not success.committed and self._still_holds(run_id, past.versions):
                return Standing(run_id, success.message)
            doubt = doubt or self._doubt_about(run_id, success, [it for it in past.versions if it.mark.run == run_id])
        for unclear in (it for it in past.versions if it.stands is None and counts(it.mark.run, past.landings[it])):
            if unclear.arrival:
                doubt = doubt or f"they came in a squash, of which a part was reverted; {_CHOOSE}"
            elif unclear.mark.run not in self.records.runs:
                doubt = doubt or f"another clone's run did them, and no commit here clearly has their change; {_CHOOSE}"
        return Standing(doubt=doubt or ("" if past.versions else self._doubt_if_shallow(spec)))

    def done_among(self, specs: Iterable[TaskSpec]) -> dict[str, Standing]:
        return those_done({spec.id: self.standing(spec) for spec in specs})

    def runs_once(self, spec: TaskSpec) -> bool:
        """Whether to look for the task among what has landed. A command runs each time, unless it is one of many."""
        return not spec.done and (spec.is_agent or (spec.item is not None and self.repo is not None))

    def to_skip(self, specs: Sequence[TaskSpec], *, afresh: bool = False) -> dict[str, str]:
        """The final message of each of a new run's tasks that need not run, and of each one that they need besides."""
        wanted = list(filter(self.runs_once, specs))
        done = {} if afresh else self.done_among(wanted)
        # An answer, or a verdict that nothing needs changing, was about work that is now to be done again.
        to_run = {spec.id for spec in wanted} - done.keys()
        affected = reachable(to_run, graph.dependants_of(specs)) if done else ()
        messages = {name: it.message for name, it in done.items() if it.committed or name not in affected}
        return messages | self.needed_by(specs, {spec.id for spec in specs})

    def needed_by(self, specs: Iterable[TaskSpec], present: Collection[str]) -> dict[str, str]:
        """The final message of each dependency that is not `present`: an earlier task, whose spec is gone."""
        needers = {need: spec for spec in specs if not spec.done for need in spec.depends_on if need not in present}
        return {need: self._message_of_former(need, spec) for need, spec in needers.items()}

    def waiting_run(self) -> str | None:
        """The latest run that has paid-for work which is not here: unfinished, or checked and not applied."""
        for run_id, record in reversed(self.records.runs.items()):
            if run_id in self.records.disowned:
                continue
            if record.unfinished or (record.unapplied and not self._has_received(run_id)):
                return run_id
        return None

    def refuse_to_abandon_work(self, typed_folder: str) -> None:
        if not (run_id := self.waiting_run()):
            return
        folder = shlex.quote(typed_folder)
        resume = f"`tri dispatch {folder} --resume {run_id}` carries on"
        if self.records.runs[run_id].unfinished:
            raise Refusal(f"run {run_id} has unfinished work\n{resume}, and --force runs everything afresh")
        raise Refusal(
            f"run {run_id} has unapplied work\n{resume}, `tri apply --dir {folder} --run {run_id}` "
            "takes what is checked, and --force runs everything afresh"
        )

    # What git and the records say

    @cached_property
    def tris_commits(self) -> list[Commit]:
        return self.records.search(self.repo, self.head) if self.repo else []

    @cached_property
    def landings(self) -> list[Landing]:
        changes = self.records.with_changes_of(self._relevant_commits)
        if self.repo is None or not (changes or self._relevant_commits):
            return []
        return landings.find(self.repo, self.head, self._since, changes)

    @cached_property
    def _relevant_commits(self) -> list[Commit]:
        ids = {name for spec in self.specs for name in (spec.id, *spec.depends_on)}
        digests = {spec.digest for spec in self.specs}
        return [
            commit
            for commit in self.tris_commits
            if any(it.task in ids or it.digest in digests or it.run in self.records.runs for it in commit.marks)
        ]

    @cached_property
    def _since(self) -> list[str]:
        """A commit that is older than all that could matter, if there is one."""
        assert self.repo
        oldest = [*self.records.oldest_commits(), *(commit.parent for commit in self._relevant_commits[:1])]
        return self.repo.git.run("merge-base", "--octopus", self.head, *oldest, ok=None).stdout.decode().split()

    @cached_property
    def _pasts(self) -> dict[Name, Past]:
        commits = [(replace(it.mark, digest=digest), it) for it in self.landings if (digest := self._digest_of(it))]
        successes = [
            (Mark(run_id, name, it.digest, it.place if self.repo else ""), it)
            for run_id, name, it in self.records.successes()
        ]
        marks = [mark for mark, _ in (*commits, *successes)]
        root = self.repo.root if self.repo else self.folder
        lineage = Lineage(marks, self.specs, root, is_partial=self.is_partial)
        pasts: dict[Name, Past] = defaultdict(Past)
        for mark, landing in commits:
            for name in lineage.names_for(mark, is_from_here=self._is_from_here(mark)):
                pasts[name].landings[landing] = mark.digest
        for mark, success in successes:
            for name in lineage.names_for(mark, is_from_here=True):
                pasts[name].successes.append((mark.run, success))
        return pasts

    def _digest_of(self, landing: Landing) -> str | None:
        """Format 1's trailers lack it, so there the run's record tells, or else a spec of the same id and title."""
        assert self.repo
        mark, record = landing.mark, self.records.runs.get(landing.mark.run)
        if mark.digest:
            return mark.digest
        if record:
            return record.successes[mark.task].digest if mark.task in record.successes else "unknown"
        spec = next((spec for spec in self.specs if spec.id == mark.task), None)
        text = landing.commit.text_before(mark) if landing.commit else landing.change.subject
        if not spec or (one_line(spec.title, 200) or spec.id) not in (line.lstrip("* ") for line in text.splitlines()):
            return None
        if sum(other.place == spec.place for other in self.specs) > 1:
            return spec.digest  # only a file that holds no other task can tell whether it was edited since
        compare = "diff", "--quiet", "--diff-filter=M", landing.change.commit, "--", literal(places.file_of(spec.place))
        return "unknown" if self.repo.git.run(*compare, ok=None).returncode == 1 else spec.digest

    def _is_from_here(self, mark: Mark) -> bool:
        if mark.run in self.records.runs or not (self.repo and mark.place):
            return mark.run in self.records.runs
        return Path(os.path.normpath(self.repo.root / places.file_of(mark.place))).is_relative_to(self.folder)

    def _has_received(self, run_id: str) -> bool:
        """Whether all of a run's commits have come here, by tri's doing or the user's, even if they have left since."""
        record = self.records.runs[run_id]
        arrived = {it.mark for it in self.landings if it.mark.run == run_id and it.is_whole}
        last = {change.mark.task: change.mark for change in record.changes or ()}
        waiting = (name for name, it in record.successes.items() if it.committed and not it.undone)
        return all(last.get(name, Mark(run_id, name)) in arrived for name in waiting)

    def _done_by(self, landing: Landing) -> Standing:
        mark, record = landing.mark, self.records.runs.get(landing.mark.run)
        if record and mark.task in record.successes:
            return Standing(mark.run, record.successes[mark.task].message, committed=True)
        return Standing(mark.run, landing.commit.text_before(mark) if landing.commit else "", committed=True)

    def _still_holds(self, run_id: str, versions: list[Landing]) -> bool:
        """Whether the code that a task with no commit looked at is still here, with the task's own earlier versions."""
        record = self.records.runs[run_id]
        if self.repo is None or record.in_place:
            return False
        if record.base not in self._holding:
            self._holding[record.base] = history.adds_nothing(self.repo, record.base, self.head)
        fallen = {it.mark for it in versions if not it.stands and not self.records.is_later(it.mark.run, run_id)}
        then = landings.find(self.repo, record.base, self._since, self.records.changes()) if fallen else []
        has_lost_one = any(it.mark in fallen and (it.stands or it.mark.run == run_id) for it in then)
        return self._holding[record.base] and not has_lost_one

    def _message_of_former(self, task_id: str, needer: TaskSpec) -> str:
        named = [it for it in self.landings if it.mark.task == task_id and self._is_from_here(it.mark)]
        tag = places.tag_of(needer.place)
        if latest := _latest_standing([it for it in named if not it.mark.place or places.tag_of(it.mark.place) == tag]):
            return self._done_by(latest).message
        for run_id, record in reversed(self.records.runs.items()):
            success, is_unknowable = record.successes.get(task_id), self.repo is None or record.in_place
            if success and (is_unknowable or (not success.committed and self._still_holds(run_id, []))):
                return success.message
        raise Refusal(
            f"{needer.id} depends on {task_id}, whose spec is gone and whose work is not in this branch; "
            "put that spec back, or remove the dependency"
        )

    # Why there may be no telling

    def _doubt_about(self, run_id: str, success: Success, own: list[Landing]) -> str:
        """Why a success that is not known to stand may stand all the same."""
        record = self.records.runs[run_id]
        if run_id in self.records.disowned:
            return ""
        if record.in_place or self.repo is None:
            return (
                f"run {run_id} did them, and without commits tri cannot tell if that work is still here; "
                "--resume adds new specs to that run, and --force runs everything afresh"
            )
        if success.undone or success.is_revision or not success.committed or any(landing.arrival for landing in own):
            return ""
        tip = self.repo.shared_refs.get(record.branch or "")
        if record.branch and tip and not self.repo.is_ancestor(tip, self.head):
            return (
                f"run {run_id} delivered them to {short_name(record.branch)}, which HEAD lacks; "
                "merge that, give the same --branch, or use --force to run everything afresh"
            )
        if not own or any(landing.stands is None for landing in own):
            return f"run {run_id} landed them, but no commit here has their trailers or clearly their change; {_CHOOSE}"
        return ""

    def _doubt_if_shallow(self, spec: TaskSpec) -> str:
        if self.records.runs or spec.readonly or places.file_of(spec.place) not in self._older_than_history:
            return ""
        return (
            "this clone is shallow, and their specs are older than its history; "
            "run `git fetch --unshallow` (in GitHub Actions, `fetch-depth: 0`), or use --force to run everything afresh"
        )

    @cached_property
    def _older_than_history(self) -> set[str]:
        return history.files_at_cut(self.repo, self.head) if self.repo else set()
