"""From a request to specs that may be built: draft, audit, dispatch, security review and approval."""

import re
from dataclasses import asdict
from functools import partial

from pydantic import BaseModel

from tri.core.endings import Ending, Reason
from tri.core.task import Status
from tri.errors import Refusal
from tri.operations import preflight
from tri.protocols import templates
from tri.protocols.govern import answers as a
from tri.protocols.govern.signed_files import ORDER, Papers, note, note_answer, read_papers, seal, signature
from tri.protocols.members import Roster, Seat
from tri.protocols.panel import Halt, Panel, Prompt
from tri.protocols.plan.blueprint import Strategy, planning_facts
from tri.runs import layout
from tri.specs.model import TaskSpec
from tri.text import one_line, some
from tri.units import format_count

DRAFTS, DISPATCHES = 3, 2
APPROVAL = "go-ahead"
# Whoever checks a paper sits next to its author, and so is another member if there is one.
OFFICES = ("architect", "auditor", "controller", "security reviewer", "analyst", "verifier")
_OWN_IDS = (APPROVAL, "draft-", "audit-", "dispatch-", "security-", "analyse-", "recover-", "verify-", "gate-repair")


def office(members: Roster, role: str) -> Seat:
    return members.seat(OFFICES.index(role), role)


class Mandate(BaseModel):
    """What has been settled so far. It is journalled when the builders are let go."""

    order: a.Order | None = None
    order_text: str = ""
    conditions: list[str] = []
    dispatch: a.Dispatch | None = None
    objections: list[str] = []  # that stand against the order or the specs
    specs: str = ""  # their folder
    seal: str = ""  # of the specs that were let go

    @property
    def acceptance(self) -> list[str]:
        """Of the order as it was signed, which its owner may have edited."""
        section = re.search(r"^## Acceptance *\n(.*?)(?=^#|\Z)", self.order_text, re.MULTILINE | re.DOTALL)
        points = re.split(r"^(?:[-*+]|\d+[.)]) ", section[1], flags=re.MULTILINE) if section else []
        return [" ".join(point.split()) for point in points if point.strip()] or ["The order is carried out"]


class Signing:
    def __init__(self, panel: Panel, mandate: Mandate, budget: int | None, strategy: Strategy | None) -> None:
        self.panel, self.mandate, self.budget, self.strategy = panel, mandate, budget, strategy
        self.folder = panel.run.folder

    async def obtain(self) -> tuple[TaskSpec, ...]:
        """The specs, as they are on disk at this instant, with both signatures and any approval that they need."""
        order = await self._settle_order()
        for number in range(1, DISPATCHES + 1):
            dispatch = await self._dispatch(number)
            if specs := await self._sign(order, dispatch):
                return specs
        raise Halt(Ending.of(Reason.REJECTED, f"the security reviewer refused: {self.mandate.objections[0]}"))

    async def _settle_order(self) -> a.Order:
        panel, mandate = self.panel, self.mandate
        for number in range(1, DRAFTS + 1):
            panel.phase("draft")
            prompt = Prompt("govern/draft", earlier=mandate.order, demands=mandate.objections, budget=self.budget)
            call = panel.ask(f"draft-{number}", office(panel.members, "architect"), prompt, a.Order)
            mandate.order = order = await call
            note_answer(call, f"drafted the order, version {number}", order.goal)
            if await self._audit(str(number), text := templates.document("order", order=order)):
                panel.do_once(f"wrote {seal(text)}", partial(layout.write, self.folder, ORDER, text))
                return order
        raise self._turned_down()

    async def _audit(self, name: str, text: str) -> bool:
        panel, mandate = self.panel, self.mandate
        panel.phase("audit")
        prompt = Prompt("govern/audit", order=text, demands=mandate.objections, budget=self.budget)
        call = panel.ask(f"audit-{name}", office(panel.members, "auditor"), prompt, a.Audit, check=a.Audit.problems)
        audit = await call
        passed = audit.verdict != "send_back"
        what = {"pass": "signed the order", "conditions": "signed the order on conditions"}.get(audit.verdict)
        note_answer(call, what or "sent the order back", audit.reason, seal(text) if passed else None)
        mandate.order_text = text
        mandate.conditions, mandate.objections = (audit.demands, []) if passed else ([], audit.demands)
        return passed

    def _turned_down(self) -> Halt:
        return Halt(Ending.of(Reason.REJECTED, f"the auditor did not pass the order: {self.mandate.objections[0]}"))

    async def _dispatch(self, number: int) -> a.Dispatch:
        panel, mandate = self.panel, self.mandate
        panel.phase("dispatch")

        def problems(answer: a.Dispatch) -> list[str]:
            taken = [task.id.casefold() for task in answer.tasks if task.id.startswith(_OWN_IDS)]
            return [*answer.problems(panel.view, taken=taken), *answer.milestone_problems()]

        facts = planning_facts(panel.view, self.strategy, panel.state.config.gate)
        prompt = Prompt("govern/dispatch", **facts, mandate=mandate, reserved=_OWN_IDS)
        call = panel.ask(f"dispatch-{number}", office(panel.members, "controller"), prompt, a.Dispatch, check=problems)
        mandate.dispatch = dispatch = await call
        note_answer(call, f"wrote the specs {some(task.id for task in dispatch.tasks)}")
        place = self.folder / f"specs-{seal(dispatch)[:8]}"
        panel.do_once(f"wrote {place.name}", partial(dispatch.write, place))
        mandate.specs = place.name
        return dispatch

    async def _sign(self, order: a.Order, dispatch: a.Dispatch) -> tuple[TaskSpec, ...] | None:
        """None if the security reviewer refuses. An edit at any point starts this over."""
        panel = self.panel
        while True:
            papers = self._papers()
            if papers.order != self.mandate.order_text and not await self._audit(seal(papers.order)[:8], papers.order):
                raise self._turned_down()
            clearance = await self._clear(papers)
            if clearance.verdict == "refuse":
                return None
            if reasons := self._reasons_to_ask(order, dispatch, clearance):
                await self._await_approval(papers, reasons)
            now = self._papers()
            if now == papers and signature(panel, "auditor", now.order) and signature(panel, "security", now.specs):
                return papers.specs
            edited = ORDER if now.order != papers.order else "a spec"
            note(panel, f"void {seal(now)}", "tri", "voided a signature", f"{edited} was edited after it was signed")

    def _papers(self) -> Papers:
        papers = read_papers(self.folder, self.folder / self.mandate.specs)
        if taken := [spec.id for spec in papers.specs if spec.id.startswith(_OWN_IDS)]:
            raise Refusal(f"{self.folder / self.mandate.specs}: the id {taken[0]} is tri's own; choose another")
        preflight.engines_needed(self.panel.state.config, papers.specs, [])
        return papers

    async def _clear(self, papers: Papers) -> a.Clearance:
        panel, mandate, ids = self.panel, self.mandate, [spec.id for spec in papers.specs]
        panel.phase("security")
        specs = [{key: value for key, value in asdict(spec).items() if value} for spec in papers.specs]
        call = panel.ask(
            f"security-{seal(papers)[:8]}",
            office(panel.members, "security reviewer"),
            Prompt("govern/security", mandate=mandate, specs=specs, settings=panel.state.config.settings),
            a.Clearance,
            check=lambda answer: answer.problems(ids),
        )
        clearance = await call
        signed = seal(papers.specs) if clearance.verdict == "sign" else None
        note_answer(call, "signed the specs" if signed else "refused the specs", clearance.reason, signed)
        mandate.objections = clearance.objections
        return clearance

    def _reasons_to_ask(self, order: a.Order, dispatch: a.Dispatch, clearance: a.Clearance) -> list[str]:
        estimate, steps = max(order.tokens, dispatch.tokens), [step.action for step in order.steps if step.irreversible]
        reasons = [f"irreversible: {step}" for step in dict.fromkeys([*steps, *clearance.irreversible])]
        if self.budget is not None and estimate > self.budget:
            reasons.append(f"an estimate of {format_count(estimate)} tokens, over --budget {format_count(self.budget)}")
        return reasons or ["the papers have changed since it was asked for"] * (APPROVAL in self.panel.state.tasks)

    async def _await_approval(self, papers: Papers, reasons: list[str]) -> None:
        """The approval is of these papers: a change to its prompt withdraws it."""
        panel, why = self.panel, "; ".join(reasons)
        panel.phase("approval")
        text = f"{why}\n\nRead {ORDER} and {self.mandate.specs}/ in the run's folder. sha256: {seal(papers)}"
        task = panel.add(TaskSpec(APPROVAL, one_line(why), prompt=text, run="true", needs_approval=True))
        note(panel, f"ask {seal(papers)}", "tri", "asked for approval", why)
        if not task.approved:
            panel.warn(f"{APPROVAL}: {why}; the papers are in {self.folder}")
        await panel.until_idle(lambda: task.status not in (Status.PENDING, Status.RUNNING))
        if task.status is Status.PENDING:
            raise Halt(Ending.of(Reason.APPROVAL_NEEDED, one_line(why, 300)))
        if not (task.approved and task.status is Status.SUCCESS):
            raise Halt(Ending.of(Reason.REJECTED, f"{APPROVAL} was not given: {task.failure or task.status}"))
