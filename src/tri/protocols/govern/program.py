"""An order is drafted, signed, built and verified. A failure is analysed, and what is unmet goes back to a builder."""

import contextlib
import shutil
from collections.abc import Sequence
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
from tri.protocols.govern import signing
from tri.protocols.govern.mandate import ROLES, Mandate, seat_of
from tri.protocols.govern.signed_files import ORDER, SignedFiles, record_answer, record_decision, sha256_of, trail
from tri.protocols.govern.verification import Verifier
from tri.protocols.panel import Halt, Prompt
from tri.protocols.plan.blueprint import Strategy
from tri.protocols.plan.folder import TaskFolder
from tri.protocols.protocol import Arguments, Invocation, Protocol, RoleCalls
from tri.runs import layout
from tri.specs.model import TaskSpec
from tri.text import clip, one_line, some
from tri.views import advice
from tri.workspace.branches import short_name

MOST_RETRIES, MOST_MENDS = 2, 2
ORDERS = ".tri/orders"  # where each run's order, specs and report outlive `tri clean`


class GovernArguments(Arguments):
    budget: int | None = None
    strategy: Strategy | None = None

    @property
    def builds(self) -> bool:
        return True


class Govern(Protocol[GovernArguments]):
    name, arguments_type = "govern", GovernArguments

    def __init__(self, args: GovernArguments, invocation: Invocation) -> None:
        super().__init__(args, invocation)
        self.mandate = Mandate()
        self.verification: a.Verification | None = None

    def roles(self) -> list[RoleCalls]:
        most_calls = {
            "architect": signing.DRAFTS,
            "auditor": signing.DRAFTS,
            "controller": signing.WORK_PLANS + MOST_RETRIES,
            "security reviewer": signing.WORK_PLANS,
            "analyst": 1 + MOST_RETRIES,
            "verifier": 1 + MOST_MENDS,
        }
        return [RoleCalls(seat_of(self.members, role), most_calls[role]) for role in ROLES]

    async def run(self) -> Ending | None:
        panel, records = self.panel, self.panel.state.records
        self.mandate = Mandate.model_validate(records.get(panel.in_this_pass("mandate"), {}))
        stored = records.get(panel.in_this_pass("verification"))
        self.verification = a.Verification.model_validate(stored) if stored else None
        try:
            if not self.mandate.seal:
                await self._start_builders()
            return await self._see_through()
        finally:
            panel.record("latest", {"mandate": self.mandate, "verification": self.verification})

    async def _start_builders(self) -> None:
        """Builders get the journal's copy of the signed specs, which no later edit can reach."""
        panel, earlier = self.panel, None
        if panel.pass_number:
            if panel.in_this_pass("earlier") not in panel.state.records:
                await panel.until_idle()  # Tasks that were under way may yet land.
            earlier = panel.once("earlier", self._describe_last_pass)
            if earlier["landed"]:
                panel.snapshot = building.snapshot_at(panel, earlier["tip"])
            for number, text in enumerate(panel.common_facts["feedback"], 1):
                if number > earlier["feedback_heard"]:
                    record_decision(panel, f"feedback {number}", "the user", "gave feedback", text)
        specs = await signing.Signing(panel, self.mandate, self.args.budget, self.args.strategy, earlier).signed_specs()
        assert self.mandate.dispatch
        self.mandate.seal = sha256_of(specs)
        panel.phase("execute")
        building.set_gate(panel, self.mandate.dispatch.regression)
        self._build(specs)
        panel.record(panel.in_this_pass("mandate"), self.mandate)

    def _build(self, specs: Sequence[TaskSpec]) -> None:
        """Each builder is to read what `--context` showed the roles. Copies of it are kept in the run's folder."""
        panel = self.panel
        folder = TaskFolder(panel.run.folder, self.invocation.root, self.invocation.settings.dir)
        reading = folder.add_context(panel.snapshot, panel.common_facts["context"], panel.state.run_id)
        copies = [folder.path / name for name in reading.documents]
        told = []
        for spec in specs:
            own = [folder.path / self.mandate.specs / name for name in spec.context]  # The user may have added some.
            prompt = f"{spec.prompt}\n\n{reading.request}".strip()
            told.append(replace(spec, file="", prompt=prompt, context=tuple(map(str, own + copies))))
        building.start_builders(panel, told)

    def _describe_last_pass(self) -> dict[str, Any]:
        """For the roles that take up the user's feedback."""
        state = self.panel.state
        latest = state.records.get("latest") or {"mandate": state.records.get("mandate", {}), "verification": None}
        mandate, tasks = Mandate.model_validate(latest["mandate"]), building.builders_in(state)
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
            "feedback_heard": len(self.panel.common_facts["feedback"]) - 1,
        }

    async def _see_through(self) -> Ending | None:
        """Build and verify, until the order is met or nothing more can be done."""
        panel, state = self.panel, self.panel.state
        while True:
            await panel.until_idle()
            failed, mends = building.builders_in(state, Status.FAILED), self._mending_tasks()
            if self.verification and mends and mends[-1].status in (Status.FAILED, Status.SKIPPED):
                return self._unverified(self.verification)
            if any(task.failure and task.failure.kind is Kind.KILLED for task in failed):
                return None  # The user killed it, so no role may retry it.
            if failed:
                await self._recover(failed)
                continue
            if building.builders_in(state, Status.PENDING):
                return None  # The run's own ending says what they wait for.
            verifier = Verifier(panel, self.mandate)
            self.verification = verification = await verifier.verify(self.verification)
            panel.record(panel.in_this_pass("verification"), verification)
            if not verification.unmet:
                return None
            if len(mends) >= MOST_MENDS:
                return self._unverified(verification)
            signed = [task.spec for task in building.builders_in(state, Status.SUCCESS) if not task.is_repair]
            panel.phase("mend")
            name = panel.in_this_pass(f"mend-{len(mends) + 1}")
            self._build([verifier.mending_task(name, verification, signed)])

    def _mending_tasks(self) -> list[Task]:
        names = (self.panel.in_this_pass(f"mend-{number}") for number in range(1, MOST_MENDS + 1))
        return [task for task in map(self.panel.state.tasks.get, names) if task]

    def _unverified(self, verification: a.Verification) -> Ending:
        return Ending.of(Reason.UNVERIFIED, f"not met: point {some(str(check.point) for check in verification.unmet)}")

    async def _recover(self, failed: list[Task]) -> None:
        """Have the failures analysed, and retry them or roll back.

        The questions are named for the number of builders' attempts so far, so that a resume finds them again.
        """
        panel, state = self.panel, self.panel.state
        attempts = sum(len(task.attempts) for task in building.builders_in(state))
        snapshot = building.snapshot_at(panel, next((task.work.commit for task in failed if task.work), state.tip))
        facts = {"mandate": self.mandate, "failures": [_failure(task) for task in failed]}
        panel.phase("analyse")
        prompt, seat = Prompt("govern/analyse", **facts), seat_of(self.members, "analyst")
        analyst = panel.ask(f"analyse-{attempts}", seat, prompt, a.Analysis, snapshot=snapshot)
        analysis = await analyst
        record_answer(analyst, f"analysed the failure of {some(task.id for task in failed)}", analysis.cause)
        # Work is applied only when all of it is done, so to roll back is to leave it unapplied.
        rolled_back = Halt(Ending.of(Reason.ROLLED_BACK, one_line(analysis.cause, 300)))
        retried = [earlier for earlier in state.records.get(panel.in_this_pass("retried"), []) if earlier != attempts]
        if len(retried) >= MOST_RETRIES:
            record_decision(panel, f"rollback {attempts}", "tri", "rolled back", f"{MOST_RETRIES} retries did not help")
            raise rolled_back
        prompt = Prompt("govern/recover", **facts, analysis=analysis, retries_left=MOST_RETRIES - len(retried))
        seat = seat_of(self.members, "controller")
        controller = panel.ask(f"recover-{attempts}", seat, prompt, a.Recovery, snapshot=snapshot)
        recovery = await controller
        record_answer(controller, f"chose {recovery.action}", recovery.reason)
        if recovery.action == "rollback":
            raise rolled_back
        panel.record(panel.in_this_pass("retried"), [*retried, attempts])
        self._retry(failed, f"An earlier try failed: {analysis.cause}\n{recovery.advice}")

    def _retry(self, failed: list[Task], advice: str) -> None:
        panel = self.panel
        panel.phase("execute")
        panel.show_phase()
        still_failed = tuple(task.id for task in failed if task.status is Status.FAILED)  # The user may have acted.
        for name in still_failed:
            panel.run.record(e.Steered(name, f"{advice}\nThe task's rules stand as they are.", "controller"))
        panel.run.record(e.Reopened(still_failed, "controller"))

    def result(self) -> dict[str, Any]:
        state, folder, mandate = self.panel.state, self.panel.run.folder, self.mandate
        return {
            **mandate.model_dump(include={"order", "conditions", "dispatch", "objections", "clearance"}),
            "acceptance": list(mandate.points.values()) if mandate.order_text else [],
            "checked_by": [mandate.commands.get(point) for point in mandate.points.values() if mandate.order_text],
            "specs": str(folder / mandate.specs) if mandate.specs else None,
            "kept_in": str(self._archive) if mandate.order_text else None,
            "edited_late": self._was_edited_late(),
            "tasks": [self._row(task) for task in building.builders_in(state)],
            "gate": state.config.gate,
            "verification": self.verification,
            "applied_to": short_name(state.applied_to),
            "waits_on": state.branch if state.has_unapplied_commits else None,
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
        folder, archive, mandate = self.panel.run.folder, self._archive, self.mandate
        if not mandate.order_text:
            return
        archive.mkdir(parents=True, exist_ok=True)
        order = f"{self.panel.in_this_pass(Path(ORDER).stem)}.md"
        layout.write(archive, order, self.panel.run.host.secrets.redact(mandate.order_text))
        for name in (layout.REPORT, report.DATA):
            shutil.copy(folder / name, archive)
        if mandate.specs and not self._was_edited_late():
            shutil.copytree(folder / mandate.specs, archive / mandate.specs, dirs_exist_ok=True)

    @property
    def _archive(self) -> Path:
        return Path(self.panel.state.origin.root, ORDERS, self.panel.state.run_id)

    def _row(self, task: Task) -> dict[str, Any]:
        milestones = self.mandate.dispatch.milestones if self.mandate.dispatch else []
        milestone = next((milestone.name for milestone in milestones if task.id in milestone.tasks), None)
        return building.task_row(self.panel.state, task) | {"milestone": milestone}

    def _was_edited_late(self) -> bool:
        """Whether the specs on disk are no longer those that the builders were given."""
        if not self.mandate.seal:
            return False
        with contextlib.suppress(Refusal):
            return sha256_of(SignedFiles.read(self.panel.run.folder, self.mandate.specs).specs) != self.mandate.seal
        return True


def _failure(task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "spec": task.spec.prompt,
        "files": list(task.spec.files),
        "verify": list(task.spec.verify),
        "errors": [str(attempt.failure) for attempt in task.attempts],
        "output": clip(task.failure.evidence, 8000) if task.failure else "",
        "builder_said": task.message,
    }
