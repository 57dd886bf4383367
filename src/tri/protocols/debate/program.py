"""Plan, propose, attack, revise, judge. Code keeps each proposal's version and status."""

from dataclasses import dataclass, field
from typing import Any, Literal

import anyio

from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.task import Task
from tri.protocols.answers import each_once
from tri.protocols.debate import answers as a
from tri.protocols.members import Seat
from tri.protocols.panel import Absent, Call, Prompt
from tri.protocols.protocol import Brief, Part, Protocol, Scene


class DebateBrief(Brief):
    rounds: Literal[1, 2] = 2


@dataclass(eq=False)
class Chain:
    """One expert's proposal for one subtask, through all its versions."""

    number: int
    subtask: a.Subtask
    expert: a.Role
    critic: a.Role
    needs: list["Chain"]
    status: str = "absent"  # then: unreviewed, contested (a critique has no answer), revised or cleared
    versions: list[a.Draft] = field(default_factory=list)
    critiques: list[a.Critique] = field(default_factory=list)
    calls: list[Call[Any]] = field(default_factory=list)
    over: anyio.Event = field(default_factory=anyio.Event)

    @property
    def last_answered(self) -> list[Task]:
        return [call.task for call in self.calls if call.answer][-1:]

    def outcome(self) -> dict[str, Any]:
        """For an expert who builds on it."""
        text = self.versions[-1].proposal if self.versions else None
        return {"goal": self.subtask.goal, "by": self.expert.title, "status": self.status, "proposal": text}

    def history(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "goal": self.subtask.goal,
            "expert": self.expert.title,
            "critic": self.critic.title,
            "builds_on": [need.number for need in self.needs],
            "status": self.status,
            "versions": [{"version": n, **dict(draft)} for n, draft in enumerate(self.versions, 1)],
            "critiques": self.critiques,
        }


class Debate(Protocol[DebateBrief]):
    name, brief_type = "debate", DebateBrief

    def __init__(self, brief: DebateBrief, scene: Scene) -> None:
        super().__init__(brief, scene)
        self.chains: list[Chain] = []
        self.judgement: a.Judgement | None = None

    def cast(self) -> list[Part]:
        members, rounds = self.scene.members, self.brief.rounds
        parts = [Part(members.seat(0, "planner"), 1)]
        for number in range(1, a.MOST_PROPOSALS + 1):
            parts.append(Part(members.seat(number - 1, f"expert on proposal {number}"), 1 + rounds))
            parts.append(Part(members.seat(number, f"critic of proposal {number}"), rounds))
        return [*parts, Part(members.seat(0, "judge"), 1)]

    async def run(self) -> Ending:
        panel = self.panel
        panel.phase("plan")
        planner = panel.ask(
            "planner", panel.chair("planner"), Prompt("debate/planner"), a.Agenda, check=a.Agenda.problems
        )
        self._form_chains(await planner)
        panel.phase("debate")
        async with anyio.create_task_group() as group:
            for chain in self.chains:
                group.start_soon(self._argue, chain, planner.task)
        return await self._judge()

    def result(self) -> dict[str, Any]:
        judgement = self.judgement
        rulings = {ruling.proposal: ruling for ruling in judgement.rulings} if judgement else {}
        return {
            "answer": judgement and judgement.answer,
            "conflicts": judgement.conflicts if judgement else [],
            "risks": judgement.risks if judgement else [],
            "chains": [chain.history() | {"ruling": rulings.get(chain.number)} for chain in self.chains],
        }

    def _form_chains(self, agenda: a.Agenda) -> None:
        for subtask in (agenda.subtasks[number - 1] for number in agenda.in_order()):
            needed = [agenda.subtasks[number - 1] for number in subtask.depends_on]
            needs = [chain for chain in self.chains if chain.subtask in needed]
            for expert in map(agenda.role, subtask.experts):
                self.chains.append(Chain(len(self.chains) + 1, subtask, expert, agenda.role(subtask.critic), needs))

    async def _argue(self, chain: Chain, planner: Task) -> None:
        for need in chain.needs:
            if not need.over.is_set():
                await need.over.wait()
        earlier = [task for need in chain.needs for task in need.last_answered] or [planner]
        try:
            await self._propose(chain, earlier)
            for _ in range(self.brief.rounds):
                critique = await self._attack(chain)
                if critique.points:
                    await self._revise(chain, critique)
                if not critique.structural_risk:
                    chain.status = "cleared"
                    break
        except Absent:
            pass  # the chain's status tells the judge how far it came
        chain.over.set()

    async def _propose(self, chain: Chain, earlier: list[Task]) -> None:
        prompt, seat = self._prompt("expert", chain), self._expert(chain)
        call = self.panel.ask(f"p{chain.number}-v1", seat, prompt, a.Draft, access=self.brief.research, after=earlier)
        chain.calls.append(call)
        chain.versions.append(await call)
        chain.status = "unreviewed"

    async def _attack(self, chain: Chain) -> a.Critique:
        call = self.panel.ask(
            f"p{chain.number}-critique{len(chain.versions)}",
            self.panel.members.seat(chain.number, chain.critic.title),
            self._prompt("critic", chain),
            a.Critique,
            check=a.Critique.problems,
            choices={"version": [len(chain.versions)]},
            after=chain.last_answered,
        )
        chain.calls.append(call)
        chain.critiques.append(await call)
        chain.status = "contested"
        return chain.critiques[-1]

    async def _revise(self, chain: Chain, critique: a.Critique) -> None:
        points = range(1, len(critique.points) + 1)
        call = self.panel.ask(
            f"p{chain.number}-v{len(chain.versions) + 1}",
            self._expert(chain),
            self._prompt("revise", chain),
            a.Revision,
            check=lambda answer: each_once("a response to point", (item.point for item in answer.responses), points),
            choices={"point": points},
            access=self.brief.research,
            after=chain.last_answered,
        )
        chain.calls.append(call)
        chain.versions.append(await call)
        chain.status = "revised"

    async def _judge(self) -> Ending:
        panel = self.panel
        panel.phase("judge")
        latest = {chain.number: len(chain.versions) for chain in self.chains if chain.versions}
        if not latest:
            raise Absent(*(chain.calls[0] for chain in self.chains))
        self.judgement = await panel.ask(
            "judge",
            panel.chair("judge"),
            Prompt("debate/judge", chains=[chain.history() for chain in self.chains]),
            a.Judgement,
            check=lambda answer: answer.problems(latest),
            choices={"proposal": list(latest)},
            after=[task for chain in self.chains for task in chain.last_answered],
        )
        if all(ruling.verdict == "rejected" for ruling in self.judgement.rulings):
            return Ending.of(Reason.REJECTED, "the judge adopted no proposal")
        return COMPLETED

    def _expert(self, chain: Chain) -> Seat:
        return self.panel.members.seat(chain.number - 1, chain.expert.title)

    def _prompt(self, name: str, chain: Chain) -> Prompt:
        return Prompt(f"debate/{name}", chain=chain, needs=[need.outcome() for need in chain.needs])
