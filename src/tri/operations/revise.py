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
from tri.core import events as e
from tri.core.controls import Request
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
    state = read_state(run)
    _refuse_in_place(state)
    task = controls.find_task(state, revision.task)
    account = _account_in(state, run, Repo.at(Path(state.origin.root)), task.spec)
    conversation = _conversation_of(str(run.parent), task.spec)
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
    events = [
        e.Revised(
            spec.id, it.text, control.whoami(), request.account_of(spec), it.key, _conversation_of(claim.logs, spec)
        )
        for it, spec in zip(revisions, request.specs, strict=True)
    ]
    prepared = request.join_waiting_run(claim) if request.waiting else request.start_run(claim, repairs)
    for event in events:
        prepared.run.record(event)
    return prepared


class _Request:
    """Revisions that have been found to name tasks which can be revised."""

    def __init__(self, options: Options, revisions: Sequence[Revision]) -> None:
        self.logs, self.run_id = layout.logs_of(options.path), options.resume
        self.options = replace(options, resume=None)
        known = [self._latest_with(revision.task) for revision in revisions]
        if last := next(filter(None, known) if revisions else runs(self.logs), None):
            self._follow(*last)
        self._look_around(must_have_plan=last is None)
        if last and not options.branch and (branch := self._branch_with_work(last[1], revisions[0].task)):
            self.options = replace(self.options, branch=branch)
            self._look_around(must_have_plan=False)
        waiting = self.site.landed.waiting_run()
        self.waiting = read_state(Path(self.logs, waiting)) if waiting in self._run_ids() else None
        self.specs = [self._spec_for(it, run and run[1]) for it, run in zip(revisions, known, strict=True)]

    def join_waiting_run(self, claim: Claim) -> Prepared:
        assert self.waiting
        return resume.prepare(claim, replace(self.options, resume=self.waiting.run_id), revised=self.specs)

    def start_run(self, claim: Claim, repairs: Sequence[TaskSpec]) -> Prepared:
        """Its tasks are those to revise, and the landed ones that build on them and so may need checking again."""
        landed = self.site.landed
        landed.refuse_to_abandon_work(self.options.typed)
        listed = {spec.id: spec for spec in self.plan.tasks}
        roots = [spec.id for spec in self.specs if spec.id in listed and listed[spec.id].digest == spec.digest]
        reached = graph.reachable(roots, graph.dependants_of(self.plan.tasks)) - {spec.id for spec in self.specs}
        built_on = [it for it in self.plan.tasks if it.id in reached and it.is_agent and landed.standing(it).committed]
        built_on = built_on if any(spec.verify for spec in built_on) else []
        tasks = {spec.id: replace(spec, done=False) for spec in (*self.specs, *built_on)}
        needs = {need: listed[need] for spec in tasks.values() for need in spec.depends_on if need in listed}
        earlier = {spec.id: landed.standing(spec).message for spec in (needs | tasks).values()}
        plan = replace(self.plan, tasks=(*tasks.values(), *repairs))
        prepared = start.begin(claim, self.site, plan, plan.tasks, revises=True)
        prepared.run.record(replace(controls.plan_change(plan.tasks), earlier=earlier))
        return prepared

    def account_of(self, spec: TaskSpec) -> str:
        if self.waiting and self.site.repo:
            return _account_in(self.waiting, Path(self.logs, self.waiting.run_id), self.site.repo, spec)
        return rework.account_of_work(self.site.landed, spec)

    def _run_ids(self) -> list[str]:
        return layout.run_ids(self.logs) if os.path.isdir(self.logs) else []

    def _latest_with(self, name: str) -> tuple[Path, State] | None:
        if self.run_id:
            run = Path(layout.find_run(os.path.dirname(self.logs), self.run_id))
            state = read_state(run)
            controls.find_task(state, name)
            return run, state
        for run, state in runs(self.logs):
            with contextlib.suppress(Refusal):
                controls.find_task(state, name)
                return run, state
        return None

    def _follow(self, run: Path, state: State) -> None:
        """Take over the plan, the project and the flags of the task's last run, where none are given."""
        _refuse_in_place(state)
        options, config = self.options, state.config
        origin, _ = relocated(state, run, options.cwd)
        flagged = {key: getattr(config.settings, key) for key in ("engine", "approval_mode") if key in config.flagged}
        self.options = replace(
            options,
            path=Path(os.path.relpath(origin.source)),
            format=origin.format,
            cwd=options.cwd or Path(origin.root, config.settings.dir),
            review=options.review or "review" in config.flagged,
            gate=options.gate or config.gate_mode,
            engine=options.engine or flagged.get("engine"),
            approval_mode=options.approval_mode or flagged.get("approval_mode"),
        )

    def _look_around(self, *, must_have_plan: bool) -> None:
        self.site = Site(self.logs, self.options)
        try:
            self.plan = self.site.load_plan()
        except Refusal:  # the specs of a finished batch may have been deleted, and its journal has a copy
            if must_have_plan:
                raise
            self.plan = Plan(Path(self.logs).parent, (), self.options.format or "native")

    def _branch_with_work(self, state: State, name: str) -> str | None:
        """Where the run delivered, if the branch that is checked out lacks the task's work."""
        ref, repo = state.applied_to or state.target, self.site.repo
        if not (repo and ref != state.origin.target and repo.resolve(ref)):
            return None
        return None if self.site.landed.standing(controls.find_task(state, name).spec).is_done else short_name(ref)

    def _spec_for(self, revision: Revision, state: State | None) -> TaskSpec:
        if self.waiting and state and self.waiting.run_id == state.run_id:
            controls.event_for(self.waiting, Request("revise", "", revision.task, revision.text))
            return controls.find_task(self.waiting, revision.task).spec
        self.site.landed.refuse_to_abandon_work(self.options.typed)
        task = controls.find_task(state, revision.task) if state else None
        name = task.id if task else revision.task
        listed = [spec for spec in self.plan.tasks if spec.id == name]
        stored = [replace(task.spec, revisions=())] if task and task.spec.digest == task.digest else []
        specs = [*stored, *listed] if self.run_id or not listed else listed
        if not specs:
            nearest = difflib.get_close_matches(name, [spec.id for spec in self.plan.tasks], n=1)
            hint = f"did you mean {nearest[0]}?" if nearest else "`tri status` lists the last run's"
            raise Refusal(f"{self.options.typed} has no task {name!r}; {hint}")
        if objection := controls.why_not_revisable(specs[0], revision.text):
            raise Refusal(f"cannot revise {name}: {objection}")
        if not self.site.landed.done_among(specs[:1]):
            raise Refusal(
                f"cannot revise {name}: as its spec now reads, it has not landed on this branch; "
                f"`tri dispatch {self.options.typed}` runs it, and --branch names another branch"
            )
        return specs[0]


def _refuse_in_place(state: State) -> None:
    if state.config.in_place:
        raise Refusal(f"run {state.run_id} worked in place, so it has no commit to revise; add a spec for the change")


def runs(logs: str) -> Iterator[tuple[Path, State]]:
    """The folder's dispatches, newest first."""
    for run_id in reversed(layout.run_ids(logs) if os.path.isdir(logs) else []):
        with contextlib.suppress(Refusal):  # one that cannot be read is no reason to leave a landed task as it is
            state = read_state(Path(logs, run_id))
            if not state.origin.protocol:
                yield Path(logs, run_id), state


def _account_in(state: State, run: Path, repo: Repo, spec: TaskSpec) -> str:
    landed = Landed(RunRecords.read(str(run.parent), repo), repo, state.tip, run.parents[1])
    landed.lineage.specs = [task.spec for task in state.tasks.values()]
    return rework.account_of_work(landed, spec)


def _conversation_of(logs: str, spec: TaskSpec) -> Conversation | None:
    """That of the task's last builder, unless it ended on work that did not land."""
    for _, state in runs(logs):
        task = state.tasks.get(spec.id)
        if task and task.builds and task.digest == spec.digest:
            return task.conversation if task.status is Status.SUCCESS and not task.undone else None
    return None
