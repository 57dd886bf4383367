"""From a request to specs that may be built: draft, audit, specs, security review and approval."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tri.core import events as e
from tri.core.endings import Ending, Reason
from tri.core.task import Status
from tri.errors import Refusal
from tri.operations import preflight
from tri.protocols import building, templates
from tri.protocols.govern import answers as a
from tri.protocols.govern.mandate import Mandate, seat_of
from tri.protocols.govern.signed_files import ORDER, SignedFiles, record_answer, record_decision, sha256_of
from tri.protocols.panel import Halt, Panel, Prompt
from tri.protocols.plan.blueprint import Strategy, planning_facts
from tri.runs import layout
from tri.specs.globs import from_root, matcher
from tri.specs.model import TaskSpec
from tri.text import one_line, some
from tri.units import format_count

DRAFTS, WORK_PLANS = 3, 2  # at most
APPROVAL = "go-ahead"
RESERVED = (
    APPROVAL,
    "draft-",
    "audit-",
    "dispatch-",
    "security-",
    "analyse-",
    "recover-",
    "verify-",
    "mend-",
    "gate-repair",
)


@dataclass
class Signing:
    panel: Panel
    mandate: Mandate  # filled in as the roles answer
    budget: int | None
    strategy: Strategy | None
    earlier: dict[str, Any] | None  # after feedback, how the last order fared

    @property
    def folder(self) -> Path:
        return self.panel.run.folder

    async def signed_specs(self) -> tuple[TaskSpec, ...]:
        """The specs as they are on disk at this instant, with both signatures and any approval that they need."""
        order = await self._settle_order()
        for number in range(1, WORK_PLANS + 1):
            plan = await self._plan_work(number)
            if (specs := await self._sign(order, plan)) is not None:
                return specs
        raise Halt(Ending.of(Reason.REJECTED, f"the security reviewer refused: {self.mandate.objections[0]}"))

    async def _settle_order(self) -> a.Order:
        panel, mandate = self.panel, self.mandate
        for number in range(1, DRAFTS + 1):
            panel.phase("draft")
            facts = {"draft": mandate.order, "demands": mandate.objections, "earlier": self.earlier}
            prompt, architect = Prompt("govern/draft", **facts), seat_of(panel.members, "architect")
            call = panel.ask(f"draft-{number}", architect, prompt, a.Order)
            mandate.order = order = await call
            record_answer(call, f"drafted the order, version {number}", order.goal)
            text = templates.document("order", order=order)
            if await self._audit(str(number), text):
                panel.do_once(f"wrote {sha256_of(text)}", partial(layout.write, self.folder, ORDER, text))
                return order
        raise self._turned_down()

    async def _audit(self, name: str, text: str) -> bool:
        """Returns whether the auditor signed."""
        panel, mandate = self.panel, self.mandate
        panel.phase("audit")
        prompt = Prompt("govern/audit", order=text, demands=mandate.objections, earlier=self.earlier)
        call = panel.ask(f"audit-{name}", seat_of(panel.members, "auditor"), prompt, a.Audit, check=a.Audit.problems)
        audit = await call
        mandate.order_text = text
        if audit.verdict == "send_back":
            record_answer(call, "sent the order back", audit.reason)
            mandate.conditions, mandate.objections = [], audit.demands
            return False
        what = "signed the order on conditions" if audit.demands else "signed the order"
        record_answer(call, what, audit.reason, sha256_of(text))
        mandate.conditions, mandate.objections = audit.demands, []
        return True

    def _turned_down(self) -> Halt:
        return Halt(Ending.of(Reason.REJECTED, f"the auditor did not pass the order: {self.mandate.objections[0]}"))

    async def _plan_work(self, number: int) -> a.WorkPlan:
        panel, mandate, settings = self.panel, self.mandate, self.panel.state.config.settings
        panel.phase("dispatch")
        built = [task["id"] for task in self.earlier["landed"]] if self.earlier else []
        gate = panel.once("gate", lambda: list(settings.gate))

        def problems(answer: a.WorkPlan) -> list[str]:
            taken = [task.id.casefold() for task in answer.tasks if task.id.startswith(RESERVED) or task.id in built]
            found = [*answer.problems(panel.snapshot, settings.dir, built, taken), *answer.milestone_problems()]
            found += answer.command_problems(mandate.points)
            return found if answer.tasks or built else ["there must be at least one task"]

        facts = planning_facts(self.strategy, settings.dir, gate, wants_gate=not gate)
        prompt = Prompt("govern/dispatch", **facts, mandate=mandate, reserved=RESERVED, earlier=self.earlier)
        controller = seat_of(panel.members, "controller")
        choices = {"point": list(mandate.points)}
        call = panel.ask(f"dispatch-{number}", controller, prompt, a.WorkPlan, check=problems, choices=choices)
        plan = await call
        mandate.dispatch = plan = plan.without_needs(built).model_copy(update={"regression": None} if gate else {})
        record_answer(
            call, f"wrote the specs {some(task.id for task in plan.tasks)}" if plan.tasks else "wrote no spec"
        )
        mandate.commands = {mandate.points[given.point]: given.command for given in plan.commands if given.command}
        mandate.specs = f"specs-{sha256_of(plan.model_dump(exclude={'commands'}))[:8]}" if plan.tasks else ""
        panel.do_once(f"wrote {mandate.specs}", partial(plan.write, self.folder / mandate.specs))
        return plan

    async def _sign(self, order: a.Order, plan: a.WorkPlan) -> tuple[TaskSpec, ...] | None:
        """None if the security reviewer refuses. An edit to the signed files, at any point, starts this over."""
        while True:
            files = self._read_files()
            is_edited = files.order != self.mandate.order_text
            if is_edited and not await self._audit(sha256_of(files.order)[:8], files.order):
                raise self._turned_down()
            if not (files.specs or self.mandate.commands):  # Nothing is to be run, so there is nothing to sign.
                return ()
            clearance = await self._review_security(files)
            if clearance.verdict == "refuse":
                return None
            if reasons := self._reasons_to_ask(order, plan, clearance):
                self._refuse_dirty_files(files.specs)  # The user should not approve what would then be refused.
                await self._await_approval(files, reasons)
            now = self._read_files()
            if now == files:
                self._refuse_dirty_files(files.specs)
                return files.specs
            why = f"{ORDER if now.order != files.order else 'a spec'} was edited after it was signed"
            record_decision(self.panel, f"void {sha256_of(now)}", "tri", "voided a signature", why)

    def _read_files(self) -> SignedFiles:
        files = SignedFiles.read(self.folder, self.mandate.specs)
        if taken := [spec.id for spec in files.specs if spec.id.startswith(RESERVED)]:
            raise Refusal(f"{self.folder / self.mandate.specs}: the id {taken[0]} is tri's own; choose another")
        preflight.engines_needed(self.panel.state.config, files.specs, [])
        return files

    def _refuse_dirty_files(self, specs: tuple[TaskSpec, ...]) -> None:
        """The roles judged such a file as the user has it. Its builder would not see that, nor could its work apply."""
        changes, project = self.panel.run.repo.changes(), self.panel.state.config.settings.dir
        for spec in specs:
            names = matcher([from_root(glob, spec.folder(project)) for glob in spec.files])
            if dirty := [path for path in changes if names(path)]:
                raise Refusal(
                    f"{spec.id} is to change {some(dirty)}, where you have uncommitted changes; "
                    "commit or stash them, then resume"
                )

    async def _review_security(self, files: SignedFiles) -> a.Clearance:
        panel, mandate, ids = self.panel, self.mandate, [spec.id for spec in files.specs]
        panel.phase("security")
        specs = [{key: value for key, value in asdict(spec).items() if value} for spec in files.specs]
        call = panel.ask(
            f"security-{sha256_of(files)[:8]}",
            seat_of(panel.members, "security reviewer"),
            Prompt("govern/security", mandate=mandate, specs=specs, settings=panel.state.config.settings),
            a.Clearance,
            check=lambda answer: answer.problems(ids),
        )
        mandate.clearance = clearance = await call
        mandate.objections = clearance.objections
        if clearance.verdict == "sign":
            record_answer(call, "signed the specs", clearance.reason, sha256_of([files.specs, mandate.commands]))
        else:
            record_answer(call, "refused the specs", clearance.reason)
        return clearance

    def _reasons_to_ask(self, order: a.Order, plan: a.WorkPlan, clearance: a.Clearance) -> list[str]:
        steps = [step.action for step in order.steps if step.irreversible] + clearance.irreversible
        reasons = [f"irreversible: {step}" for step in dict.fromkeys(steps)]
        estimate = max(order.tokens, plan.tokens)
        if self.budget is not None and estimate > self.budget:
            reasons.append(f"an estimate of {format_count(estimate)} tokens, over --budget {format_count(self.budget)}")
        asked = self.panel.state.tasks.get(APPROVAL)
        asked_in_this_pass = self.panel.in_this_pass("asked") in self.panel.state.records
        if not reasons and asked and (asked_in_this_pass or not asked.approved):
            reasons.append("the order or the specs have changed since it was asked for")
        return reasons

    async def _await_approval(self, files: SignedFiles, reasons: list[str]) -> None:
        """The approval is of exactly these files: their SHA-256 is in its prompt, and a new prompt withdraws it."""
        panel, why, sha256 = self.panel, "; ".join(reasons), sha256_of(files)
        panel.phase("approval")
        text = templates.document(
            "go_ahead", reasons=reasons, mandate=self.mandate, folder=f"{layout.LOGS}/{self.folder.name}", sha256=sha256
        )
        task = panel.add(TaskSpec(APPROVAL, one_line(why), prompt=text, run=building.NO_COMMAND, needs_approval=True))
        if task.status is Status.SKIPPED:  # That was the answer to an order of an earlier pass.
            panel.do_once("asked", partial(panel.run.record, e.Reopened((APPROVAL,), "tri")))
        panel.do_once("asked", lambda: None)
        record_decision(panel, f"ask {sha256}", "tri", "asked for approval", why)
        if task.status is Status.PENDING and not task.approved:
            for line in (*self._terms(), f"{why}; `tri status {APPROVAL}` shows all that you would approve"):
                panel.warn(f"{APPROVAL}: {line}")
        await panel.until_idle(lambda: task.status not in (Status.PENDING, Status.RUNNING))
        if task.status is Status.PENDING:
            raise Halt(Ending.of(Reason.APPROVAL_NEEDED, one_line(why, 300)))
        if not (task.approved and task.status is Status.SUCCESS):
            raise Halt(Ending.of(Reason.REJECTED, f"{APPROVAL} was not given: {task.failure or task.status}"))

    def _terms(self) -> list[str]:
        """What the user approves, beside the files."""
        mandate = self.mandate
        assert mandate.clearance and mandate.dispatch
        return [
            *(f"the auditor's condition: {condition}" for condition in mandate.conditions),
            f"the security reviewer signed: {mandate.clearance.reason}",
            *(f"to roll back: {step}" for step in mandate.dispatch.rollback),
        ]
