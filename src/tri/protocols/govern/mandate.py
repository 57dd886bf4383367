"""What govern's roles have agreed that the builders may do, and the trail of who decided what."""

import hashlib
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from tri.core import events as e
from tri.protocols.govern import answers as a
from tri.protocols.members import Roster, Seat
from tri.protocols.panel import Call, Panel
from tri.runtime.journal import Replay
from tri.specs.load import load_plan
from tri.specs.model import TaskSpec
from tri.text import one_line

DRAFTS, WORK_PLANS, RETRIES, MENDS = 3, 2, 2, 2  # at most
# Whoever checks a document comes right after its author, and so is another member if there is one.
MOST_CALLS = {
    "architect": DRAFTS,
    "auditor": DRAFTS,
    "controller": WORK_PLANS + RETRIES,
    "security reviewer": WORK_PLANS,
    "analyst": 1 + RETRIES,
    "verifier": 1 + MENDS,
}
# Earlier releases hashed all of a spec's fields, set or not. These are the fields that each of them had, in order.
_FORMAT_1 = (
    "id title file prompt depends_on conflicts_with engine model run verify files readonly size timeout retries "
    "needs_approval skill context done question"
)
_ONCE_HASHED = _FORMAT_1, f"{_FORMAT_1} preamble item issue dir protect review reviewer escalate place revisions"
_DECISION = "decision "  # how the name of each decision's record begins
_ACCEPTANCE = re.compile(r"^## Acceptance *\n(.*?)(?=^#|\Z)", re.MULTILINE | re.DOTALL)
_LIST_MARKER = re.compile(r"^(?:[-*+]|\d+[.)]) ", re.MULTILINE)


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
    def points(self) -> dict[int, str]:
        """By number, all that is verified: the acceptance points as they were signed, then the auditor's conditions."""
        section = _ACCEPTANCE.search(self.order_text)
        items = [" ".join(item.split()) for item in _LIST_MARKER.split(section[1] if section else "")]
        acceptance = [item for item in items if item] or ["The order is carried out"]
        return dict(enumerate([*acceptance, *(f"The auditor's condition: {text}" for text in self.conditions)], 1))

    @property
    def commands_by_point(self) -> dict[int, str]:
        return {number: self.commands[point] for number, point in self.points.items() if point in self.commands}

    @property
    def further_commands(self) -> dict[str, str]:
        """By what each is for, the commands that a model wrote and that no spec holds."""
        regression = self.dispatch and self.dispatch.regression
        of_points = {self.points[number]: command for number, command in self.commands_by_point.items()}
        return of_points | ({"The gate, on every merge": regression} if regression else {})

    def specs_on_disk(self, run: Path) -> tuple[TaskSpec, ...]:
        return load_plan(run / self.specs, format="native").tasks if self.specs else ()


def seat_of(members: Roster, role: str) -> Seat:
    return members.seat(list(MOST_CALLS).index(role), role)


def sha256_of(value: object) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()


def stated(specs: Sequence[TaskSpec]) -> list[dict[str, Any]]:
    """Specs as they are signed. Fields at their defaults are left out, so that a new field voids no signature."""
    defaults = sorted((field.name, field.default) for field in fields(TaskSpec))
    return [{key: getattr(spec, key) for key, default in defaults if getattr(spec, key) != default} for spec in specs]


def as_once_signed(specs: Sequence[TaskSpec]) -> Iterator[list[dict[str, Any]]]:
    """The same specs as each earlier release signed them."""
    for keys in map(str.split, _ONCE_HASHED):
        yield [{key: getattr(spec, key) for key in keys} | own for spec, own in zip(specs, stated(specs), strict=True)]


def record_decision(panel: Panel, key: str, who: str, what: str, why: str = "", signed: str | None = None) -> str:
    """Add to the trail, once for each key. A signature is a decision that holds the SHA-256 of what was signed.

    Returns that SHA-256 as it was first recorded.
    """
    decision = {"who": who, "what": what, "why": one_line(why, 400), "sha256": signed}
    return panel.once(_DECISION + key, lambda: decision)["sha256"] or ""


def record_answer(call: Call[Any], what: str, why: str = "", signed: str | None = None) -> str:
    return record_decision(call.panel, _key_of(call), call.author, what, why, signed)


def specs_folder(call: Call[a.WorkPlan]) -> str:
    """Where a controller's specs are. Releases name that differently, but each journals it right after the answer."""
    next_record = dict(pairwise(call.panel.state.records)).get(call.panel.in_this_pass(_DECISION + _key_of(call)), "")
    written = re.match(r"wrote (specs-\w+)", next_record)
    return written[1] if written else f"specs-{sha256_of([call.task.id, call.task.message])[:8]}"


def _key_of(call: Call[Any]) -> str:
    return f"{call.task.id} {call.task.digest}"


def trail(run: Path) -> Iterator[dict[str, Any]]:
    for at, event in Replay(run).read():
        step = {"at": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)), "why": "", "sha256": None}
        if isinstance(event, e.Recorded) and event.name.startswith(_DECISION):
            yield step | event.value
        elif isinstance(event, e.Approved | e.Skipped | e.Killed | e.Steered):
            yield step | {"who": event.by, "what": f"{type(event).__name__.lower()} {event.task}"}
        elif isinstance(event, e.Applied):
            yield step | {"who": "tri", "what": f"applied the work as {event.tip[:8]}"}
