"""The files that are signed, as they are on disk, and the trail of who decided what."""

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
_DECISION = "decision "  # how the name of each decision's record begins
_BY_A_PERSON = e.Approved | e.Skipped | e.Killed | e.Steered


def sha256_of(value: object) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()


@dataclass(frozen=True)
class SignedFiles:
    order: str
    specs: tuple[TaskSpec, ...]

    @classmethod
    def read(cls, run: Path, specs_folder: str) -> "SignedFiles":
        try:
            order = read_text(run / ORDER, limits.SPEC_BYTES)
        except Flaw as flaw:
            raise Refusal(f"{run / ORDER}: {flaw}") from None
        return cls(order, load_plan(run / specs_folder, format="native").tasks if specs_folder else ())


def record_decision(panel: Panel, key: str, who: str, what: str, why: str = "", signed: str | None = None) -> None:
    """Add to the trail, once for each key. A signature is a decision that holds the SHA-256 of what was signed."""
    panel.once(_DECISION + key, lambda: {"who": who, "what": what, "why": one_line(why, 400), "sha256": signed})


def record_answer(call: Call[Any], what: str, why: str = "", signed: str | None = None) -> None:
    who = f"{call.seat.role} ({answered_by(call.task)})"
    record_decision(call.panel, f"{call.task.id} {call.task.digest}", who, what, why, signed)


def trail(run: Path) -> Iterator[dict[str, Any]]:
    for at, event in Replay(run).read():
        step = {"at": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)), "why": "", "sha256": None}
        if isinstance(event, e.Recorded) and event.name.startswith(_DECISION):
            yield step | event.value
        elif isinstance(event, _BY_A_PERSON):
            yield step | {"who": event.by, "what": f"{type(event).__name__.lower()} {event.task}"}
        elif isinstance(event, e.Applied):
            yield step | {"who": "tri", "what": f"applied the work as {event.tip[:8]}"}
