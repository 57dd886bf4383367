"""govern's roles, and what they have agreed that the builders may do."""

import re

from pydantic import BaseModel

from tri.protocols.govern import answers as a
from tri.protocols.members import Roster, Seat

# Whoever checks a document comes right after its author, and so is another member if there is one.
ROLES = ("architect", "auditor", "controller", "security reviewer", "analyst", "verifier")
_ACCEPTANCE = re.compile(r"^## Acceptance *\n(.*?)(?=^#|\Z)", re.MULTILINE | re.DOTALL)
_LIST_MARKER = re.compile(r"^(?:[-*+]|\d+[.)]) ", re.MULTILINE)


def seat_of(members: Roster, role: str) -> Seat:
    return members.seat(ROLES.index(role), role)


class Mandate(BaseModel):
    """The order and the specs, with what was said of them. It is journalled, so its fields keep their names."""

    order: a.Order | None = None
    order_text: str = ""  # as the auditor last saw it, which may be after the user's edits
    conditions: list[str] = []  # on which the auditor signed
    dispatch: a.WorkPlan | None = None
    commands: dict[str, str] = {}  # by a point's words, so that a point that the user edits loses its command
    objections: list[str] = []  # that stand against the order or the specs
    clearance: a.Clearance | None = None  # the security reviewer's last answer
    specs: str = ""  # the name of their folder, in the run's
    seal: str = ""  # the SHA-256 of the specs that the builders were given

    @property
    def acceptance(self) -> list[str]:
        """The acceptance points of the order as it was signed."""
        section = _ACCEPTANCE.search(self.order_text)
        points = [" ".join(point.split()) for point in _LIST_MARKER.split(section[1] if section else "")]
        return [point for point in points if point] or ["The order is carried out"]

    @property
    def points(self) -> dict[int, str]:
        """By number, all that the verifier checks: the acceptance points, and then the auditor's conditions."""
        conditions = [f"The auditor's condition: {condition}" for condition in self.conditions]
        return dict(enumerate([*self.acceptance, *conditions], 1))

    @property
    def commands_by_point(self) -> dict[int, str]:
        return {number: self.commands[point] for number, point in self.points.items() if point in self.commands}
