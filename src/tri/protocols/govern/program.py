"""An order is drafted, signed, built and verified. A failure is analysed, and what is unmet goes back to a builder."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tri.core import events as e
from tri.core.endings import Ending, Reason
from tri.core.failures import Kind
from tri.core.task import Status, Task
from tri.errors import Refusal
from tri.protocols import building, report
from tri.protocols.govern import answers as a
from tri.protocols.govern.mandate import (
    MENDS,
    MOST_CALLS,
    RETRIES,
    Mandate,
    as_once_signed,
    record_answer,
    record_decision,
    seat_of,
    sha256_of,
    stated,
    trail,
)
from tri.protocols.govern.signing import Signing
from tri.protocols.govern.verification import GREEN_BEFORE, mending_task, verify
from tri.protocols.members import Seat
from tri.protocols.panel import Halt, Prompt
from tri.protocols.plan.blueprint import Strategy
from tri.protocols.plan.folder import TaskFolder
from tri.protocols.protocol import Arguments, Protocol
from tri.runs import layout
from tri.specs.model import TaskSpec
from tri.text import clip, some
from tri.views import advice

ORDERS = ".tri/orders"  # where each run's order, specs and report outlive `tri clean`


class GovernArguments(Arguments):
    budget: int | None = None
    strategy: Strategy | None = None


class Govern(Protocol[GovernArguments]):
    arguments_type = GovernArguments

    def __post_init__(self) -> None:
        self.builds, self.mandate = True, Mandate()
        self.verification: a.Verification | None = None

    def roles(self) -> Iterator[tuple[Seat, int]]:
        return ((seat_of(self.members, role), calls) for role, calls in MOST_CALLS.items())

    async def run(self) -> Ending | None:
        self.mandate, stored = Mandate(**self.panel.kept("mandate", {})), self.panel.kept("verification")
        self.verification = a.Verification(**stored) if stored else None
        try:
            if not self.mandate.seal:
                await self._start_builders()
            return await self._see_through()
        finally:
            self.panel.record("latest", {"mandate": self.mandate, "verification": self.verification})

    async def _start_builders(self) -> None:
        """Builders get the journal's copy of the signed specs, which no later edit can reach."""
        panel, earlier = self.panel, None
        if panel.pass_number:
            if not panel.kept("earlier"):
                await panel.until_idle()  # Tasks that were under way may yet land.
            earlier = panel.once("earlier", self._describe_last_pass)
            if earlier["landed"]:
                panel.snapshot = building.snapshot_at(panel, earlier["tip"])
            for number, text in enumerate(panel.feedback, 1):
                if number > earlier["feedback_heard"]:
                    record_decision(panel, f"feedback {number}", "the user", "gave feedback", text)
        specs = await Signing(panel, self.mandate, self.args.budget, self.args.strategy, earlier).signed_specs()
        self.mandate.seal = sha256_of(stated(specs))
        building.set_gate(panel, self.mandate.dispatch.regression if self.mandate.dispatch else None)
        self._build("execute", specs)
        panel.keep("mandate", self.mandate)

    def _build(self, phase: str, specs: Sequence[TaskSpec]) -> None:
        """Each builder is to read what `--context` showed the roles. Copies of it are kept in the run's folder."""
        folder = TaskFolder(self.panel.run.folder, self.root, self.settings.dir)
        reading, told = folder.add_context(self.panel), []
        for spec in specs:
            own = [f"{self.mandate.specs}/{name}" for name in spec.context]  # The user may have added some.
            context = tuple(str(folder.path / name) for name in (*own, *reading.documents))
            told.append(replace(spec, file="", prompt=f"{spec.prompt}\n\n{reading.request}".strip(), context=context))
        building.start_builders(self.panel, phase, told)

    def _describe_last_pass(self) -> dict[str, Any]:
        """For the roles that take up the user's feedback."""
        state = self.panel.state
        latest = state.records.get("latest") or {"mandate": state.records.get("mandate", {}), "verification": None}
        mandate, tasks = Mandate(**latest["mandate"]), building.builders_in(state)
        checks = (latest["verification"] or {}).get("checks", [])
        return {
            "order": mandate.order_text,
            "conditions": mandate.conditions,
            "objections": mandate.objections,
            "landed": [{"id": task.id, "title": task.spec.title} for task in tasks if task.status is Status.SUCCESS],
            "is_applied": not state.has_unapplied_commits,
            "failed": [_failure(task) for task in tasks if task.failure],
            "unmet": [{"point": mandate.points[it["point"]], "lacks": it["lacks"]} for it in checks if not it["met"]],
            "tip": state.tip,
            "feedback_heard": len(self.panel.feedback) - 1,
        }

    async def _see_through(self) -> Ending | None:
        """Build and verify, until the order is met or nothing more can be done."""
        panel, state = self.panel, self.panel.state
        mend_names = [panel.in_this_pass(f"mend-{number}") for number in range(1, MENDS + 1)]
        while True:
            await panel.until_idle()
            failed = building.builders_in(state, Status.FAILED)
            mends = [state.tasks[name] for name in mend_names if name in state.tasks]
            if self.verification and mends and mends[-1].status in (Status.FAILED, Status.SKIPPED):
                break
            if any(task.failure and task.failure.kind is Kind.KILLED for task in failed):
                return None  # The user killed it, so no role may retry it.
            if failed:
                await self._recover(failed)
                continue
            if building.builders_in(state, Status.PENDING):
                return None  # The run's own ending says what they wait for.
            self.verification = await verify(panel, self.mandate, self.verification)
            panel.keep("verification", self.verification)
            if not self.verification.unmet:
                return None
            if len(mends) == MENDS:
                break
            built = building.builders_in(state, Status.SUCCESS)
            self._build("mend", [mending_task(mend_names[len(mends)], self.mandate, self.verification, built)])
        return Ending.of(Reason.UNVERIFIED, f"not met: point {some(str(it.point) for it in self.verification.unmet)}")

    async def _recover(self, failed: list[Task]) -> None:
        """Have the failures analysed, and retry them or roll back, which is to leave all the work unapplied.

        The questions are named for the number of builders' attempts so far, so that a resume finds them again.
        """
        panel, attempts = self.panel, building.attempts_in(self.panel.state)
        snapshot = building.snapshot_at(panel, next((it.work.commit for it in failed if it.work), panel.state.tip))
        facts = {"mandate": self.mandate, "failures": [_failure(task) for task in failed]}
        panel.phase = "analyse"
        prompt, seat = Prompt("govern/analyse", **facts), seat_of(self.members, "analyst")
        analyst = panel.ask(f"analyse-{attempts}", seat, prompt, a.Analysis, snapshot=snapshot)
        analysis = await analyst
        record_answer(analyst, f"analysed the failure of {some(task.id for task in failed)}", analysis.cause)
        retried = [earlier for earlier in panel.kept("retried", []) if earlier != attempts]
        if len(retried) >= RETRIES:
            record_decision(panel, f"rollback {attempts}", "tri", "rolled back", f"{RETRIES} retries did not help")
            raise Halt(Reason.ROLLED_BACK, analysis.cause)
        prompt = Prompt("govern/recover", **facts, analysis=analysis, retries_left=RETRIES - len(retried))
        seat = seat_of(self.members, "controller")
        controller = panel.ask(f"recover-{attempts}", seat, prompt, a.Recovery, snapshot=snapshot)
        recovery = await controller
        record_answer(controller, f"chose {recovery.action}", recovery.reason)
        if recovery.action == "rollback":
            raise Halt(Reason.ROLLED_BACK, analysis.cause)
        panel.keep("retried", [*retried, attempts])
        panel.record("phase", "execute")
        message = f"An earlier try failed: {analysis.cause}\n{recovery.advice}\nThe task's rules stand as they are."
        still_failed = tuple(task.id for task in failed if task.status is Status.FAILED)  # The user may have acted.
        for name in still_failed:
            panel.run.record(e.Steered(name, message, "controller"))
        panel.run.record(e.Reopened(still_failed, "controller"))

    def result(self) -> dict[str, Any]:
        state, folder, mandate = self.panel.state, self.panel.run.folder, self.mandate
        points, outcome = mandate.points if mandate.order_text else {}, building.outcome(state)
        milestones = mandate.dispatch.milestones if mandate.dispatch else []
        for row in outcome["tasks"]:
            row["milestone"] = next((milestone.name for milestone in milestones if row["id"] in milestone.tasks), None)
        return outcome | {
            **mandate.model_dump(include={"order", "conditions", "dispatch", "objections", "clearance"}),
            "acceptance": list(points.values()),
            "checked_by": list(map(mandate.commands_by_point.get, points)),
            "green_before": self.panel.kept(GREEN_BEFORE, []),
            "further_commands": list(mandate.further_commands.values()),
            "specs": str(folder / mandate.specs) if mandate.specs else None,
            "kept_in": str(self._archive) if mandate.order_text else None,
            "edited_late": self._was_edited_late(),
            "gate": state.config.gate,
            "verification": self.verification,
            "commands": {
                "apply": advice.command(state, "apply"),
                "diff": advice.command(state, "diff"),
                "resume": advice.resume(state),
                "retry": advice.resume(state, "--retry-failed"),
            },
            "trail": list(trail(folder)),
        }

    def after_report(self) -> None:
        """Copy what was signed, and the reports with their trail, out of the run's folder."""
        run, archive, mandate = self.panel.run, self._archive, self.mandate
        if not mandate.order_text:
            return
        archive.mkdir(parents=True, exist_ok=True)
        layout.write(archive, f"{self.panel.in_this_pass('order')}.md", run.host.secrets.redact(mandate.order_text))
        for name in (layout.REPORT, report.DATA):
            shutil.copy(run.folder / name, archive)
        if mandate.specs and not self._was_edited_late():
            shutil.copytree(run.folder / mandate.specs, archive / mandate.specs, dirs_exist_ok=True)

    @property
    def _archive(self) -> Path:
        return Path(self.panel.state.origin.root, ORDERS, self.panel.state.run_id)

    def _was_edited_late(self) -> bool:
        """Whether the specs on disk are no longer those that the builders were given."""
        with contextlib.suppress(Refusal):
            specs = self.mandate.specs_on_disk(self.panel.run.folder)
            return self.mandate.seal not in ("", *map(sha256_of, [stated(specs), *as_once_signed(specs)]))
        return bool(self.mandate.seal)


def _failure(task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "spec": task.spec.prompt,
        "files": task.spec.files,
        "verify": task.spec.verify,
        "errors": [str(attempt.failure) for attempt in task.attempts],
        "output": clip(task.failure.evidence, 8000) if task.failure else "",
        "builder_said": task.message,
    }
