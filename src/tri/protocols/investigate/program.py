"""Rounds of independent members. After each, the lead weighs the evidence and tri saves it in the case."""

import os
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

from tri.core import events as e
from tri.core.endings import COMPLETED, Ending, Reason
from tri.errors import Refusal
from tri.protocols import templates
from tri.protocols.evidence import Access, any_firm
from tri.protocols.investigate import answers as a
from tri.protocols.investigate.casefile import Case, CaseFolder
from tri.protocols.members import Seat, answered_by
from tri.protocols.panel import Call, Halt, Prompt
from tri.protocols.protocol import Arguments, Protocol
from tri.text import some

ROLES = (
    "Tracer: follow the mechanism step by step through the primary material, and say exactly what happens where.",
    "Sceptic: take the likeliest explanation, and look for the fact that would make it false.",
    "Measurer: turn claims into counts, reproductions and comparisons, each with a control.",
)


class InvestigateArguments(Arguments):
    case: str = ""
    rounds: int = 3
    no_commands: bool = False


class Investigate(Protocol[InvestigateArguments]):
    arguments_type = InvestigateArguments

    def __post_init__(self) -> None:
        args, roles, listed = self.args, self.settings.roles, self.settings.members
        self.folder, self.case = CaseFolder(self.root, args.case), Case(name=args.case)
        if roles and listed and len(roles) != len(listed):
            raise Refusal(f"tri.yaml has {len(listed)} members and {len(roles)} roles; give each member one role")
        size = len(self.members)
        if args.engine or not listed:  # Only a team that tri.yaml lists may be too small to play every role.
            size = max(size, len(roles or ROLES))
        self.charters = list(islice(cycle(roles or ROLES), size))  # each role, with what it does
        self.models = dict(enumerate(map(str, islice(cycle(self.members), size)), 1))  # by member's number
        self.rounds: list[dict[str, Any]] = []  # of this run
        self.measures = not (args.web or args.no_commands)
        self.access: Access = "measure" if self.measures else "web" if args.web else "read"

    def check(self) -> None:
        if not (self.folder.load().question or self.args.subject):
            name = self.case.name
            raise Refusal(f'{name} is a new case; give its question: `tri investigate {name} "..."`')

    def roles(self) -> Iterator[tuple[Seat, int]]:
        yield self.members.seat(0, "lead"), 1 + self.args.rounds
        yield from ((self._seat(member), self.args.rounds) for member in self.models)

    async def run(self) -> Ending:
        planned = await self._open()
        for _ in range(self.args.rounds):
            synthesis = await self._weigh(await self._hear_members(planned))
            if synthesis.status == "blocked":
                raise Halt(Reason.BLOCKED, synthesis.needs_a_person[0])
            if synthesis.next_round is None:
                return COMPLETED
            planned = synthesis.next_round
        return Ending.of(Reason.STILL_OPEN, f"no rounds are left; `tri investigate {self.case.name}` goes on")

    def result(self) -> dict[str, Any]:
        folder, question = os.path.relpath(self.folder.path, self.cwd), self.args.subject or self.case.question
        return self.case.facts() | {"question": question, "folder": folder, "rounds": self.rounds}

    async def _open(self) -> a.Round:
        panel = self.panel
        panel.phase = "open"
        self.case = case = Case(**panel.once("case", self._load_case))
        panel.subject = self.args.subject or case.question
        panel.known_evidence.update(item.key for entry in case.entries for item in entry.evidence if item.is_firm)
        opening = await panel.ask(
            "lead-open",
            panel.sole_seat("lead"),
            self._lead_prompt("open", proposed=case.latest.get("next_round")),
            a.Opening,
            check=lambda answer: answer.round.problems_with(self.models, case.finders),
            choices={"member": list(self.models)},
        )
        case.open(panel.subject, opening, panel.feedback)
        self._save_once("opened")
        return opening.round

    def _load_case(self) -> Case:
        """Saving it at once restores any altered document, and marks the case as this run's."""
        case = self.folder.load()
        if case.documents:
            self._save(case, "start")
        return case

    async def _hear_members(self, planned: a.Round) -> dict[int, Call[a.Statement]]:
        """Returns the calls whose answers count. If none does, the case is blocked."""
        panel, case, number = self.panel, self.case, self.case.rounds + 1
        panel.phase = f"round {number}"
        if planned.method == "rotated_roles":
            case.rotation += 1
        calls, read, allowed = {}, case.current_documents(), panel.state.config.settings.allow
        for given in planned.assignments:
            prompt = Prompt("investigate/member", round=planned, assignment=given, documents=read, allowed=allowed)
            name, seat = f"round{number}-m{given.member}", self._seat(given.member)
            calls[given.member] = panel.ask(name, seat, prompt, a.Statement, access=self.access, exact_model=True)
        await panel.wait_for(*calls.values())
        if altered := self._save_once(f"heard-{number}"):
            for call in calls.values():  # They ran side by side, so any of them may have done it.
                panel.disqualify(call, call.absence or f"void: {some(altered)} changed while it ran")
        members = panel.once(f"round {number}", lambda: [_row(it, calls[it.member]) for it in planned.assignments])
        for row in members:
            if row["absent"]:  # A round stays as it was saved, even if that member has been retried since.
                panel.disqualify(calls.pop(row["member"]), row["absent"])
        lost = "; ".join(f"{row['role']}: {row['absent']}" for row in members if row["absent"])
        round = {"number": number, "aim": planned.aim, "method": planned.method, "members": members, "lost": lost}
        self.rounds.append(round)
        case.rounds, case.status = number, "open" if calls else "blocked"
        case.documents[f"rounds/{number}.md"] = templates.document("case/round", **round, read=read)
        self._save_once(f"round-{number}")
        if not calls:
            raise Halt(Reason.BLOCKED, f"round {number} has no valid answer: {lost}")
        return calls

    async def _weigh(self, calls: dict[int, Call[a.Statement]]) -> a.Synthesis:
        panel, case = self.panel, self.case
        panel.phase = f"weigh {case.rounds}"

        def problems(answer: a.Synthesis) -> Iterator[str]:
            yield from answer.problems_with({name for name, entry in case.standing.items() if any_firm(entry.evidence)})
            finders = case.finders
            for ahead, finding in enumerate(answer.findings):
                finders[case.next_id("N", ahead)] = [self.models[member] for member in finding.found_by]
            if answer.next_round:
                yield from answer.next_round.problems_with(self.models, finders)

        def credit(members: list[int]) -> dict[str, Any]:
            named: list[Call[Any]] = [calls[member] for member in dict.fromkeys(members)] or [lead]
            return {"by": [call.author for call in named], "models": [str(call.seat.member) for call in named]}

        prompt = self._lead_prompt("weigh", round=self.rounds[-1], next_id=case.next_id("N"))
        choices: dict[str, Any] = {"member": list(self.models), "found_by": list(calls), "refutes": list(case.standing)}
        seat = panel.sole_seat("lead")
        lead = panel.ask(f"lead-{case.rounds}", seat, prompt, a.Synthesis, check=problems, choices=choices)
        synthesis = await lead
        case.enter(synthesis, credit)
        self._save_once(f"stage-{case.stage}")
        return synthesis

    def _save_once(self, step: str) -> list[str]:
        """Write the case, once for each step. Returns the documents that someone else had changed."""

        def save() -> list[str]:
            if (last := self.folder.recorded().run) not in ("", self.panel.state.run_id):
                raise Refusal(f"run {last} has taken the case over; go on with `tri investigate {self.case.name}`")
            return self._save(self.case, step)

        return list(self.panel.once(f"filed {step}", save))

    def _save(self, case: Case, step: str) -> list[str]:
        run = self.panel.run
        filed = run.host.secrets.redact_within(case.model_dump() | {"run": run.state.run_id})
        aside = run.folder / "altered" / step
        if altered := self.folder.save(Case(**filed), aside):
            run.record(e.Noted(f"restored {some(altered)}, which someone else had changed; their text is in {aside}"))
        return altered

    def _lead_prompt(self, name: str, **facts: Any) -> Prompt:
        team = [{"member": n, "model": model, "charter": self._seat(n).charter} for n, model in self.models.items()]
        facts |= {"documents": self.case.current_documents(), "finders": self.case.finders}
        return Prompt(f"investigate/{name}", team=team, members_can=self.access, **facts)

    def _seat(self, member: int) -> Seat:
        return self.members.seat(member - 1, self.charters[(member - 1 + self.case.rotation) % len(self.charters)])


def _row(given: a.Assignment, call: Call[a.Statement]) -> dict[str, Any]:
    return {
        "member": given.member,
        "role": call.seat.role,
        "configured": str(call.seat.member),
        "answered": answered_by(call.task),
        "confirmed": bool(call.task.attempts and call.task.attempt.progress.model),
        "question": given.question,
        "statement": call.answer,
        "absent": call.absence,
    }
