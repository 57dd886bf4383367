"""Delivery's work in git: copying the run's commits onto the user's new ones, and fast-forwarding their branch."""

from anyio import to_thread

from tri.core.actions import Apply, ProposeRebase
from tri.core.events import Applied, ApplyBlocked, BranchRewritten, RebaseProposed
from tri.runtime.run import Run
from tri.text import some
from tri.workspace import branches, history, landings
from tri.workspace.branches import Blocked, short_name


async def perform(run: Run, action: ProposeRebase | BranchRewritten | Apply) -> None:
    try:
        match action:
            case ProposeRebase():
                run.record(RebaseProposed(await to_thread.run_sync(_rebase_if_needed, run, action.target)))
            case BranchRewritten():
                await _adopt(run, action)
            case Apply():
                run.record(await to_thread.run_sync(_apply, run, action.target))
    except branches.Moved:
        pass  # the user committed at that very moment, and the core will ask again
    except Blocked as obstacle:
        run.record(ApplyBlocked(str(obstacle)))


def _apply(run: Run, target: str) -> Applied | RebaseProposed:
    state, repo = run.state, run.repo
    current = repo.resolve(target)
    if current is None and target == state.origin.target:
        raise Blocked(f"the branch {short_name(target)} no longer exists; name one with `tri apply --branch NAME`")
    if current is None and _has_foreign_base(run):
        return RebaseProposed(_copy_commits(run, target, state.first_base))
    if current is None or _is_behind(run, target, current):
        branches.fast_forward(repo, target, current, state.tip)
    elif not repo.is_ancestor(state.tip, current):
        return RebaseProposed(_copy_commits(run, target, current))
    return Applied(state.tip, target)


def _rebase_if_needed(run: Run, target: str) -> BranchRewritten | None:
    branches.checkout_of(run.repo, target)  # raises Blocked if the user is in the middle of rebasing it
    current = run.repo.resolve(target)
    if current is None or _is_behind(run, target, current):
        return None
    return _copy_commits(run, target, current)


async def _adopt(run: Run, rewrite: BranchRewritten) -> None:
    ref = run.state.ref
    if await to_thread.run_sync(branches.checkout_of, run.repo, ref):
        raise Blocked(f"{run.state.branch} is checked out; switch to another branch")
    run.record(rewrite)
    await to_thread.run_sync(run.repo.set_refs, {ref: rewrite.tip})


def _has_foreign_base(run: Run) -> bool:
    """Whether the run's branch was last rebased on some other branch, whose commits a new one must not get."""
    state = run.state
    return state.base != state.first_base and not run.repo.is_ancestor(state.base, state.origin.target)


def _is_behind(run: Run, target: str, current: str) -> bool:
    """Whether a fast-forward adds the run's commits and no others: those that the user has dropped stay dropped."""
    state, repo = run.state, run.repo
    if current == state.delivered(target):
        return True
    elsewhere = target != state.origin.target
    return repo.is_ancestor(current, state.tip) and (elsewhere or repo.is_ancestor(state.delivered(target), current))


def _copy_commits(run: Run, target: str, onto: str) -> BranchRewritten:
    state, repo = run.state, run.repo
    # The user may have picked, rebased or squashed some of them by hand.
    theirs = {commit.identity for commit in history.log(repo, history.WITH_TRAILERS, onto, f"^{state.tip}")}
    ours = history.log(repo, "--first-parent", state.tip, f"^{state.delivered(target)}", f"^{onto}")
    found = landings.find(repo, onto, [state.tip], [it.as_change(mark) for it in ours for mark in it.marks])
    # A task that they picked and then took out again is delivered once more, unless the run has undone it too.
    settled = {it.mark for it in found if it.stands is not False}.union(*(commit.undoes for commit in ours))
    commits = [commit for commit in ours if commit.identity not in theirs or not settled.issuperset(commit.marks)]
    received = {landing.change.commit for landing in found if landing.stands and landing.is_whole}
    try:
        copies = history.rebase(repo, commits, onto, received)
    except history.Conflicted as clash:
        raise Blocked(
            f"{clash.name} conflicts with your new commits in {some(clash.paths, 3)}; merge {state.branch} by hand"
        ) from None
    copied = [commit for commit in commits if commit.sha in copies]
    by_task = {task: copies[commit.sha] for commit in copied if (task := commit.task_of(state.run_id))}
    return BranchRewritten(onto, copies[copied[-1].sha] if copied else onto, by_task)
