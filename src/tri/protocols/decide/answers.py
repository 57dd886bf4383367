"""What each role of a decision answers."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from tri.protocols.answers import Answer, Score, Text
from tri.protocols.evidence import Claim

NONE_OF_THESE = 0


class Perspectives(Answer):
    mainstream: Text = Field(description="As `name: what it attends to`, like the other two.")
    critic: Text
    outsider: Text


class Judgement(Answer):
    """What a decider says in every round."""

    reasoning: Text = Field(description="Why, in a few sentences that name what decided it.")
    risks: list[Text]
    confidence: float = Field(ge=0, le=1)


class Opinion(Judgement):
    findings: list[Claim]
    importance: Score
    tier: Literal["full", "balanced", "light"]


class Leaning(Opinion):
    choice: int = Field(description="The number of the option that you favour so far.")


class Proposal(Opinion):
    proposal: Text = Field(description="Your answer to the question, in one sentence that others can vote on.")


class Subtask(Answer):
    goal: Text = Field(description="One question of fact, and where to look.")
    done_when: Text = Field(description="What a complete result holds.")
    skill: str | None = Field(description="The path of the SKILL.md to follow, if any are listed. Else null.")


class Candidate(Answer):
    text: Text
    proposals: list[int] = Field(min_length=1, description="The numbers of the proposals that say this.")


class Breakdown(Answer):
    candidates: list[Candidate] = Field(description="Empty if the options are already given.")
    subtasks: list[Subtask] = Field(min_length=2, max_length=5)


class Result(Answer):
    subtask: int
    done: bool = Field(description="False if you could not find out.")
    findings: list[Claim]
    gaps: list[Text] = Field(description="What you could not establish, and why.")


class Results(Answer):
    results: list[Result]


class Merged(Answer):
    topic: Text
    claim: Text
    sources: list[int] = Field(min_length=1, description="The numbers of the findings that this stands for.")
    score: Score = Field(description="5: several direct sources agree. 3: one source. 1: a guess, or contradicted.")


class Merge(Answer):
    findings: list[Merged]


class Conclusion(Answer):
    claim: Text
    rests_on: list[int] = Field(description="The numbers of the merged findings that support it.")


class Ballot(Judgement):
    conclusions: list[Conclusion] = Field(min_length=1, max_length=3)
    choice: int = Field(description="The number of the option that you vote for.")


def skill_problems(breakdown: Breakdown) -> Iterator[str]:
    return (f"subtask {n} names no skill" for n, subtask in enumerate(breakdown.subtasks, 1) if not subtask.skill)
