"""One Markdown or YAML task file."""

import os
from functools import partial
from typing import Any

from tri.specs import limits, markdown
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.formats import companions, trinity
from tri.specs.formats.task_entry import make_entry, proper_keys
from tri.specs.keys import Report, fold, near_miss, rename
from tri.specs.parsing import Fields, parse_yaml
from tri.specs.problems import Flaw, quoted
from tri.specs.status import State, state_of
from tri.specs.task_keys import NAMES

MARKDOWN = (".md", ".markdown")
YAML = (".yaml", ".yml")
_SPEC_KEYS = ("tasks", "prompt", "run")
_SIGNS = {*_SPEC_KEYS, "id", "title", "dependson", "verify", "engine", "deps", "blockedby"}


def stem_of(file: str) -> str:
    return os.path.splitext(os.path.basename(file))[0]


def read_markdown(draft: Draft, file: str) -> tuple[Fields | None, str, int]:
    return markdown.split_front_matter(read_text(os.path.join(draft.folder, file), limits.SPEC_BYTES))


def markdown_entry(draft: Draft, file: str, front: Fields | None, body: str, body_line: int) -> Entry:
    typed, is_native = front or Fields(), draft.format == "native"
    fields = proper_keys(draft, file, typed)
    states_dependencies = "depends_on" in fields if is_native else bool(fields.get("depends_on"))
    trinity_id = trinity.task_id(stem_of(file)) if is_native else None
    in_body = trinity.read_fields(body, body_line, is_trinity=bool(trinity_id) and front is None)
    default_id = trinity_id if trinity_id and (front is None or in_body) else stem_of(file)
    hints = in_body.pop("hints", [])
    if is_native:
        for key in in_body.keys() - fields.keys():
            fields.put(key, in_body[key], in_body.line_of(key))
            if in_body[key] and not trinity_id:
                draft.note(f"the text gives the `{key}` of", default_id)
    else:
        hints += in_body.get("depends_on", [])
    if front is None and (status := markdown.header(body).get("status")) and state_of(status) is not State.UNKNOWN:
        fields["status"] = status
        draft.note("a Status line under the title gives the status of", default_id)
    if body.strip():
        lead = fields.get("prompt")
        fields["prompt"] = (f"{lead}\n\n" if isinstance(lead, str) else "") + body.lstrip("\n")
    entry = make_entry(draft, file, typed, fields, default_id)
    entry.keyed = companions.has_task_keys(front) or trinity_id is not None or {"id", "status"} <= typed.keys()
    if not states_dependencies:
        entry.hints += (*hints, *trinity.section_hints(body))
    return entry


def read_yaml(draft: Draft, file: str) -> Any:
    return parse_yaml(read_text(os.path.join(draft.folder, file), limits.PLAN_BYTES), limits.PLAN_BYTES)


def holds_tasks(data: Any) -> bool:
    """Whether a YAML file that was only found in the folder is meant as a spec, unlike an `openapi.yaml`."""
    first = data[0] if isinstance(data, list) and data else data
    if not isinstance(first, Fields):
        return not isinstance(data, list)
    return any(fold(key) in _SIGNS for key in first) or any(near_miss(key, _SPEC_KEYS) for key in first)


def add_yaml(draft: Draft, file: str, data: Any) -> None:
    report = partial(draft.problems.add, file)
    listed = data if isinstance(data, list) else _task_list(draft, data, report)
    if listed is None:
        if os.path.getsize(draft.folder / file) > limits.SPEC_BYTES:
            raise Flaw(f"over {limits.size_limit(limits.SPEC_BYTES)}; split it, or link to the bulk")
        draft.add(make_entry(draft, file, data, proper_keys(draft, file, data), stem_of(file)))
        return
    for number, item in enumerate(listed, 1):
        if isinstance(item, Fields):
            draft.add(make_entry(draft, file, item, proper_keys(draft, file, item), f"{stem_of(file)}-{number}"))
        else:
            report(1, f"task {number} of the list holds no keys; give it an `id` and a `prompt` or `run`")


def _task_list(draft: Draft, data: Any, report: Report) -> list[Any] | None:
    if not isinstance(data, Fields):
        raise Flaw("holds no task; give it a `prompt`, a `run` or a `tasks` list, or start its name with _")
    top, others = rename(data, {"tasks": "tasks"}, report)
    if len(others) == len(data):
        return None
    if not isinstance(top.get("tasks"), list):
        raise Flaw("`tasks` is not a list; start each task with `- id: ...`", top.line_of("tasks"))
    for key in others:
        if fold(key) in NAMES and fold(key) not in ("id", "title", "status", "context"):
            report(
                data.line_of(key), f"{quoted(key)} beside `tasks` applies to no task; move it into each, or to tri.yaml"
            )
        else:
            draft.unknown_keys[key] += 1
    return list(top["tasks"])
