"""Perspectives, strategy, decomposition, execution, merge, review."""

import hashlib
from typing import Any

from tri.core.endings import COMPLETED, Ending, Reason
from tri.errors import Refusal
from tri.protocols.answers import Choices, Score, each_once
from tri.protocols.decide import answers as a
from tri.protocols.decide.perspectives import best_match, template_named
from tri.protocols.decide.record import Record
from tri.protocols.decide.tally import SIZES, Tier, carried, tier_for
from tri.protocols.panel import Absent, Call, Prompt
from tri.protocols.protocol import Brief, Part, Protocol, Scene
from tri.protocols.snapshot import View
from tri.text import clip, one_line

VOTING_ROUNDS, MOST_OPTIONS, MOST_SKILLS, LONGEST_SKILL = 2, 20, 40, 32_000
_WRITTEN_VIEWS = ["Mainstream", "Critic", "Outsider"]


class DecideBrief(Brief):
    options: tuple[str, ...] = ()
    tier: Tier | None = None
    importance: Score | None = None
    template: str | None = None
    skills: tuple[str, ...] = ()

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.context, *self.skills)


class Decide(Protocol[DecideBrief]):
    name, brief_type = "decide", DecideBrief

    def __init__(self, brief: DecideBrief, scene: Scene) -> None:
        super().__init__(brief, scene)
        if len(brief.options) == 1 or len(brief.options) > MOST_OPTIONS:
            raise Refusal(f"give --option 2 to {MOST_OPTIONS} times, or not at all to have the deciders propose some")
        if not all(brief.options) or len({option.casefold() for option in brief.options}) < len(brief.options):
            raise Refusal("each --option must say something, and differ from the others")
        if brief.skills and brief.tier not in (None, "skills"):
            raise Refusal(f"--skill needs the tier `skills`; drop --tier {brief.tier}")
        template = template_named(brief.template) if brief.template else best_match(brief.subject)
        self.record = Record(template, dict(enumerate(brief.options, 1)))
        if brief.tier or brief.skills:
            self.record.set_tier(brief.tier or "skills", "as asked")
        elif brief.importance:
            self.record.set_tier(tier_for(brief.importance), f"for importance {brief.importance}")

    def check(self, view: View | None) -> None:
        if view and self.record.tier == "skills" and not self._skills(view):
            raise Refusal("the tier `skills` found no SKILL.md; name one, or its folder, with --skill")

    def reuse_key(self, view: View) -> str:
        asked = self.brief.model_dump_json(exclude={"timeout", "engine"}), self.scene.members, view.files
        return hashlib.sha256(ascii(asked).encode()).hexdigest()

    def cast(self) -> list[Part]:
        template, members, size = self.record.template, self.scene.members, SIZES[self.record.tier or "full"]
        views = (template.views if template else _WRITTEN_VIEWS)[: size.deciders]
        votes = VOTING_ROUNDS if size.deciders > 1 else 1
        return [
            Part(members.seat(0, "manager"), 2 if template else 3),
            *(Part(members.seat(number, view), 1 + votes) for number, view in enumerate(views)),
            *(Part(members.seat(number, f"executor {number + 1}"), 1) for number in range(size.executors)),
        ]

    async def run(self) -> Ending:
        await self._choose_perspectives()
        await self._hear_strategies()
        await self._decompose()
        await self._execute()
        await self._merge()
        return await self._review()

    def result(self) -> dict[str, Any]:
        return self.record.result()

    async def _choose_perspectives(self) -> None:
        panel, record = self.panel, self.record
        panel.phase("perspectives")
        if record.template:
            views = record.template.views
        else:
            prompt = Prompt("decide/perspectives", options=record.options)
            written = await panel.ask("perspectives", panel.chair("manager"), prompt, a.Perspectives)
            views = [written.mainstream, written.critic, written.outsider]
        record.views = dict(zip("abc"[: SIZES[record.tier or "full"].deciders], views, strict=False))
        record.seats = {letter: panel.members.seat(n, view) for n, (letter, view) in enumerate(record.views.items())}

    async def _hear_strategies(self) -> None:
        panel, record = self.panel, self.record
        panel.phase("strategy")
        shape: type[a.Opinion] = a.Leaning if record.options else a.Proposal
        for letter, seat in record.seats.items():
            prompt = Prompt("decide/strategy", view=record.views[letter], options=record.options)
            choices = {"choice": list(record.options)}
            record.strategies[letter] = panel.ask(f"strategy-{letter}", seat, prompt, shape, choices=choices)
        await panel.hear(*record.strategies.values())
        if not record.opinions:
            raise Absent(*record.strategies.values())
        if record.tier is None:
            voted = carried([opinion.tier for opinion in record.opinions.values()], len(record.seats))
            record.set_tier(
                voted or "full", "by the deciders' vote" if voted else "as the deciders did not agree on one"
            )

    async def _decompose(self) -> None:
        panel, record = self.panel, self.record
        panel.phase("decompose")
        proposals = [opinion.proposal for opinion in record.opinions.values() if isinstance(opinion, a.Proposal)]
        numbered = dict(enumerate(proposals, 1))
        skills = self._skills(panel.view)

        def problems(answer: a.Breakdown) -> list[str]:
            used = (number for candidate in answer.candidates for number in candidate.proposals)
            return [*each_once("proposal", used, numbered), *(a.skill_problems(answer) if skills else ())]

        prompt = Prompt(
            "decide/decompose",
            options=record.options,
            proposals=numbered,
            opinions=record.opinions,
            skills={path: one_line(text, 400) for path, text in skills.items()},
        )
        choices: Choices = {"proposals": list(numbered), "skill": list(skills)}
        breakdown = await panel.ask(
            "decompose", panel.chair("manager"), prompt, a.Breakdown, check=problems, choices=choices
        )
        record.subtasks = dict(enumerate(breakdown.subtasks, 1))
        if proposals:
            record.options = {number: candidate.text for number, candidate in enumerate(breakdown.candidates, 1)}
            record.options[a.NONE_OF_THESE] = "None of these"

    async def _execute(self) -> None:
        panel, record = self.panel, self.record
        panel.phase("execute")
        self._keep_to_the_budget()
        numbers = list(record.subtasks)
        width = min(SIZES[record.tier or "full"].executors, len(numbers))
        calls = [self._assign(executor, numbers[executor::width]) for executor in range(width)]
        await panel.hear(*calls)
        if 2 * len(failed := record.failed_subtasks()) > len(numbers):
            detail = f"{len(failed)} of {len(numbers)} subtasks failed, which is too many to decide on"
            raise Absent(*{record.executors[number] for number in failed}, reason=Reason.SUBTASKS_FAILED, detail=detail)

    def _assign(self, executor: int, numbers: list[int]) -> Call[a.Results]:
        panel, record = self.panel, self.record
        subtasks = {number: record.subtasks[number] for number in numbers}
        paths = (task.skill for task in subtasks.values() if task.skill)
        skills = {path: clip(panel.view.read(path), LONGEST_SKILL) for path in paths}
        call = panel.ask(
            f"execute-{executor + 1}",
            panel.members.seat(executor, f"executor {executor + 1}"),
            Prompt("decide/execute", options=record.options, subtasks=subtasks, skills=skills),
            a.Results,
            check=lambda answer: each_once("subtask", (result.subtask for result in answer.results), numbers),
            choices={"subtask": numbers},
            access=self.brief.research,
        )
        record.executors |= dict.fromkeys(numbers, call)
        return call

    async def _merge(self) -> None:
        panel, record = self.panel, self.record
        panel.phase("merge")
        if findings := record.raw_findings():

            def dropped(answer: a.Merge) -> list[str]:
                return list(each_once("finding", {n for merged in answer.findings for n in merged.sources}, findings))

            prompt, choices = Prompt("decide/merge", findings=findings), {"sources": list(findings)}
            record.merge = await panel.ask(
                "merge", panel.chair("manager"), prompt, a.Merge, check=dropped, choices=choices
            )

    async def _review(self) -> Ending:
        panel, record = self.panel, self.record
        facts = {"options": record.options, "findings": record.findings(), "gaps": record.gaps()}
        choices = {"choice": list(record.options), "rests_on": [finding["number"] for finding in record.findings()]}
        earlier: dict[str, a.Ballot] = {}
        for number in range(1, VOTING_ROUNDS + 1):
            panel.phase(f"review {number}")
            calls = {}
            for letter, seat in record.seats.items():
                own = earlier.get(letter) or record.opinions.get(letter)
                others = {record.views[other]: ballot for other, ballot in earlier.items() if other != letter}
                prompt = Prompt("decide/review", **facts, view=record.views[letter], own=own, others=others)
                calls[letter] = panel.ask(f"review{number}-{letter}", seat, prompt, a.Ballot, choices=choices)
            record.votes.append(calls)
            await panel.hear(*calls.values())
            if not (earlier := record.ballots()):
                raise Absent(*calls.values())
            if record.winner == a.NONE_OF_THESE:
                return Ending.of(Reason.REJECTED, "the deciders turned down every candidate")
            if record.winner:
                return COMPLETED
        return Ending.of(Reason.NO_CONSENSUS, "no option had two thirds of the seats in two rounds, so you rule")

    def _keep_to_the_budget(self) -> None:
        """Drop to `light` if the rest, at the price of the calls so far, would pass a budget."""
        state, record = self.panel.state, self.record
        size = SIZES[record.tier or "full"]

        def falls_short() -> bool:
            growth = 1 + (min(size.executors, len(record.subtasks)) + 1 + size.deciders) / len(state.tasks)
            budgets = (state.usage.total, state.config.max_tokens), (state.cost, state.config.max_cost)
            return any(limit is not None and spent * growth > limit for spent, limit in budgets)

        if record.tier != "light" and self.panel.once("short_of_budget", falls_short):
            record.set_tier("light", f"dropped from {record.tier} to keep within the budget")

    def _skills(self, view: View) -> dict[str, str]:
        """Each one's text, by its path. Only the tier `skills` has any."""
        named = [self.scene.shown[path] for path in self.brief.skills]
        within = tuple("" if place == "." else f"{place}/" for place in named) or ("",)
        found = [path for path in view.named("SKILL.md") if path.startswith(within)]
        paths = [*(place for place in named if place in view.files), *found][:MOST_SKILLS]
        return {path: view.read(path) for path in paths if self.record.tier == "skills"}
