"""Deciders give opening opinions, executors research the open facts, and the deciders then vote or conclude."""

import hashlib
from typing import Any

from tri.answers import Choices, Score, each_once
from tri.core.endings import COMPLETED, Ending, Reason
from tri.errors import Refusal
from tri.protocols.decide import answers as a
from tri.protocols.decide.decision import Decision, Round
from tri.protocols.decide.perspectives import best_match, template_named
from tri.protocols.decide.tally import SIZES, Size, Tier, carried, tier_for
from tri.protocols.panel import Absent, Call, Prompt
from tri.protocols.protocol import Arguments, Invocation, Protocol, RoleCalls
from tri.protocols.snapshot import Snapshot
from tri.text import clip, one_line
from tri.units import plural

VOTING_ROUNDS, MOST_OPTIONS, MOST_SKILLS, LONGEST_SKILL = 2, 20, 40, 32_000
_LETTERS = "abc"  # of the deciders
_WRITTEN_PERSPECTIVES = ["Mainstream", "Critic", "Outsider"]  # what the manager writes where no template fits


class DecideArguments(Arguments):
    options: tuple[str, ...] = ()
    tier: Tier | None = None
    importance: Score | None = None
    template: str | None = None
    skills: tuple[str, ...] = ()
    perspectives: tuple[str, ...] = ()

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.context, *self.skills)

    def refuse_if_unsound(self) -> None:
        if len(self.options) == 1 or len(self.options) > MOST_OPTIONS:
            raise Refusal(f"give --option 2 to {MOST_OPTIONS} times, or not at all to have the deciders propose some")
        for flag, texts in (("--option", self.options), ("--perspective", self.perspectives)):
            if not all(texts) or len({text.casefold() for text in texts}) < len(texts):
                raise Refusal(f"each {flag} must say something, and differ from the others")
        if self.skills and self.tier not in (None, "skills"):
            raise Refusal(f"--skill needs the tier `skills`; drop --tier {self.tier}")


class Decide(Protocol[DecideArguments]):
    name, arguments_type, replays_passes = "decide", DecideArguments, True

    def __init__(self, args: DecideArguments, invocation: Invocation) -> None:
        super().__init__(args, invocation)
        args.refuse_if_unsound()
        self.decision = decision = Decision(None, dict(enumerate(args.options, 1)))
        if args.tier or args.skills:
            decision.set_tier(args.tier or "skills", "as asked")
        elif args.importance:
            decision.set_tier(tier_for(args.importance), f"for importance {args.importance}")
        elif len(args.perspectives) > 1:  # The deciders' own vote on the tier could unseat one of these.
            decision.set_tier("full", "so that each perspective has a seat")
        if len(args.perspectives) > self.size.deciders:
            seats = plural(self.size.deciders, "decider")
            raise Refusal(
                f"--perspective is given {len(args.perspectives)} times, but the tier has {seats}; give fewer"
            )
        if args.template:
            decision.template = template_named(args.template)
        elif not args.perspectives:
            decision.template = best_match("\n".join([args.subject, *args.options]))

    @property
    def size(self) -> Size:
        return SIZES[self.decision.tier or "full"]

    def check(self, snapshot: Snapshot | None) -> None:
        if snapshot and self.decision.tier == "skills" and not self._skills(snapshot):
            raise Refusal("the tier `skills` found no SKILL.md; name one, or its folder, with --skill")

    def reuse_key(self, snapshot: Snapshot) -> str:
        asked = self.args.model_dump_json(exclude={"timeout", "engine"}), self.members, snapshot.files
        return hashlib.sha256(ascii(asked).encode()).hexdigest()

    def roles(self) -> list[RoleCalls]:
        known, size = self._known_perspectives(), self.size
        votes = VOTING_ROUNDS if size.deciders > 1 else 1
        manager_calls = 2  # to decompose, and to merge
        if len(known) < size.deciders:
            manager_calls += 1  # to write perspectives
        if size.deciders > 1:
            manager_calls += votes  # to join amendments
        deciders = [*known, *_WRITTEN_PERSPECTIVES[len(known) :]][: size.deciders]
        return [
            RoleCalls(self.members.seat(0, "manager"), manager_calls),
            *(RoleCalls(self.members.seat(number, role), 1 + votes) for number, role in enumerate(deciders)),
            *(RoleCalls(self.members.seat(number, f"executor {number + 1}"), 1) for number in range(size.executors)),
        ]

    async def run(self) -> Ending:
        if self.panel.pass_number:
            subtasks = await self._reopen()
        else:
            await self._seat_deciders()
            await self._hear_openings()
            subtasks = await self._decompose()
            self._keep_to_the_budget(len(subtasks))
        if subtasks:
            await self._research(subtasks)
            await self._merge()
        if self.decision.is_question_of_fact:
            await self._hear_deciders("conclude", a.Account)
            self.decision.close_round()
            return COMPLETED
        return await self._vote()

    def result(self) -> dict[str, Any]:
        return self.decision.result() | {"own_perspectives": len(self.args.perspectives)}

    def _known_perspectives(self) -> list[str]:
        """The user's own, and then the template's."""
        template = self.decision.template
        return [*self.args.perspectives, *(template.perspectives if template else ())]

    async def _seat_deciders(self) -> None:
        panel, decision, perspectives = self.panel, self.decision, self._known_perspectives()
        panel.phase("perspectives")
        if len(perspectives) < self.size.deciders:
            prompt = Prompt("decide/perspectives", options=decision.options, given=perspectives)
            written = await panel.ask("perspectives", panel.sole_seat("manager"), prompt, a.Perspectives)
            perspectives += [written.mainstream, written.critic, written.outsider][len(perspectives) :]
        for number, letter in enumerate(_LETTERS[: self.size.deciders]):
            decision.perspectives[letter] = perspectives[number]
            decision.seats[letter] = self.members.seat(number, perspectives[number])

    async def _hear_openings(self) -> None:
        panel, decision = self.panel, self.decision
        panel.phase("strategy")
        shape: type[a.Opinion] = a.Leaning if decision.options else a.Proposal
        choices = {"choice": list(decision.options)}
        for letter, seat in decision.seats.items():
            facts = {"perspective": decision.perspectives[letter], "options": decision.options, "tier": decision.tier}
            prompt = Prompt("decide/strategy", **facts)
            decision.openings[letter] = panel.ask(f"strategy-{letter}", seat, prompt, shape, choices=choices)
        await panel.wait_for(*decision.openings.values())
        if not decision.opinions:
            raise Absent(*decision.openings.values())
        if decision.tier is not None:
            return
        if voted := carried([opinion.tier for opinion in decision.opinions.values()], len(decision.seats)):
            decision.set_tier(voted, "by the deciders' vote")
        else:
            decision.set_tier("full", "as the deciders did not agree on one")

    async def _decompose(self) -> list[a.Subtask]:
        panel, decision, skills = self.panel, self.decision, self._skill_summaries()
        panel.phase("decompose")
        texts = [opinion.proposal for opinion in decision.opinions.values() if isinstance(opinion, a.Proposal)]
        proposals = dict(enumerate(texts, 1))

        def problems(answer: a.Breakdown) -> list[str]:
            of_candidates = a.candidate_problems(answer.candidates, proposals) if answer.asks_for == "choice" else ()
            return [*of_candidates, *(a.skill_problems(answer.subtasks) if skills else ())]

        facts = {"options": decision.options, "proposals": proposals, "opinions": decision.opinions, "skills": skills}
        choices: Choices = {
            "proposals": list(proposals),
            "skill": list(skills),
            "asks_for": ["choice"] if decision.options else ["choice", "fact"],
        }
        prompt, manager = Prompt("decide/decompose", **facts), panel.sole_seat("manager")
        breakdown = await panel.ask("decompose", manager, prompt, a.Breakdown, check=problems, choices=choices)
        decision.is_question_of_fact = breakdown.asks_for == "fact"
        if proposals and not decision.is_question_of_fact:
            decision.options = {number: candidate.text for number, candidate in enumerate(breakdown.candidates, 1)}
            decision.options[a.NONE_OF_THESE] = "None of these"
        return breakdown.subtasks

    async def _reopen(self) -> list[a.Subtask]:
        """Take up the user's feedback. The deciders keep their seats, and the findings stand."""
        panel, decision, skills = self.panel, self.decision, self._skill_summaries()
        panel.phase("reopen")
        prompt = Prompt(
            "decide/reopen",
            options=decision.options,
            findings=decision.findings(),
            gaps=decision.gaps(),
            positions={decision.perspectives[letter]: said for letter, said in decision.last_said.items()},
            skills=skills,
        )
        manager, choices = panel.sole_seat("manager"), {"skill": list(skills)}
        reopening = await panel.ask("reopen", manager, prompt, a.Reopening, check=a.Reopening.problems, choices=choices)
        decision.rounds = []
        decision.options = dict(enumerate(reopening.options, 1))
        decision.is_question_of_fact = not reopening.options
        return reopening.subtasks

    async def _research(self, subtasks: list[a.Subtask]) -> None:
        panel, decision = self.panel, self.decision
        panel.phase("execute")
        added = dict(enumerate(subtasks, len(decision.subtasks) + 1))
        decision.subtasks |= added
        decision.merge = None  # New findings change the numbers that it refers to.
        numbers = list(added)
        executors = min(self.size.executors, len(numbers))
        await panel.wait_for(*(self._assign(executor, numbers[executor::executors]) for executor in range(executors)))
        failed = [number for number in decision.failed_subtasks() if number in added]
        if 2 * len(failed) > len(decision.subtasks):
            detail = f"{len(failed)} of {len(numbers)} subtasks failed, which is too many to decide on"
            calls = {decision.executors[number] for number in failed}
            raise Absent(*calls, reason=Reason.SUBTASKS_FAILED, detail=detail)

    def _assign(self, executor: int, numbers: list[int]) -> Call[a.Results]:
        panel, decision = self.panel, self.decision
        subtasks = {number: decision.subtasks[number] for number in numbers}
        paths = (subtask.skill for subtask in subtasks.values() if subtask.skill)
        skills = {path: clip(panel.snapshot.read(path), LONGEST_SKILL) for path in paths}
        call = panel.ask(
            f"execute-{executor + 1}",
            self.members.seat(executor, f"executor {executor + 1}"),
            Prompt("decide/execute", options=decision.options, subtasks=subtasks, skills=skills),
            a.Results,
            check=lambda answer: each_once("subtask", (result.subtask for result in answer.results), numbers),
            choices={"subtask": numbers},
            access=self.args.research_access,
        )
        decision.executors |= dict.fromkeys(numbers, call)
        return call

    async def _merge(self) -> None:
        panel, findings = self.panel, self.decision.raw_findings()
        if not findings:
            return
        panel.phase("merge")

        def dropped(answer: a.Merge) -> list[str]:
            kept = {number for merged in answer.findings for number in merged.sources}
            return list(each_once("finding", kept, findings))

        prompt, choices = Prompt("decide/merge", findings=findings), {"sources": list(findings)}
        manager = panel.sole_seat("manager")
        self.decision.merge = await panel.ask("merge", manager, prompt, a.Merge, check=dropped, choices=choices)

    async def _vote(self) -> Ending:
        decision = self.decision
        for number in range(1, VOTING_ROUNDS + 1):
            vote = await self._hear_deciders(f"review{number}", a.Ballot)
            await self._admit_amendments(vote, number)
            decision.close_round()
            if decision.winner == a.NONE_OF_THESE:
                return Ending.of(Reason.REJECTED, "the deciders turned down every candidate")
            if decision.winner:
                return COMPLETED
        return Ending.of(Reason.NO_CONSENSUS, "no option had two thirds of the seats in two rounds, so you rule")

    async def _hear_deciders(self, name: str, shape: type[a.Closing]) -> Round:
        panel, decision, findings = self.panel, self.decision, self.decision.findings()
        is_vote, number = shape is a.Ballot, len(decision.rounds) + 1
        panel.phase(f"review {number}" if is_vote else "conclude")
        facts = {"options": decision.options, "findings": findings, "gaps": decision.gaps(), "is_vote": is_vote}
        choices = {"choice": list(decision.options), "rests_on": [finding["number"] for finding in findings]}
        calls = {}
        for letter, seat in decision.seats.items():
            others = {decision.perspectives[other]: it for other, it in decision.last_said.items() if other != letter}
            prompt = Prompt(
                "decide/review",
                **facts,
                perspective=decision.perspectives[letter],
                own=decision.last_said.get(letter) or decision.opinions.get(letter),
                others=others,
                is_last=number == VOTING_ROUNDS,
            )
            calls[letter] = panel.ask(f"{name}-{letter}", seat, prompt, shape, choices=choices)
        decision.rounds.append(Round(calls))
        await panel.wait_for(*calls.values())
        if not decision.rounds[-1].answers:
            raise Absent(*calls.values())
        return decision.rounds[-1]

    async def _admit_amendments(self, vote: Round, number: int) -> None:
        """Each amendment becomes an option. The manager joins those that say the same, so that their votes add up."""
        panel, decision, letters = self.panel, self.decision, list(vote.amendments)
        proposals = dict(enumerate(vote.amendments.values(), 1))
        candidates = [a.Candidate(text=text, proposals=[position]) for position, text in proposals.items()]
        if len(proposals) > 1:
            joined = await panel.ask(
                f"amend{number}",
                panel.sole_seat("manager"),
                Prompt("decide/amend", options=decision.options, proposals=proposals),
                a.Amendments,
                check=lambda answer: a.candidate_problems(answer.candidates, proposals),
                choices={"proposals": list(proposals)},
            )
            candidates = joined.candidates
        for candidate in candidates:
            option = decision.add_option(candidate.text)
            vote.amended |= {letters[position - 1]: option for position in candidate.proposals}

    def _keep_to_the_budget(self, subtasks: int) -> None:
        """Drop to `light` if the remaining calls, at the price of those so far, would pass a budget."""
        state, decision = self.panel.state, self.decision

        def falls_short() -> bool:
            remaining = min(self.size.executors, subtasks) + 1 + self.size.deciders  # research, merge and one vote
            growth = 1 + remaining / len(state.tasks)
            budgets = (state.usage.total, state.config.max_tokens), (state.cost, state.config.max_cost)
            return any(limit is not None and spent * growth > limit for spent, limit in budgets)

        if decision.tier != "light" and self.panel.once("short_of_budget", falls_short):
            decision.set_tier("light", f"dropped from {decision.tier} to keep within the budget")

    def _skill_summaries(self) -> dict[str, str]:
        return {path: one_line(text, 400) for path, text in self._skills(self.panel.snapshot).items()}

    def _skills(self, snapshot: Snapshot) -> dict[str, str]:
        """By its path, the text of each skill that executors may follow. Only the tier `skills` has any."""
        if self.decision.tier != "skills":
            return {}
        shown = self.invocation.shown
        named = [shown[typed] for typed in self.args.skills if typed in shown]
        within = {path for place in named or ["."] for path in snapshot.under(place)}
        files = [place for place in named if place in snapshot.files]
        files += [path for path in snapshot.named("SKILL.md") if path in within]
        return {path: snapshot.read(path) for path in files[:MOST_SKILLS]}
