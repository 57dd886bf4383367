"""A protocol's report: as data in `report.json`, and as Markdown in `report.md`."""

import contextlib
import json
import time
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.core.task import Task
from tri.errors import Refusal
from tri.protocols import templates
from tri.protocols.members import answered_by
from tri.protocols.protocol import Protocol
from tri.runs import layout
from tri.views import advice, wording

DATA, VERSION = "report.json", 1
FRESH_FOR = 30 * 60  # seconds for which the same question gets the stored report


def write(protocol: Protocol[Any], key: str | None) -> None:
    """`key` is the run's `reuse_key`. A report that has taken up feedback answers another question, so it has none."""
    panel, run, state = protocol.panel, protocol.panel.run, protocol.panel.state
    assert state.ending is not None
    questions = questions_in(state)
    data = {
        "version": VERSION,
        "protocol": protocol.name,
        "run_id": state.run_id,
        "phase": state.ending.phase,
        "reason": state.ending.reason,
        "detail": state.ending.detail,
        "subject": panel.subject,
        "feedback": panel.feedback,
        **protocol.result(),
        "sourced": bool(panel.known_evidence),
        "calls": [_call(task, panel.absence(task)) for task in questions],
        "usage": state.usage,
        "cost": wording.run_cost(state),
        "duration": round(state.elapsed(state.now), 1),
        "answered_at": max((task.attempt.ended or 0 for task in questions if task.attempts), default=0),
        "key": None if panel.feedback else key,
        "next": advice.next_command(state, state.now),
        "answer_back": advice.resume(state, "--resume", "--feedback", "TEXT"),
    }
    data = run.host.secrets.redact_within(to_jsonable_python(data))
    layout.write(run.folder, DATA, json.dumps(_in_camel_case(data)))
    layout.write(run.folder, layout.REPORT, templates.document(protocol.name, **data))


def stored(run: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((run / DATA).read_bytes()))
    except (OSError, ValueError):
        raise Refusal(f"run {run.name} left no report; `tri status` says how it ended") from None


def fresh_run(logs: str, key: str) -> Path | None:
    """The latest run that has lately answered the same question."""
    for run in (Path(logs, run_id) for run_id in reversed(layout.run_ids(logs))):
        with contextlib.suppress(OSError, Refusal):  # The run left no report that can be read.
            if time.time() - (run / DATA).stat().st_mtime > FRESH_FOR:
                continue
            data = stored(run)
            if data.get("key") == key and is_finished(data) and time.time() - data["answeredAt"] < FRESH_FOR:
                return run
    return None


def is_finished(data: dict[str, Any]) -> bool:
    """Whether a stored report holds its protocol's outcome, and not only what there was when the run stopped."""
    return Ending(data["phase"], Reason(data["reason"])).meaning.is_ruling


def questions_in(state: State) -> list[Task]:
    """Those that the protocol put. A reviewer's are not among them."""
    return [task for task in state.tasks.values() if task.spec.question and task.added_by == state.origin.protocol]


def _call(task: Task, absence: str | None) -> dict[str, Any]:
    return {
        "id": task.id,
        "role": task.spec.title,
        "member": answered_by(task),
        "attempts": len(task.attempts),
        "absent": absence,
    }


def _in_camel_case(value: Any) -> Any:
    if isinstance(value, dict):
        return {to_camel(key): _in_camel_case(inner) for key, inner in value.items()}
    return list(map(_in_camel_case, value)) if isinstance(value, list) else value
