"""`tri undo`: taking back a run, or a task and all that built on it, with new commits."""

from collections.abc import Collection, Iterable
from pathlib import Path

import networkx

from tri.core import controls
from tri.core.events import BranchRewritten, Undone
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Obstacle, Refusal
from tri.operations import offline
from tri.operations.control import whoami
from tri.operations.landed import Landed
from tri.operations.places import tag_of
from tri.operations.run_records import RunRecords, is_unfinished
from tri.runs import layout
from tri.runtime import recovery
from tri.runtime.run import Run
from tri.text import some
from tri.workspace import branches, history
from tri.workspace.git import GitError
from tri.workspace.history import Mark

_Work = tuple[str, str]  # what one run did for one task: the ids of both


def undo(folder: Path, task: str | None = None) -> str:
    with offline.reopened(folder) as run:
        state, logs = run.state, str(folder.parent)
        if state.config.in_place:
            raise Refusal(f"run {state.run_id} worked in place and made no commits, so tri cannot undo it")
        if state.has_unapplied_commits or is_unfinished(state):
            recovery.reconcile(run)
        records = RunRecords.read(logs, run.repo, at_hand=state)
        # The task may be an earlier run's, whose spec is gone.
        if task is not None and not any(name == task for _, name, _ in records.successes()):
            task = controls.find_task(state, task).id
        chosen = _choose(state, records, task)
        committed = {(run_id, name) for run_id, name in chosen if records.runs[run_id].successes[name].committed}
        ref, tip, marks = _find_marks(run, records, chosen, committed)
        reverted = _revert(run, records, marks, ref, tip)

        left_alone = committed - {(mark.run, mark.task) for mark in marks}
        undone = [work for work in chosen if work not in left_alone]
        names = dict.fromkeys(name for _, name in undone)
        _record_undone(run, names)
        if ref == state.ref:
            run.record(BranchRewritten(state.delivered(state.target), reverted, {}))
        recovery.tidy(run)
        for other_id in {run_id for run_id, _ in undone}.intersection(layout.run_ids(logs)) - {state.run_id}:
            with offline.opened(Path(logs, other_id)) as other:
                _record_undone(other, (name for run_id, name in undone if run_id == other_id))
        return f"undid {some(names)} on {branches.short_name(ref)}"


def _record_undone(run: Run, names: Iterable[str]) -> None:
    run.record(Undone(tuple(name for name in names if name in run.state.by_status[Status.SUCCESS]), whoami()))


def _choose(state: State, records: RunRecords, task_id: str | None) -> list[_Work]:
    """What was asked for, and all that builds on it in this and later runs."""
    tags = {tag_of(task.spec.place) for task in state.tasks.values()}
    built_on: networkx.DiGraph[_Work] = networkx.DiGraph()
    latest: dict[str, _Work] = {}  # by id; a later batch may use an id again
    asked: list[_Work] = []
    for run_id, record in records.runs.items():
        successes = {name: it for name, it in record.successes.items() if tag_of(it.place) in tags}
        latest |= {name: (run_id, name) for name, it in successes.items() if not it.is_revision}
        needs = [(name, it.needs) for name, it in successes.items()]
        if run_id == state.run_id:
            latest |= _renamed_in(state, records, latest)
            if task_id is None:
                asked = [(run_id, name) for name in successes]
            elif task_id in latest:
                asked = [latest[task_id]]
            # A task of this run that did nothing still passes a dependency on.
            needs += [(task.id, task.spec.depends_on) for task in state.tasks.values()]
        for name, needed in needs:
            work = latest.get(name, (run_id, name))
            built_on.add_edge(work, (run_id, name))  # a revision builds on what it revises
            built_on.add_edges_from((latest.get(need, (run_id, need)), work) for need in needed)
    if not asked and any(change.mark.task == task_id for change in records.others):
        raise Refusal(
            f"{task_id} was landed by a run that this folder has no record of, so its change cannot be told from "
            "yours; undo it where it ran, or use `git revert`"
        )
    if not asked:
        subject = task_id or f"run {state.run_id}"
        raise Refusal(f"nothing to undo: {subject} has not landed, or was undone already; --run names another run")
    reached = {work for layer in networkx.bfs_layers(built_on, asked) for work in layer}
    return [(run_id, name) for run_id, name, _ in records.successes() if (run_id, name) in reached]


def _renamed_in(state: State, records: RunRecords, latest: dict[str, _Work]) -> dict[str, _Work]:
    """The work of each task that the run skipped, where that had landed under another id."""
    digests = {(run_id, name): records.runs[run_id].successes[name].digest for run_id, name in latest.values()}
    by_digest = {digest: work for work, digest in digests.items()}
    return {
        task.id: by_digest[task.digest]
        for task in state.tasks.values()
        if task.id in state.earlier_messages and task.digest in by_digest
        if task.id not in latest or digests[latest[task.id]] != task.digest
    }


def _find_marks(
    run: Run, records: RunRecords, chosen: Collection[_Work], committed: set[_Work]
) -> tuple[str, str, list[Mark]]:
    """The branch that has the chosen work, its tip, and those of the work's marks that stand there, oldest first."""
    state, repo = run.state, run.repo
    is_waiting = state.has_unapplied_commits
    missing = committed
    for ref in [state.ref] if is_waiting else dict.fromkeys([repo.current_ref(), state.applied_to or state.target]):
        if not (tip := repo.resolve(ref)):
            continue
        landings = Landed(records, repo, tip, run.folder.parents[1]).landings
        found = [landing for landing in landings if (landing.mark.run, landing.mark.task) in chosen]
        arrived = {(it.mark.run, it.mark.task) for it in found if it.arrival and it.stands is not None}
        unclear = {(it.mark.run, it.mark.task) for it in found if it.stands is None} - arrived
        if missing := unclear or (set() if arrived else committed):
            continue
        standing = [landing for landing in found if landing.stands]
        if committed and not standing:
            raise Refusal(f"nothing to undo: {_names(committed)} was reverted already")
        delivered = state.delivered(state.applied_to)
        if is_waiting and standing and standing[0].arrival and repo.is_ancestor(standing[0].arrival.sha, delivered):
            raise Obstacle("nothing was undone: part of the run is applied and part is not; run `tri apply` first")
        return ref, tip, list(dict.fromkeys(landing.mark for landing in standing))
    raise Obstacle(f"nothing was undone: no commit here has the change of {_names(missing)}; revert it by hand")


def _revert(run: Run, records: RunRecords, marks: list[Mark], ref: str, tip: str) -> str:
    """The changes as tri made them. The commits that now have their trailers may hold the user's work too."""
    recorded = {change.mark: change for change in records.changes()}
    try:
        if unknown := [mark.task for mark in marks if mark not in recorded]:
            raise history.Collected(some(unknown))
        reverted = history.revert(run.repo, [recorded[mark] for mark in marks], tip)
        branches.fast_forward(run.repo, ref, tip, reverted)
    except history.Conflicted as clash:
        paths = some(clash.paths, 3)
        raise Obstacle(f"nothing was undone: {clash.name}'s lines in {paths} have changed; revert that first") from None
    except history.Collected as names:
        raise Obstacle(
            f"nothing was undone: git no longer has the commit that tri made for {names}, "
            "so that work cannot be told from yours; revert it by hand"
        ) from None
    except (GitError, branches.Blocked) as error:
        raise Obstacle(f"nothing was undone: {error}") from None
    return reverted


def _names(works: Iterable[_Work]) -> str:
    return some(sorted({name for _, name in works}))
