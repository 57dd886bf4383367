"""What each role of a decision answers."""

from collections.abc import Collection, Iterator
from typing import Literal

from pydantic import Field

from tri.answers import Answer, Score, Text, each_once
from tri.protocols.evidence import Claim


class Perspectives(Answer):
    mainstream: Text = Field(description="As `name: what it attends to`, like the other two.")
    critic: Text
    outsider: Text


class Position(Answer):
    """What a decider says in every round."""

    reasoning: Text = Field(description="Why, in a few sentences that name what decided it.")
    risks: list[Text]
    confidence: float = Field(ge=0, le=1)

    @property
    def own_words(self) -> str:
        """Its choice, unless that is one of the options as worded."""
        said = dict(self)
        return (said.get("proposal") or said.get("amendment") or said.get("answer") or "").strip()


class Opinion(Position):
    findings: list[Claim]
    importance: Score
    tier: Literal["full", "balanced", "light"]


class Leaning(Opinion):
    """A decider's opening opinion, where the user gave the options."""

    choice: int = Field(description="The number of the option that you favour so far.")


class Proposal(Opinion):
    """A decider's opening opinion, where the user gave no options."""

    proposal: Text = Field(description="Your answer to the question, in one sentence that others can vote on.")


class Subtask(Answer):
    goal: Text = Field(description="One question of fact, and where to look.")
    done_when: Text = Field(description="What a complete result holds.")
    skill: str | None = Field(None, description="The path of the SKILL.md to follow, if any are listed. Else null.")


class Candidate(Answer):
    text: Text
    proposals: list[int] = Field(min_length=1, description="The numbers of the proposals that say this.")


class Breakdown(Answer):
    asks_for: Literal["choice", "fact"] = Field("choice", description="Whether the user must choose, or wants to know.")
    candidates: list[Candidate] = Field(description="Empty if the options are given, or it asks for a fact.")
    subtasks: list[Subtask] = Field(min_length=2, max_length=5)


class Reopening(Answer):
    """The manager's plan for taking up the user's feedback."""

    options: list[Text] = Field(max_length=20, description="All that is now to be voted on. Empty for no vote.")
    subtasks: list[Subtask] = Field(max_length=5, description="Only for facts that the findings lack.")

    def problems(self) -> Iterator[str]:
        if len(self.options) == 1:
            yield "a vote needs two options or more"


class Amendments(Answer):
    candidates: list[Candidate]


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


class Closing(Position):
    conclusions: list[Conclusion] = Field(min_length=1, max_length=3)


class Ballot(Closing):
    choice: int = Field(description="The number of the option that you vote for, or that you amend.")
    amendment: str | None = Field(
        None, description="The whole option as you would have it, in one sentence. Else null."
    )


class Account(Closing):
    """A decider's last word on a question of fact."""

    answer: Text = Field(description="Your answer to the question, in one or two sentences.")


def candidate_problems(candidates: list[Candidate], proposals: Collection[int]) -> Iterator[str]:
    return each_once("proposal", (number for candidate in candidates for number in candidate.proposals), proposals)
