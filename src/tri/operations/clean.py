"""`tri clean`: clearing away runs and what they left. Work that exists nowhere else never goes unannounced."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from tri.attempt.host import Host
from tri.attempt.release import release_slots
from tri.attempt.worktree import tree_so_far
from tri.core.state import State
from tri.core.task import Status
from tri.core.values import Origin
from tri.errors import Refusal
from tri.operations.offline import relocated
from tri.operations.run_records import RunRecords, is_unfinished
from tri.runs import layout, lock
from tri.runs.claim import Claim
from tri.runtime.journal import Replay
from tri.runtime.orphans import has_live_jobs, stop_jobs, stop_orphans
from tri.runtime.run import host_for
from tri.runtime.stored_settings import settings_of
from tri.units import plural
from tri.workspace import branches, history, kept, landings, linked_worktrees, unlanded
from tri.workspace.pool import Pool
from tri.workspace.removal import remove_trees
from tri.workspace.repo import Repo


def clean(logs: str, keep: int, *, force: bool = False) -> list[str]:
    """Remove all but the newest runs. One with work that is neither applied nor failed stays, unless by force."""
    said, removed, pools = [], 0, set()
    with lock.FolderLock(logs):
        run_ids = layout.run_ids(logs)
        records = RunRecords.read(logs)
        for run_id in run_ids[: max(0, len(run_ids) - keep)]:
            replay = Replay(Path(logs, run_id)).to_end()
            if replay.has_begun:
                state, host = replay.state, _host_of(replay)
                repo = host.repo if host else None
                if (held := _work_held(state, repo)) and not force:
                    said.append(f"kept {run_id}: it has {held}; resume or apply it, or clean with --force")
                    continue
                records.note(replay.run, state, repo)
                records.write(logs, repo)
                stop_jobs(replay.run)
                if host:
                    said += _remove_from_git(host, state)
                    pools.add(host.pool)
            remove_trees([replay.run])
            removed += 1
        _repoint_latest(logs)
    if here := Repo.find(Path(logs).parent):
        pools.add(Pool.of(here))
        said += _refs_of_other_runs(here, run_ids)
    if slots := sum(pool.remove_idle() for pool in pools):
        said.append(f"removed {plural(slots, 'idle slot')}")
    return [*said, f"removed {plural(removed, 'run')}, kept {len(run_ids) - removed}"]


def supersede(claim: Claim, repo: Repo | None, *, forced: bool) -> Iterator[str]:
    """Before a new run: stop what earlier ones left running, and drop what they left that holds no work."""
    earlier = layout.run_ids(claim.logs)
    for run_id in earlier:
        folder = Path(claim.logs, run_id)
        if forced and has_live_jobs(folder):
            yield f"stopped the builders of run {run_id}"
        elif not (repo and (Pool.of(repo).has_run(run_id) or linked_worktrees.folder_of(repo, run_id).exists())):
            continue
        if not (replay := Replay(folder).to_end()).has_begun:
            continue
        state = replay.state
        if forced:
            stop_orphans(folder, state)
        if repo and not state.config.in_place and not _is_twin(replay, repo):
            if not state.count(Status.RUNNING):  # else its slots hold work that is in no commit
                unlanded.keep(repo, state)
                yield from release_slots(_host(replay, state.origin, repo), state.tip)
            _drop_branch_if_merged(repo, state)
    if repo and earlier and forced:
        for ref in repo.refs(*(f"refs/heads/tri/{run_id}" for run_id in earlier)):
            yield f"the earlier run's branch {branches.short_name(ref)} is kept"


def _host_of(replay: Replay) -> Host | None:
    """For the repository that the run's folder is in now, which after a `cp -a` or a `mv` is not the one it names."""
    try:
        origin, repo = relocated(replay.state, replay.run)
    except Refusal:  # the repository is gone
        return None
    return _host(replay, origin, repo) if repo and not _is_twin(replay, repo) else None


def _host(replay: Replay, origin: Origin, repo: Repo) -> Host:
    """With the secrets that the journal lacks, as `teardown` may need them."""
    return host_for(replay.run, replace(replay.state.config, settings=settings_of(replay.state)), origin, repo)


def _is_twin(replay: Replay, repo: Repo) -> bool:
    """Whether this is a copy of a run's folder whose original still uses the same repository, with its refs."""
    origin = replay.state.origin
    original = Path(origin.folder, layout.LOGS, replay.run.name)
    if not original.is_dir() or original.samefile(replay.run):
        return False
    theirs = Repo.find(Path(origin.root))
    return theirs is not None and theirs.common_dir == repo.common_dir


def _work_held(state: State, repo: Repo | None) -> str | None:
    if is_unfinished(state):
        return "unfinished work"
    if not state.has_unapplied_commits:
        return None
    if repo is None or not repo.resolve(state.tip):
        return "unapplied work in its bundle"
    return None if _is_merged(repo, state) or _is_copied(repo, state) else f"unapplied work on {state.branch}"


def _is_merged(repo: Repo, state: State) -> bool:
    """Whether the user has been given the very commits of the run's branch."""
    tip = repo.resolve(state.ref) or state.tip
    return tip in (state.base, *state.deliveries.values()) or repo.is_ancestor(tip, "HEAD")


def _is_copied(repo: Repo, state: State) -> bool:
    """Whether the user has picked, rebased or squashed all that is on the run's branch."""
    if repo.resolve(state.ref) not in (None, state.tip):
        return False
    commits = history.log(repo, state.tip, f"^{state.base}")
    changes = [commit.as_change(mark) for commit in commits for mark in commit.marks]
    arrived = {landing.mark for landing in landings.find(repo, "HEAD", [state.base], changes) if landing.is_whole}
    return all(commit.undoes or arrived.intersection(commit.marks) for commit in commits)


def _drop_branch_if_merged(repo: Repo, state: State) -> None:
    with contextlib.suppress(branches.Blocked):
        if _is_merged(repo, state) and not branches.checkout_of(repo, state.ref):
            repo.set_refs({state.ref: None})


def _remove_from_git(host: Host, state: State) -> Iterator[str]:
    """Yields the way back to each piece of work that goes."""
    repo = host.repo
    assert repo is not None
    _drop_branch_if_merged(repo, state)
    if repo.resolve(state.ref) and branches.checkout_of(repo, state.ref):
        raise Refusal(f"{state.branch} is checked out; switch to another branch, then clean again")
    linked_worktrees.follow_move(repo, state.run_id)
    host.pool.adopt_moved(state.run_id, state.first_base)
    for task in state.having(Status.RUNNING):
        attempt = task.attempt
        if tree := tree_so_far(host, attempt.slot, task.current_name, attempt.base):
            yield _dropped(f"the unfinished work of {task.id}", repo.commit(tree, attempt.base))
    warnings = release_slots(host, state.tip)
    if (set_aside := kept.folder_of(host.pool, state.run_id)).exists():
        yield f"removed {set_aside}, with the files of that run which did not land"
        remove_trees([set_aside])
    doomed = repo.refs(unlanded.prefix(state.run_id), state.ref)
    repo.set_refs(dict.fromkeys(doomed))
    named = {commit: ref for ref, commit in doomed.items() if not unlanded.is_held_ref(ref)}
    yield from (_dropped(ref, commit) for commit, ref in named.items())
    # The journal may know of work that no ref names, as a killed dispatcher makes none.
    for task in state.tasks.values():
        if (work := unlanded.unlanded(task)) and work.commit not in named and repo.resolve(work.commit):
            yield _dropped(f"the last commit of {task.id}", work.commit)
    yield from warnings


def _dropped(what: str, commit: str) -> str:
    return f"dropped {what}; until git collects it, `git branch NAME {commit[:12]}` brings it back"


def _refs_of_other_runs(repo: Repo, run_ids: Collection[str]) -> Iterator[str]:
    """They are only named: the run may be another task folder's, and may even be live."""
    for ref in repo.refs("refs/tri", "refs/heads/tri/[0-9]*"):
        run_id = ref.partition("/tri/")[2].partition("/")[0]
        if run_id not in run_ids:
            yield f"kept {ref}, whose run is not in this folder; if that was deleted, `git update-ref -d` drops it"


def _repoint_latest(logs: str) -> None:
    latest = Path(logs, layout.LATEST)
    if latest.is_symlink() and not latest.exists():
        latest.unlink()
        for run_id in layout.run_ids(logs)[-1:]:
            layout.link(run_id, str(latest))
