"""`tri diff`: what a run, or one task, has changed."""

from functools import cache
from pathlib import Path

from tri.attempt.worktree import tree_so_far
from tri.core.controls import find_task
from tri.core.state import State
from tri.core.task import Status, Task
from tri.errors import Refusal
from tri.runs import layout
from tri.runtime.run import host_for
from tri.runtime.stored_settings import secrets_of
from tri.workspace import unlanded
from tri.workspace.git import GitError
from tri.workspace.repo import Repo

_repo_at = cache(Repo.at)  # a report asks for hundreds of diffs


def diff(state: State, task_id: str | None = None, *, stat: bool = False) -> str:
    """A patch. For a task that has not landed, it is the work so far."""
    if state.config.in_place:
        raise Refusal(f"run {state.run_id} worked in place and made no commits; use `git diff`")
    root = Path(state.origin.root)
    repo = _repo_at(root if root.is_dir() else Path.cwd())
    task = find_task(state, task_id) if task_id else None
    try:
        sides = [_sides(repo, state, task)] if task else _whole_run(repo, state)
        command = "-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--stat" if stat else "-p"
        patch = b"".join(repo.git.run(*command, *pair, "--").stdout for pair in sides)
    except GitError:
        raise Refusal(f"{repo.root} no longer has the commits of run {state.run_id}") from None
    text = patch.decode(errors="surrogateescape")
    return secrets_of(state).redact(text) if task and not _has_landed(task) else text


def _has_landed(task: Task) -> bool:
    """A task that was edited and runs again still has its earlier commit."""
    return task.commit is not None and task.status is Status.SUCCESS


def _whole_run(repo: Repo, state: State) -> list[tuple[str, str]]:
    """A rebase leaves the tasks that were applied before it among the user's commits, below the branch's base."""
    own = set(repo.git("rev-list", state.tip, f"^{state.base}").split())
    landed = (task.commit for task in state.having(Status.SUCCESS) if task.commit and not task.undone)
    return [*((f"{commit}^", commit) for commit in landed if commit not in own), (state.base, state.tip)]


def _sides(repo: Repo, state: State, task: Task) -> tuple[str, str]:
    if _has_landed(task):
        return f"{task.commit}^", f"{task.commit}"
    if task.status is Status.RUNNING and not task.attempt.progress.built:
        host = host_for(Path(state.origin.folder, layout.LOGS, state.run_id), state.config, state.origin, repo)
        if tree := tree_so_far(host, task.attempt.slot, task.current_name, task.attempt.base):
            return task.attempt.base, tree
    work = unlanded.unlanded(task)
    return (work.base, work.commit) if work else (state.base, state.base)
