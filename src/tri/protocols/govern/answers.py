"""What each office answers."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from tri.protocols.answers import Answer, Text, each_once
from tri.protocols.evidence import Claim, Evidence, firm
from tri.protocols.plan.blueprint import Blueprint


class Step(Answer):
    action: Text
    irreversible: bool = Field(description="Whether reverting a commit would fail to undo it.")


class Order(Answer):
    goal: Text
    scope: list[Text] = Field(min_length=1, description="What may change.")
    out_of_scope: list[Text]
    steps: list[Step] = Field(min_length=1)
    risks: list[Text]
    assumptions: list[Text]
    acceptance: list[Text] = Field(min_length=1, description="Facts that can be checked in the finished repository.")
    tokens: int = Field(ge=0, description="The builders' input and output tokens in all, by your estimate.")
    minutes: int = Field(ge=0)


class Audit(Answer):
    findings: list[Claim]
    verdict: Literal["pass", "conditions", "send_back"]
    reason: Text
    demands: list[Text] = Field(description="The conditions, or what a new draft must change. Empty for `pass`.")

    def problems(self) -> Iterator[str]:
        if (self.verdict == "pass") == bool(self.demands):
            yield "`demands` must be empty for `pass`, and must not be for any other verdict"


class Milestone(Answer):
    name: Text
    tasks: list[Text] = Field(min_length=1, description="Their ids.")


class Dispatch(Blueprint):
    milestones: list[Milestone] = Field(min_length=1, description="Each task is in exactly one.")
    rollback: list[Text] = Field(min_length=1, description="How to take it all back, effects outside git included.")
    tokens: int = Field(ge=0, description="The builders' input and output tokens in all, by your estimate.")

    def milestone_problems(self) -> Iterator[str]:
        ids, placed = [task.id for task in self.tasks], [name for stone in self.milestones for name in stone.tasks]
        yield from each_once("in the milestones, the task", placed, ids)
        yield from (f"a milestone names {name}, which is no task" for name in placed if name not in ids)


class Clearance(Answer):
    examined: list[Text] = Field(description="The id of each spec whose text and commands you examined.")
    objections: list[Text] = Field(description="What must change before you sign. Empty if you sign.")
    irreversible: list[Text] = Field(description="Each step that reverting a commit would fail to undo.")
    verdict: Literal["sign", "refuse"]
    reason: Text

    def problems(self, ids: list[str]) -> Iterator[str]:
        yield from each_once("under `examined`, the spec", self.examined, ids)
        if (self.verdict == "sign") == bool(self.objections):
            yield "`objections` must be empty if you sign, and must not be if you refuse"


class Analysis(Answer):
    findings: list[Claim]
    cause: Text = Field(description="The root cause, not the symptom.")
    fault: Literal["builder", "spec", "environment", "unknown"]
    remedy: Text


class Recovery(Answer):
    action: Literal["retry", "rollback"]
    reason: Text
    advice: str = Field(description="For a retry, what the builders should do differently within their signed specs.")


class Check(Answer):
    point: int
    evidence: list[Evidence]
    met: bool


class Verification(Answer):
    checks: list[Check] = Field(description="One for each acceptance point.")
    summary: Text = Field(description="What now works, in one sentence.")
    risks: list[Text]
    next_steps: list[Text] = Field(min_length=2, max_length=3, description="For the user. The one you recommend first.")

    def problems(self, points: range) -> Iterator[str]:
        yield from each_once("a check of point", (check.point for check in self.checks), points)
        unproven = (check.point for check in self.checks if check.met and not firm(check.evidence))
        yield from (f"point {point} counts as met only with direct evidence" for point in unproven)
