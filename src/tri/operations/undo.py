"""`tri undo`: taking back a run, or a task and all that built on it, with new commits."""

from collections.abc import Iterable
from pathlib import Path

from tri.core import controls, graph
from tri.core.events import BranchRewritten, Undone
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Obstacle, Refusal
from tri.operations import offline
from tri.operations.control import whoami
from tri.operations.ledger import Ledger, entry_for
from tri.runs import layout
from tri.runtime import recovery
from tri.runtime.run import Run
from tri.text import some
from tri.workspace import branches, history
from tri.workspace.branches import Blocked, short_name


def undo(folder: Path, task: str | None = None) -> str:
    with offline.reopened(folder) as run:
        state, logs = run.state, str(folder.parent)
        if state.config.in_place:
            raise Refusal(f"run {state.run_id} worked in place and made no commits, so tri cannot undo it")
        if state.has_unapplied_commits or entry_for(state).unfinished:
            recovery.reconcile(run)
        ledger = Ledger.read(logs)
        ledger.runs[state.run_id] = entry_for(state)
        chosen = _chosen(state, ledger, controls.find_task(state, task).id if task is not None else None)
        ref, tip, commits = _find(run, ledger, chosen)
        try:
            reverted = history.revert(run.repo, commits, tip)
            branches.fast_forward(run.repo, ref, tip, reverted)
        except history.Conflicted as clash:
            name, paths = clash.commit.trailers()[0][1], some(clash.paths, 3)
            raise Obstacle(
                f"nothing was undone: later commits changed {name}'s lines in {paths}; revert those first"
            ) from None
        except Blocked as obstacle:
            raise Obstacle(f"nothing was undone: {obstacle}") from None
        taken = {key for commit in commits for key in commit.trailers()}
        chosen = [key for key in chosen if key in taken or not ledger.runs[key[0]].successes[key[1]].committed]
        names = dict.fromkeys(task_id for _, task_id in chosen)
        _mark(run, names)
        if ref == state.ref:
            run.record(BranchRewritten(state.delivered(state.target), reverted, {}))
        recovery.tidy(run)
        for run_id in ({run_id for run_id, _ in chosen} - {state.run_id}).intersection(layout.run_ids(logs)):
            with offline.opened(Path(logs, run_id)) as other:
                _mark(other, (task_id for of_run, task_id in chosen if of_run == run_id))
        return f"undid {some(names)} on {short_name(ref)}"


def _mark(run: Run, names: Iterable[str]) -> None:
    run.record(Undone(tuple(name for name in names if name in run.state.by_status[Status.SUCCESS]), whoami()))


def _chosen(state: State, ledger: Ledger, task_id: str | None) -> list[tuple[str, str]]:
    """The (run, task) pairs to take back: those asked for, and their dependants in this and later runs."""
    successes = {(run_id, task): success for run_id, task, success in ledger.successes()}
    age = {run_id: position for position, run_id in enumerate(ledger.runs)}
    if task_id:
        asked = [key for key in successes if key[1] == task_id and age[key[0]] <= age[state.run_id]][-1:]
    else:
        asked = [key for key in successes if key[0] == state.run_id]
    if not asked:
        raise Refusal(f"nothing to undo: {task_id or 'run ' + state.run_id} has not landed, or was undone already")
    dependants = graph.dependants_of(task.spec for task in state.tasks.values())
    for (_, task), success in successes.items():
        for need in success.needs:
            dependants.setdefault(need, []).append(task)
    roots = {task for _, task in asked}
    downstream = graph.reachable(roots, dependants) - roots
    return [*asked, *(key for key in successes if key[1] in downstream and age[key[0]] >= age[asked[0][0]])]


def _find(run: Run, ledger: Ledger, chosen: list[tuple[str, str]]) -> tuple[str, str, list[history.Commit]]:
    """The branch that has the chosen tasks' commits, its tip, and those of them that stand, oldest first."""
    state, repo = run.state, run.repo
    wanted = {key for key in chosen if ledger.runs[key[0]].successes[key[1]].committed}
    own = [state.ref] if state.has_unapplied_commits else []
    for ref in own or dict.fromkeys([repo.current_ref(), state.applied_to or state.target]):
        tip = repo.resolve(ref)
        found = history.landed(repo, tip, [ledger.runs[chosen[0][0]].base]) if tip else {}
        if tip and wanted <= found.keys():
            commits = sorted({commit for key in wanted for commit in found[key]}, key=lambda commit: commit.position)
            if wanted and not commits:
                raise Refusal(f"nothing to undo: {some(sorted(task for _, task in wanted))} was reverted already")
            if own and commits and repo.is_ancestor(commits[0].sha, state.delivered(state.applied_to)):
                raise Obstacle("nothing was undone: part of the run is applied and part is not; run `tri apply` first")
            if any(not wanted.issuperset(commit.trailers()) for commit in commits):
                raise Obstacle("nothing was undone: that work was squashed with other tasks'; revert it by hand")
            return ref, tip, commits
    missing = some(sorted(task for _, task in wanted - found.keys()))
    raise Obstacle(f"nothing was undone: no commit here has the trailers of {missing}; revert it by hand")
