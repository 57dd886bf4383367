"""`tri revise`: asking for a change to a task that has succeeded.

The revision joins the task's run while that is live or holds work that the user lacks. Otherwise it is a new run, on
the branch that has the task's work.
"""

import contextlib
import difflib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tri.core import controls, graph
from tri.core.controls import Request
from tri.core.events import Revised
from tri.core.state import State
from tri.core.task import Status
from tri.core.values import Conversation
from tri.errors import Refusal
from tri.frozen import Frozen
from tri.operations import control, resume, rework, start
from tri.operations.landed import Landed
from tri.operations.offline import relocated
from tri.operations.options import Options
from tri.operations.run_records import RunRecords
from tri.operations.start import Prepared, Site
from tri.reach import reachable
from tri.runs import layout, lock
from tri.runs.claim import Claim
from tri.runtime.journal import read_state
from tri.specs.model import Plan, TaskSpec
from tri.workspace.branches import short_name
from tri.workspace.repo import Repo


class Revision(Frozen):
    task: str
    text: str
    key: str = ""  # is journalled, so that whoever asked can see later that it was heard


def live_run(logs: str) -> Path | None:
    run = Path(logs, layout.LATEST).resolve()
    return run if lock.is_live(run) and (run / layout.JOURNAL).exists() else None


def send(run: Path, revision: Revision) -> str | None:
    """Give the revision to a live run. Returns a confirmation, or None if the run has just ended."""
    state, logs = read_state(run), str(run.parent)
    _refuse_in_place(state)
    task, repo = controls.find_task(state, revision.task), Repo.at(Path(state.origin.root))
    specs = [it.spec for it in state.tasks.values()]
    landed = Landed(RunRecords.read(logs, repo, at_hand=state), repo, state.tip, run.parents[1], specs)
    account, conversation = rework.account_of_work(landed, task.spec), _conversation_of(logs, task.spec)
    request = Request("revise", control.whoami(), task.id, revision.text, landed=account, conversation=conversation)
    return f"revising {task.id}; `tri wait` follows it" if control.send(run, request) else None


def check(options: Options, revisions: Sequence[Revision]) -> None:
    """Raises the Refusal that `prepare` would for a wrong task or text, before the last run's signal is replaced."""
    _Request(options, revisions)


def prepare(
    claim: Claim, options: Options, revisions: Sequence[Revision], repairs: Sequence[TaskSpec] = ()
) -> Prepared:
    """`options.resume` may name the run to which the ids refer. The default is the latest that has them.

    `repairs` are new tasks to run beside the revisions, for changes that belong to no task.
    """
    request = _Request(options, revisions)
    landed, waiting = request.site.landed, request.waiting
    if waiting:
        landed = replace(landed, head=waiting.tip)
    events = []
    for revision, spec in zip(revisions, request.specs, strict=True):
        account, conversation = rework.account_of_work(landed, spec), _conversation_of(claim.logs, spec)
        events.append(Revised(spec.id, revision.text, control.whoami(), account, revision.key, conversation))
    if waiting:
        prepared = resume.prepare(claim, replace(request.site.options, resume=waiting.run_id), revised=request.specs)
    else:
        prepared = request.start_run(claim, repairs)
    for event in events:
        prepared.run.record(event)
    return prepared


class _Request:
    """Revisions that have been found to name tasks which can be revised."""

    def __init__(self, options: Options, revisions: Sequence[Revision]) -> None:
        self.logs, self.run_id = layout.logs_of(options.path), options.resume
        states = [self._latest_with(revision.task) for revision in revisions]
        last = next(filter(None, states) if revisions else runs(self.logs), None)
        self._look_around(replace(options, resume=None), last)
        if last and not options.branch and (branch := self._branch_with_work(last, revisions[0].task)):
            self._look_around(replace(options, resume=None, branch=branch), last)
        waiting_id = self.site.landed.waiting_run()
        self.waiting = next((state for state in (last, *states) if state and state.run_id == waiting_id), None)
        self.specs = [self._spec_for(revision, state) for revision, state in zip(revisions, states, strict=True)]

    def start_run(self, claim: Claim, repairs: Sequence[TaskSpec]) -> Prepared:
        """Its tasks are those to revise, and the landed ones that build on them and so may need checking again."""
        landed = self.site.landed
        landed.refuse_to_abandon_work(self.site.options.typed)
        listed = {spec.id: spec for spec in self.plan.tasks}
        roots = [spec.id for spec in self.specs if spec.id in listed and listed[spec.id].digest == spec.digest]
        reached = reachable(roots, graph.dependants_of(self.plan.tasks)) - {spec.id for spec in self.specs}
        built_on = [it for it in self.plan.tasks if it.id in reached and it.is_agent and landed.standing(it).committed]
        built_on = built_on if any(spec.verify for spec in built_on) else []
        tasks = {spec.id: replace(spec, done=False) for spec in (*self.specs, *built_on)}
        needs = {need: listed[need] for spec in tasks.values() for need in spec.depends_on if need in listed}
        earlier = {spec.id: landed.standing(spec).message for spec in (needs | tasks).values()}
        plan = replace(self.plan, tasks=(*tasks.values(), *repairs))
        prepared = start.begin(claim, self.site, plan, plan.tasks, revises=True)
        prepared.run.record(replace(controls.plan_change(plan.tasks), earlier=earlier))
        return prepared

    def _latest_with(self, name: str) -> State | None:
        if self.run_id:
            return read_state(Path(layout.find_run(os.path.dirname(self.logs), self.run_id)))
        for state in runs(self.logs):
            with contextlib.suppress(Refusal):
                controls.find_task(state, name)
                return state
        return None

    def _look_around(self, options: Options, last: State | None) -> None:
        self.site = Site(_inherited(options, last) if last else options)
        try:
            self.plan = self.site.load_plan()
        except Refusal:  # the specs of a finished batch may have been deleted, and its journal has a copy
            if last is None:
                raise
            self.plan = Plan(self.site.landed.folder, (), last.origin.format)

    def _branch_with_work(self, state: State, name: str) -> str | None:
        """Where the run delivered, if the branch that is checked out lacks the task's work."""
        ref, repo = state.applied_to or state.target, self.site.repo
        if not (repo and ref != state.origin.target and repo.resolve(ref)):
            return None
        return None if self.site.landed.standing(controls.find_task(state, name).spec).is_done else short_name(ref)

    def _spec_for(self, revision: Revision, state: State | None) -> TaskSpec:
        task, typed = state and controls.find_task(state, revision.task), self.site.options.typed
        if task and self.waiting and state and self.waiting.run_id == state.run_id:
            controls.event_for(state, Request("revise", "", task.id, revision.text))
            return task.spec
        self.site.landed.refuse_to_abandon_work(typed)
        name = task.id if task else revision.task
        spec = next((spec for spec in self.plan.tasks if spec.id == name), None)
        if task and task.spec.digest == task.digest and (self.run_id or not spec):
            spec = replace(task.spec, revisions=())
        if spec is None:
            nearest = difflib.get_close_matches(name, [spec.id for spec in self.plan.tasks], n=1)
            hint = f"did you mean {nearest[0]}?" if nearest else "`tri status` lists the last run's"
            raise Refusal(f"{typed} has no task {name!r}; {hint}")
        if objection := controls.why_not_revisable(spec, revision.text):
            raise Refusal(f"cannot revise {name}: {objection}")
        if not self.site.landed.done_among([spec]):
            raise Refusal(
                f"cannot revise {name}: as its spec now reads, it has not landed on this branch; "
                f"`tri dispatch {typed}` runs it, and --branch names another branch"
            )
        return spec


def _inherited(options: Options, state: State) -> Options:
    """With the plan, the project and the flags of the task's last run, where none are given."""
    _refuse_in_place(state)
    config = state.config
    origin, _ = relocated(state, Path(layout.logs_of(options.path), state.run_id), options.cwd)
    flagged = {key: getattr(config.settings, key) for key in config.flagged}
    return replace(
        options,
        path=Path(os.path.relpath(origin.source)),
        format=origin.format,
        cwd=options.cwd or Path(origin.root, config.settings.dir),
        review=options.review or "review" in flagged,
        gate=options.gate or config.gate_mode,
        engine=options.engine or flagged.get("engine"),
        approval_mode=options.approval_mode or flagged.get("approval_mode"),
    )


def _refuse_in_place(state: State) -> None:
    if state.config.in_place:
        raise Refusal(f"run {state.run_id} worked in place, so it has no commit to revise; add a spec for the change")


def runs(logs: str) -> Iterator[State]:
    """The folder's dispatches, newest first."""
    for run_id in reversed(layout.run_ids(logs)):
        with contextlib.suppress(Refusal):  # one that cannot be read is no reason to leave a landed task as it is
            if not (state := read_state(Path(logs, run_id))).origin.protocol:
                yield state


def _conversation_of(logs: str, spec: TaskSpec) -> Conversation | None:
    """That of the task's last builder, unless it ended on work that did not land."""
    for state in runs(logs):
        task = state.tasks.get(spec.id)
        if task and task.builds and task.digest == spec.digest:
            return task.conversation if task.status is Status.SUCCESS and not task.undone else None
    return None
