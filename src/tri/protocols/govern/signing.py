"""From a request to specs that may be built: draft, audit, specs, security review and approval."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tri.answers import each_once
from tri.core import events as e
from tri.core.endings import Reason
from tri.core.task import Status
from tri.errors import Refusal
from tri.operations import preflight
from tri.protocols import building, templates
from tri.protocols.govern import answers as a
from tri.protocols.govern.mandate import (
    DRAFTS,
    WORK_PLANS,
    Mandate,
    as_once_signed,
    record_answer,
    record_decision,
    seat_of,
    sha256_of,
    specs_folder,
    stated,
)
from tri.protocols.panel import Halt, Panel, Prompt
from tri.protocols.plan.blueprint import LIMITS, Strategy
from tri.protocols.snapshot import read_document
from tri.runs import layout
from tri.specs.globs import matcher
from tri.specs.model import TaskSpec
from tri.text import one_line, some
from tri.units import format_count

ORDER, APPROVAL = "order.md", "go-ahead"
_STEPS = "draft-", "audit-", "dispatch-", "security-", "analyse-", "recover-", "verify-", "mend-"
RESERVED = (APPROVAL, *_STEPS, "gate-repair")  # how the ids of tri's own tasks begin


@dataclass(frozen=True)
class SignedFiles:
    order: str
    specs: tuple[TaskSpec, ...]


@dataclass
class Signing:
    panel: Panel
    mandate: Mandate  # filled in as the roles answer
    budget: int | None
    strategy: Strategy | None
    earlier: dict[str, Any] | None  # after feedback, how the last order fared
    audited: str = ""  # the SHA-256 of the order that the auditor last signed

    async def signed_specs(self) -> tuple[TaskSpec, ...]:
        """The specs as they are on disk at this instant, with both signatures and any approval that they need."""
        order = await self._settle_order()
        for number in range(1, WORK_PLANS + 1):
            plan = await self._plan_work(number)
            if (specs := await self._sign(order, plan)) is not None:
                return specs
        raise Halt(Reason.REJECTED, f"the security reviewer refused: {self.mandate.objections[0]}")

    async def _settle_order(self) -> a.Order:
        panel, mandate = self.panel, self.mandate
        for number in range(1, DRAFTS + 1):
            panel.phase = "draft"
            prompt = Prompt("govern/draft", draft=mandate.order, demands=mandate.objections, earlier=self.earlier)
            call = panel.ask(f"draft-{number}", seat_of(panel.members, "architect"), prompt, a.Order)
            mandate.order = order = await call
            record_answer(call, f"drafted the order, version {number}", order.goal)
            text = templates.document("order", order=order)
            if await self._audit(str(number), text, is_final=number == DRAFTS):
                break
        panel.once(f"wrote {self.audited}", lambda: layout.write(panel.run.folder, ORDER, text))
        return order

    async def _audit(self, name: str, text: str, *, is_final: bool) -> bool:
        """Returns whether the auditor signed. A final version that is sent back ends the pass."""
        panel, mandate = self.panel, self.mandate
        panel.phase = "audit"
        prompt = Prompt("govern/audit", order=text, demands=mandate.objections, earlier=self.earlier)
        call = panel.ask(f"audit-{name}", seat_of(panel.members, "auditor"), prompt, a.Audit)
        audit = await call
        mandate.order_text = text
        if audit.verdict == "send_back":
            record_answer(call, "sent the order back", audit.reason)
            mandate.conditions, mandate.objections = [], audit.demands
            if is_final:
                raise Halt(Reason.REJECTED, f"the auditor did not pass the order: {audit.demands[0]}")
            return False
        what = "signed the order on conditions" if audit.demands else "signed the order"
        self.audited = record_answer(call, what, audit.reason, sha256_of(text))
        mandate.conditions, mandate.objections = audit.demands, []
        return True

    async def _plan_work(self, number: int) -> a.WorkPlan:
        panel, mandate, settings = self.panel, self.mandate, self.panel.state.config.settings
        panel.phase = "dispatch"
        built = [task["id"] for task in self.earlier["landed"]] if self.earlier else []
        gate = panel.once("gate", lambda: settings.gate)

        def problems(answer: a.WorkPlan) -> Iterator[str]:
            taken = [task.id.casefold() for task in answer.tasks if task.id.startswith(RESERVED) or task.id in built]
            yield from answer.problems_in(panel.snapshot, settings.dir, built, taken)
            yield from each_once("under `commands`, the point", (it.point for it in answer.commands), mandate.points)
            if not (answer.tasks or built):
                yield "there must be at least one task"

        facts = {
            "strategy": self.strategy,
            "most": LIMITS,
            "project": settings.dir,
            "gate": gate,
            "wants_gate": not gate,
        }
        prompt = Prompt("govern/dispatch", **facts, mandate=mandate, reserved=RESERVED, earlier=self.earlier)
        controller, choices = seat_of(panel.members, "controller"), {"point": list(mandate.points)}
        call = panel.ask(f"dispatch-{number}", controller, prompt, a.WorkPlan, check=problems, choices=choices)
        mandate.dispatch = plan = await call
        plan.regression = None if gate else plan.regression
        for task in plan.tasks:  # A dependency on a task that has landed is met, and its spec is not among these.
            task.depends_on = [need for need in task.depends_on if need not in built]
        record_answer(call, f"wrote the specs {some(it.id for it in plan.tasks)}" if plan.tasks else "wrote no spec")
        mandate.commands = {mandate.points[given.point]: given.command for given in plan.commands if given.command}
        mandate.specs = specs_folder(call) if plan.tasks else ""
        panel.once(f"wrote {mandate.specs}", lambda: plan.write(panel.run.folder / mandate.specs))
        return plan

    async def _sign(self, order: a.Order, plan: a.WorkPlan) -> tuple[TaskSpec, ...] | None:
        """None if the security reviewer refuses. An edit to the signed files, at any point, starts this over."""
        while True:
            files = self._read_files()
            if sha256_of(files.order) != self.audited:
                await self._audit(sha256_of(files.order)[:8], files.order, is_final=True)
            self.mandate.order_text = files.order
            if not (files.specs or self.mandate.further_commands):  # Nothing is to be run, so there is nothing to sign.
                return ()
            sha256 = self._sha256(files)
            clearance = await self._review_security(files, sha256)
            if clearance.verdict == "refuse":
                return None
            if reasons := self._reasons_to_ask(order, plan, clearance):
                self._refuse_dirty_files(files.specs)  # The user should not approve what would then be refused.
                await self._await_approval(sha256, reasons, plan, clearance)
            now = self._read_files()
            if now == files:
                self._refuse_dirty_files(files.specs)
                return files.specs
            why = f"{ORDER if now.order != files.order else 'a spec'} was edited after it was signed"
            record_decision(self.panel, f"void {self._sha256(now)}", "tri", "voided a signature", why)

    def _read_files(self) -> SignedFiles:
        folder = self.panel.run.folder
        files = SignedFiles(read_document(folder / ORDER), self.mandate.specs_on_disk(folder))
        if taken := [spec.id for spec in files.specs if spec.id.startswith(RESERVED)]:
            raise Refusal(f"{folder / self.mandate.specs}: the id {taken[0]} is tri's own; choose another")
        preflight.engines_needed(self.panel.state.config, files.specs, [])
        return files

    def _sha256(self, files: SignedFiles) -> str:
        """Of all that the security reviewer signs and the user approves. One that an earlier release used is kept."""
        if not self.mandate.commands:  # Those releases had none.
            for specs in as_once_signed(files.specs):
                earlier = sha256_of({"order": files.order, "specs": specs})
                if self.panel.in_this_pass(f"security-{earlier[:8]}") in self.panel.state.tasks:
                    return earlier
        return sha256_of([files.order, stated(files.specs), self.mandate.further_commands])

    def _refuse_dirty_files(self, specs: tuple[TaskSpec, ...]) -> None:
        """The roles judged such a file as the user has it. Its builder would not see that, nor could its work apply."""
        changes, project = self.panel.run.repo.changes(), self.panel.state.config.settings.dir
        for spec in specs:
            if dirty := list(filter(matcher(spec.globs(project)), changes)):
                advice = "commit or stash them, then resume"
                raise Refusal(f"{spec.id} is to change {some(dirty)}, where you have uncommitted changes; {advice}")

    async def _review_security(self, files: SignedFiles, sha256: str) -> a.Clearance:
        panel, mandate, ids = self.panel, self.mandate, [spec.id for spec in files.specs]
        panel.phase = "security"
        call = panel.ask(
            f"security-{sha256[:8]}",
            seat_of(panel.members, "security reviewer"),
            Prompt("govern/security", mandate=mandate, specs=stated(files.specs), settings=panel.state.config.settings),
            a.Clearance,
            check=lambda answer: each_once("under `examined`, the spec", answer.examined, ids),
        )
        mandate.clearance = clearance = await call
        mandate.objections = clearance.objections
        if clearance.verdict == "sign":
            record_answer(call, "signed the specs", clearance.reason, sha256)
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
        if not reasons and asked and (self.panel.kept("asked") or not asked.approved):
            reasons.append("the order or the specs have changed since it was asked for")
        return reasons

    async def _await_approval(self, sha256: str, reasons: list[str], plan: a.WorkPlan, clearance: a.Clearance) -> None:
        """An approval holds for one SHA-256 and one set of reasons. Others make a new prompt, which withdraws it."""
        panel, why = self.panel, "; ".join(reasons)
        panel.phase = "approval"
        folder = f"{layout.LOGS}/{panel.state.run_id}"
        text = templates.document("go_ahead", reasons=reasons, mandate=self.mandate, folder=folder, sha256=sha256)
        spec = TaskSpec(APPROVAL, one_line(why), prompt=text, run=building.NO_COMMAND, needs_approval=True)
        task = panel.state.tasks.get(APPROVAL)
        if not (task and task.approved and sha256 in task.spec.prompt and task.spec.title == spec.title):
            task = panel.add(spec)
        if task.status is Status.SKIPPED and panel.pass_number and not panel.kept("asked"):
            panel.run.record(e.Reopened((APPROVAL,), "tri"))  # What the user declined was an earlier pass's order.
        panel.keep("asked", True)
        record_decision(panel, f"ask {sha256}", "tri", "asked for approval", why)
        if task.status is Status.PENDING and not task.approved:
            for line in (
                *(f"the auditor's condition: {condition}" for condition in self.mandate.conditions),
                f"the security reviewer signed: {clearance.reason}",
                *(f"tri will also run: {one_line(it)}" for it in self.mandate.further_commands.values()),
                *(f"to roll back: {step}" for step in plan.rollback),
                f"{why}; `tri status {APPROVAL}` shows all that you would approve",
            ):
                panel.run.record(e.Noted(f"{APPROVAL}: {line}"))
        await panel.until_idle(lambda: task.status not in (Status.PENDING, Status.RUNNING))
        if task.status is Status.PENDING:
            raise Halt(Reason.APPROVAL_NEEDED, why)
        if not (task.approved and task.status is Status.SUCCESS):
            raise Halt(Reason.REJECTED, f"{APPROVAL} was not given: {task.failure or task.status}")
