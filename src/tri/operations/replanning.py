"""What has changed while a run had no dispatcher: in its plan's files, and in the user's history."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True)
class Drift:
    plan: PlanChanged = field(default_factory=lambda: controls.plan_change(()))
    withdrawn: tuple[str, ...] = ()  # begun tasks that their file no longer wants, as by `status: cancelled`
    gone: tuple[str, ...] = ()  # successes that the user has reverted or reset away
    restored: tuple[str, ...] = ()  # undone tasks that the user has brought back

    def settles(self, task_id: str) -> bool:
        return task_id in self.plan.earlier or task_id in self.withdrawn or task_id in self.restored

    def to_run(self, state: State, reopened: Collection[str]) -> list[TaskSpec]:
        idle = (*SETTLED, Status.FAILED, *(() if reopened else (Status.BLOCKED,)))
        again = {*reopened, *self.gone, *(it.id for it in state.tasks.values() if it.undone and not it.is_repair)}
        tasks = (task for task in state.tasks.values() if task.id in again or task.status not in idle)
        specs = {spec.id: spec for spec in (*(task.spec for task in tasks), *self.plan.tasks)}
        return [spec for spec in specs.values() if not (spec.done or self.settles(spec.id))]


def drift(state: State, repo: Repo | None, logs: str, reopened: Collection[str]) -> Drift:
    """History is asked only if there is more to run, so that resuming a completed run never spends anything."""
    ledger = Ledger.read(logs)
    found = _in_plan(state, repo, ledger)
    return _in_history(state, repo, ledger, found) if repo and found.to_run(state, reopened) else found


def _in_plan(state: State, repo: Repo | None, ledger: Ledger) -> Drift:
    """New and edited specs join the run, and deleted ones leave it unless something was spent on them."""
    origin = state.origin
    others = replace(ledger, runs={run_id: entry for run_id, entry in ledger.runs.items() if run_id != state.run_id})
    earlier = Earlier(others, repo, state.tip if repo and repo.resolve(state.tip) else "HEAD", origin.typed)
    staying = {task.id for task in state.tasks.values() if task.attempts or task.added_by or task.status in SETTLED}
    known = staying | earlier.known_ids()
    plan = load_plan(Path(origin.source), format=origin.format, only=origin.only, known=known)
    specs = {spec.id: spec for spec in plan.tasks}
    unlisted = [task for task in state.tasks.values() if task.id in staying and task.id not in specs]
    unsettled = [task for task in unlisted if task.status not in SETTLED and task.spec.file]
    withdrawn = [task.id for task in unsettled if _is_withdrawn(task, origin)]
    redacted = (task for task in unsettled if task.spec.digest != task.digest and task.id not in withdrawn)
    specs |= {task.id: _reread(state, task, origin) for task in redacted}
    if unlisted:
        controls.refuse_cycle([*(task.spec for task in unlisted), *specs.values()])
    needed = {need for task in unlisted for need in task.spec.depends_on}
    dropped = tuple(state.tasks.keys() - specs.keys() - staying - needed)
    landed = earlier.messages(spec for spec in specs.values() if spec.id not in state.tasks)
    landed |= _landed_since(state, origin, repo, ledger, specs)
    changed = tuple(spec for spec in specs.values() if spec.id in landed or _is_news(state, spec))
    return Drift(replace(controls.plan_change(changed), dropped=dropped, earlier=landed), tuple(withdrawn))


def _in_history(state: State, repo: Repo, ledger: Ledger, found: Drift) -> Drift:
    if not (head := repo.resolve(state.target)) or not repo.resolve(state.tip):
        return found
    edited = {spec.id: spec for spec in found.plan.tasks}
    waiting = history.landed(repo, state.tip, [state.delivered(state.target), head])
    earlier, verdicts = Earlier(ledger, repo, head, state.origin.typed), dict[str, dict[bool | None, str]]()
    for run_id, task_id, success in ledger.successes():
        task = state.by_status[Status.SUCCESS].get(task_id)
        if task and success.committed and success.digest == task.digest and not edited.get(task_id, task.spec).done:
            own = waiting.get((run_id, task_id))
            stands = earlier.stands(run_id, task_id, success) if own is None else bool(own)
            verdicts.setdefault(task_id, {})[stands] = run_id
    missing = {task_id: runs for task_id, runs in verdicts.items() if True not in runs}
    if unclear := [task_id for task_id, runs in missing.items() if None in runs]:
        raise Refusal(earlier.doubt(unclear, missing[unclear[0]][None]))
    return replace(
        found,
        gone=tuple(task_id for task_id in missing if not state.tasks[task_id].undone),
        restored=tuple(task_id for task_id in verdicts if task_id not in missing and state.tasks[task_id].undone),
    )


def _is_news(state: State, spec: TaskSpec) -> bool:
    """Also true of a spec whose copy in the journal was redacted."""
    task = state.tasks.get(spec.id)
    return task is None or task.spec != spec or task.digest != spec.digest


def _is_withdrawn(task: Task, origin: Origin) -> bool:
    return not (task.added_by or origin.only) and Path(origin.folder, task.spec.file).exists()


def _reread(state: State, task: Task, origin: Origin) -> TaskSpec:
    """The spec of a task that `tri add` took from elsewhere."""
    file = Path(origin.folder, task.spec.file)
    specs = (
        load_files([file], Path(origin.folder), state.tasks.keys() | state.earlier_messages.keys())
        if file.exists()
        else ()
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
    if not (later and repo and (head := repo.resolve(state.target))):
        return {}
    since = Earlier(replace(ledger, runs={run_id: ledger.runs[run_id] for run_id in later}), repo, head, origin.typed)
    closed = {task.id for task in state.having(*SETTLED, *UNDER_WAY)}
    return since.messages(spec for spec in specs.values() if spec.id not in closed)
