"""What a decision has gathered so far, and what follows from it."""

from dataclasses import dataclass, field
from typing import Any

from tri.protocols.decide import answers as a
from tri.protocols.decide.perspectives import Template
from tri.protocols.decide.tally import SIZES, Tier, carried
from tri.protocols.evidence import Claim, Evidence
from tri.protocols.members import Seat
from tri.protocols.panel import UNHEARD, Call
from tri.protocols.report import answered_by


@dataclass
class Round:
    """The deciders' answers after the research: a vote, or their accounts of a question of fact."""

    calls: dict[str, Call[Any]]
    amended: dict[str, int] = field(default_factory=dict)  # by decider, the new option that its amendment became

    @property
    def answers(self) -> dict[str, a.Closing]:
        return {letter: call.answer for letter, call in self.calls.items() if call.answer}

    @property
    def amendments(self) -> dict[str, str]:
        ballots = {letter: said for letter, said in self.answers.items() if isinstance(said, a.Ballot)}
        return {letter: text for letter, ballot in ballots.items() if (text := (ballot.amendment or "").strip())}

    @property
    def choices(self) -> dict[str, int]:
        """A decider who amends an option votes for the amended one, and not for the one that it started from."""
        ballots = {letter: said for letter, said in self.answers.items() if isinstance(said, a.Ballot)}
        as_worded = {letter: ballot.choice for letter, ballot in ballots.items() if letter not in self.amendments}
        return as_worded | self.amended


@dataclass
class Decision:
    """Deciders are known by letter. Options, subtasks and findings are known by number, from 1."""

    template: Template | None
    options: dict[int, str]
    is_question_of_fact: bool = False
    tier: Tier | None = None
    tier_reason: str = ""
    perspectives: dict[str, str] = field(default_factory=dict)
    seats: dict[str, Seat] = field(default_factory=dict)
    openings: dict[str, Call[a.Opinion]] = field(default_factory=dict)
    subtasks: dict[int, a.Subtask] = field(default_factory=dict)
    executors: dict[int, Call[a.Results]] = field(default_factory=dict)  # by subtask
    merge: a.Merge | None = None
    rounds: list[Round] = field(default_factory=list)  # since the latest feedback
    last_said: dict[str, dict[str, Any]] = field(default_factory=dict)  # by decider, its position in the last round

    def set_tier(self, tier: Tier, reason: str) -> None:
        """If the tier has fewer seats, deciders who were absent lose theirs first."""
        self.tier, self.tier_reason = tier, reason
        present_first = sorted(self.seats, key=lambda letter: letter not in self.opinions)
        staying = present_first[: SIZES[tier].deciders]
        self.seats = {letter: seat for letter, seat in self.seats.items() if letter in staying}

    def add_option(self, text: str) -> int:
        """Returns its number. An option that is there already keeps its own."""
        same = (number for number, option in self.options.items() if option.casefold() == text.casefold())
        number = next(same, max(self.options) + 1)
        self.options.setdefault(number, text)
        return number

    def close_round(self) -> None:
        """Note each decider's position with its choice in words, which hold even if the options are renumbered."""
        last = self.rounds[-1]
        self.last_said = {letter: self._said(last.calls[letter], last.choices.get(letter)) for letter in last.answers}

    @property
    def opinions(self) -> dict[str, a.Opinion]:
        return {letter: call.answer for letter, call in self.openings.items() if call.answer}

    @property
    def winner(self) -> int | None:
        return carried(list(self.rounds[-1].choices.values()), len(self.seats)) if self.rounds else None

    def results(self) -> dict[int, a.Result]:
        answers = [call.answer for call in self.executors.values() if call.answer]
        return {result.subtask: result for answer in answers for result in answer.results}

    def failed_subtasks(self) -> list[int]:
        done = [number for number, result in self.results().items() if result.done]
        return [number for number in self.executors if number not in done]

    def gaps(self) -> list[str]:
        failed = [f"Not established: {self.subtasks[number].goal}" for number in self.failed_subtasks()]
        return failed + [gap for result in self.results().values() for gap in result.gaps]

    def raw_findings(self) -> dict[int, Claim]:
        sources: list[a.Result | a.Opinion] = [*self.results().values(), *self.opinions.values()]
        return dict(enumerate((finding for source in sources for finding in source.findings), 1))

    def findings(self) -> list[dict[str, Any]]:
        """The merged findings, best first, each with its sources' evidence. Before the merge, the raw ones."""
        raw = self.raw_findings()
        if self.merge is None:
            return [{"number": number, "topic": "", "score": None, **dict(claim)} for number, claim in raw.items()]
        findings = []
        for number, merged in enumerate(sorted(self.merge.findings, key=lambda merged: -merged.score), 1):
            evidence = _distinct([item for source in merged.sources for item in raw[source].evidence])
            findings.append({"number": number, **merged.model_dump(exclude={"sources"}), "evidence": evidence})
        return findings

    def result(self) -> dict[str, Any]:
        winner, last = self.winner, self.rounds[-1] if self.rounds else Round({})
        for_winner = [letter for letter, choice in last.choices.items() if choice == winner]
        concluding = last.answers if self.is_question_of_fact else for_winner
        conclusions = {it.claim.casefold(): it for letter in concluding for it in last.answers[letter].conclusions}
        positions: list[a.Position] = [*last.answers.values()] or [*self.opinions.values()]
        risks = [risk for position in positions for risk in position.risks]
        return {
            "asks_for": "fact" if self.is_question_of_fact else "choice",
            "answer": None if winner is None else self.options[winner],
            "amended": any(winner in round.amended.values() for round in self.rounds),
            "consensus": winner is not None and len(self.seats) > 1,
            "votes_for": len(for_winner),
            "seats": len(self.seats),
            "tier": self.tier,
            "tier_reason": self.tier_reason,
            "template": self.template and {"code": self.template.code, "name": self.template.name},
            "options": list(self.options.values()),
            "conclusions": list(conclusions.values()),
            "openings": [
                self._row(call) | {"voted": bool(self.rounds) and letter in self.seats}
                for letter, call in self.openings.items()
            ],
            "rounds": [
                [self._row(call, round.choices.get(letter)) for letter, call in round.calls.items()]
                for round in self.rounds
            ],
            "findings": self.findings(),
            "uncertainties": list(dict.fromkeys([*self.gaps(), *risks])),
        }

    def _row(self, call: Call[Any], option: int | None = None) -> dict[str, Any]:
        seat = {"role": call.seat.role, "member": answered_by(call.task)}
        if call.answer is None:
            return seat | {"absent": call.absence or UNHEARD, "choice": None}
        return seat | self._said(call, option) | {"absent": None}

    def _said(self, call: Call[Any], option: int | None) -> dict[str, Any]:
        said: Any = call.answer
        if option is not None:
            choice = self.options[option]
        elif isinstance(said, a.Leaning):
            choice = self.given_options[said.choice]
        elif isinstance(said, a.Ballot):
            choice = said.amendment or ""
        else:
            choice = said.proposal if isinstance(said, a.Proposal) else said.answer
        return dict(said.model_dump(exclude={"proposal", "findings", "answer", "amendment"}), choice=choice)

    def __post_init__(self) -> None:
        self.given_options = dict(self.options)  # The opening opinions refer to these, which feedback may replace.


def _distinct(evidence: list[Evidence]) -> list[Evidence]:
    return list({item.location or item.detail: item for item in evidence}.values())
