"""Work that has not been applied: under refs so that git keeps it, and in a bundle so that it can travel."""

from collections.abc import Iterable
from pathlib import Path

from tri.core.state import State
from tri.core.task import Status, Task
from tri.core.values import Work
from tri.workspace.repo import Repo

_HELD = "held-"  # a task's ref begins with a digit


def prefix(run_id: str) -> str:
    return f"refs/tri/{run_id}/"


def ref_for(state: State, task: Task) -> str:
    return prefix(state.run_id) + task.file_name


def stray_ref(state: State, commit: str) -> str:
    """For a commit that someone else put on the run's branch."""
    return f"{prefix(state.run_id)}stray-{commit[:8]}"


def hold(repo: Repo, run_id: str, objects: Iterable[str]) -> None:
    """Give commits or trees a ref until the run ends, so that no `git gc` takes them while they wait."""
    repo.set_refs({_held_ref(run_id, name): name for name in objects})


def is_held_ref(ref: str) -> bool:
    return ref.rpartition("/")[2].startswith(_HELD)


def _held_ref(run_id: str, name: str) -> str:
    return f"{prefix(run_id)}{_HELD}{name}"


def objects_of(work: Work) -> set[str]:
    """All that a later attempt needs in order to carry on with the work."""
    conflict = (work.conflict.tree, *work.conflict.sides) if work.conflict else ()
    return {work.commit, *conflict}


def unlanded(task: Task) -> Work | None:
    return (task.attempt.progress.work if task.status is Status.RUNNING else None) or task.work


def blocked(task: Task) -> Work | None:
    """The version that a reviewer last blocked. The next review compares with it, and the user may approve it."""
    version = task.review.approved or task.review.blocked
    return version.work if version and task.status is not Status.SUCCESS else None


def keep(repo: Repo, state: State) -> dict[str, Work]:
    """Leave only the refs that work which did not land needs. Returns each ref, with its work."""
    by_ref = {ref_for(state, task): work for task in state.tasks.values() if (work := unlanded(task))}
    earlier = (work for task in state.tasks.values() if (work := blocked(task)) and work != unlanded(task))
    by_ref |= {_held_ref(state.run_id, work.commit): work for work in earlier}
    refs: dict[str, str | None] = {}
    if present := repo.refs(prefix(state.run_id)):
        of_tasks = {ref_for(state, task) for task in state.tasks.values()}
        refs = {ref: None for ref in present if ref in of_tasks or is_held_ref(ref)}
    # A conflict's objects, and the commit that a task started on, are in no bundle, so a clone may lack them.
    needed = {name for work in by_ref.values() for name in objects_of(work) - {work.commit}}
    needed |= {task.attempt.base for task in state.having(Status.RUNNING)}
    refs |= {ref: present[ref] for name in needed if (ref := _held_ref(state.run_id, name)) in present}
    refs |= {ref: work.commit for ref, work in by_ref.items()}
    repo.set_refs(refs)
    return by_ref


def write_bundle(repo: Repo, state: State, refs: list[str], path: Path) -> None:
    """Leaves out what the user's history has, so a clone needs the run's base to read it."""
    path.unlink(missing_ok=True)
    if refs:
        repo.git("bundle", "create", "-q", str(path), "--stdin", stdin="\n".join([*refs, f"^{state.base}", ""]))


def read_bundle(repo: Repo, path: Path) -> None:
    repo.git("bundle", "unbundle", str(path))
