"""One planner writes the specs, and whatever `tri dispatch` would not accept goes back to it.

With `--dispatch` the same run builds them, and then plans the next batch on top of that work.
"""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.task import SETTLED
from tri.protocols import building
from tri.protocols.panel import Prompt
from tri.protocols.plan import landed
from tri.protocols.plan.blueprint import NO_READING, Blueprint, PlannedTask, Reading, Strategy, planning_facts
from tri.protocols.plan.folder import Leftovers, TaskFolder
from tri.protocols.plan.source import Source, find_source
from tri.protocols.protocol import Arguments, Invocation, Protocol, RoleCalls
from tri.protocols.snapshot import Snapshot
from tri.text import clip, one_line
from tri.workspace.branches import short_name

MOST_BATCHES = 20
LONGEST_SOURCE = 60_000


class PlanArguments(Arguments):
    out: str = "tasks"
    strategy: Strategy | None = None
    source: str | None = None  # `--from`
    dispatch: bool = False

    @property
    def builds(self) -> bool:
        return self.dispatch


class PlannerAnswer(Blueprint):
    question: str | None = Field(
        None, description="What the user must answer before anything can be planned, with no tasks. Else null."
    )

    def own_problems(self) -> Iterator[str]:
        if self.question and self.tasks:
            yield "give either tasks or a question; put what you can assume under `assumptions`"
        if self.later and not (self.tasks or self.question):
            yield "work is left for `later` but none is planned; plan its first part now"
        for task in self.tasks:
            if re.fullmatch(r"planner(-\d+)?(-f\d+)?", task.id):
                yield f"{task.id}: that id is tri's own; choose another"


class Written(BaseModel):
    """A spec that this run has written."""

    task: PlannedTask
    file: str
    text: str


class Progress(BaseModel):
    """What the run has planned so far. It is journalled after each batch."""

    goal: str = ""
    plan: PlannerAnswer | None = None  # the latest
    written: dict[str, Written] = {}  # by id
    dropped: list[str] = []
    has_gate: bool = False
    gate: str | None = None  # the regression command, if it was wanted
    gate_file: str | None = None  # the settings that now hold it


class Survey(BaseModel):
    """The task folder and the run, as they were when a planner was asked."""

    known: dict[str, dict[str, Any]]  # by id, the tasks that it may depend on
    taken: list[str]  # the ids that a new task may not have
    revisable: dict[str, dict[str, Any]]  # after feedback, its own tasks that have not landed
    earlier: dict[str, Any] | None  # after feedback, the rest of its last answer
    leftovers: Leftovers
    project: str
    gate: list[str]
    wants_gate: bool
    tip: str | None  # with `--dispatch`, the commit that builders will start from, which it sees


class Plan(Protocol[PlanArguments]):
    name, arguments_type = "plan", PlanArguments

    def __init__(self, args: PlanArguments, invocation: Invocation) -> None:
        super().__init__(args, invocation)
        self.folder = TaskFolder(invocation.cwd / args.out, invocation.root, invocation.settings.dir)

    @property
    def needs_subject(self) -> bool:
        return not (self.args.source or self.folder.leftovers().work)

    def check(self, snapshot: Snapshot | None) -> None:
        self.folder.check_writable(self.args.out)
        self.folder.settings()
        self.folder.leftovers()
        if self.args.source:
            self._find_source()

    def roles(self) -> list[RoleCalls]:
        return [RoleCalls(self.members.seat(0, "planner"), MOST_BATCHES if self.args.dispatch else 1)]

    async def run(self) -> Ending | None:
        panel, batch_record = self.panel, self.panel.in_this_pass("batch")
        if panel.pass_number and batch_record not in panel.state.records:
            await panel.until_idle()  # Tasks that were under way may yet land, and then cannot be revised.
        # A resume goes straight to the batch that it was in.
        for batch in range(panel.state.records.get(batch_record, 1), MOST_BATCHES + 1):
            panel.record(batch_record, batch)
            plan = await self._plan(batch)
            if plan.question:
                return Ending.of(Reason.QUESTION, one_line(plan.question, 400))
            if not self.args.dispatch:
                return COMPLETED
            if not (await self._build(batch, plan) and plan.later):
                break
        return None

    @property
    def progress(self) -> Progress:
        return Progress.model_validate(self.panel.state.records.get("progress", {}))

    async def _plan(self, batch: int) -> PlannerAnswer:
        panel = self.panel
        panel.phase("plan" if batch == 1 else f"plan {batch}")
        survey = self._survey(batch)
        source = Source(**panel.once("source", lambda: asdict(self._find_source()))) if self.args.source else None
        implied_goal = f"Act on what was found about: {source.subject}" if source else survey.leftovers.goal
        panel.common_facts["subject"] = self.args.subject or self.progress.goal or implied_goal
        snapshot = building.snapshot_at(panel, survey.tip) if survey.tip else panel.snapshot
        prompt = Prompt(
            "plan/planner",
            **planning_facts(self.args.strategy, survey.project, survey.gate, wants_gate=survey.wants_gate),
            known=survey.known,
            revisable=survey.revisable,
            earlier=survey.earlier,
            leftovers=survey.leftovers,
            source=clip(source.text, LONGEST_SOURCE) if source else None,
            builds=self.args.dispatch,
        )

        def problems(answer: PlannerAnswer) -> list[str]:
            return [*answer.own_problems(), *answer.problems(snapshot, survey.project, survey.known, survey.taken)]

        name = "planner" if batch == 1 else f"planner-{batch}"
        seat = panel.sole_seat("planner")
        plan = await panel.ask(name, seat, prompt, PlannerAnswer, check=problems, snapshot=snapshot)
        panel.do_once(f"wrote {batch}", partial(self._carry_out, plan, survey, source))
        return plan

    def _find_source(self) -> Source:
        return find_source(self.args.source or "", [self.invocation.cwd, self.invocation.root], self.invocation.root)

    def _survey(self, batch: int) -> Survey:
        is_revision = self.panel.pass_number > 0 and batch == 1
        stored = self.panel.once(f"survey {batch}", lambda: self._look_around(is_revision).model_dump(mode="json"))
        return Survey.model_validate(stored)

    def _look_around(self, is_revision: bool) -> Survey:
        state, progress, specs = self.panel.state, self.progress, landed.specs_in(self.panel.run, self.folder.path)
        own = [spec for spec, is_done in specs if is_revision and spec.id in progress.written and not is_done]
        known = {spec.id: {"title": spec.title, "landed": is_done} for spec, is_done in specs if spec not in own}
        own_files = {spec.file for spec in own}
        other_files = [path.stem for path in self.folder.path.glob("*.md") if path.name not in own_files]
        folder_settings = self.folder.settings()
        settings = state.config.settings if self.args.dispatch else folder_settings
        return Survey(
            known=known,
            taken=sorted({name.casefold() for name in (*known, *other_files)}),
            revisable={spec.id: self._for_revision(progress.written[spec.id]) for spec in own},
            earlier=progress.plan.model_dump(exclude={"tasks"}) if is_revision and progress.plan else None,
            leftovers=self.folder.leftovers(),
            project=settings.dir,
            gate=list(settings.gate),
            wants_gate=not settings.gate and "gate" not in folder_settings.model_fields_set,
            tip=state.tip if self.args.dispatch else None,
        )

    def _for_revision(self, written: Written) -> dict[str, Any]:
        shown = written.task.model_dump()
        path, task = self.folder.path / written.file, self.panel.state.tasks.get(written.task.id)
        text = path.read_text("utf-8", errors="replace") if path.is_file() else written.text
        if text != written.text:
            shown["as_the_user_has_edited_it"] = text
        if task and task.failure:
            shown["failed_with"] = f"{task.failure}\n{clip(task.failure.evidence, 4000)}"
        return shown

    def _carry_out(self, plan: PlannerAnswer, survey: Survey, source: Source | None) -> None:
        """Bring the folder into line with the plan. After an interruption it can be done again."""
        progress = self.progress
        progress.plan, progress.goal = plan, self.panel.common_facts["subject"]
        progress.has_gate = bool(survey.gate)
        if not plan.question:
            reading = self._reading(survey.leftovers.reading, source) if plan.tasks else NO_READING
            self._replace_specs(progress, plan, list(survey.revisable), reading)
            self.folder.leave(Leftovers(progress.goal, plan.later, reading))
        if survey.wants_gate and plan.tasks and (command := (plan.regression or "").strip()):
            settings_file = self.folder.add_gate(command)
            progress.gate, progress.has_gate = command, True
            progress.gate_file = os.path.relpath(settings_file, self.invocation.cwd) if settings_file else None
        self.panel.record("progress", progress)

    def _replace_specs(self, progress: Progress, plan: PlannerAnswer, revisable: list[str], reading: Reading) -> None:
        """A spec that the planner has repeated word for word is left alone, with any edits that the user made."""
        unchanged = [name for name in revisable if progress.written[name].task in plan.tasks]
        aside = self.panel.run.folder / self.panel.in_this_pass("replaced")
        for name in set(revisable).difference(unchanged):
            file = progress.written.pop(name).file
            if not (aside / file).exists():  # Otherwise the folder already holds its replacement.
                self.folder.set_aside(file, aside)
        plan.write(self.folder.path, reading, skip=unchanged)
        for task, (file, text) in zip(plan.tasks, plan.texts(reading).items(), strict=True):
            progress.written.setdefault(task.id, Written(task=task, file=file, text=text.decode()))
        progress.dropped = [name for name in (*progress.dropped, *revisable) if name not in progress.written]

    def _reading(self, inherited: Reading, source: Source | None) -> Reading:
        panel = self.panel
        context = self.folder.add_context(panel.snapshot, panel.common_facts["context"], panel.state.run_id)
        report = [self.folder.add_report(source)] if source else []
        return Reading(
            tuple(dict.fromkeys([*report, *inherited.documents, *context.documents])),
            tuple(dict.fromkeys([*inherited.in_repository, *context.in_repository])),
        )

    async def _build(self, batch: int, plan: PlannerAnswer) -> bool:
        """Build the batch, and what it needs from the folder. Returns whether all of that has landed."""
        panel, state = self.panel, self.panel.state
        if not plan.tasks:
            return False
        panel.phase("build" if batch == 1 else f"build {batch}")

        def start() -> None:
            building.set_gate(panel, self.progress.gate)
            building.start_builders(
                panel, *landed.to_dispatch(panel.run, self.folder.path, [task.id for task in plan.tasks])
            )

        panel.do_once(f"dispatched {batch}", start)
        await panel.until_idle()
        return all(task.status in SETTLED for task in building.builders_in(state))

    def result(self) -> dict[str, Any]:
        state, progress = self.panel.state, self.progress
        return {
            "plan": progress.plan
            and progress.plan.model_copy(update={"tasks": [it.task for it in progress.written.values()]}),
            "out": self.args.out,
            "written": [written.file for written in progress.written.values()],
            "dropped": progress.dropped,
            "gate": progress.gate,
            "gate_file": progress.gate_file,
            "has_gate": progress.has_gate,
            "dispatch": shlex.join(["tri", "dispatch", self.args.out, "--parallel"]),
            "plan_on": shlex.join(["tri", "plan", "--out", self.args.out]),
            "builds": self.args.dispatch,
            "tasks": [building.task_row(state, task) for task in building.builders_in(state)],
            "applied_to": short_name(state.applied_to),
            "waits_on": state.branch if state.has_unapplied_commits else None,
        }
