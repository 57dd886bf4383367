"""A planner casts the roles. Experts propose, critics attack, the experts revise, and a judge writes one answer."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal

import anyio

from tri.answers import A, each_once
from tri.core.endings import COMPLETED, Ending, Reason
from tri.protocols.debate import answers as a
from tri.protocols.debate.chain import Attack, Chain
from tri.protocols.members import Seat
from tri.protocols.panel import Absent, Prompt
from tri.protocols.protocol import Arguments, Protocol


class DebateArguments(Arguments):
    rounds: Literal[1, 2] = 2
    full: bool = False  # the report shows each version's whole text


class Debate(Protocol[DebateArguments]):
    arguments_type, replays_passes = DebateArguments, True

    def __post_init__(self) -> None:
        self.chains: list[Chain] = []
        self.judgement: a.Judgement | None = None

    def roles(self) -> Iterator[tuple[Seat, int]]:
        yield self.members.seat(0, "planner"), 1
        for number in range(1, a.MOST_PROPOSALS + 1):
            # Nothing builds on the last proposal, so only the others can get points from another's critic.
            versions = 1 + self.args.rounds + (1 if number < a.MOST_PROPOSALS else 0)
            yield self.members.seat(number - 1, f"expert on proposal {number}"), versions
            yield self.members.seat(number, f"critic of proposal {number}"), self.args.rounds
        yield self.members.seat(0, "judge"), 1

    async def run(self) -> Ending:
        earlier = self.judgement  # the one that the user gave feedback on
        await (self._reopen() if self.panel.pass_number else self._debate())
        # A critic's point about a proposal that another builds on goes to that proposal's author.
        passed_on = [(chain.critic.title, point) for chain in self.chains for point in chain.points_about_others]
        for chain in self.chains:
            chain.points_about_others = []
        await self._hand_out(passed_on, rounds=0)
        return await self._judge(earlier)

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
        panel.phase = "plan"
        agenda = await panel.ask("planner", panel.sole_seat("planner"), Prompt("debate/planner"), a.Agenda)
        panel.phase = "debate"
        roles = {role.title: role for role in agenda.roles}
        async with anyio.create_task_group() as group:
            for subtask in agenda.in_order():
                needed = [agenda.subtasks[number - 1] for number in subtask.depends_on]
                needs = [chain for chain in self.chains if chain.subtask in needed]
                for expert in subtask.experts:
                    chain = Chain(len(self.chains) + 1, subtask, roles[expert], roles[subtask.critic], needs)
                    self.chains.append(chain)
                    group.start_soon(self._argue, chain)

    async def _reopen(self) -> None:
        """Take up the user's feedback: the planner turns it into points for the experts whom it concerns."""
        panel, outcomes = self.panel, [chain.outcome() for chain in self.chains if chain.versions]
        panel.phase = "reopen"
        prompt = Prompt("debate/reopen", proposals=outcomes, judgement=self.judgement)
        choices = {"about": [outcome["number"] for outcome in outcomes]}
        reopening = await panel.ask("reopen", panel.sole_seat("planner"), prompt, a.Reopening, choices=choices)
        panel.phase, self.judgement = "debate", None
        await self._hand_out([("The user", point) for point in reopening.points], rounds=1)

    async def _argue(self, chain: Chain) -> None:
        for need in chain.needs:
            if not need.over.is_set():
                await need.over.wait()
        with contextlib.suppress(Absent):  # The chain's status tells the judge how far it came.
            chain.versions.append(await self._ask(chain, "v1", "expert", a.Draft))
            chain.status = "unreviewed"
            await self._criticise(chain, self.args.rounds)
        chain.over.set()

    async def _hand_out(self, points: list[tuple[str, a.Point]], rounds: int) -> None:
        """Each point, given with who made it, goes to the expert concerned. Its critic then has that many rounds."""

        async def answer(chain: Chain, against: list[tuple[str, a.Point]]) -> None:
            authors = " and ".join(dict.fromkeys(by for by, _ in against))
            chain.add_attack(Attack(len(chain.versions), authors, [point for _, point in against]))
            with contextlib.suppress(Absent):
                await self._revise(chain)
                await self._criticise(chain, rounds)

        async with anyio.create_task_group() as group:
            for chain in self.chains:
                if against := [(by, point) for by, point in points if point.about == chain.number]:
                    group.start_soon(answer, chain, against)

    async def _criticise(self, chain: Chain, rounds: int) -> None:
        for _ in range(rounds):
            version = len(chain.versions)
            choices = {"version": [version], "about": [it.number for it in (chain, *chain.needs) if it.versions]}
            critique = await self._ask(chain, f"critique{version}", "critic", a.Critique, choices=choices)
            own = [point for point in critique.points if point.about in (None, chain.number)]
            chain.points_about_others += [point for point in critique.points if point not in own]
            chain.add_attack(Attack(version, chain.critic.title, own, critique.structural_risk and bool(own)))
            if own:
                await self._revise(chain)
            if not (own and critique.structural_risk):
                chain.status = "cleared"
                return

    async def _revise(self, chain: Chain) -> None:
        """The expert answers the latest attack."""
        points, name = range(1, len(chain.attacks[-1].points) + 1), f"v{len(chain.versions) + 1}"
        if any(call.task.id == self.panel.in_this_pass(f"p{chain.number}-{name}") for call in chain.calls):
            return  # The expert was absent for this version already.

        def problems(answer: a.Revision) -> Iterator[str]:
            return each_once("a response to point", (item.point for item in answer.responses), points)

        revision = await self._ask(chain, name, "revise", a.Revision, check=problems, choices={"point": points})
        chain.versions.append(revision)
        chain.status = "revised"

    async def _ask(self, chain: Chain, step: str, template: str, shape: type[A], **rules: Any) -> A:
        """The next question of a chain, to its critic or else its expert."""
        if template == "critic":
            seat = self.members.seat(chain.number, chain.critic.title)
        else:
            seat, rules["access"] = self.members.seat(chain.number - 1, chain.expert.title), self.panel.research_access
        prompt = Prompt(f"debate/{template}", chain=chain, needs=[need.outcome() for need in chain.needs])
        after = chain.last_answered or [task for need in chain.needs for task in need.last_answered] or None
        call = self.panel.ask(f"p{chain.number}-{step}", seat, prompt, shape, after=after, **rules)
        chain.calls.append(call)
        return await call

    async def _judge(self, earlier: a.Judgement | None) -> Ending:
        self.panel.phase = "judge"
        latest = {chain.number: len(chain.versions) for chain in self.chains if chain.versions}
        if not latest:
            raise Absent(*(chain.calls[0] for chain in self.chains))
        self.judgement = await self.panel.ask(
            "judge",
            self.panel.sole_seat("judge"),
            Prompt("debate/judge", chains=[chain.history() for chain in self.chains], earlier=earlier),
            a.Judgement,
            check=lambda answer: answer.problems_with(latest),
            choices={"proposal": list(latest)},
            after=[task for chain in self.chains for task in chain.last_answered],
        )
        if all(ruling.verdict == "rejected" for ruling in self.judgement.rulings):
            return Ending.of(Reason.REJECTED, "the judge adopted no proposal")
        return COMPLETED
