"""What has changed while a run had no dispatcher: in its plan's files, and in the user's history."""

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import field, replace
from pathlib import Path

from tri.core import controls
from tri.core.events import PlanChanged
from tri.core.state import State
from tri.core.task import SETTLED, UNDER_WAY, Status, Task
from tri.errors import Refusal
from tri.frozen import Frozen
from tri.operations import places, rework
from tri.operations.landed import Landed
from tri.operations.run_records import RunRecords
from tri.specs.model import TaskSpec
from tri.workspace import landings
from tri.workspace.repo import Repo


class Drift(Frozen):
    plan: PlanChanged = field(default_factory=lambda: controls.plan_change(()))
    withdrawn: tuple[str, ...] = ()  # begun tasks that their file no longer wants, as by `status: cancelled`
    gone: tuple[str, ...] = ()  # successes that the user has reverted or reset away
    restored: tuple[str, ...] = ()  # undone tasks that the user has brought back
    outdated: tuple[str, ...] = ()  # successes that build on work which has changed, or is about to

    def settles(self, task_id: str) -> bool:
        return task_id in self.plan.earlier or task_id in self.withdrawn or task_id in self.restored

    def to_run(self, state: State, reopened: Collection[str]) -> list[TaskSpec]:
        """The tasks that the resumed run may start."""
        idle = {*SETTLED, Status.FAILED} if reopened else {*SETTLED, Status.FAILED, Status.BLOCKED}
        again = {
            *reopened,
            *self.gone,
            *self.outdated,
            *(it.id for it in state.tasks.values() if it.undone and not it.is_repair),
        }
        specs = {it.id: it.spec for it in state.tasks.values() if it.id in again or it.status not in idle}
        specs |= {spec.id: spec for spec in self.plan.tasks if spec.id in specs or _is_new_work(state, spec)}
        return [spec for spec in specs.values() if not (spec.done or self.settles(spec.id))]


def drift(state: State, repo: Repo | None, logs: str, reopened: Collection[str]) -> Drift:
    records = RunRecords.read(logs, repo)
    records.write(logs)
    head = _starting_point(state, repo) if repo else ""
    if repo is None:  # in place, only the other runs can put a task in doubt
        records.runs.pop(state.run_id, None)
    landed = Landed(records, repo, head, Path(state.origin.folder))
    specs, found = (_still_in_plan(state, landed), Drift()) if state.origin.revises else _in_plan(state, landed)
    waiting = _waiting(state, repo, head) if repo else {}
    seen_by_builders, renamed = landed, {}
    if repo and waiting and repo.resolve(state.tip):
        seen_by_builders = Landed(records, repo, state.tip, Path(state.origin.folder))
        seen_by_builders.lineage.specs = list(specs.values())
        renamed = _renamed_while_waiting(seen_by_builders, specs.values(), waiting)
        waiting |= dict.fromkeys(renamed, True)

    earlier = _landed_meanwhile(state, landed, [spec for spec in specs.values() if spec.id not in waiting])
    earlier |= {name: message for name, message in renamed.items() if _is_new_work(state, specs[name])}
    if not state.origin.revises:
        earlier |= landed.needed_by(specs.values(), {*specs, *state.tasks, *state.earlier_messages})
    changed = tuple(spec for spec in specs.values() if spec.id in earlier or _is_news(state, spec))
    news = controls.plan_change(changed)
    found = replace(found, plan=replace(found.plan, tasks=news.tasks, digests=news.digests, earlier=earlier))
    if repo is None:
        return found

    # A task whose spec is gone matters only to others that may build on it.
    unlisted = {it.id: it.spec for it in state.tasks.values()} if found.to_run(state, reopened) else {}
    successes = [spec for spec in (unlisted | specs).values() if _has_succeeded_with_commit(state, spec)]
    done = landed.done_among(spec for spec in successes if spec.id not in waiting)
    stands = {spec.id: waiting.get(spec.id, spec.id in done) for spec in successes}
    found = replace(
        found,
        gone=tuple(name for name in stands if not stands[name] and not state.tasks[name].undone),
        restored=tuple(name for name in stands if stands[name] and state.tasks[name].undone),
    )
    return _with_rework(state, seen_by_builders, specs, found, reopened)


def _starting_point(state: State, repo: Repo) -> str:
    """What the run will build on: the branch that it is for, or its own work if there is no such branch."""
    return repo.resolve(state.target) or repo.resolve(state.tip) or repo.resolve(state.base) or "HEAD"


def _with_rework(
    state: State, landed: Landed, specs: dict[str, TaskSpec], found: Drift, reopened: Collection[str]
) -> Drift:
    to_run = {spec.id for spec in found.to_run(state, reopened)}
    building = to_run - {task.id for task in state.tasks.values() if task.is_outdated}
    accounts = rework.accounts_of_edits(landed, (spec for spec in found.plan.tasks if spec.id in to_run))
    outdated = rework.outdated(landed, list(specs.values()), building)
    return replace(found, plan=replace(found.plan, landed=accounts), outdated=outdated)


def _in_plan(state: State, landed: Landed) -> tuple[dict[str, TaskSpec], Drift]:
    """The specs as they are now, and the tasks that leave the run. One on which something was spent stays."""
    origin = state.origin
    staying = {task.id for task in state.tasks.values() if task.attempts or task.added_by or task.status in SETTLED}
    project = Path(origin.root, state.config.settings.dir)
    plan = landed.load_plan(Path(origin.source), project, origin.format, origin.only, known=staying)
    specs = {spec.id: spec for spec in plan.tasks}
    unlisted = [task for task in state.tasks.values() if task.id in staying and task.id not in specs]
    unsettled = [task for task in unlisted if task.status not in SETTLED and task.spec.file]
    withdrawn = [task.id for task in unsettled if _is_withdrawn(state, task)]
    redacted = (task for task in unsettled if task.spec.digest != task.digest and task.id not in withdrawn)
    specs |= {task.id: _reread(state, task) for task in redacted}
    if unlisted:
        controls.refuse_cycle([*(task.spec for task in unlisted), *specs.values()])
    needed = {need for task in unlisted for need in task.spec.depends_on}
    dropped = tuple(state.tasks.keys() - specs.keys() - staying - needed)
    return specs, Drift(replace(controls.plan_change(()), dropped=dropped, left_out=plan.left_out), tuple(withdrawn))


def _still_in_plan(state: State, landed: Landed) -> dict[str, TaskSpec]:
    """A revision takes up no new or edited spec. It reads its own again, as the journal's copies may be redacted."""
    origin, project = state.origin, Path(state.origin.root, state.config.settings.dir)
    landed.lineage.specs = [task.spec for task in state.tasks.values()]
    with contextlib.suppress(Refusal):
        plan = landed.load_plan(Path(origin.source), project, origin.format, ())
        own = (spec for spec in plan.tasks if spec.id in state.tasks and spec.digest == state.tasks[spec.id].digest)
        return {spec.id: replace(spec, done=False) for spec in own}
    return {}


def _waiting(state: State, repo: Repo, head: str) -> dict[str, bool]:
    """The tasks with commits on the run's branch that the user has not been given, and whether those stand there."""
    if not repo.resolve(state.tip):  # they are still in the run's bundle, if they are anywhere
        return {it.id: not it.undone for it in state.tasks.values() if it.commit and state.has_unapplied_commits}
    delivered = state.delivered(state.target)
    if state.tip == delivered:
        return {}
    unmerged = set(repo.git("rev-list", state.tip, f"^{delivered}", f"^{head}").split())
    found = landings.find(repo, state.tip, [delivered], ())
    return {
        it.mark.task: bool(it.stands) for it in found if it.mark.run == state.run_id and it.change.commit in unmerged
    }


def _renamed_while_waiting(landed: Landed, specs: Iterable[TaskSpec], waiting: Collection[str]) -> dict[str, str]:
    """The final message of each task whose work waits on the run's branch under an id that it no longer has."""
    messages = {}
    for spec in filter(landed.runs_once, specs):
        old_ids = {landing.mark.task for landing in landed.lineage.landings_of(spec)} - {spec.id}
        if old_ids.intersection(waiting) and (standing := landed.standing(spec)).is_done:
            messages[spec.id] = standing.message
    return messages


def _landed_meanwhile(state: State, landed: Landed, specs: list[TaskSpec]) -> dict[str, str]:
    """The final message of each task that the run would start, and need not."""
    wanted = list(filter(landed.runs_once, specs))
    closed = {task.id for task in state.having(Status.SKIPPED, *UNDER_WAY)}
    new = [spec for spec in wanted if _is_new_work(state, spec) and spec.id not in closed]
    done = landed.done_among(new)
    closed |= {*state.by_status[Status.SUCCESS], *(spec.id for spec in new)}
    for spec in (spec for spec in wanted if spec.id not in closed):
        standing = landed.standing(spec)
        # What had landed before this run began is no news: the run may have been forced to do it again.
        if standing.run and landed.records.is_later(standing.run, state.run_id):
            done[spec.id] = standing
    return {task_id: standing.message for task_id, standing in done.items()}


def _has_succeeded_with_commit(state: State, spec: TaskSpec) -> bool:
    """In this run or an earlier one, and as its spec now reads."""
    task = state.by_status[Status.SUCCESS].get(spec.id)
    if task is None or task.is_repair or spec.done or spec.readonly or task.digest != spec.digest:
        return False
    return task.commit is not None or task.id in state.earlier_messages


def _is_new_work(state: State, spec: TaskSpec) -> bool:
    task = state.tasks.get(spec.id)
    return task is None or task.digest != spec.digest or (task.spec.done and task.commit is None)


def _is_news(state: State, spec: TaskSpec) -> bool:
    """Also true of a spec whose copy in the journal was redacted."""
    task = state.tasks.get(spec.id)
    return task is None or replace(task.spec, revisions=()) != spec or task.digest != spec.digest


def _is_withdrawn(state: State, task: Task) -> bool:
    """Whether the task's file is still there, and no longer lists it as work."""
    return not (task.added_by or state.origin.only) and Path(state.origin.folder, task.spec.file).exists()


def _reread(state: State, task: Task) -> TaskSpec:
    """The spec of a task that `tri add` took from elsewhere."""
    file = Path(state.origin.folder, task.spec.file)
    for spec in places.added_to(state, [file]) if file.exists() else ():
        if spec.id == task.id:
            return spec
    raise Refusal(f"{task.id} held a secret, which was not stored; put its spec back in {file}, or `tri skip` it")
