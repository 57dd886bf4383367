"""One Markdown or YAML task file, in tri's own keys or the near ones of other tools."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tri.specs import limits, markdown
from tri.specs.documents import Fields, parse_yaml
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.formats import trinity
from tri.specs.keys import Report, fold, near_miss, rename, validate
from tri.specs.model import TaskSpec
from tri.specs.problems import Flaw, quoted
from tri.specs.status import State, is_true, state_of
from tri.specs.task_keys import DEPENDENCY_KEYS, GUARDED, GUARDED_EDGES, MISTAKES, NAMES, STAND_INS, TaskKeys, id_list

MARKDOWN = (".md", ".markdown")
YAML = (".yaml", ".yml")
_SIGNS = {"id", "title", "dependson", "verify", "engine", "deps", "blockedby"}
_SHARED_WORDS = ("size", "touches", "timeout")  # trackers use these for other things
_SECTION = re.compile(r"^#{1,4} (?:Dependencies|Depends on|Blocked by)\W*?\n((?:(?!#{1,2} ).*+\n?){0,30})", re.M | re.I)
_OTHER_SENSE = re.compile(
    r"(?im)^.{0,200}?\b(?:(?:un)?block(?:s|ing)|enables|parallel|independent|no|none|by this|on this)\b"
)
_TASK_MENTION = re.compile(r"(?:\b[Tt]asks? #?|#)(\d++(?:\.\d++)*+)\b|\b([A-Za-z]{1,8}-\d++(?:\.\d++)*+|T\d++)\b")


def stem_of(file: str) -> str:
    return os.path.splitext(os.path.basename(file))[0]


def read_markdown(draft: Draft, file: str) -> tuple[Fields | None, str, int]:
    return markdown.split_front_matter(read_text(os.path.join(draft.folder, file), limits.SPEC_BYTES))


def markdown_entry(draft: Draft, file: str, front: Fields | None, body: str, body_line: int) -> Entry:
    report = partial(draft.problems.add, file)
    fields = _proper(draft, front or Fields(), report)
    trinity_id = trinity.task_id(stem_of(file)) if draft.format == "native" else None
    bullets = trinity.read_fields(body, body_line, named_so=bool(trinity_id) and front is None)
    default_id = trinity_id if trinity_id and (front is None or bullets) else stem_of(file)
    hints = bullets.pop("hints", [])
    if draft.format != "native":
        hints, bullets = hints + bullets.get("depends_on", []), Fields()
    for key in bullets.keys() - fields.keys():
        fields.put(key, bullets[key], bullets.line_of(key))
    if body.strip():
        lead = fields.get("prompt")
        fields["prompt"] = (f"{lead}\n\n" if isinstance(lead, str) else "") + body.strip("\n").rstrip()
    entry = _entry(draft, file, fields, default_id, report)
    if not entry.spec.depends_on and (draft.format != "native" or "depends_on" not in fields):
        entry.hints = (*hints, *_section_hints(body))
    return _with_tracker_keys(entry, front or Fields())


def _section_hints(body: str) -> Iterator[str]:
    """Tasks named under a Dependencies heading, up to any word that turns the sense round."""
    if section := _SECTION.search(body):
        words = _OTHER_SENSE.split(section[1], maxsplit=1)[0]
        yield from (by_number or by_name for by_number, by_name in _TASK_MENTION.findall(words))


def _with_tracker_keys(entry: Entry, typed: Fields) -> Entry:
    entry.priority = str(typed.get("priority") or "")
    entry.epic = str(typed.get("type")).lower() == "epic"
    if not entry.status and (is_true(typed.get("done")) or is_true(typed.get("completed"))):
        entry.state = State.DONE
    return entry


def read_yaml(draft: Draft, file: str) -> Any:
    return parse_yaml(read_text(os.path.join(draft.folder, file), limits.PLAN_BYTES), limits.PLAN_BYTES)


def holds_tasks(data: Any) -> bool:
    """Whether a YAML file that was only found in the folder is meant as a spec, unlike an `openapi.yaml`."""
    first = data[0] if isinstance(data, list) and data else data
    if not isinstance(first, Fields):
        return not isinstance(data, list)
    return any(fold(key) in _SIGNS or near_miss(key, ("tasks", "prompt", "run")) for key in first)


def add_yaml(draft: Draft, file: str, data: Any) -> None:
    report = partial(draft.problems.add, file)
    listed = data if isinstance(data, list) else _task_list(draft, data, report)
    if listed is None:
        if os.path.getsize(draft.folder / file) > limits.SPEC_BYTES:
            raise Flaw(f"over {limits.size_limit(limits.SPEC_BYTES)}; split it, or link to the bulk")
        draft.add(_with_tracker_keys(_entry(draft, file, _proper(draft, data, report), stem_of(file), report), data))
        return
    limits.check_task_count(len(listed), file)
    for number, item in enumerate(listed, 1):
        if isinstance(item, Fields):
            entry = _entry(draft, file, _proper(draft, item, report), f"{stem_of(file)}-{number}", report)
            draft.add(_with_tracker_keys(entry, item))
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


def _proper(draft: Draft, typed: Fields, report: Report) -> Fields:
    """The fields under tri's names. Other keys are counted, or reported if they look like slips."""
    fields, others = rename(typed, NAMES, report)
    for key in others:
        folded, value, line = fold(key), typed[key], typed.line_of(key)
        if folded in DEPENDENCY_KEYS:
            both = [id_list(part or []) for part in (fields.get("depends_on"), value)]
            joined = [name for part in both for name in (part if isinstance(part, list) else [part])]
            fields.put("depends_on", joined, fields.lines.get("depends_on", line))
        elif folded in STAND_INS and STAND_INS[folded] not in fields and isinstance(value, str):
            fields.put(STAND_INS[folded], value, line)
        elif meant := _meant(key, own=draft.format == "native"):
            report(line, f"unknown key {quoted(key)}; did you mean '{meant}'?")
        else:
            draft.unknown_keys[key] += 1
    return fields


def _meant(key: str, own: bool) -> str | None:
    return (MISTAKES.get(fold(key)) or near_miss(key, GUARDED)) if own else near_miss(key, (*GUARDED_EDGES, "verify"))


def _entry(draft: Draft, file: str, fields: Fields, default_id: str, report: Report) -> Entry:
    keys = _valid_keys(draft, fields, report)
    state = state_of(keys.status)
    title = keys.title or markdown.first_heading(keys.prompt)
    prompt = keys.prompt
    tracked = draft.format != "native" or (keys.status and state is not State.DONE)
    if tracked and keys.title and keys.title not in prompt[:2000]:
        prompt = f"# {keys.title}\n\n{prompt}".strip()  # in a tracker, the title is often the whole request
    if keys.run and (keys.engine not in (None, "run") or keys.model):
        report(fields.line_of("run"), "has both `run` and an engine or model; remove one of them")
    context = tuple(draft.name(path) for name in keys.context[:100] if (path := _find(draft, file, name)))
    if keys.context and not context:
        draft.unknown_keys["context"] += 1
    spec = TaskSpec(
        id=default_id if keys.id is None else keys.id.strip(),
        title=title,
        file=file,
        prompt=prompt,
        depends_on=keys.depends_on,
        conflicts_with=keys.conflicts_with,
        engine=None if keys.run else keys.engine,
        model=keys.model,
        run=keys.run,
        verify=keys.verify,
        files=keys.files,
        readonly=keys.readonly,
        size=keys.size,
        timeout=keys.timeout,
        retries=keys.retries,
        needs_approval=keys.approval == "required",
        skill=keys.skill and _skill(draft, file, keys.skill, partial(report, fields.line_of("skill"))),
        context=context,
    )
    return Entry(
        spec,
        line=fields.line_of("id"),
        edge_line=fields.lines.get("depends_on") or fields.lines.get("conflicts_with", 0),
        state=state,
        status=keys.status,
        parent=keys.parent,
        blocks=keys.blocks,
        touches=keys.touches,
        alone=keys.parallel is False,
        flawed=draft.problems.last_file == file,
    )


def _valid_keys(draft: Draft, fields: Fields, report: Report) -> TaskKeys:
    """Reports bad values and reads on without them, so that the graph's errors are found in the same pass."""
    if keys := validate(TaskKeys, fields, lambda line, message: None):
        return keys
    tracker = draft.format != "native" or "status" in fields
    for name in list(fields):
        alone = Fields(fields.line)
        alone.put(name, fields[name], fields.line_of(name))
        tolerated = (tracker and name in _SHARED_WORDS) or name == "context"
        if not validate(TaskKeys, alone, (lambda line, message: None) if tolerated else report):
            draft.unknown_keys[name] += 1
            del fields[name]
    return TaskKeys.model_validate(fields)


def _find(draft: Draft, file: str, name: str) -> Path | None:
    """A path is relative to its spec or to a folder above it, up to the repository's root."""
    for base in (draft.folder / file).parents:
        if os.path.isfile(path := base / os.path.expanduser(name)):
            return path
        if os.path.exists(base / ".git"):
            break
    return None


def _skill(draft: Draft, file: str, name: str, report: Callable[[str], None]) -> str | None:
    if path := _find(draft, file, name) or _find(draft, file, os.path.join(name, "SKILL.md")):
        return os.path.realpath(path)
    if draft.format == "native":
        report(f"the skill file {quoted(name)} does not exist; give its path from this spec or the repository's root")
    return None
