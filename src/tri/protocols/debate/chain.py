"""One expert's proposal for one subtask, through all its versions and the critiques of them."""

from dataclasses import dataclass, field
from typing import Any, Literal

import anyio

from tri.core.task import Task
from tri.protocols.debate import answers as a
from tri.protocols.panel import Call

Status = Literal[
    "absent",  # the expert gave no proposal
    "unreviewed",  # no critic has examined it
    "contested",  # the last critique has no answer
    "revised",  # nobody has attacked the last version
    "cleared",  # the critic found no structural risk
]


@dataclass(frozen=True)
class Attack:
    """Points against one version. They come from its own critic, from another proposal's, or from the user."""

    version: int
    by: str
    points: list[a.Point]
    structural_risk: bool | None = None  # only its own critic judges that


@dataclass(eq=False)
class Chain:
    number: int
    subtask: a.Subtask
    expert: a.Role
    critic: a.Role
    needs: list["Chain"]  # the proposals that it builds on
    status: Status = "absent"
    versions: list[a.Draft] = field(default_factory=list)
    attacks: list[Attack] = field(default_factory=list)
    points_about_others: list[a.Point] = field(default_factory=list)  # which its critic made
    calls: list[Call[Any]] = field(default_factory=list)
    over: anyio.Event = field(default_factory=anyio.Event)

    @property
    def last_answered(self) -> list[Task]:
        """The last question that was answered, if there is one."""
        return [call.task for call in self.calls if call.answer][-1:]

    def add_attack(self, attack: Attack) -> None:
        self.attacks.append(attack)
        self.status = "contested"

    def outcome(self) -> dict[str, Any]:
        """For those who build on it."""
        return {
            "number": self.number,
            "goal": self.subtask.goal,
            "by": self.expert.title,
            "status": self.status,
            "proposal": self.versions[-1].proposal if self.versions else None,
        }

    def history(self) -> dict[str, Any]:
        """For the judge and the report."""
        return {
            "number": self.number,
            "goal": self.subtask.goal,
            "expert": self.expert.title,
            "critic": self.critic.title,
            "builds_on": [need.number for need in self.needs],
            "status": self.status,
            "versions": [{"version": number, **dict(draft)} for number, draft in enumerate(self.versions, 1)],
            "critiques": self.attacks,
        }
