"""One planner writes the specs, and whatever `tri dispatch` would not accept goes back to it.

With `--dispatch` the same run builds them, and then plans the next batch on top of that work.
"""

import os
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.task import SETTLED
from tri.protocols import building
from tri.protocols.panel import Prompt
from tri.protocols.plan import landed
from tri.protocols.plan.blueprint import Blueprint, PlannedTask, Reading, Strategy, planning_facts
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


class Written(BaseModel):
    """A spec that this run has written."""

    task: PlannedTask
    file: str
    text: str


class Progress(BaseModel):
    """What the run has planned so far. It is journalled after each batch."""

    plan: PlannerAnswer | None = None  # the latest
    written: dict[str, Written] = {}  # by id
    dropped: list[str] = []
    gate: str | None = None  # the regression command, if it was wanted
    gate_file: str | None = None  # the settings that now hold it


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
        found = panel.once(f"found {batch}", partial(self._look_around, batch))
        source = Source(**panel.once("source", lambda: asdict(self._find_source()))) if self.args.source else None
        leftovers = TypeAdapter(Leftovers).validate_python(found["leftovers"])
        if not self.args.subject:
            panel.common_facts["subject"] = (
                f"Act on what was found about: {source.subject}" if source else leftovers.goal
            )
        snapshot = building.snapshot_at(panel, found["tip"]) if found["tip"] else panel.snapshot
        prompt = Prompt(
            "plan/planner",
            **planning_facts(self.args.strategy, found["project"], found["gate"], wants_gate=found["wants_gate"]),
            **{key: found[key] for key in ("known", "revisable", "earlier")},
            leftovers=leftovers,
            source=clip(source.text, LONGEST_SOURCE) if source else None,
            builds=self.args.dispatch,
        )

        def problems(answer: PlannerAnswer) -> list[str]:
            return [
                *answer.own_problems(),
                *answer.problems(snapshot, found["project"], found["known"], found["taken"]),
            ]

        plan = await panel.ask(
            "planner" if batch == 1 else f"planner-{batch}",
            panel.sole_seat("planner"),
            prompt,
            PlannerAnswer,
            check=problems,
            snapshot=snapshot,
        )
        panel.do_once(f"wrote {batch}", lambda: self._write(plan, found, leftovers, source))
        return plan

    def _find_source(self) -> Source:
        return find_source(self.args.source or "", [self.invocation.cwd, self.invocation.root], self.invocation.root)

    def _look_around(self, batch: int) -> dict[str, Any]:
        """What the planner must know of the task folder and of the run, as they are now."""
        state, progress, specs = self.panel.state, self.progress, landed.specs_in(self.panel.run, self.folder.path)
        is_revision = self.panel.pass_number > 0 and batch == 1
        own = [spec for spec, is_done in specs if is_revision and spec.id in progress.written and not is_done]
        revisable = {spec.id: self._for_revision(progress.written[spec.id]) for spec in own}
        known = {spec.id: {"title": spec.title, "landed": done} for spec, done in specs if spec.id not in revisable}
        own_files = {spec.file for spec in own}
        names = [*known, *(path.stem for path in self.folder.path.glob("*.md") if path.name not in own_files)]
        names += [task.id for task in state.tasks.values() if task.spec.question]
        settings = state.config.settings if self.args.dispatch else self.folder.settings()
        return {
            "known": known,
            "taken": sorted({name.casefold() for name in (*names, "planner")}),
            "revisable": revisable,
            "earlier": progress.plan.model_dump(exclude={"tasks"}) if is_revision and progress.plan else None,
            "leftovers": TypeAdapter(Leftovers).dump_python(self.folder.leftovers(), mode="json"),
            "project": settings.dir,
            "gate": list(settings.gate),
            "wants_gate": not settings.gate and "gate" not in self.folder.settings().model_fields_set,
            "tip": state.tip if self.args.dispatch else None,  # The planner sees what its builders will.
        }

    def _for_revision(self, written: Written) -> dict[str, Any]:
        shown = written.task.model_dump()
        path, task = self.folder.path / written.file, self.panel.state.tasks.get(written.task.id)
        text = path.read_text("utf-8", errors="replace") if path.is_file() else written.text
        if text != written.text:
            shown["as_the_user_has_edited_it"] = text
        if task and task.failure:
            shown["failed_with"] = f"{task.failure}\n{clip(task.failure.evidence, 4000)}"
        return shown

    def _write(self, plan: PlannerAnswer, found: dict[str, Any], leftovers: Leftovers, source: Source | None) -> None:
        """Bring the folder into line with the plan. After an interruption it can be done again."""
        progress, run = self.progress, self.panel.run
        progress.plan = plan
        if not plan.question:
            reading = self._reading(leftovers.reading, source) if plan.tasks else leftovers.reading
            planned, texts = {task.id: task for task in plan.tasks}, plan.texts(reading)
            unchanged = [name for name in found["revisable"] if planned.get(name) == progress.written[name].task]
            for name in set(found["revisable"]).difference(unchanged):
                old = progress.written.pop(name)
                aside = run.folder / self.panel.in_this_pass("replaced")
                if not (aside / old.file).exists():
                    self.folder.set_aside(old.file, aside)
            plan.write(self.folder.path, reading, skip=unchanged)
            for task, (file, text) in zip(plan.tasks, texts.items(), strict=True):
                progress.written.setdefault(task.id, Written(task=task, file=file, text=text.decode()))
            progress.dropped = [
                name for name in (*progress.dropped, *found["revisable"]) if name not in progress.written
            ]
            self.folder.leave(Leftovers(self.panel.common_facts["subject"], plan.later, reading))
            if found["wants_gate"] and plan.tasks and (command := (plan.regression or "").strip()):
                settings_file = self.folder.add_gate(command)
                progress.gate = command
                progress.gate_file = os.path.relpath(settings_file, self.invocation.cwd) if settings_file else None
        self.panel.record("progress", progress)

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
            "has_gate": bool(progress.gate or self._has_gate()),
            "dispatch": shlex.join(["tri", "dispatch", self.args.out, "--parallel"]),
            "plan_on": shlex.join(["tri", "plan", "--out", self.args.out]),
            "builds": self.args.dispatch,
            "tasks": [building.task_row(state, task) for task in building.builders_in(state)],
            "applied_to": short_name(state.applied_to),
            "waits_on": state.branch if state.has_unapplied_commits else None,
        }

    def _has_gate(self) -> bool:
        first_look = self.panel.state.records.get(self.panel.in_this_pass("found 1"), {})
        return bool(first_look.get("gate"))
