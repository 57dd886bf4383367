"""What has changed while a run had no dispatcher: in its plan's files, and in the user's history."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tri.core import controls
from tri.core.events import PlanChanged
from tri.core.state import State
from tri.core.task import SETTLED, UNDER_WAY, Status, Task
from tri.core.values import Origin
from tri.errors import Refusal
from tri.operations.earlier import Earlier
from tri.operations.ledger import Ledger
from tri.specs.load import load_files, load_plan
from tri.specs.model import TaskSpec
from tri.workspace import history
from tri.workspace.repo import Repo


def plan_change(state: State, origin: Origin, repo: Repo | None, ledger: Ledger) -> PlanChanged:
    """New and edited specs join the run, and deleted ones leave it unless something was spent on them."""
    others = replace(ledger, runs={run_id: entry for run_id, entry in ledger.runs.items() if run_id != state.run_id})
    earlier = Earlier(others, repo, state.tip if repo and repo.resolve(state.tip) else "HEAD", origin.typed)
    staying = {task.id for task in state.tasks.values() if task.attempts or task.added_by or task.status in SETTLED}
    known = staying | earlier.known_ids()
    plan = load_plan(Path(origin.source), format=origin.format, only=origin.only, known=known)
    specs = {spec.id: spec for spec in plan.tasks}
    specs |= {task.id: _reread(state, task, origin) for task in _redacted(state) if task.id in staying - specs.keys()}
    needed = {need for task_id in staying - specs.keys() for need in state.tasks[task_id].spec.depends_on}
    dropped = tuple(state.tasks.keys() - specs.keys() - staying - needed)
    landed = earlier.messages(spec for spec in specs.values() if spec.id not in state.tasks)
    landed |= _landed_since(state, origin, repo, ledger, specs)
    changed = tuple(spec for spec in specs.values() if spec.id in landed or _is_news(state, spec))
    return replace(controls.plan_change(changed), dropped=dropped, earlier=landed)


def taken_back(state: State, origin: Origin, repo: Repo, ledger: Ledger) -> tuple[str, ...]:
    """The successes that the user had been given, and has since reverted or reset away."""
    if state.config.branch or not (head := repo.resolve(origin.target)) or not repo.resolve(state.tip):
        return ()
    waiting = history.landed(repo, state.tip, [state.delivered(origin.target)])
    earlier, verdicts = Earlier(ledger, repo, head, origin.typed), dict[str, set[bool | None]]()
    for run_id, task_id, deed in ledger.deeds():
        task = state.by_status[Status.SUCCESS].get(task_id)
        if task and deed.committed and not task.spec.done and deed.digest == task.digest:
            stands = (run_id, task_id) in waiting or earlier.stands(run_id, task_id, deed)
            verdicts.setdefault(task_id, set()).add(stands)
    return tuple(task_id for task_id, found in verdicts.items() if found == {False})


def _is_news(state: State, spec: TaskSpec) -> bool:
    """Also true of a spec whose copy in the journal was redacted."""
    task = state.tasks.get(spec.id)
    return task is None or task.spec != spec or task.digest != spec.digest


def _redacted(state: State) -> Iterator[Task]:
    unsettled = (task for task in state.tasks.values() if task.status not in SETTLED and task.spec.file)
    return (task for task in unsettled if task.spec.digest != task.digest)


def _reread(state: State, task: Task, origin: Origin) -> TaskSpec:
    """The spec of a task that `tri add` took from elsewhere."""
    file = Path(origin.folder, task.spec.file)
    specs = (
        load_files([file], Path(origin.folder), state.tasks.keys() | state.handovers.keys()) if file.exists() else ()
    )
    if spec := next((spec for spec in specs if spec.id == task.id), None):
        return spec
    raise Refusal(f"{task.id} held a secret, which was not stored; put its spec back in {file}, or `tri skip` it")


def _landed_since(
    state: State, origin: Origin, repo: Repo | None, ledger: Ledger, specs: dict[str, TaskSpec]
) -> dict[str, str]:
    """The open tasks of this run that a later one has landed."""
    run_ids = list(ledger.runs)
    later = run_ids[run_ids.index(state.run_id) + 1 :] if state.run_id in run_ids else []
    if not (later and repo and (head := repo.resolve(origin.target))):
        return {}
    since = Earlier(replace(ledger, runs={run_id: ledger.runs[run_id] for run_id in later}), repo, head, origin.typed)
    closed = {task.id for task in state.having(*SETTLED, *UNDER_WAY)}
    return since.messages(spec for spec in specs.values() if spec.id not in closed)
