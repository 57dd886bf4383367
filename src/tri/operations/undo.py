"""`tri undo`: taking back a run, or a task and all that built on it, with new commits."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import networkx

from tri.core import controls
from tri.core.events import BranchRewritten, Undone
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Obstacle, Refusal
from tri.operations import offline, places
from tri.operations.control import whoami
from tri.operations.lineage import Lineage
from tri.operations.run_records import RunRecords, is_unfinished
from tri.runs import layout
from tri.runtime import recovery
from tri.runtime.run import Run
from tri.text import some
from tri.workspace import branches, history
from tri.workspace.branches import Blocked, short_name
from tri.workspace.git import GitError
from tri.workspace.history import Change


class _Work(NamedTuple):
    """What one run did for one task."""

    run: str
    task: str


def undo(folder: Path, task: str | None = None) -> str:
    with offline.reopened(folder) as run:
        state, logs = run.state, str(folder.parent)
        if state.config.in_place:
            raise Refusal(f"run {state.run_id} worked in place and made no commits, so tri cannot undo it")
        if state.has_unapplied_commits or is_unfinished(state):
            recovery.reconcile(run)
        records = RunRecords.read(logs, run.repo)
        # The task may be an earlier run's, whose spec is gone.
        if task is not None and not any(name == task for _, name, _ in records.successes()):
            task = controls.find_task(state, task).id
        chosen = _choose(state, records, task)
        ref, tip, changes = _find_changes(run, records, chosen)
        reverted = _revert(run, changes, ref, tip)

        taken = {_Work(change.mark.run, change.mark.task) for change in changes}
        undone = [it for it in chosen if it in taken or not records.runs[it.run].successes[it.task].committed]
        names = dict.fromkeys(work.task for work in undone)
        _record_undone(run, names)
        if ref == state.ref:
            run.record(BranchRewritten(state.delivered(state.target), reverted, {}))
        recovery.tidy(run)
        for run_id in {work.run for work in undone}.intersection(layout.run_ids(logs)) - {state.run_id}:
            with offline.opened(Path(logs, run_id)) as other:
                _record_undone(other, (work.task for work in undone if work.run == run_id))
        return f"undid {some(names)} on {short_name(ref)}"


def _record_undone(run: Run, names: Iterable[str]) -> None:
    run.record(Undone(tuple(name for name in names if name in run.state.by_status[Status.SUCCESS]), whoami()))


def _choose(state: State, records: RunRecords, task_id: str | None) -> list[_Work]:
    """What was asked for, and all that builds on it in this and later runs."""
    ids = _Ids(records, state)
    done = [_Work(run_id, name) for run_id, name, _ in records.successes()]
    if task_id is None:
        asked = [work for work in done if work.run == state.run_id]
    else:
        place = state.tasks[task_id].spec.place if task_id in state.tasks else ""
        meant = ids.meaning(task_id, state.run_id, place)
        asked = [work for work in done if work == meant and not records.runs[work.run].successes[work.task].is_revision]
        if not asked and any(change.mark.task == task_id for change in records.others):
            raise Refusal(
                f"{task_id} was landed by a run that this folder has no record of, so its change cannot be told from "
                "yours; undo it where it ran, or use `git revert`"
            )
    if not asked:
        raise Refusal(f"nothing to undo: {task_id or 'run ' + state.run_id} has not landed, or was undone already")

    needs = [(run_id, name, it.place, it.needs) for run_id, name, it in records.successes()]
    # A task of this run that did nothing still passes a dependency on.
    needs += [(state.run_id, it.id, it.spec.place, it.spec.depends_on) for it in state.tasks.values()]
    built_on: networkx.DiGraph[_Work] = networkx.DiGraph()
    for run_id, name, place, needed in needs:
        work = ids.meaning(name, run_id, place)
        built_on.add_edge(work, _Work(run_id, name))  # a revision builds on what it revises
        built_on.add_edges_from((ids.meaning(need, run_id, place), work) for need in needed)
    reached = {work for layer in networkx.bfs_layers(built_on, asked) for work in layer}
    return [work for work in done if work in reached]


class _Ids:
    """A later batch may use an id again, so an id means the latest work that had it at the time."""

    def __init__(self, records: RunRecords, state: State) -> None:
        self._age = {run_id: age for age, run_id in enumerate(records.runs)}
        self._uses: dict[str, list[tuple[str, str]]] = defaultdict(list)  # by id, each run and place, oldest first
        by_digest: dict[str, dict[str, _Work]] = defaultdict(dict)  # and then by id, the latest
        for run_id, name, success in records.successes():
            if not success.is_revision:
                self._uses[name].append((run_id, success.place))
                by_digest[success.digest][name] = _Work(run_id, name)
        self._renamed: dict[_Work, _Work] = {}  # the tasks that this run skipped, as they had landed under other ids
        for task in state.tasks.values():
            alike = by_digest.get(task.digest)
            if task.id in state.earlier_messages and alike and task.id not in alike:
                self._renamed[_Work(state.run_id, task.id)] = [*alike.values()][-1]

    def meaning(self, name: str, run_id: str, beside: str) -> _Work:
        """What an id meant in a run, to a spec at the place `beside`."""
        if renamed := self._renamed.get(_Work(run_id, name)):
            return renamed
        for used_by, place in reversed(self._uses[name]):
            has_same_tag = not (place and beside) or places.tag_of(place) == places.tag_of(beside)
            if has_same_tag and self._age[used_by] <= self._age[run_id]:
                return _Work(used_by, name)
        return _Work(run_id, name)


def _find_changes(run: Run, records: RunRecords, chosen: Collection[_Work]) -> tuple[str, str, list[Change]]:
    """The branch that has the chosen work, its tip, and those of the work's changes that stand there, oldest first."""
    state, repo = run.state, run.repo
    wanted = {work for work in chosen if records.runs[work.run].successes[work.task].committed}
    is_waiting = state.has_unapplied_commits
    refs = [state.ref] if is_waiting else dict.fromkeys([repo.current_ref(), state.applied_to or state.target])
    missing = wanted
    for ref in refs:
        if not (tip := repo.resolve(ref)):
            continue
        landings = Lineage(records, repo, tip, run.folder.parents[1]).landings
        found = [landing for landing in landings if (landing.mark.run, landing.mark.task) in chosen]
        arrived = {_Work(it.mark.run, it.mark.task) for it in found if it.arrival and it.stands is not None}
        unclear = {_Work(it.mark.run, it.mark.task) for it in found if it.stands is None} - arrived
        missing = unclear or (set() if arrived else wanted)
        if missing:
            continue
        standing = [landing for landing in found if landing.stands]
        if wanted and not standing:
            raise Refusal(f"nothing to undo: {_names(wanted)} was reverted already")
        delivered = state.delivered(state.applied_to)
        if is_waiting and standing and standing[0].arrival and repo.is_ancestor(standing[0].arrival.sha, delivered):
            raise Obstacle("nothing was undone: part of the run is applied and part is not; run `tri apply` first")
        return ref, tip, _own_changes(records, [landing.mark for landing in standing])
    raise Obstacle(f"nothing was undone: no commit here has the change of {_names(missing)}; revert it by hand")


def _own_changes(records: RunRecords, marks: list[history.Mark]) -> list[Change]:
    """As tri made them. The commits that now have their trailers may hold the user's work too."""
    recorded = {history.Mark(it.mark.run, it.mark.task): it for it in records.changes()}  # as format 1 names them
    recorded |= {change.mark: change for change in records.changes()}
    if unknown := [_Work(mark.run, mark.task) for mark in marks if mark not in recorded]:
        raise Obstacle(_cannot_tell_apart(_names(unknown)))
    return list({recorded[mark].mark: recorded[mark] for mark in marks}.values())


def _revert(run: Run, changes: list[Change], ref: str, tip: str) -> str:
    try:
        reverted = history.revert(run.repo, changes, tip)
    except history.Conflicted as clash:
        paths = some(clash.paths, 3)
        raise Obstacle(f"nothing was undone: {clash.name}'s lines in {paths} have changed; revert that first") from None
    except history.Collected as gone:
        raise Obstacle(_cannot_tell_apart(gone.name)) from None
    except GitError as error:
        raise Obstacle(f"nothing was undone: {error}") from None
    try:
        branches.fast_forward(run.repo, ref, tip, reverted)
    except Blocked as obstacle:
        raise Obstacle(f"nothing was undone: {obstacle}") from None
    return reverted


def _cannot_tell_apart(names: str) -> str:
    return (
        f"nothing was undone: git no longer has the commit that tri made for {names}, "
        "so that work cannot be told from yours; revert it by hand"
    )


def _names(works: Iterable[_Work]) -> str:
    return some(sorted({work.task for work in works}))
