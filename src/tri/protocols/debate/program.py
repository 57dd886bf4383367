"""A planner casts the roles. Experts propose, critics attack, the experts revise, and a judge writes one answer."""

import contextlib
from typing import Any, Literal

import anyio

from tri.answers import each_once
from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.task import Task
from tri.protocols.debate import answers as a
from tri.protocols.debate.chain import Attack, Chain
from tri.protocols.members import Seat
from tri.protocols.panel import Absent, Prompt
from tri.protocols.protocol import Arguments, Invocation, Protocol, RoleCalls


class DebateArguments(Arguments):
    may_change_on_resume = ("full",)

    rounds: Literal[1, 2] = 2
    full: bool = False  # the report shows each version's whole text


class Debate(Protocol[DebateArguments]):
    name, arguments_type, replays_passes = "debate", DebateArguments, True

    def __init__(self, args: DebateArguments, invocation: Invocation) -> None:
        super().__init__(args, invocation)
        self.chains: list[Chain] = []
        self.judgement: a.Judgement | None = None
        self.earlier_judgement: a.Judgement | None = None  # the one that the user gave feedback on

    def roles(self) -> list[RoleCalls]:
        members, rounds = self.members, self.args.rounds
        roles = [RoleCalls(members.seat(0, "planner"), 1)]
        for number in range(1, a.MOST_PROPOSALS + 1):
            # Nothing builds on the last proposal, so only the others can get points from another's critic.
            versions = 1 + rounds + (1 if number < a.MOST_PROPOSALS else 0)
            roles.append(RoleCalls(members.seat(number - 1, f"expert on proposal {number}"), versions))
            roles.append(RoleCalls(members.seat(number, f"critic of proposal {number}"), rounds))
        return [*roles, RoleCalls(members.seat(0, "judge"), 1)]

    async def run(self) -> Ending:
        if self.panel.pass_number:
            await self._reopen()
        else:
            await self._debate()
        await self._pass_on_points()
        return await self._judge()

    def result(self) -> dict[str, Any]:
        judgement = self.judgement
        rulings = {ruling.proposal: ruling for ruling in judgement.rulings} if judgement else {}
        return {
            "answer": judgement and judgement.answer,
            "conflicts": judgement.conflicts if judgement else [],
            "risks": judgement.risks if judgement else [],
            "chains": [chain.history() | {"ruling": rulings.get(chain.number)} for chain in self.chains],
            "full": self.args.full,
        }

    async def _debate(self) -> None:
        panel = self.panel
        panel.phase("plan")
        prompt = Prompt("debate/planner")
        planner = panel.ask("planner", panel.sole_seat("planner"), prompt, a.Agenda, check=a.Agenda.problems)
        self._form_chains(await planner)
        panel.phase("debate")
        async with anyio.create_task_group() as group:
            for chain in self.chains:
                group.start_soon(self._argue, chain, planner.task)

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
        with contextlib.suppress(Absent):  # The chain's status tells the judge how far it came.
            await self._propose(chain, earlier)
            await self._criticise(chain, self.args.rounds)
        chain.over.set()

    async def _criticise(self, chain: Chain, rounds: int) -> None:
        for _ in range(rounds):
            attack = await self._attack(chain)
            if attack.points:
                await self._revise(chain)
            if not attack.structural_risk:
                chain.status = "cleared"
                return

    async def _propose(self, chain: Chain, earlier: list[Task]) -> None:
        prompt, seat, access = self._prompt("expert", chain), self._expert(chain), self.args.research_access
        call = self.panel.ask(f"p{chain.number}-v1", seat, prompt, a.Draft, access=access, after=earlier)
        chain.calls.append(call)
        chain.versions.append(await call)
        chain.status = "unreviewed"

    async def _attack(self, chain: Chain) -> Attack:
        version = len(chain.versions)
        call = self.panel.ask(
            f"p{chain.number}-critique{version}",
            self.members.seat(chain.number, chain.critic.title),
            self._prompt("critic", chain),
            a.Critique,
            check=a.Critique.problems,
            choices={"version": [version], "about": [it.number for it in (chain, *chain.needs) if it.versions]},
            after=chain.last_answered,
        )
        chain.calls.append(call)
        critique = await call
        own = [point for point in critique.points if point.about in (None, chain.number)]
        chain.points_about_others += [point for point in critique.points if point not in own]
        chain.attacks.append(Attack(version, chain.critic.title, own, critique.structural_risk and bool(own)))
        chain.status = "contested"
        return chain.attacks[-1]

    async def _revise(self, chain: Chain) -> None:
        """The expert answers the latest attack."""
        points, name = range(1, len(chain.attacks[-1].points) + 1), f"p{chain.number}-v{len(chain.versions) + 1}"
        if any(call.task.id == self.panel.in_this_pass(name) for call in chain.calls):
            return  # The expert was absent for this version already.
        call = self.panel.ask(
            name,
            self._expert(chain),
            self._prompt("revise", chain),
            a.Revision,
            check=lambda answer: each_once("a response to point", (item.point for item in answer.responses), points),
            choices={"point": points},
            access=self.args.research_access,
            after=chain.last_answered,
        )
        chain.calls.append(call)
        chain.versions.append(await call)
        chain.status = "revised"

    async def _pass_on_points(self) -> None:
        """A critic's point about a proposal that another builds on goes to that proposal's author."""
        made = [(chain.critic.title, point) for chain in self.chains for point in chain.points_about_others]
        async with anyio.create_task_group() as group:
            for chain in self.chains:
                chain.points_about_others = []
                if against := [(critic, point) for critic, point in made if point.about == chain.number]:
                    critics = " and ".join(dict.fromkeys(critic for critic, _ in against))
                    group.start_soon(self._answer_points, chain, critics, [point for _, point in against], 0)

    async def _answer_points(self, chain: Chain, by: str, points: list[a.Point], rounds: int) -> None:
        """The expert revises, and its own critic then has that many rounds."""
        chain.attacks.append(Attack(len(chain.versions), by, points))
        chain.status = "contested"
        with contextlib.suppress(Absent):
            await self._revise(chain)
            await self._criticise(chain, rounds)

    async def _reopen(self) -> None:
        """Take up the user's feedback: the planner turns it into points for the experts whom it concerns."""
        panel = self.panel
        panel.phase("reopen")
        outcomes = [chain.outcome() for chain in self.chains if chain.versions]
        prompt = Prompt("debate/reopen", proposals=outcomes, judgement=self.judgement)
        choices = {"about": [outcome["number"] for outcome in outcomes]}
        reopening = await panel.ask(
            "reopen", panel.sole_seat("planner"), prompt, a.Reopening, check=a.Reopening.problems, choices=choices
        )
        panel.phase("debate")
        self.earlier_judgement, self.judgement = self.judgement, None
        async with anyio.create_task_group() as group:
            for chain in self.chains:
                if points := [point for point in reopening.points if point.about == chain.number]:
                    group.start_soon(self._answer_points, chain, "The user", points, 1)

    async def _judge(self) -> Ending:
        panel, earlier = self.panel, self.earlier_judgement
        panel.phase("judge")
        latest = {chain.number: len(chain.versions) for chain in self.chains if chain.versions}
        if not latest:
            raise Absent(*(chain.calls[0] for chain in self.chains))
        self.judgement = await panel.ask(
            "judge",
            panel.sole_seat("judge"),
            Prompt("debate/judge", chains=[chain.history() for chain in self.chains], earlier=earlier),
            a.Judgement,
            check=lambda answer: answer.problems(latest),
            choices={"proposal": list(latest)},
            after=[task for chain in self.chains for task in chain.last_answered],
        )
        if all(ruling.verdict == "rejected" for ruling in self.judgement.rulings):
            return Ending.of(Reason.REJECTED, "the judge adopted no proposal")
        return COMPLETED

    def _expert(self, chain: Chain) -> Seat:
        return self.members.seat(chain.number - 1, chain.expert.title)

    def _prompt(self, name: str, chain: Chain) -> Prompt:
        return Prompt(f"debate/{name}", chain=chain, needs=[need.outcome() for need in chain.needs])
