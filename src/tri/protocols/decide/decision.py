"""What a decision has gathered so far, and what follows from it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from tri.protocols.decide import answers as a
from tri.protocols.evidence import Claim
from tri.protocols.members import Seat, answered_by
from tri.protocols.panel import UNHEARD, Call

Tier = Literal["full", "balanced", "light", "skills"]
Choice = TypeVar("Choice")

DECIDERS: dict[Tier, int] = {"full": 3, "balanced": 2, "light": 1, "skills": 3}
MOST_EXECUTORS: dict[Tier, int] = {"full": 3, "balanced": 2, "light": 1, "skills": 5}


def carried(votes: Iterable[Choice], seats: int) -> Choice | None:
    """The choice that has two thirds of the seats, if any. A seat whose member is absent counts against each."""
    return next((choice for choice, count in Counter(votes).items() if 3 * count >= 2 * seats), None)


@dataclass
class Round:
    """One question to each decider: for an opening opinion, a vote, or an account of a question of fact."""

    options: dict[int, str] = field(default_factory=dict)  # as they were then, since feedback may replace them
    calls: dict[str, Call[Any]] = field(default_factory=dict)
    amended: dict[str, str] = field(default_factory=dict)  # by decider, the option that its amendment became

    @property
    def answers(self) -> dict[str, Any]:
        return {letter: call.answer for letter, call in self.calls.items() if call.answer}

    @property
    def choices(self) -> dict[str, str]:
        """In words. A decider who amends an option votes for the amended one, and not for the one it started from."""
        as_said = {letter: said.own_words or self.options[said.choice] for letter, said in self.answers.items()}
        return as_said | self.amended

    def position(self, letter: str) -> dict[str, Any]:
        said = self.answers[letter].model_dump(exclude={"proposal", "findings", "answer", "amendment"})
        return dict(said, choice=self.choices[letter])

    def positions(self, but: str = "") -> dict[str, dict[str, Any]]:
        """By perspective."""
        return {self.calls[letter].seat.charter: self.position(letter) for letter in self.answers if letter != but}

    def row(self, letter: str) -> dict[str, Any]:
        """For the report."""
        call = self.calls[letter]
        seat = {"role": call.seat.role, "member": answered_by(call.task), "choice": None, "absent": None}
        return seat | (self.position(letter) if call.answer else {"absent": call.absence or UNHEARD})


@dataclass
class Decision:
    """Deciders are known by letter. Options, subtasks and findings are known by number, from 1."""

    options: dict[int, str]
    is_question_of_fact: bool = False
    tier: Tier | None = None
    tier_reason: str = ""
    seats: dict[str, Seat] = field(default_factory=dict)
    opening: Round = field(default_factory=Round)
    subtasks: dict[int, a.Subtask] = field(default_factory=dict)
    executors: dict[int, Call[a.Results]] = field(default_factory=dict)  # by subtask
    merge: a.Merge | None = None
    rounds: list[Round] = field(default_factory=list)  # after the research, and since the latest feedback

    def set_tier(self, tier: Tier, reason: str) -> None:
        """If the tier has fewer seats, deciders who were absent lose theirs first."""
        self.tier, self.tier_reason = tier, reason
        staying = sorted(self.seats, key=lambda letter: letter not in self.opening.answers)[: DECIDERS[tier]]
        self.seats = {letter: seat for letter, seat in self.seats.items() if letter in staying}

    def add_option(self, text: str) -> str:
        """Returns its wording. An option that is there already keeps its own."""
        for option in self.options.values():
            if option.casefold() == text.casefold():
                return option
        self.options[max(self.options) + 1] = text
        return text

    @property
    def winner(self) -> str | None:
        has_voted = self.rounds and not self.is_question_of_fact
        return carried(self.rounds[-1].choices.values(), len(self.seats)) if has_voted else None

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
        sources = [*self.results().values(), *self.opening.answers.values()]
        return dict(enumerate((finding for source in sources for finding in source.findings), 1))

    def findings(self) -> list[dict[str, Any]]:
        """The merged findings, best first, each with its sources' evidence. Before the merge, the raw ones."""
        raw = self.raw_findings()
        if self.merge is None:
            return [{"number": number, "topic": "", "score": None, **dict(claim)} for number, claim in raw.items()]
        findings = []
        for number, merged in enumerate(sorted(self.merge.findings, key=lambda merged: -merged.score), 1):
            distinct = {it.location or it.detail: it for source in merged.sources for it in raw[source].evidence}
            about = merged.model_dump(exclude={"sources"})
            findings.append({"number": number, **about, "evidence": list(distinct.values())})
        return findings

    def result(self) -> dict[str, Any]:
        winner, last = self.winner, self.rounds[-1] if self.rounds else Round()
        for_winner = [letter for letter, choice in last.choices.items() if choice == winner]
        concluding = last.answers if self.is_question_of_fact else for_winner
        conclusions = {it.claim.casefold(): it for letter in concluding for it in last.answers[letter].conclusions}
        risks = [risk for position in (last.answers or self.opening.answers).values() for risk in position.risks]
        return {
            "asks_for": "fact" if self.is_question_of_fact else "choice",
            "answer": winner,
            "amended": any(winner in round.amended.values() for round in self.rounds),
            "consensus": winner is not None and len(self.seats) > 1,
            "votes_for": len(for_winner),
            "seats": len(self.seats),
            "tier": self.tier,
            "tier_reason": self.tier_reason,
            "options": list(self.options.values()),
            "conclusions": list(conclusions.values()),
            "openings": [self.opening.row(letter) | {"voted": letter in last.calls} for letter in self.opening.calls],
            "rounds": [list(map(round.row, round.calls)) for round in self.rounds],
            "findings": self.findings(),
            "uncertainties": list(dict.fromkeys([*self.gaps(), *risks])),
        }
