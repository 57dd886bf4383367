"""Bringing the run's branch to the user's: by a fast-forward, after a replay if the user has moved on."""

import contextlib

from anyio import to_thread

from tri.core.events import Applied, BranchRewritten
from tri.core.task import Status
from tri.runtime.gate import Gate
from tri.runtime.run import Run
from tri.text import some
from tri.workspace import branches, history
from tri.workspace.branches import Blocked, short_name


async def deliver(run: Run, gate: Gate, target: str) -> None:
    """Raises Blocked, with nothing touched, if the work cannot be applied."""
    state, repo = run.state, run.repo
    while state.tip != state.delivered(target):  # the target may move again while a replay is gated
        current = await to_thread.run_sync(repo.resolve, target)
        if current is None and target == state.origin.target:
            raise Blocked(f"the branch {short_name(target)} no longer exists; name one with `tri apply --branch NAME`")
        if current is None and await to_thread.run_sync(_has_foreign_base, run):
            await _replay(run, gate, target, state.first_base, gated=True)
        elif current is None or await to_thread.run_sync(_is_behind, run, target, current):
            if failure := await gate.check(state.tip):
                raise Blocked(str(failure))
            with contextlib.suppress(branches.Moved):
                await to_thread.run_sync(branches.fast_forward, repo, target, current, state.tip)
                run.record(Applied(state.tip, target))
        elif await to_thread.run_sync(repo.is_ancestor, state.tip, current):
            run.record(Applied(state.tip, target))
        else:
            await _replay(run, gate, target, current, gated=True)


async def catch_up(run: Run, gate: Gate) -> None:
    """Let the tasks of a resumed run see what the user has committed since, such as a fix, if that goes cleanly.

    Raises Blocked if it does not, and the run cannot do without.
    """
    state, target, must = run.state, run.state.target, run.state.must_catch_up
    has_red_tip = state.has_unapplied_commits and state.config.gate and state.tip not in state.green
    if state.origin.protocol or not (state.count(Status.PENDING) or has_red_tip):
        return
    with contextlib.nullcontext() if must else contextlib.suppress(Blocked):
        await to_thread.run_sync(branches.checkout_of, run.repo, target)
        current = await to_thread.run_sync(run.repo.resolve, target)
        if current and not await to_thread.run_sync(_is_behind, run, target, current):
            await _replay(run, gate, target, current, gated=state.config.gates_each and not must)


def _has_foreign_base(run: Run) -> bool:
    """Whether the run's branch was last replayed on some other branch, whose commits a new one must not get."""
    state = run.state
    return state.base != state.first_base and not run.repo.is_ancestor(state.base, state.origin.target)


def _is_behind(run: Run, target: str, current: str) -> bool:
    """Whether a fast-forward adds the run's commits and no others: those that the user has dropped stay dropped."""
    state, repo = run.state, run.repo
    if current == state.delivered(target):
        return True
    elsewhere = target != state.origin.target
    return repo.is_ancestor(current, state.tip) and (elsewhere or repo.is_ancestor(state.delivered(target), current))


async def _replay(run: Run, gate: Gate, target: str, onto: str, *, gated: bool) -> None:
    rewritten = await to_thread.run_sync(_copy_commits, run, target, onto)
    if gated and (failure := await gate.check(rewritten.tip)):
        raise Blocked(f"together with your new commits, {failure}")
    ref = run.state.ref
    if await to_thread.run_sync(branches.checkout_of, run.repo, ref):
        raise Blocked(f"{run.state.branch} is checked out; switch to another branch")
    run.record(rewritten)
    await to_thread.run_sync(run.repo.set_refs, {ref: rewritten.tip})


def _copy_commits(run: Run, target: str, onto: str) -> BranchRewritten:
    state, repo = run.state, run.repo
    # The user may have picked or rebased some of them by hand.
    theirs = {commit.identity for commit in history.log(repo, "--grep=Tri-Run: ", onto, f"^{state.tip}")}
    ours = history.log(repo, "--first-parent", state.tip, f"^{state.delivered(target)}", f"^{onto}")
    commits = [commit for commit in ours if commit.identity not in theirs]
    try:
        copies = history.replay(repo, commits, onto)
    except history.Conflicted as clash:
        name = clash.commit.task_of(state.run_id) or clash.commit.sha[:8]
        raise Blocked(
            f"{name} conflicts with your new commits in {some(clash.paths, 3)}; merge {state.branch} by hand"
        ) from None
    by_task = {task: copies[commit.sha] for commit in commits if (task := commit.task_of(state.run_id))}
    return BranchRewritten(onto, copies[commits[-1].sha] if commits else onto, by_task)
