"""What each role of a debate answers, and the rules that each answer must keep."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from pydantic import Field

from tri.answers import Answer, Text, each_once
from tri.protocols.evidence import Evidence

MOST_PROPOSALS = 6
_VAGUE = {
    "expert", "critic", "engineer", "software engineer", "developer", "programmer", "architect", "analyst", "reviewer",
    "designer", "consultant", "specialist", "专家", "批判者", "工程师", "程序员", "架构师", "分析师",
}  # fmt: skip


class Role(Answer):
    title: Text = Field(description="A narrow speciality, like `Postgres replication engineer`.")
    kind: Literal["expert", "critic"]
    focus: Text = Field(description="What this role must produce, or what it hunts for.")


class Subtask(Answer):
    goal: Text
    experts: list[Text] = Field(min_length=1, max_length=2, description="Their titles.")
    critic: Text = Field(description="Its title.")
    depends_on: list[int] = Field(description="The subtasks whose outcome it needs, by position in the list, from 1.")


class Agenda(Answer):
    roles: list[Role] = Field(min_length=4, max_length=6)
    subtasks: list[Subtask] = Field(min_length=2, max_length=MOST_PROPOSALS)

    def in_order(self) -> list[Subtask]:
        """Each subtask after those that it depends on."""
        numbered = dict(enumerate(self.subtasks, 1))
        order = TopologicalSorter({number: subtask.depends_on for number, subtask in numbered.items()}).static_order()
        return [numbered[number] for number in order if number in numbered]

    def problems(self) -> Iterator[str]:
        yield from each_once("the role", (role.title for role in self.roles))
        for number, subtask in enumerate(self.subtasks, 1):
            yield from (f"subtask {number}: {problem}" for problem in self._subtask_problems(subtask))
        at_work = {title for subtask in self.subtasks for title in (*subtask.experts, subtask.critic)}
        for role in self.roles:
            if role.title.lower() in _VAGUE:
                yield f"the role {role.title!r} is too general; name a speciality"
            if role.title not in at_work:
                yield f"the role {role.title!r} has no subtask"
        if sum(len(subtask.experts) for subtask in self.subtasks) > MOST_PROPOSALS:
            yield f"the subtasks' experts come to over {MOST_PROPOSALS} proposals"
        try:
            self.in_order()
        except CycleError as error:
            yield "a dependency cycle among the subtasks: " + " -> ".join(map(str, error.args[1]))

    def _subtask_problems(self, subtask: Subtask) -> Iterator[str]:
        kinds = {role.title: role.kind for role in self.roles}
        yield from each_once("the expert", subtask.experts)
        for title in subtask.experts:
            if kinds.get(title) != "expert":
                yield f"{title!r} is no expert in `roles`"
        if kinds.get(subtask.critic) != "critic":
            yield f"{subtask.critic!r} is no critic in `roles`"
        for need in subtask.depends_on:
            if not 1 <= need <= len(self.subtasks):
                yield f"it depends on {need}, which is no subtask"


class Draft(Answer):
    proposal: Text = Field(description="The whole proposal, in Markdown. It must stand alone.")
    summary: Text = Field(description="The proposal in one or two sentences.")
    evidence: list[Evidence]


class Point(Answer):
    flaw: Text = Field(description="What is wrong, and exactly where in the proposal.")
    impact: Text = Field(description="The conditions under which it fails, and what then happens.")
    evidence: list[Evidence]
    about: int | None = Field(None, description="The number of the proposal at fault. Null if you were shown only one.")


class Reopening(Answer):
    """The user's feedback, as points for the experts."""

    points: list[Point] = Field(max_length=12)

    def problems(self) -> Iterator[str]:
        if any(point.about is None for point in self.points):
            yield "each point must give its proposal's number in `about`"


class Critique(Answer):
    version: int = Field(description="The version that you examined.")
    points: list[Point] = Field(max_length=7, description="The gravest first. They are numbered from 1 in this order.")
    structural_risk: bool = Field(description="Whether any point is grave enough to sink the proposal.")

    def problems(self) -> Iterator[str]:
        if self.structural_risk and not self.points:
            yield "a structural risk must be stated as a point"


class Response(Answer):
    point: int
    stance: Literal["fixed", "rebutted", "accepted"] = Field(description="`accepted`: it is real, and it stays.")
    reply: Text


class Revision(Draft):
    responses: list[Response] = Field(description="One for each of the critic's points.")


class Ruling(Answer):
    proposal: int
    version: int = Field(description="Its latest.")
    verdict: Literal["adopted", "rejected"]
    reason: Text


class Conflict(Answer):
    issue: Text
    ruling: Text
    reason: Text


class Judgement(Answer):
    rulings: list[Ruling] = Field(description="One for each proposal.")
    conflicts: list[Conflict]
    answer: Text = Field(description="The one fused answer, in Markdown, with its gist in the first sentences.")
    risks: list[Text] = Field(description="What is still open or unproven.")

    def problems_with(self, latest: Mapping[int, int]) -> Iterator[str]:
        """`latest` holds each proposal's latest version."""
        yield from each_once("a ruling on proposal", (ruling.proposal for ruling in self.rulings), latest)
        for ruling in self.rulings:
            if ruling.version != latest[ruling.proposal]:
                yield f"proposal {ruling.proposal}: rule on v{latest[ruling.proposal]}, its latest version"
