"""What each role of govern answers."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from tri.answers import Answer, Text, each_once
from tri.protocols.evidence import Claim, Evidence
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
        if self.verdict == "pass" and self.demands:
            yield "`demands` must be empty for `pass`; if they are binding, the verdict is `conditions`"
        if self.verdict != "pass" and not self.demands:
            yield f"`{self.verdict}` needs `demands`"


class Milestone(Answer):
    name: Text
    tasks: list[Text] = Field(min_length=1, description="Their ids.")


class PointCommand(Answer):
    point: int
    command: Text | None = Field(description="It exits with 0 only if the point holds. Null if no command can tell.")


class WorkPlan(Blueprint):
    """The controller's answer."""

    milestones: list[Milestone] = Field(description="Each task is in exactly one.")
    commands: list[PointCommand] = Field([], description="One for each numbered point.")
    rollback: list[Text] = Field(min_length=1, description="How to take it all back, effects outside git included.")
    tokens: int = Field(ge=0, description="The builders' input and output tokens in all, by your estimate.")

    def problems(self) -> Iterator[str]:
        ids = [task.id for task in self.tasks]
        placed = [name for milestone in self.milestones for name in milestone.tasks]
        yield from each_once("in the milestones, the task", placed, ids)
        yield from (f"a milestone names {name}, which is no task" for name in placed if name not in ids)

    def further_commands(self) -> list[str]:
        return [*super().further_commands(), *(given.command for given in self.commands if given.command)]


class Clearance(Answer):
    examined: list[Text] = Field(description="The id of each spec whose text and commands you examined.")
    objections: list[Text] = Field(description="What must change before you sign. Empty if you sign.")
    irreversible: list[Text] = Field(description="Each step that reverting a commit would fail to undo.")
    verdict: Literal["sign", "refuse"]
    reason: Text

    def problems(self) -> Iterator[str]:
        if self.verdict == "sign" and self.objections:
            yield "`objections` must be empty if you sign"
        if self.verdict == "refuse" and not self.objections:
            yield "a refusal needs `objections`"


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
    lacks: str = Field("", description="If it is not met, exactly what a builder must change. Else empty.")


class Verification(Answer):
    checks: list[Check] = Field(description="One for each numbered point.")
    summary: Text = Field(description="What now works, in one sentence.")
    risks: list[Text]
    next_steps: list[Text] = Field(min_length=2, max_length=3, description="For the user. The one you recommend first.")

    @property
    def unmet(self) -> list[Check]:
        return [check for check in self.checks if not check.met]
