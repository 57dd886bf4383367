"""One planner writes the specs, and whatever `tri dispatch` would not accept goes back to it.

With `--dispatch` the same run builds them, and then plans the next batch on top of that work.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field

from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.task import SETTLED
from tri.protocols import building
from tri.protocols.members import Seat
from tri.protocols.panel import Prompt
from tri.protocols.plan import landed
from tri.protocols.plan.blueprint import LIMITS, NO_READING, Blueprint, PlannedTask, Reading, Strategy, text_of
from tri.protocols.plan.folder import Leftovers, TaskFolder
from tri.protocols.plan.source import Source, find_source
from tri.protocols.protocol import Arguments, Protocol
from tri.text import clip, one_line

MOST_BATCHES = 20
LONGEST_SOURCE = 60_000


class PlanArguments(Arguments):
    out: str = "tasks"
    strategy: Strategy | None = None
    source: str | None = None  # `--from`
    dispatch: bool = False


class PlannerAnswer(Blueprint):
    question: str | None = Field(
        None, description="What the user must answer before anything can be planned, with no tasks. Else null."
    )

    def problems(self) -> Iterator[str]:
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
    arguments_type = PlanArguments

    def __post_init__(self) -> None:
        self.builds = self.args.dispatch
        self.folder = TaskFolder(self.cwd / self.args.out, self.root, self.settings.dir)

    def check(self) -> None:
        self.folder.check_writable(self.args.out)
        self.folder.settings()
        has_leftovers = bool(self.folder.leftovers().work)
        if not (self._find_source() or has_leftovers):
            super().check()

    def roles(self) -> Iterator[tuple[Seat, int]]:
        yield self.members.seat(0, "planner"), MOST_BATCHES if self.builds else 1

    async def run(self) -> Ending | None:
        panel = self.panel
        if panel.pass_number and not panel.kept("batch"):
            await panel.until_idle()  # Tasks that were under way may yet land, and then cannot be revised.
        for batch in range(panel.kept("batch", 1), MOST_BATCHES + 1):  # A resume goes to the batch that it was in.
            panel.keep("batch", batch)
            plan = await self._plan(batch)
            if plan.question:
                return Ending.of(Reason.QUESTION, one_line(plan.question, 400))
            if not self.builds:
                return COMPLETED
            if not (plan.tasks and await self._build(batch, plan) and plan.later):
                break
        return None

    @property
    def progress(self) -> Progress:
        return Progress(**self.panel.state.records.get("progress", {}))

    async def _plan(self, batch: int) -> PlannerAnswer:
        panel = self.panel
        panel.phase, name = ("plan", "planner") if batch == 1 else (f"plan {batch}", f"planner-{batch}")
        survey = Survey(**panel.once(f"survey {batch}", lambda: self._survey(panel.pass_number > 0 and batch == 1)))
        source = Source(**panel.once("source", self._find_source)) if self.args.source else None
        implied_goal = f"Act on what was found about: {source.subject}" if source else survey.leftovers.goal
        panel.subject = self.args.subject or self.progress.goal or implied_goal
        snapshot = building.snapshot_at(panel, survey.tip) if survey.tip else panel.snapshot
        facts = dict(survey) | {"strategy": self.args.strategy, "most": LIMITS}
        plan = await panel.ask(
            name,
            panel.sole_seat("planner"),
            Prompt("plan/planner", **facts, source=source and clip(source.text, LONGEST_SOURCE), builds=self.builds),
            PlannerAnswer,
            check=lambda answer: answer.problems_in(snapshot, survey.project, survey.known, survey.taken),
            snapshot=snapshot,
        )
        panel.once(f"wrote {batch}", lambda: self._carry_out(plan, survey, source))
        return plan

    def _find_source(self) -> Source | None:
        return find_source(self.args.source, self.cwd, self.root) if self.args.source else None

    def _survey(self, is_revision: bool) -> Survey:
        state, progress, specs = self.panel.state, self.progress, landed.specs_in(self.panel.run, self.folder.path)
        own = [spec for spec, is_done in specs if is_revision and spec.id in progress.written and not is_done]
        known = {spec.id: {"title": spec.title, "landed": is_done} for spec, is_done in specs if spec not in own}
        own_files = {spec.file for spec in own}
        other_files = [path.stem for path in self.folder.path.glob("*.md") if path.name not in own_files]
        folder_settings = self.folder.settings()
        settings = state.config.settings if self.builds else folder_settings
        return Survey(
            known=known,
            taken=sorted({name.casefold() for name in (*known, *other_files)}),
            revisable={spec.id: self._for_revision(progress.written[spec.id]) for spec in own},
            earlier=progress.plan.model_dump(exclude={"tasks"}) if is_revision and progress.plan else None,
            leftovers=self.folder.leftovers(),
            project=settings.dir,
            gate=list(settings.gate),
            wants_gate=not settings.gate and "gate" not in folder_settings.model_fields_set,
            tip=state.tip if self.builds else None,
        )

    def _for_revision(self, written: Written) -> dict[str, Any]:
        shown, task = written.task.model_dump(), self.panel.state.tasks.get(written.task.id)
        if (text := text_of(self.folder.path / written.file)) not in (None, written.text):
            shown["as_the_user_has_edited_it"] = text
        if task and task.failure:
            shown["failed_with"] = building.account_of(task, 4000)
        return shown

    def _carry_out(self, plan: PlannerAnswer, survey: Survey, source: Source | None) -> None:
        """Bring the folder into line with the plan. After an interruption it can be done again."""
        progress = self.progress
        progress.plan, progress.goal, progress.has_gate = plan, self.panel.subject, bool(survey.gate)
        if not plan.question:
            reading = NO_READING
            if plan.tasks:
                report = self.folder.add_report(source)
                reading = report + survey.leftovers.reading + self.folder.add_context(self.panel)
            self._replace_specs(progress, plan, list(survey.revisable), reading)
            self.folder.leave(Leftovers(goal=progress.goal, work=plan.later, reading=reading))
        if survey.wants_gate and plan.tasks and (command := (plan.regression or "").strip()):
            settings_file = self.folder.add_gate(command)
            progress.gate, progress.has_gate = command, True
            progress.gate_file = os.path.relpath(settings_file, self.cwd) if settings_file else None
        self.panel.record("progress", progress)

    def _replace_specs(self, progress: Progress, plan: PlannerAnswer, revisable: list[str], reading: Reading) -> None:
        """A spec that the planner has repeated word for word is left alone, with any edits that the user made."""
        unchanged = [name for name in revisable if progress.written[name].task in plan.tasks]
        aside = self.panel.run.folder / self.panel.in_this_pass("replaced")  # The user may have edited the others too.
        for name in set(revisable).difference(unchanged):
            spec = self.folder.path / progress.written.pop(name).file
            if spec.exists() and not (aside / spec.name).exists():  # Otherwise it is gone, or is the replacement.
                aside.mkdir(exist_ok=True)
                shutil.move(spec, aside)
        plan.write(self.folder.path, reading, skip=unchanged)
        for task, (file, text) in zip(plan.tasks, plan.texts(reading).items(), strict=True):
            progress.written.setdefault(task.id, Written(task=task, file=file, text=text))
        progress.dropped = [name for name in (*progress.dropped, *revisable) if name not in progress.written]

    async def _build(self, batch: int, plan: PlannerAnswer) -> bool:
        """Build the batch, and what it needs from the folder. Returns whether all of that has landed."""
        panel = self.panel
        if not panel.kept(f"dispatched {batch}"):
            building.set_gate(panel, self.progress.gate)
            specs, messages = landed.to_dispatch(panel.run, self.folder.path, [task.id for task in plan.tasks])
            building.start_builders(panel, "build" if batch == 1 else f"build {batch}", specs, messages)
            panel.keep(f"dispatched {batch}", True)
        await panel.until_idle()
        return all(task.status in SETTLED for task in building.builders_in(panel.state))

    def result(self) -> dict[str, Any]:
        progress = self.progress
        tasks = [written.task for written in progress.written.values()]
        return building.outcome(self.panel.state) | {
            **progress.model_dump(include={"dropped", "gate", "gate_file", "has_gate"}),
            "plan": progress.plan and progress.plan.model_copy(update={"tasks": tasks}),
            "out": self.args.out,
            "written": [written.file for written in progress.written.values()],
            "dispatch": shlex.join(["tri", "dispatch", self.args.out, "--parallel"]),
            "plan_on": shlex.join(["tri", "plan", "--out", self.args.out]),
            "builds": self.builds,
        }
