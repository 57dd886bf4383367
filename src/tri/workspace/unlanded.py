"""Work that has not been applied: under refs so that git keeps it, and in a bundle so that it can travel."""

from pathlib import Path

from tri.core.state import State
from tri.core.task import Status, Task
from tri.core.values import Work
from tri.workspace.repo import Repo


def prefix(run_id: str) -> str:
    return f"refs/tri/{run_id}/"


def ref_for(state: State, task: Task) -> str:
    return prefix(state.run_id) + task.file_name


def stray_ref(state: State, commit: str) -> str:
    """For a commit that someone else put on the run's branch."""
    return f"{prefix(state.run_id)}stray-{commit[:8]}"


def unlanded(task: Task) -> Work | None:
    return (task.attempt.progress.work if task.status is Status.RUNNING else None) or task.work


def keep(repo: Repo, state: State) -> dict[str, Work]:
    """Leave exactly one ref for each task that has work which did not land. Returns the run's refs."""
    wanted = {ref_for(state, task): work for task in state.tasks.values() if (work := unlanded(task))}
    present = repo.refs(prefix(state.run_id))
    stale = {ref: None for task in state.tasks.values() if present and (ref := ref_for(state, task)) in present}
    repo.set_refs(stale | {ref: work.commit for ref, work in wanted.items()})
    return wanted


def write_bundle(repo: Repo, state: State, refs: list[str], path: Path) -> None:
    """Leaves out what the user's history has, so a clone needs the run's base to read it."""
    path.unlink(missing_ok=True)
    if refs:
        repo.git("bundle", "create", "-q", str(path), "--stdin", stdin="\n".join([*refs, f"^{state.base}", ""]))


def read_bundle(repo: Repo, path: Path) -> None:
    repo.git("bundle", "unbundle", str(path))
