"""Deciders give opening opinions, executors research the open facts, and the deciders then vote or conclude."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from tri.answers import Choices, Score, each_once
from tri.core.endings import COMPLETED, Ending, Reason
from tri.errors import Refusal
from tri.protocols.decide import answers as a
from tri.protocols.decide.decision import DECIDERS, MOST_EXECUTORS, Decision, Round, Tier, carried
from tri.protocols.decide.perspectives import best_match, template_named
from tri.protocols.members import Seat
from tri.protocols.panel import Absent, Call, Prompt
from tri.protocols.protocol import Arguments, Protocol
from tri.protocols.snapshot import Snapshot
from tri.text import clip, one_line
from tri.units import plural

VOTING_ROUNDS, MOST_OPTIONS, MOST_SKILLS, LONGEST_SKILL = 2, 20, 40, 32_000
NONE_OF_THESE = 0  # the number of that option, which a vote on the deciders' own proposals has
_TIER_BY_IMPORTANCE: dict[int, Tier] = {1: "light", 2: "light", 3: "balanced", 4: "full", 5: "full"}
_ALL_TURNED_DOWN = Ending.of(Reason.REJECTED, "the deciders turned down every candidate")
Line = Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]


class DecideArguments(Arguments):
    options: tuple[Line, ...] = ()
    tier: Tier | None = None
    importance: Score | None = None
    template: str | None = None
    skills: tuple[str, ...] = ()
    perspectives: tuple[Line, ...] = ()

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.context, *self.skills)


class Decide(Protocol[DecideArguments]):
    arguments_type, replays_passes = DecideArguments, True

    def __post_init__(self) -> None:
        args = self.args
        self.decision = Decision(dict(enumerate(args.options, 1)))
        if args.tier or args.skills:
            self.decision.set_tier(args.tier or "skills", "as asked")
        elif args.importance:
            self.decision.set_tier(_TIER_BY_IMPORTANCE[args.importance], f"for importance {args.importance}")
        elif len(args.perspectives) > 1:  # The deciders' own vote on the tier could unseat one of these.
            self.decision.set_tier("full", "so that each perspective has a seat")
        self.template = template_named(args.template) if args.template else None
        if not (args.template or args.perspectives):
            self.template = best_match("\n".join([args.subject, *args.options]))
        self.perspectives = [*args.perspectives, *(self.template.perspectives if self.template else ())]
        self.last = Round()  # the deciders' latest round after the research, even if feedback has come since

    @property
    def tier(self) -> Tier:
        return self.decision.tier or "full"

    def check(self) -> None:
        super().check()
        args = self.args
        if len(args.options) == 1 or len(args.options) > MOST_OPTIONS:
            raise Refusal(f"give --option 2 to {MOST_OPTIONS} times, or not at all to have the deciders propose some")
        for flag, texts in (("--option", args.options), ("--perspective", args.perspectives)):
            if not all(texts) or len({text.casefold() for text in texts}) < len(texts):
                raise Refusal(f"each {flag} must say something, and differ from the others")
        if (given := len(args.perspectives)) > DECIDERS[self.tier]:
            seats = plural(DECIDERS[self.tier], "decider")
            raise Refusal(f"--perspective is given {given} times, but the tier has {seats}; give fewer")
        if args.skills and self.tier != "skills":
            raise Refusal(f"--skill needs the tier `skills`; drop --tier {args.tier}")

    def check_files(self, snapshot: Snapshot) -> None:
        if self.tier == "skills" and not self._skills(snapshot):
            raise Refusal("the tier `skills` found no SKILL.md; name one, or its folder, with --skill")

    def reuse_key(self, snapshot: Snapshot) -> str:
        asked = self.args.model_dump_json(exclude={"timeout", "engine"}), self.members, snapshot.files
        return hashlib.sha256(ascii(asked).encode()).hexdigest()

    def roles(self) -> Iterator[tuple[Seat, int]]:
        deciders = DECIDERS[self.tier]
        votes = VOTING_ROUNDS if deciders > 1 else 1
        to_write_perspectives = 1 if len(self.perspectives) < deciders else 0
        to_join_amendments = votes if deciders > 1 else 0
        yield self.members.seat(0, "manager"), 2 + to_write_perspectives + to_join_amendments  # 2: decompose, merge
        for seat in self._seats(["Mainstream", "Critic", "Outsider"]).values():
            yield seat, 1 + votes
        for number in range(MOST_EXECUTORS[self.tier]):
            yield self.members.seat(number, f"executor {number + 1}"), 1

    async def run(self) -> Ending:
        decision = self.decision
        if self.panel.pass_number:
            subtasks = await self._reopen()
        else:
            decision.seats = self._seats(await self._write_perspectives())
            await self._hear_openings()
            subtasks = await self._decompose()
            if self.tier != "light" and self.panel.once("short_of_budget", lambda: self._is_short_for(subtasks)):
                decision.set_tier("light", f"dropped from {self.tier} to keep within the budget")
        if subtasks:
            await self._research(subtasks)
            await self._merge()
        if decision.is_question_of_fact:
            await self._hear_deciders("conclude", a.Account)
            return COMPLETED
        for number in range(1, VOTING_ROUNDS + 1):
            await self._hear_deciders(f"review{number}", a.Ballot)
            await self._admit_amendments(self.last, number)
            if decision.winner:
                return _ALL_TURNED_DOWN if decision.winner == decision.options.get(NONE_OF_THESE) else COMPLETED
        return Ending.of(Reason.NO_CONSENSUS, "no option had two thirds of the seats in two rounds, so you rule")

    def result(self) -> dict[str, Any]:
        template = self.template and {"code": self.template.code, "name": self.template.name}
        return self.decision.result() | {"template": template, "own_perspectives": len(self.args.perspectives)}

    def _seats(self, written: list[str]) -> dict[str, Seat]:
        """By letter, each decider. The user's perspectives come first, then the template's, then those `written`."""
        perspectives = [*self.perspectives, *written[len(self.perspectives) :]][: DECIDERS[self.tier]]
        return {"abc"[number]: self.members.seat(number, text) for number, text in enumerate(perspectives)}

    async def _write_perspectives(self) -> list[str]:
        if len(self.perspectives) >= DECIDERS[self.tier]:
            return []
        self.panel.phase = "perspectives"
        prompt = Prompt("decide/perspectives", options=self.decision.options, given=self.perspectives)
        written = await self.panel.ask("perspectives", self.panel.sole_seat("manager"), prompt, a.Perspectives)
        return [written.mainstream, written.critic, written.outsider]

    async def _hear_openings(self) -> None:
        panel, decision = self.panel, self.decision
        panel.phase = "strategy"
        shape: type[a.Opinion] = a.Leaning if decision.options else a.Proposal
        prompt = Prompt("decide/strategy", options=decision.options, tier=decision.tier)
        choices = {"choice": list(decision.options)}
        decision.opening = opening = Round(dict(decision.options))
        for letter, seat in decision.seats.items():
            opening.calls[letter] = panel.ask(f"strategy-{letter}", seat, prompt, shape, choices=choices)
        await self._hear(opening)
        if decision.tier is None:
            voted = carried((opinion.tier for opinion in opening.answers.values()), len(decision.seats))
            why = "by the deciders' vote" if voted else "as the deciders did not agree on one"
            decision.set_tier(voted or "full", why)

    async def _hear(self, round: Round) -> None:
        await self.panel.wait_for(*round.calls.values())
        if not round.answers:
            raise Absent(*round.calls.values())

    async def _decompose(self) -> list[a.Subtask]:
        panel, decision, skills = self.panel, self.decision, self._skills(self.panel.snapshot)
        panel.phase = "decompose"
        proposals = {} if decision.options else dict(enumerate(decision.opening.choices.values(), 1))

        def problems(answer: a.Breakdown) -> Iterator[str]:
            if answer.asks_for == "choice":
                yield from a.candidate_problems(answer.candidates, proposals)
            for number, subtask in enumerate(answer.subtasks, 1):
                if skills and not subtask.skill:
                    yield f"subtask {number} names no skill"

        facts = {"options": decision.options, "proposals": proposals, "opinions": decision.opening.answers}
        choices: Choices = {
            "proposals": list(proposals),
            "skill": list(skills),
            "asks_for": ["choice"] if decision.options else ["choice", "fact"],
        }
        prompt, manager = Prompt("decide/decompose", **facts, skills=skills), panel.sole_seat("manager")
        breakdown = await panel.ask("decompose", manager, prompt, a.Breakdown, check=problems, choices=choices)
        decision.is_question_of_fact = breakdown.asks_for == "fact"
        if proposals and not decision.is_question_of_fact:
            decision.options = {number: candidate.text for number, candidate in enumerate(breakdown.candidates, 1)}
            decision.options[NONE_OF_THESE] = "None of these"
        return breakdown.subtasks

    async def _reopen(self) -> list[a.Subtask]:
        """Take up the user's feedback. The deciders keep their seats, and the findings stand."""
        panel, decision, skills = self.panel, self.decision, self._skills(self.panel.snapshot)
        panel.phase = "reopen"
        prompt = Prompt("decide/reopen", **self._research_facts(), positions=self.last.positions(), skills=skills)
        manager = panel.sole_seat("manager")
        reopening = await panel.ask("reopen", manager, prompt, a.Reopening, choices={"skill": list(skills)})
        decision.rounds = []
        decision.options = dict(enumerate(reopening.options, 1))
        decision.is_question_of_fact = not reopening.options
        return reopening.subtasks

    async def _research(self, subtasks: list[a.Subtask]) -> None:
        decision = self.decision
        self.panel.phase = "execute"
        added = dict(enumerate(subtasks, len(decision.subtasks) + 1))
        decision.subtasks |= added
        decision.merge = None  # New findings change the numbers that it refers to.
        numbers, executors = list(added), min(MOST_EXECUTORS[self.tier], len(added))
        await self.panel.wait_for(*(self._assign(it, numbers[it::executors]) for it in range(executors)))
        failed = [number for number in decision.failed_subtasks() if number in added]
        if 2 * len(failed) > len(decision.subtasks):
            detail = f"{len(failed)} of {len(numbers)} subtasks failed, which is too many to decide on"
            calls = {decision.executors[number] for number in failed}
            raise Absent(*calls, reason=Reason.SUBTASKS_FAILED, detail=detail)

    def _assign(self, executor: int, numbers: list[int]) -> Call[a.Results]:
        panel, decision = self.panel, self.decision
        subtasks = {number: decision.subtasks[number] for number in numbers}
        skills = {it.skill: clip(panel.snapshot.read(it.skill), LONGEST_SKILL) for it in subtasks.values() if it.skill}
        call = panel.ask(
            f"execute-{executor + 1}",
            self.members.seat(executor, f"executor {executor + 1}"),
            Prompt("decide/execute", options=decision.options, subtasks=subtasks, skills=skills),
            a.Results,
            check=lambda answer: each_once("subtask", (result.subtask for result in answer.results), numbers),
            choices={"subtask": numbers},
            access=panel.research_access,
        )
        decision.executors |= dict.fromkeys(numbers, call)
        return call

    async def _merge(self) -> None:
        panel, findings = self.panel, self.decision.raw_findings()
        if findings:
            panel.phase = "merge"
            self.decision.merge = await panel.ask(
                "merge",
                panel.sole_seat("manager"),
                Prompt("decide/merge", findings=findings),
                a.Merge,
                check=lambda answer: each_once("finding", {n for it in answer.findings for n in it.sources}, findings),
                choices={"sources": list(findings)},
            )

    async def _hear_deciders(self, name: str, shape: type[a.Closing]) -> None:
        panel, decision, facts = self.panel, self.decision, self._research_facts()
        is_vote, number = shape is a.Ballot, len(decision.rounds) + 1
        panel.phase = f"review {number}" if is_vote else "conclude"
        facts |= {"is_vote": is_vote, "is_last": number == VOTING_ROUNDS}
        choices = {"choice": list(decision.options), "rests_on": [finding["number"] for finding in facts["findings"]]}
        round = Round(dict(decision.options))
        for letter, seat in decision.seats.items():
            own = self.last.position(letter) if letter in self.last.answers else decision.opening.answers.get(letter)
            prompt = Prompt("decide/review", **facts, own=own, others=self.last.positions(but=letter))
            round.calls[letter] = panel.ask(f"{name}-{letter}", seat, prompt, shape, choices=choices)
        self.last = round
        decision.rounds.append(round)
        await self._hear(round)

    async def _admit_amendments(self, vote: Round, number: int) -> None:
        """Each amendment becomes an option. The manager joins those that say the same, so that their votes add up."""
        letters = [letter for letter, ballot in vote.answers.items() if ballot.own_words]
        proposals = {position: vote.choices[letter] for position, letter in enumerate(letters, 1)}
        candidates = [a.Candidate(text=text, proposals=[position]) for position, text in proposals.items()]
        if len(proposals) > 1:
            joined = await self.panel.ask(
                f"amend{number}",
                self.panel.sole_seat("manager"),
                Prompt("decide/amend", options=self.decision.options, proposals=proposals),
                a.Amendments,
                check=lambda answer: a.candidate_problems(answer.candidates, proposals),
                choices={"proposals": list(proposals)},
            )
            candidates = joined.candidates
        for candidate in candidates:
            option = self.decision.add_option(candidate.text)
            vote.amended |= {letters[position - 1]: option for position in candidate.proposals}

    def _research_facts(self) -> dict[str, Any]:
        return {"options": self.decision.options, "findings": self.decision.findings(), "gaps": self.decision.gaps()}

    def _is_short_for(self, subtasks: list[a.Subtask]) -> bool:
        """Whether the remaining calls, at the price of those so far, would pass a budget."""
        state = self.panel.state
        remaining = min(MOST_EXECUTORS[self.tier], len(subtasks)) + 1 + DECIDERS[self.tier]  # research, merge, a vote
        growth = 1 + remaining / len(state.tasks)
        budgets = (state.usage.total, state.config.max_tokens), (state.cost, state.config.max_cost)
        return any(limit is not None and spent * growth > limit for spent, limit in budgets)

    def _skills(self, snapshot: Snapshot) -> dict[str, str]:
        """By its path, how each skill begins that executors may follow. Only the tier `skills` has any."""
        if self.tier != "skills":
            return {}
        named = [snapshot.shown[typed] for typed in self.args.skills if typed in snapshot.shown]
        within = {path for place in named or ["."] for path in snapshot.under(place)}
        files = [place for place in named if place in snapshot.files]
        files += [path for path in snapshot.named("SKILL.md") if path in within]
        return {path: one_line(snapshot.read(path), 400) for path in files[:MOST_SKILLS]}
