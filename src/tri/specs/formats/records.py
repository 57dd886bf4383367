"""What the JSON and YAML plans share: a task is a record of fields, and its prompt is the ones that hold text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tri.specs import limits
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.keys import fold, near_miss
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields, parse_json
from tri.specs.problems import Flaw, quoted
from tri.specs.status import DONE_KEYS, State, is_true, rank_of, state_of
from tri.specs.task_keys import EDGE_KEYS, GUARDED_EDGES

_BOOKKEEPING = re.compile(
    r"id|title|name|status|state|previousstatus|priority|parallelgroup|subtasks|blocks|labels|tags|owner"
    r"|assignee|issuetype|type|closereason|contenthash|sourcerepo|complexity|expansionprompt|recommendedsubtasks"
    r"|\w+count|compactionlevel|originalsize|originaltype"
    r"|parent(?:task)?(?:id)?|(?:created|updated|closed|deleted|completed|started|compacted)(?:at|by|date)?"
)


def read_json(path: Path) -> Any:
    return parse_json(read_text(path, limits.PLAN_BYTES))


def field(record: Any, *names: str) -> Any:
    """The value of the first of these keys that the record has. The names are given as `fold` makes them."""
    if not isinstance(record, Fields):
        return None
    found = {fold(key): value for key, value in record.items() if value is not None}
    return next((found[name] for name in names if name in found), None)


def text(record: Any, *names: str) -> str:
    value = field(record, *names)
    return value.strip() if isinstance(value, str) else ""


def storable(text: str) -> str:
    """JSON can hold a NUL or half of a surrogate pair, which a file or a command line cannot."""
    return text.encode(errors="replace").decode().replace("\0", "")


def listed(value: Any, what: str, file: str, line: int = 1) -> list[Fields]:
    if not isinstance(value, list) or not all(isinstance(item, Fields) for item in value):
        raise Flaw(f"{what} should be a list of tasks, each with its own keys; correct it", line)
    limits.check_task_count(len(value), file)
    return value


def dependencies(record: Fields) -> tuple[str, ...]:
    return tuple(name for key in record if fold(key) in EDGE_KEYS for name in _ids(record, key))


def _ids(record: Fields, key: str) -> Iterator[str]:
    value = record[key] or []
    for item in value if isinstance(value, list) else [value]:
        name = text(item, "id") if isinstance(item, Fields) and "id" in item else item
        if not isinstance(name, str):
            raise Flaw(f"{quoted(key)} should be a list of ids; correct it", record.line_of(key))
        yield name.strip()


def add(draft: Draft, file: str, record: Fields, name: str, depends_on: tuple[str, ...]) -> Entry:
    title, status = text(record, "title", "name"), _status(record)
    sections = []
    for key, value in record.items():
        if fold(key) in EDGE_KEYS or fold(key) in DONE_KEYS or _BOOKKEEPING.fullmatch(fold(key)):
            continue
        if meant := near_miss(key, GUARDED_EDGES):
            draft.problems.add(file, record.line_of(key), f"unknown key {quoted(key)}; did you mean '{meant}'?")
        if body := _render(value):
            sections.append(body if fold(key) in ("description", "prompt") else f"## {_label(key)}\n\n{body}")
    prompt = storable("\n\n".join([f"# {title}", *sections] if title else sections))
    spec = TaskSpec(name, title or text(record, "description"), file, prompt, depends_on)
    entry = Entry(spec, record.line, state=state_of(status), status=status, tracked=True)
    entry.rank = (rank_of(text(record, "priority")),)
    entry.blocks = tuple(_ids(record, "blocks")) if "blocks" in record else ()
    return draft.add(entry)


def _status(record: Fields) -> str:
    """A word, or a flag such as `passes`. Where the word says finished and the flag does not, neither is believed."""
    word, flag = text(record, "status", "state"), field(record, *DONE_KEYS)
    if is_true(flag):
        return "done"
    if str(flag).lower() == "false" and state_of(word) is State.DONE:
        return f"{word}, yet flagged unfinished"
    if isinstance(flag, str) and flag.lower() not in ("", "false", "no", "0"):  # as in `"passes": "cancelled"`
        return word if word and state_of(flag) is State.UNKNOWN else flag
    return next((key for key in ("skipped", "cancelled", "deferred", "blocked") if is_true(record.get(key))), word)


def _label(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key).capitalize()


def _render(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join("- " + body.replace("\n", "\n  ") for body in map(_render, value) if body)
    if isinstance(value, dict):
        return "\n".join(f"{key}: {body}" for key, item in value.items() if (body := _render(item)))
    return value.strip() if isinstance(value, str) else ""
