"""What the members and the lead of an investigation answer, and the rules that the lead must keep."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from tri.answers import Answer, Text, each_once
from tri.protocols.evidence import Claim, Evidence, any_firm

Method = Literal["inquiry", "rotated_roles", "recomputation", "negative_control", "open_attack"]


class Assignment(Answer):
    member: int
    question: Text = Field(description="Narrow, and answerable with evidence. Quote any claim that it is about.")
    rechecks: str | None = Field(None, description="In a recomputation, the id of a finding, like N2. Else null.")


class Round(Answer):
    aim: Text
    method: Method
    assignments: list[Assignment] = Field(min_length=1)

    def problems_with(self, members: Mapping[int, str], finders: Mapping[str, list[str]]) -> Iterator[str]:
        """`members` holds each one's model, and `finders` the models behind each standing finding."""
        needed = () if self.method in ("recomputation", "negative_control") else members
        yield from each_once("an assignment for member", (given.member for given in self.assignments), needed)
        if self.method != "recomputation":
            return
        for given in self.assignments:
            if not given.rechecks or given.rechecks not in finders:
                yield f"member {given.member}: a recomputation must name a standing finding in `rechecks`"
            elif members[given.member] in finders[given.rechecks]:
                yield f"member {given.member} is the model that found {given.rechecks}; choose another member or method"


class Opening(Answer):
    scope: Text = Field(description="What is inside the question.")
    terms: list[Text] = Field(description="Words that need a fixed meaning, each with it.")
    inputs: list[Text] = Field(description="The files and other material that matter.")
    exclusions: list[Text]
    round: Round


class Statement(Answer):
    conclusion: Text
    findings: list[Claim]
    unresolved: list[Text]


class Finding(Claim):
    evidence: list[Evidence] = Field(min_length=1)
    found_by: list[int] = Field(description="The members who reported it. Empty if you found it yourself.")


class Refutation(Answer):
    refutes: str = Field(description="The id of a standing finding, like N2.")
    correction: Text = Field(description="What is true in its place.")
    evidence: list[Evidence]
    found_by: list[int] = Field(description="The members who refuted it. Empty if you did.")


class Dispute(Answer):
    issue: Text
    outcome: Literal["supported", "refuted", "open"]
    reason: Text = Field(description="What the evidence shows; or, if open, which evidence is missing.")
    evidence: list[Evidence]


class Synthesis(Answer):
    findings: list[Finding] = Field(description="Only new ones. They take the next ids, in this order.")
    refutations: list[Refutation]
    disputes: list[Dispute] = Field(description="Every dispute of this round, and each earlier one that is still open.")
    unresolved: list[Text]
    needs_a_person: list[Text] = Field(description="Inputs, tools, rights or approvals that the team lacks.")
    answer: Text = Field(description="The answer to the question, as far as the evidence goes.")
    status: Literal["closed", "blocked", "continue"]
    next_round: Round | None = Field(None, description="Null unless the status is `continue`.")

    def problems_with(self, firm_findings: set[str]) -> Iterator[str]:
        """`firm_findings` are the standing ones that have direct or measured evidence."""
        refuted = [refutation.refutes for refutation in self.refutations]
        yield from each_once("a refutation of", refuted)
        settled = [(item.refutes, item.evidence) for item in self.refutations]
        settled += [(item.issue, item.evidence) for item in self.disputes if item.outcome != "open"]
        for what, evidence in settled:
            if not any_firm(evidence):
                yield f"{what}: only direct or measured evidence settles this, never a count of members; leave it open"
        if (self.status == "continue") != bool(self.next_round):
            yield "give `next_round` exactly when the status is `continue`"
        if self.status == "blocked" and not self.needs_a_person:
            yield "a blocked case must say in `needs_a_person` what blocks it"
        if self.status == "closed" and any(dispute.outcome == "open" for dispute in self.disputes):
            yield "a case with an open dispute cannot close; continue, or say that it is blocked"
        is_founded = firm_findings - set(refuted) or any(any_firm(finding.evidence) for finding in self.findings)
        if self.status == "closed" and not is_founded:
            yield "a case cannot close without a finding that has direct or measured evidence"
