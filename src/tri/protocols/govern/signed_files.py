"""The papers that are signed, as they are on disk, and the trail of who decided what."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from tri.core import events as e
from tri.errors import Refusal
from tri.protocols.panel import Call, Panel
from tri.protocols.report import answered_by
from tri.runtime.journal import Replay
from tri.specs import limits
from tri.specs.files import read_text
from tri.specs.load import load_plan
from tri.specs.model import TaskSpec
from tri.specs.problems import Flaw
from tri.text import one_line

ORDER = "order.md"
_DECISION = "decision "
_BY_A_PERSON = e.Approved | e.Skipped | e.Killed | e.Steered


def seal(paper: object) -> str:
    return hashlib.sha256(to_json(paper)).hexdigest()


@dataclass(frozen=True)
class Papers:
    order: str
    specs: tuple[TaskSpec, ...]


def read_order(run: Path) -> str:
    try:
        return read_text(run / ORDER, limits.SPEC_BYTES)
    except Flaw as flaw:
        raise Refusal(f"{run / ORDER}: {flaw}") from None


def read_papers(run: Path, specs: Path) -> Papers:
    return Papers(read_order(run), load_plan(specs, format="native").tasks)


def note(panel: Panel, key: str, who: str, what: str, why: str = "", signed: str | None = None) -> None:
    """Journal a decision. A signature is one that holds the seal of what was signed."""
    panel.once(_DECISION + key, lambda: {"who": who, "what": what, "why": one_line(why, 400), "sha256": signed})


def note_answer(call: Call[Any], what: str, why: str = "", signed: str | None = None) -> None:
    who = f"{call.seat.role} ({answered_by(call.task)})"
    note(call.panel, f"{call.task.id} {call.task.digest}", who, what, why, signed)


def signature(panel: Panel, role: str, paper: object) -> dict[str, Any] | None:
    """The journalled signature of that role on exactly this paper."""
    decisions = (value for name, value in panel.state.records.items() if name.startswith(_DECISION))
    return next((made for made in decisions if made["sha256"] == seal(paper) and made["who"].startswith(role)), None)


def trail(run: Path) -> Iterator[dict[str, Any]]:
    for at, event in Replay(run).read():
        when = {"at": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)), "why": "", "sha256": None}
        if isinstance(event, e.Recorded) and event.name.startswith(_DECISION):
            yield when | event.value
        elif isinstance(event, _BY_A_PERSON):
            yield when | {"who": event.by, "what": f"{type(event).__name__.lower()} {event.task}"}
        elif isinstance(event, e.Applied):
            yield when | {"who": "tri", "what": f"applied the work as {event.tip[:8]}"}
