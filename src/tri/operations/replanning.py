"""What has changed while a run had no dispatcher: in its plan's files, and in the user's history."""

import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from tri.core import controls
from tri.core.events import PlanChanged
from tri.core.state import State
from tri.core.task import SETTLED, UNDER_WAY, Status, Task
from tri.errors import Refusal
from tri.operations import places, rework
from tri.operations.landed import Landed, Standing, those_done
from tri.operations.run_records import RunRecords
from tri.runs import layout
from tri.specs.model import TaskSpec
from tri.workspace import unlanded
from tri.workspace.git import GitError
from tri.workspace.repo import Repo


@dataclass
class Drift:
    state: State
    reopened: Collection[str]  # by the user's flags
    specs: dict[str, TaskSpec] = field(default_factory=dict)  # as they are now
    left_out: dict[str, str] | None = None
    dropped: tuple[str, ...] = ()  # tasks whose specs are gone, and on which nothing was spent
    withdrawn: tuple[str, ...] = ()  # begun tasks that their file no longer wants, as by `status: cancelled`
    earlier: dict[str, str] = field(default_factory=dict)  # the final messages of tasks that other runs have landed
    gone: tuple[str, ...] = ()  # successes that the user has reverted or reset away
    restored: tuple[str, ...] = ()  # undone tasks that the user has brought back
    outdated: tuple[str, ...] = ()  # successes that build on work which has changed, or is about to
    accounts: dict[str, str] = field(default_factory=dict)  # see `PlanChanged.landed`

    def find(self, repo: Repo | None, logs: str) -> None:
        state = self.state
        if repo and not repo.resolve(state.tip):
            with contextlib.suppress(GitError):  # if the commits are not to be had, the resume will say so
                unlanded.read_bundle(repo, Path(logs, state.run_id, layout.BUNDLE))
        records = RunRecords.read(logs, repo, at_hand=state)
        records.write(logs, repo)
        if repo is None:  # in place, only the other runs can put a task in doubt
            records.runs.pop(state.run_id, None)
        head = (repo.resolve(state.target) or repo.resolve(state.tip) or "HEAD") if repo else ""
        on_target = Landed(records, repo, head, Path(state.origin.folder))
        self._read_plan(on_target)
        waiting = _waiting_commits(state, repo, head) if repo else set()
        for_builders = replace(on_target, head=state.tip) if waiting else on_target

        def standing(spec: TaskSpec) -> Standing:
            """The run's own branch answers for the work that the user has not been given."""
            is_waiting = any(it.commit.sha in waiting for it in for_builders.past(spec).landings if it.commit)
            return (for_builders if is_waiting else on_target).standing(spec)

        self._find_landed_meanwhile(on_target, standing)
        if repo:
            self._find_taken_back(standing)
            to_run = self.to_run()
            building = {spec.id for spec in to_run} - {task.id for task in state.tasks.values() if task.is_outdated}
            self.outdated = rework.outdated(for_builders, list(self.specs.values()), building)
            edited = (spec for spec in to_run if spec.id in self.specs and self._is_news(spec))
            self.accounts = rework.accounts_of_edits(for_builders, edited)

    def settles(self, task_id: str) -> bool:
        return task_id in self.earlier or task_id in self.withdrawn or task_id in self.restored

    def to_run(self) -> list[TaskSpec]:
        """The tasks that the resumed run may start."""
        idle = {*SETTLED, Status.FAILED} if self.reopened else {*SETTLED, Status.FAILED, Status.BLOCKED}
        tasks = self.state.tasks.values()
        wanted = {*self.reopened, *self.gone, *self.outdated}
        wanted |= {task.id for task in tasks if task.status not in idle or (task.undone and not task.is_repair)}
        wanted |= {spec.id for spec in self.specs.values() if self._is_new_work(spec)}
        specs = {task.id: task.spec for task in tasks} | self.specs
        return [spec for spec in specs.values() if spec.id in wanted and not (spec.done or self.settles(spec.id))]

    def plan_change(self) -> PlanChanged | None:
        changed = tuple(spec for spec in self.specs.values() if spec.id in self.earlier or self._is_news(spec))
        if not (changed or self.dropped or self.left_out not in (None, self.state.left_out)):
            return None
        change = controls.plan_change(changed)
        return replace(change, dropped=self.dropped, earlier=self.earlier, left_out=self.left_out, landed=self.accounts)

    def _read_plan(self, landed: Landed) -> None:
        state, origin = self.state, self.state.origin
        source, project = Path(origin.source), Path(origin.root, state.config.settings.dir)
        if origin.revises:  # it takes up no new or edited spec, but the journal's copies of its own may be redacted
            landed.specs = [task.spec for task in state.tasks.values()]
            with contextlib.suppress(Refusal):
                listed = landed.load_plan(source, project, origin.format, ()).tasks
                own = (it for it in listed if it.id in state.tasks and it.digest == state.tasks[it.id].digest)
                self.specs = {spec.id: replace(spec, done=False) for spec in own}
            return
        staying = {task.id for task in state.tasks.values() if task.attempts or task.added_by or task.status in SETTLED}
        plan = landed.load_plan(source, project, origin.format, origin.only, known=staying)
        self.specs, self.left_out = {spec.id: spec for spec in plan.tasks}, plan.left_out
        unlisted = [task for task in state.tasks.values() if task.id in staying and task.id not in self.specs]
        for task in (task for task in unlisted if task.status not in SETTLED and task.spec.file):
            if not (task.added_by or origin.only) and Path(origin.folder, task.spec.file).exists():
                self.withdrawn += (task.id,)
            elif task.spec.digest != task.digest:
                self.specs[task.id] = _unredacted(state, task)
        if unlisted:
            controls.refuse_cycle([*(task.spec for task in unlisted), *self.specs.values()])
        needed = {need for task in unlisted for need in task.spec.depends_on}
        self.dropped = tuple(state.tasks.keys() - self.specs.keys() - staying - needed)
        self.earlier = landed.needed_by(self.specs.values(), {*self.specs, *state.tasks, *state.earlier_messages})

    def _find_landed_meanwhile(self, landed: Landed, standing: Callable[[TaskSpec], Standing]) -> None:
        """The tasks that the run would start, and need not."""
        state = self.state
        closed = {task.id for task in state.having(Status.SKIPPED, *UNDER_WAY)}
        wanted = [spec for spec in self.specs.values() if landed.runs_once(spec) and spec.id not in closed]
        done = those_done({spec.id: standing(spec) for spec in wanted if self._is_new_work(spec)})
        has_base = landed.repo and landed.repo.resolve(state.first_base)
        at_start = replace(landed, head=state.first_base) if has_base else landed
        for spec in (spec for spec in wanted if not self._is_new_work(spec)):
            task = state.tasks[spec.id]
            is_going_back = task.spec.revisions or task.is_outdated  # to work that is known to have landed
            if task.status is Status.SUCCESS or not (found := standing(spec)).run or found.run == state.run_id:
                continue
            # What was done when this run began is no news: the run may have been forced to do it again.
            is_later = landed.records.is_later(found.run, state.run_id)
            if is_later or not (is_going_back or at_start.standing(spec).is_done):
                done[spec.id] = found
        self.earlier |= {task_id: found.message for task_id, found in done.items()}

    def _find_taken_back(self, standing: Callable[[TaskSpec], Standing]) -> None:
        """The successes, of this run or an earlier one, whose commits have left or come back."""
        standings = {}
        has_work = bool(self.to_run())  # a task whose spec is gone matters only to others that may build on it
        for task in self.state.having(Status.SUCCESS):
            spec = self.specs.get(task.id, task.spec if has_work else None)
            has_landed = not task.is_repair and (task.commit or task.id in self.state.earlier_messages)
            if spec and has_landed and spec.digest == task.digest and not (spec.done or spec.readonly):
                standings[task.id] = standing(spec)
        done, tasks = those_done(standings), self.state.tasks
        self.gone = tuple(name for name in standings if name not in done and not tasks[name].undone)
        self.restored = tuple(name for name in done if tasks[name].undone)

    def _is_new_work(self, spec: TaskSpec) -> bool:
        task = self.state.tasks.get(spec.id)
        return task is None or task.digest != spec.digest or (task.spec.done and task.commit is None)

    def _is_news(self, spec: TaskSpec) -> bool:
        """Also true of a spec whose copy in the journal was redacted."""
        task = self.state.tasks.get(spec.id)
        return task is None or task.digest != spec.digest or replace(task.spec, revisions=()) != spec


def _waiting_commits(state: State, repo: Repo, head: str) -> set[str]:
    """Those on the run's branch that the user has not been given."""
    if state.tip == (delivered := state.delivered(state.target)):
        return set()
    return set(repo.git("rev-list", "--ignore-missing", state.tip, f"^{delivered}", f"^{head}").split())


def _unredacted(state: State, task: Task) -> TaskSpec:
    """The spec of a task that `tri add` took from elsewhere."""
    file = Path(state.origin.folder, task.spec.file)
    for spec in places.added_to(state, [file]) if file.exists() else ():
        if spec.id == task.id:
            return spec
    raise Refusal(f"{task.id} held a secret, which was not stored; put its spec back in {file}, or `tri skip` it")
