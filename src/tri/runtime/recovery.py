"""Squaring a journal with git and with the machine, before a run goes on and after it ends."""

import contextlib

from tri.attempt.leaks import leak_in
from tri.attempt.release import release_slots
from tri.attempt.worktree import tree_so_far
from tri.core.events import Applied, AttemptEnded, Landed, Noted, WorkLost
from tri.core.failures import Failure, Kind
from tri.core.task import Status, Task
from tri.core.values import Outcome, Verdict, Work
from tri.errors import Refusal
from tri.runs import layout
from tri.runtime import passed_gate
from tri.runtime.orphans import stop_orphans
from tri.runtime.run import Run
from tri.text import some
from tri.workspace import branches, history, linked_worktrees, unlanded
from tri.workspace.git import GitError


def reconcile(run: Run) -> None:
    """Bring the journal up to date with git. The branch moves before the journal says so, so git has the last word."""
    state = run.state
    linked_worktrees.follow_move(run.repo, state.run_id)
    run.host.pool.adopt_moved(state.run_id, state.first_base)
    run.host.pool.reserve(state.run_id, state.first_base, run.folder)
    _find_commits(run)
    branch_tip = run.repo.resolve(state.ref)
    _note_landings(run, branch_tip)
    if branch_tip != state.tip:
        _put_branch_back(run, branch_tip)
    if state.has_unapplied_commits and not state.config.branch:
        _note_merge_by_hand(run)


def _find_commits(run: Run) -> None:
    """Another clone gets the run's commits from its bundle. Work that is not to be found starts afresh."""
    state, repo = run.state, run.repo
    if (run.folder / layout.BUNDLE).exists():
        with contextlib.suppress(GitError):  # what matters is whether the commits are here, which is asked next
            unlanded.read_bundle(repo, run.folder / layout.BUNDLE)
    commits = {
        task.id: {work.commit for work in (unlanded.unlanded(task), unlanded.blocked(task)) if work}
        for task in state.tasks.values()
    }
    answers = repo.git("cat-file", "--batch-check", stdin="\n".join({state.tip}.union(*commits.values())))
    missing = {line.split()[0] for line in answers.splitlines() if line.endswith(" missing")}
    if state.tip in missing and not (state.has_unapplied_commits or any(commits.values())):
        raise Refusal(
            f"run {state.run_id} has no work waiting, and {repo.root} lacks its commits, as after a squash; "
            "dispatch without --resume, which skips what is done"
        )
    if state.tip in missing:
        raise Refusal(
            f"{repo.root} lacks commits of run {state.run_id}, which grew from {state.base[:12]}; fetch that commit "
            "(`git fetch --unshallow`), name the right repository with --cwd, or start afresh with --force"
        )
    if lost := tuple(task_id for task_id, own in commits.items() if own & missing):
        run.record(WorkLost(lost))
        run.record(Noted(f"this repository lacks the unlanded work of {some(lost)}, which starts afresh"))


def _note_landings(run: Run, branch_tip: str | None) -> None:
    """Record the tasks that landed just before the dispatcher died."""
    state, repo = run.state, run.repo
    ahead = branch_tip or repo.resolve(state.origin.target)  # a run that was applied has no branch
    if ahead is None or ahead == state.tip or not repo.is_ancestor(state.tip, ahead):
        return
    landed = {}
    for commit in history.log(repo, "--first-parent", ahead, f"^{state.tip}"):
        task = state.tasks.get(commit.task_of(state.run_id) or "")
        if task and task.status is not Status.SUCCESS:
            landed[task.id] = commit.sha
    if branch_tip or landed:
        run.record(Landed(landed, branch_tip or list(landed.values())[-1]))


def _put_branch_back(run: Run, branch_tip: str | None) -> None:
    """Someone has deleted or rewritten the run's branch. Their commit is kept under a ref of its own."""
    state, repo = run.state, run.repo
    if branch_tip and branches.checkout_of(repo, state.ref):
        raise Refusal(f"{state.branch} is checked out and has been rewritten; switch to another branch first")
    stray = {unlanded.stray_ref(state, branch_tip): branch_tip} if branch_tip else {}
    repo.set_refs({state.ref: state.tip} | stray)


def _note_merge_by_hand(run: Run) -> None:
    """The user may have merged some or all of the run's branch themselves."""
    state, git, target = run.state, run.repo.git, run.state.target
    shared = git.run("merge-base", state.tip, target, ok=None).stdout.decode().strip()
    if shared and not run.repo.is_ancestor(shared, state.delivered(target)):
        run.record(Applied(shared, target))


def abandon(run: Run, task: Task) -> None:
    """End an attempt that has no dispatcher, and keep its files as a commit."""
    stop_orphans(run.folder, run.state, task)
    if run.host.repo is None:
        return
    attempt, work = task.attempt, unlanded.unlanded(task)
    was_building = run.host.job(task.current_name, "").was_started() and not attempt.progress.built
    if was_building and (tree := tree_so_far(run.host, attempt.slot, task.current_name, attempt.base)):
        work = Work(run.repo.commit(tree, attempt.base), attempt.base, work.conflict if work else None)
    run.record(AttemptEnded(task.id, Outcome(attempt.progress, Failure(Kind.KILLED), work), Verdict("cancel")))
    unlanded.keep(run.repo, run.state)


def tidy(run: Run) -> list[str]:
    """Keep what a resume or `tri apply` needs, and nothing else. Returns warnings for the user."""
    state, repo, ref = run.state, run.repo, run.state.ref
    kept = [name for name, work in unlanded.keep(repo, state).items() if not leak_in(run.host, work)]
    is_waiting = state.tip != state.delivered(state.target)  # a copy on another branch may be deleted
    if is_waiting and not repo.resolve(ref):
        repo.set_refs({ref: state.tip})
    unlanded.write_bundle(repo, state, [*kept, ref] if is_waiting else kept, run.folder / layout.BUNDLE)
    if not state.has_unapplied_commits and not branches.checkout_of(repo, ref):
        repo.git.run("update-ref", "-d", ref, state.tip, ok=None)  # unless someone has committed there
    passed_gate.remember(run.folder, state, repo)
    return release_slots(run.host, state.tip, held=state.slots.keys())
