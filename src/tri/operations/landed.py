"""The one answer to whether a task is done already: from git first, and then from the records of earlier runs."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from tri.core import graph
from tri.errors import Refusal
from tri.frozen import Frozen
from tri.operations import places
from tri.operations.lineage import Lineage
from tri.operations.run_records import RunRecords, Success
from tri.specs.load import load_plan
from tri.specs.model import Plan, TaskSpec
from tri.text import some
from tri.workspace import history, landings
from tri.workspace.branches import short_name
from tri.workspace.history import Mark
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


class Landed:
    """What the commit `head` has of the tasks of one folder. With no repository, only the records can tell."""

    def __init__(self, records: RunRecords, repo: Repo | None, head: str, folder: Path) -> None:
        self.records, self.repo, self.head = records, repo, head
        self.lineage = Lineage(records, repo, head, folder)
        self._holding: dict[str, bool] = {}

    def load_plan(
        self,
        path: Path,
        project: Path,
        format: str | None,
        only: Sequence[str],
        sample: int | None = None,
        known: Collection[str] = (),
    ) -> Plan:
        """The plan that will be asked about. Its specs may depend on `known` ids, and on the folder's earlier tasks."""
        known, files = {*known, *self.lineage.earlier_ids()}, partial(places.committed_files, project, self.head)
        plan = load_plan(path, format=format, only=only, sample=sample, known=known, tracked_files=files)
        if self.repo:
            plan = replace(plan, tasks=places.placed(plan.tasks, plan.folder, self.repo.root, plan.tag))
        self.lineage.specs, self.lineage.is_partial = plan.tasks, bool(plan.only)
        return plan

    def standing(self, spec: TaskSpec) -> Standing:
        versions = [landing for landing in self.lineage.landings_of(spec) if not landing.mark.revision]
        latest = _latest_standing(versions)
        if latest and self.lineage.digest_of(latest, spec) == spec.digest:
            return self._done_by(latest)

        def is_outdated(run_id: str) -> bool:
            return latest is not None and self.records.is_later(latest.mark.run, run_id)

        doubt = ""
        for run_id, success in reversed(self.lineage.successes_of(spec)):
            if is_outdated(run_id):
                break
            record = self.records.runs[run_id]
            if not (success.committed or record.in_place) and self._still_holds(run_id, versions):
                return Standing(run_id, success.message)
            if run_id not in self.records.disowned:
                own = [landing for landing in versions if landing.mark.run == run_id]
                doubt = doubt or self._doubt_about(run_id, success, own)
        for landing in versions:
            is_unclear = landing.stands is None and landing.commit and not is_outdated(landing.mark.run)
            if is_unclear and self.lineage.digest_of(landing, spec) == spec.digest:
                doubt = doubt or f"a squash holds both their commits and reverts of them; {_CHOOSE}"
        return Standing(doubt=doubt or ("" if versions else self._doubt_if_shallow(spec)))

    def done_among(self, specs: Iterable[TaskSpec]) -> dict[str, Standing]:
        """Raises a Refusal if there is no telling for some of them."""
        standings = {spec.id: self.standing(spec) for spec in specs}
        if doubt := next((standing.doubt for standing in standings.values() if standing.doubt), None):
            unclear = (task_id for task_id, standing in standings.items() if standing.doubt == doubt)
            raise Refusal(f"cannot tell whether these have landed: {some(unclear)}\n{doubt}")
        return {task_id: standing for task_id, standing in standings.items() if standing.is_done}

    def runs_once(self, spec: TaskSpec) -> bool:
        """Whether to look for the task among what has landed. A command runs each time, unless it is one of many."""
        return not spec.done and (spec.is_agent or (spec.item is not None and self.repo is not None))

    def to_skip(self, specs: Sequence[TaskSpec], *, afresh: bool = False) -> dict[str, str]:
        """The final message of each of a new run's tasks that need not run, and of each one that they need besides."""
        wanted = list(filter(self.runs_once, specs))
        done = {} if afresh else self.done_among(wanted)
        # An answer, or a verdict that nothing needs changing, was about work that is now to be done again.
        to_run = {spec.id for spec in wanted} - done.keys()
        affected = graph.reachable(to_run, graph.dependants_of(specs)) if done else set()
        messages = {name: it.message for name, it in done.items() if it.committed or name not in affected}
        return messages | self.needed_by(specs, {spec.id for spec in specs})

    def needed_by(self, specs: Iterable[TaskSpec], present: Collection[str]) -> dict[str, str]:
        """The final message of each dependency that is not `present`: an earlier task, whose spec is gone."""
        needers = {need: spec for spec in specs if not spec.done for need in spec.depends_on if need not in present}
        messages = {}
        for need, spec in needers.items():
            message = self._message_of_former(need, places.tag_of(spec.place))
            if message is None:
                raise Refusal(
                    f"{spec.id} depends on {need}, whose spec is gone and whose work is not in this branch; "
                    "put that spec back, or remove the dependency"
                )
            messages[need] = message
        return messages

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

    def _has_received(self, run_id: str) -> bool:
        """Whether all of a run's commits have come here, by tri's doing or the user's, even if they have left since."""
        record = self.records.runs[run_id]
        arrived = {it.mark for it in self.lineage.landings if it.mark.run == run_id and it.arrival}
        last = {change.mark.task: change.mark for change in record.changes or ()}
        waiting = (name for name, it in record.successes.items() if it.committed and not it.undone)
        return all(last.get(name) in arrived or Mark(run_id, name) in arrived for name in waiting)

    def _done_by(self, landing: Landing) -> Standing:
        mark, record = landing.mark, self.records.runs.get(landing.mark.run)
        if record and mark.task in record.successes:
            return Standing(mark.run, record.successes[mark.task].message, committed=True)
        return Standing(mark.run, landing.commit.text_before(mark) if landing.commit else "", committed=True)

    def _still_holds(self, run_id: str, versions: list[Landing]) -> bool:
        """Whether the code that a task with no commit looked at is still here."""
        if not (self.repo and self._has_base_of(run_id)):
            return False
        fallen = {it.mark for it in versions if not it.stands and not self.records.is_later(it.mark.run, run_id)}
        if not fallen:
            return True
        then = landings.find(self.repo, self.records.runs[run_id].base, self.lineage.since, self.records.changes())
        return not any(it.mark in fallen and (it.stands or it.mark.run == run_id) for it in then)

    def _has_base_of(self, run_id: str) -> bool:
        base = self.records.runs[run_id].base
        if base not in self._holding:
            self._holding[base] = bool(self.repo and history.adds_nothing(self.repo, base, self.head))
        return self._holding[base]

    def _doubt_about(self, run_id: str, success: Success, own: list[Landing]) -> str:
        """Why a success that is not known to stand may stand all the same."""
        record = self.records.runs[run_id]
        if record.in_place or self.repo is None:
            return (
                f"run {run_id} did them, and without commits tri cannot tell if that work is still here; "
                "--resume adds new specs to that run, and --force runs everything afresh"
            )
        if success.undone or success.is_revision or not success.committed or any(landing.arrival for landing in own):
            return ""
        tip = self._branches.get(record.branch or "")
        if record.branch and tip and not self.repo.is_ancestor(tip, self.head):
            return (
                f"run {run_id} delivered them to {short_name(record.branch)}, which HEAD lacks; "
                "merge that, give the same --branch, or use --force to run everything afresh"
            )
        if not own or any(landing.stands is None for landing in own):
            return f"run {run_id} landed them, but no commit here has their trailers or clearly their change; {_CHOOSE}"
        return ""

    def _doubt_if_shallow(self, spec: TaskSpec) -> str:
        if self.records.runs or spec.readonly or places.file_of(spec.place) not in self.lineage.older_than_history:
            return ""
        return (
            "this clone is shallow, and their specs are older than its history; "
            "run `git fetch --unshallow` (in GitHub Actions, `fetch-depth: 0`), or use --force to run everything afresh"
        )

    def _message_of_former(self, task_id: str, tag: str) -> str | None:
        """None unless some earlier task of the folder that had this id still stands."""
        if latest := _latest_standing(self.lineage.landings_named(task_id, tag)):
            return self._done_by(latest).message
        for run_id, success in reversed(self.lineage.successes.get(task_id, [])):
            if self.repo is None or self.records.runs[run_id].in_place:
                return success.message
            if not success.committed and self._has_base_of(run_id):
                return success.message
        return None

    @cached_property
    def _branches(self) -> dict[str, str]:
        return self.repo.refs("refs/heads") if self.repo else {}


def _latest_standing(found: Sequence[Landing]) -> Landing | None:
    """The one that came last. Of several that came in one squash, the one that was made last."""
    standing = [landing for landing in reversed(found) if landing.stands]
    return max(standing, key=lambda landing: landing.arrival.position if landing.arrival else 0, default=None)
