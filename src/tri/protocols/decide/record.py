"""What a decision has gathered so far, and what follows from it."""

from dataclasses import dataclass, field
from typing import Any

from tri.protocols.decide import answers as a
from tri.protocols.decide.perspectives import Template
from tri.protocols.decide.tally import SIZES, Tier, carried
from tri.protocols.evidence import Claim
from tri.protocols.members import Seat
from tri.protocols.panel import UNHEARD, Call
from tri.protocols.report import answered_by


@dataclass
class Record:
    """Deciders are known by letter. Options, subtasks and findings are known by number, from 1."""

    template: Template | None
    options: dict[int, str]
    tier: Tier | None = None
    tier_reason: str = ""
    views: dict[str, str] = field(default_factory=dict)
    seats: dict[str, Seat] = field(default_factory=dict)
    strategies: dict[str, Call[a.Opinion]] = field(default_factory=dict)
    subtasks: dict[int, a.Subtask] = field(default_factory=dict)
    executors: dict[int, Call[a.Results]] = field(default_factory=dict)  # by subtask
    merge: a.Merge | None = None
    votes: list[dict[str, Call[a.Ballot]]] = field(default_factory=list)

    def set_tier(self, tier: Tier, reason: str) -> None:
        """Where seats must go, those who were absent go first."""
        self.tier, self.tier_reason = tier, reason
        staying = sorted(self.seats, key=lambda letter: letter not in self.opinions)[: SIZES[tier].deciders]
        self.seats = {letter: seat for letter, seat in self.seats.items() if letter in staying}

    @property
    def opinions(self) -> dict[str, a.Opinion]:
        return {letter: call.answer for letter, call in self.strategies.items() if call.answer}

    def ballots(self) -> dict[str, a.Ballot]:
        """Of the last round."""
        return {letter: call.answer for calls in self.votes[-1:] for letter, call in calls.items() if call.answer}

    @property
    def winner(self) -> int | None:
        return carried([ballot.choice for ballot in self.ballots().values()], len(self.seats))

    def results(self) -> dict[int, a.Result]:
        return {r.subtask: r for call in self.executors.values() if call.answer for r in call.answer.results}

    def failed_subtasks(self) -> list[int]:
        results = self.results()
        return [number for number in self.executors if not (number in results and results[number].done)]

    def gaps(self) -> list[str]:
        failed = (f"Not established: {self.subtasks[number].goal}" for number in self.failed_subtasks())
        return [*failed, *(gap for result in self.results().values() for gap in result.gaps)]

    def raw_findings(self) -> dict[int, Claim]:
        sources: list[a.Result | a.Opinion] = [*self.results().values(), *self.opinions.values()]
        return dict(enumerate((finding for source in sources for finding in source.findings), 1))

    def findings(self) -> list[dict[str, Any]]:
        """As merged, best first, each with the evidence of all that it stands for. Until then, as they came."""
        raw = self.raw_findings()
        if self.merge is None:
            return [{"number": n, "topic": "", "score": None, **dict(claim)} for n, claim in raw.items()]
        return [
            {
                "number": number,
                **merged.model_dump(exclude={"sources"}),
                "evidence": list({e.location or e.detail: e for n in merged.sources for e in raw[n].evidence}.values()),
            }
            for number, merged in enumerate(sorted(self.merge.findings, key=lambda merged: -merged.score), 1)
        ]

    def result(self) -> dict[str, Any]:
        winner, ballots = self.winner, list(self.ballots().values())
        majority = [ballot for ballot in ballots if ballot.choice == winner]
        conclusions = {item.claim.casefold(): item for ballot in majority for item in ballot.conclusions}
        judgements: list[a.Judgement] = [*ballots] or [*self.opinions.values()]
        return {
            "answer": None if winner is None else self.options[winner],
            "consensus": winner is not None and len(self.seats) > 1,
            "votes_for": len(majority),
            "seats": len(self.seats),
            "tier": self.tier,
            "tier_reason": self.tier_reason,
            "template": self.template and {"code": self.template.code, "name": self.template.name},
            "options": list(self.options.values()),
            "conclusions": list(conclusions.values()),
            "openings": [
                self._position(call) | {"voted": bool(self.votes) and letter in self.seats}
                for letter, call in self.strategies.items()
            ],
            "rounds": [[self._position(call) for call in calls.values()] for calls in self.votes],
            "findings": self.findings(),
            "uncertainties": list(dict.fromkeys([*self.gaps(), *(risk for j in judgements for risk in j.risks)])),
        }

    def _position(self, call: Call[Any]) -> dict[str, Any]:
        seat = {"role": call.seat.role, "member": answered_by(call.task)}
        if (said := call.answer) is None:
            return seat | {"absent": call.absence or UNHEARD, "choice": None}
        choice = said.proposal if isinstance(said, a.Proposal) else self.options[said.choice]
        return {**seat, **said.model_dump(exclude={"proposal", "findings"}), "absent": None, "choice": choice}
