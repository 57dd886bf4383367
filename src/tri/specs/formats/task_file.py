"""One Markdown or YAML task file, whose keys may be in tri's own spelling or the near ones of other tools."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tri.engines import BUILT_IN
from tri.specs import limits, markdown, task_keys
from tri.specs.agents import Agent
from tri.specs.entry import DONE_KEYS, Draft, Entry, State, is_true, rank_of, state_of
from tri.specs.files import read_text
from tri.specs.formats import trinity
from tri.specs.keys import Report, bad_values, near_miss, rename
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields, field
from tri.specs.problems import Flaw, quoted
from tri.specs.task_keys import EDGE_KEYS, HINT_KEYS, NAMES, SURE_KEYS, TaskKeys
from tri.specs.values import fold, id_list

_SHARED_WORDS = ("size", "touches", "timeout", "parallel", "files", "review")  # trackers use these for other things
_STATUS_FOLDERS = ("done", "completed", "closed", "cancelled", "archive", "archived")
_LINK_KEYS = dict.fromkeys(EDGE_KEYS, "depends_on") | {"blocks": "blocks"}


def stem_of(file: str) -> str:
    return os.path.splitext(os.path.basename(file))[0]


def has_task_keys(front: Fields | None) -> bool:
    return any(fold(key) in SURE_KEYS for key in front or ())


def read_markdown(draft: Draft, file: str) -> tuple[Fields | None, str, int]:
    return markdown.split_front_matter(read_text(os.path.join(draft.folder, file), limits.SPEC_BYTES))


def add_markdown(draft: Draft, file: str, front: Fields | None, body: str, body_line: int) -> None:
    typed, is_native = front or Fields(), draft.format == "native"
    fields = _proper_keys(draft, file, typed)
    trinity_id = trinity.task_id(stem_of(file)) if is_native else None
    in_body = trinity.read_fields(body, body_line, is_trinity=bool(trinity_id) and front is None)
    name = trinity_id if trinity_id and (front is None or in_body) else stem_of(file)
    hints = [*in_body.pop("hints", ()), *(() if is_native else in_body.get("depends_on", ()))]
    if not (fields.get("depends_on") or (is_native and "depends_on" in fields)):
        fields["hints"] += [*hints, *trinity.section_hints(body)]
    for key in in_body.keys() - fields.keys() if is_native else ():
        fields.put(key, in_body[key], in_body.line_of(key))
        if in_body[key] and not trinity_id:
            draft.note(f"the text gives the `{key}` of", name)
    if front is None and (status := markdown.header(body).get("status")) and state_of(status) is not State.UNKNOWN:
        fields["status"] = status
        draft.note("a Status line under the title gives the status of", name)
    if body.strip():
        lead = fields.get("prompt")
        fields["prompt"] = (f"{lead}\n\n" if isinstance(lead, str) else "") + body.lstrip("\n")
    entry = _add(draft, file, typed, fields, name)
    entry.front, entry.keyed = front, has_task_keys(front) or bool(trinity_id) or {"id", "status"} <= typed.keys()


def add_yaml(draft: Draft, file: str, data: Any) -> None:
    """`data` is one task, a list of them, or such a list under `tasks`."""
    if not isinstance(data, list | Fields):
        raise Flaw("holds no task; give it a `prompt`, a `run` or a `tasks` list, or start its name with _")
    if isinstance(data, Fields) and "tasks" not in map(fold, data):
        if os.path.getsize(draft.folder / file) > limits.SPEC_BYTES:
            raise Flaw(limits.too_large(limits.SPEC_BYTES))
        _add(draft, file, data, _proper_keys(draft, file, data), stem_of(file))
        return
    for number, item in enumerate(data if isinstance(data, list) else _task_list(draft, file, data), 1):
        if isinstance(item, Fields):
            _add(draft, file, item, _proper_keys(draft, file, item), f"{stem_of(file)}-{number}")
        else:
            draft.problems.add(file, 1, f"task {number} of the list holds no keys; give it a `prompt` or `run`")


def _task_list(draft: Draft, file: str, data: Fields) -> list[Any]:
    for key in data:
        if fold(key) in NAMES and fold(key) not in ("id", "title", "status", "context"):
            cause = f"{quoted(key)} beside `tasks` applies to no task; move it into each, or to tri.yaml"
            draft.problems.add(file, data.line_of(key), cause)
        elif fold(key) != "tasks":
            draft.unknown_keys[key] += 1
    if not isinstance(tasks := field(data, "tasks"), list):
        raise Flaw("`tasks` is not a list; start each task with `- id: ...`", data.line_of("tasks"))
    return tasks


def _proper_keys(draft: Draft, file: str, typed: Fields) -> Fields:
    """The fields under tri's names, and `hints`. Other keys are counted, or reported if they look like slips."""
    fields, others = rename(typed, NAMES, partial(draft.problems.add, file))
    fields["hints"] = []
    for key in others:
        folded, value, line = fold(key), typed[key], typed.line_of(key)
        is_nested = folded in ("links", "relations", "dependencies") and isinstance(value, Fields)
        links = value.items() if is_nested and any(fold(inner) in _LINK_KEYS for inner in value) else [(key, value)]
        if stated := [(_LINK_KEYS[fold(inner)], ids) for inner, ids in links if fold(inner) in _LINK_KEYS]:
            for name, ids in stated:
                fields.put(name, id_list(fields.get(name)) + id_list(ids), fields.lines.get(name, line))
        elif HINT_KEYS.fullmatch(folded):
            fields["hints"] += [name for name in id_list(value) if isinstance(name, str)]
        elif (own := task_keys.STAND_INS.get(folded)) and own not in fields and isinstance(value, str):
            fields.put(own, value, line)
        elif meant := _meant(key, tracked=draft.format != "native" or "status" in fields):
            draft.problems.add(file, line, f"unknown key {quoted(key)}; did you mean '{meant}'?")
        else:
            draft.unknown_keys[key] += 1
    return fields


def _meant(key: str, tracked: bool) -> str | None:
    """The key that an unknown one is a typo of. A tracker's task has many keys of its own, so fewer are suspect."""
    if tracked:
        return near_miss(key, task_keys.GUARDED_ALWAYS)
    return task_keys.MISTAKES.get(fold(key)) or near_miss(key, task_keys.GUARDED)


def _add(draft: Draft, file: str, typed: Fields, fields: Fields, default_id: str) -> Entry:
    """`fields` are the proper keys of `typed`, with whatever the file's body adds to them."""
    status, folder = str(fields.get("status") or ""), file.partition("/")[0]
    if folder.lower() in _STATUS_FOLDERS and state_of(status) not in (State.DONE, State.CANCELLED):
        status = folder  # people who move a file to `done/` often leave its status as it was
    state, tracked = state_of(status), draft.format != "native" or "status" in fields

    def report(line: int, cause: str) -> None:
        if state is not State.DONE:  # nothing in a finished task's keys can do harm
            draft.problems.add(file, line, cause)

    assertions = _take_assertions(fields)
    keys = _valid_keys(draft, fields, tracked, report)
    prompt = keys.prompt.strip("\n").rstrip() + assertions
    if tracked and keys.title not in prompt[:2000] and (draft.format != "native" or state is not State.DONE):
        prompt = f"# {keys.title}\n\n{prompt}".strip()  # in a tracker, the title is often the whole request
    if keys.run and (keys.engine not in (None, "run") or keys.model):
        report(fields.line_of("run"), "has both `run` and an engine or model; remove one of them")
    context = tuple(draft.name(path) for name in keys.context[:100] if (path := _find(draft, file, name)))
    if keys.context and not context:
        draft.unknown_keys["context"] += 1
    skill = keys.skill and (_find(draft, file, keys.skill) or _find(draft, file, f"{keys.skill}/SKILL.md"))
    if keys.skill and not skill and draft.format == "native":
        cause = f"the skill file {quoted(keys.skill)} does not exist"
        report(fields.line_of("skill"), f"{cause}; give its path from this spec or the repository's root")
    spec = TaskSpec(
        id=default_id if keys.id is None else keys.id.strip(),
        title=keys.title or markdown.first_heading(keys.prompt),
        file=file,
        prompt=prompt,
        engine=None if keys.run else keys.engine,
        needs_approval=keys.approval == "required",
        skill=os.path.realpath(skill) if skill else None,
        context=context,
        **{name: getattr(keys, name) for name in task_keys.PLAIN},
    )
    kind = str(typed.get("type")).lower()
    entry = Entry(
        spec,
        line=fields.line_of("id"),
        edge_line=fields.lines.get("depends_on") or fields.lines.get("conflicts_with", 0),
        state=State.DONE if not status and is_true(field(typed, *DONE_KEYS)) else state,
        status=status,
        tracked=tracked,
        parent=keys.parent,
        blocks=keys.blocks,
        hints=tuple(fields["hints"]),
        touches=keys.touches,
        for_each=keys.for_each,
        alone=keys.parallel is False,
        epic=kind == "epic" or (kind == "milestone" and not (keys.prompt or keys.run)),
    )
    if tracked:
        entry.rank = (rank_of(field(typed, "wave", "phase", "parallelgroup")), rank_of(typed.get("priority")))
    return draft.add(entry)


def _take_assertions(fields: Fields) -> str:
    """taskmd's checks in words, `{type: assert, check: ...}`, are for the builder to read."""
    steps = fields["verify"] if isinstance(fields.get("verify"), list) else []
    if claims := [step for step in steps if field(step, "type") == "assert"]:
        fields["verify"] = [step for step in steps if field(step, "type") != "assert"]
    return "".join(f"\n\nThis must hold: {claim.get('check')}" for claim in claims)


def _valid_keys(draft: Draft, fields: Fields, tracked: bool, report: Report) -> TaskKeys:
    """Reports bad values and reads on without them, so that the graph's errors are found in the same pass."""
    # In a tracker these two mostly name people, so only a built-in engine or `engine:model` counts.
    roles = ("reviewer", "escalate") if tracked else ()
    unusable = {key for key in roles if not all(map(_is_agent, id_list(fields.get(key))))}
    try:
        keys = TaskKeys.model_validate(fields)
    except ValidationError as invalid:
        for key, line, cause in bad_values(invalid, fields):
            if key != "context" and key not in unusable and not (tracked and key in _SHARED_WORDS):
                report(line, cause)
            unusable.add(key)
    if unusable:
        draft.unknown_keys.update(sorted(unusable))
        keys = TaskKeys.model_validate({key: value for key, value in fields.items() if key not in unusable})
    return keys


def _is_agent(name: object) -> bool:
    agent = Agent.parse(str(name))
    return agent.model is not None or agent.engine in BUILT_IN


def _find(draft: Draft, file: str, name: str) -> Path | None:
    """A path is relative to its spec or to a folder above it, up to the repository's root."""
    for base in (draft.folder / file).parents:
        if os.path.isfile(path := base / os.path.expanduser(name)):
            return path
        if os.path.exists(base / ".git"):
            break
    return None
