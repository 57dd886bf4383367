"""Listing runs, and clearing away what they left. Work that exists nowhere else never goes unannounced."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tri.attempt.release import release_slots
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Refusal
from tri.operations.ledger import Ledger, entry_for
from tri.runs import layout, lock
from tri.runs.claim import Claim
from tri.runtime.journal import Replay
from tri.runtime.orphans import has_live_jobs, stop_jobs, stop_orphans
from tri.runtime.run import host_for
from tri.text import some
from tri.units import plural
from tri.workspace import branches, history, linked_worktrees, unlanded
from tri.workspace.pool import Pool
from tri.workspace.removal import remove_trees
from tri.workspace.repo import Repo


def supersede(claim: Claim, repo: Repo | None, ledger: Ledger, *, forced: bool) -> Iterator[str]:
    """Before a new run: stop what earlier ones left running, and drop what they left that holds no work."""
    earlier = layout.run_ids(claim.logs)
    ledger.write(claim.logs)
    for run_id in earlier:
        folder = Path(claim.logs, run_id)
        if (repo and _may_have_slots(repo, run_id)) or (forced and has_live_jobs(folder)):
            yield from _wind_up(Replay(folder).to_end(), repo, forced=forced)
    if repo and earlier and forced:
        for ref in repo.refs(*(f"refs/heads/tri/{run_id}" for run_id in earlier)):
            yield f"the earlier run's branch {branches.short_name(ref)} is kept"


def _may_have_slots(repo: Repo, run_id: str) -> bool:
    return Pool.of(repo).has_run(run_id) or linked_worktrees.folder_of(repo, run_id).exists()


def _release_slots(repo: Repo, replay: Replay) -> list[str]:
    state = replay.state
    return release_slots(host_for(replay.run, state.config, state.origin, repo), state.tip)


def _wind_up(replay: Replay, repo: Repo | None, *, forced: bool) -> Iterator[str]:
    if not replay.has_begun:
        return
    state = replay.state
    if forced:
        if has_live_jobs(replay.run):
            yield f"stopped the builders of run {state.run_id}"
        stop_orphans(replay.run, state)
    if repo and not state.config.in_place:
        if not state.count(Status.RUNNING):  # else its trees hold work that is in no commit
            unlanded.keep(repo, state)
            yield from _release_slots(repo, replay)
        _drop_branch_if_merged(repo, state)


def clean(logs: str, keep: int, *, force: bool = False) -> list[str]:
    """Remove all but the newest runs. One with work that is neither applied nor failed stays, unless by force."""
    said, removed = [], 0
    with lock.FolderLock(logs):
        ledger, run_ids = Ledger.read(logs), layout.run_ids(logs)
        ledger.write(logs)
        for run_id in run_ids[: max(0, len(run_ids) - keep)]:
            replay = Replay(Path(logs, run_id)).to_end()
            if replay.has_begun:
                repo = _repository(replay.state)
                if (held := _work_held(replay.state, repo)) and not force:
                    said.append(f"kept {run_id}: it has {held}; resume or apply it, or clean with --force")
                    continue
                stop_jobs(replay.run)
                if repo:
                    said += _remove_from_git(repo, replay.state)
                    said += _release_slots(repo, replay)
                if held:
                    ledger.runs.pop(run_id, None)
                    ledger.write(logs)
            remove_trees([replay.run])
            removed += 1
        _repoint_latest(logs)
    return [*said, f"removed {plural(removed, 'run')}, kept {len(run_ids) - removed}"]


def _repository(state: State) -> Repo | None:
    root = Path(state.origin.root)
    return Repo.find(root) if root.is_dir() and not state.config.in_place else None


def _work_held(state: State, repo: Repo | None) -> str | None:
    if entry_for(state).unfinished:
        return "unfinished work"
    if repo is None:
        return "unapplied work in its bundle" if state.has_unapplied_commits else None
    if not state.has_unapplied_commits or _is_merged(repo, state):
        return None
    return f"unapplied work on {state.branch}"


def _is_merged(repo: Repo, state: State) -> bool:
    """Whether the user has all that is on the run's branch, by tri's doing or their own."""
    tip = repo.resolve(state.ref) or state.tip
    if tip in (state.base, *state.deliveries.values()) or repo.is_ancestor(tip, "HEAD"):
        return True
    picked = history.landed(repo, "HEAD", [state.first_base])
    committed = (task for task in state.tasks.values() if task.commit)
    return tip == state.tip and all((state.run_id, task.id) in picked for task in committed)


def _drop_branch_if_merged(repo: Repo, state: State) -> None:
    ref = state.ref
    with contextlib.suppress(branches.Blocked):
        if _is_merged(repo, state) and not branches.checkout_of(repo, ref):
            repo.set_refs({ref: None})


def _remove_from_git(repo: Repo, state: State) -> Iterator[str]:
    ref = state.ref
    _drop_branch_if_merged(repo, state)
    doomed = repo.refs(unlanded.prefix(state.run_id), ref)
    if ref in doomed and branches.checkout_of(repo, ref):
        raise Refusal(f"{state.branch} is checked out; switch to another branch, then clean again")
    if trees := [task.id for task in state.having(Status.RUNNING)]:
        yield f"run {state.run_id}: dropped the uncommitted work of {some(trees)}"
    for name, commit in doomed.items():
        if not unlanded.is_held_ref(name):
            yield f"dropped {name}; until git collects it, `git branch NAME {commit[:12]}` brings it back"
    repo.set_refs(dict.fromkeys(doomed))


def _repoint_latest(logs: str) -> None:
    latest = Path(logs, layout.LATEST)
    if latest.is_symlink() and not latest.exists():
        latest.unlink()
        for run_id in layout.run_ids(logs)[-1:]:
            layout.link(run_id, str(latest))
