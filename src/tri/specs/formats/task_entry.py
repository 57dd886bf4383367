"""One task's keys, in tri's own spelling or the near ones of other tools, made into an entry."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tri.engines import BUILT_IN
from tri.specs import markdown, task_keys
from tri.specs.agents import Agent
from tri.specs.entry import Draft, Entry
from tri.specs.keys import Report, fold, near_miss, rename, validate
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields
from tri.specs.problems import quoted
from tri.specs.status import DONE_KEYS, State, is_true, rank_of, state_of
from tri.specs.task_keys import NAMES, TaskKeys, id_list

# Trackers use these for other things.
_SHARED_WORDS = ("size", "touches", "timeout", "parallel", "files", "review")
_STATUS_FOLDERS = ("done", "completed", "closed", "cancelled", "archive", "archived")
_LINK_KEYS = dict.fromkeys(task_keys.EDGE_KEYS, "depends_on") | {"blocks": "blocks"}


def proper_keys(draft: Draft, file: str, typed: Fields) -> Fields:
    """The fields under tri's names. Other keys are counted, or reported if they look like slips."""
    report = partial(draft.problems.add, file)
    fields, others = rename(typed, NAMES, report)
    for key in others:
        folded, value, line = fold(key), typed[key], typed.line_of(key)
        stands_for = task_keys.STAND_INS.get(folded)
        if folded in ("links", "relations", "dependencies") and _holds_links(value):
            for inner in value:
                if name := _LINK_KEYS.get(fold(inner)):
                    _add_ids(fields, name, value[inner], value.line_of(inner))
        elif folded in task_keys.DEPENDENCY_KEYS:
            _add_ids(fields, "depends_on", value, line)
        elif stands_for and stands_for not in fields and isinstance(value, str):
            fields.put(stands_for, value, line)
        elif meant := _meant(key, _is_tracked(draft, fields)):
            report(line, f"unknown key {quoted(key)}; did you mean '{meant}'?")
        elif folded not in task_keys.HINT_KEYS:
            draft.unknown_keys[key] += 1
    return fields


def _holds_links(value: Any) -> bool:
    return isinstance(value, Fields) and any(fold(key) in _LINK_KEYS for key in value)


def _add_ids(fields: Fields, key: str, value: Any, line: int) -> None:
    both = [id_list(part or []) for part in (fields.get(key), value)]
    joined = [name for part in both for name in (part if isinstance(part, list) else [part])]
    fields.put(key, joined, fields.lines.get(key, line))


def _is_tracked(draft: Draft, fields: Fields) -> bool:
    """Whether the task was written for a tracker, rather than for tri."""
    return draft.format != "native" or "status" in fields


def _meant(key: str, tracked: bool) -> str | None:
    """The key that an unknown one is a typo of. A tracker's task has many keys of its own, so fewer are suspect."""
    if tracked:
        return near_miss(key, task_keys.GUARDED_ALWAYS)
    return task_keys.MISTAKES.get(fold(key)) or near_miss(key, task_keys.GUARDED)


def make_entry(draft: Draft, file: str, typed: Fields, fields: Fields, default_id: str) -> Entry:
    """`fields` are the proper keys of `typed`, with whatever the file's body adds to them."""
    status = _status(str(fields.get("status") or ""), file)
    state, tracked = state_of(status), _is_tracked(draft, fields)
    # Nothing in a finished task's keys can do harm.
    report: Report = _ignore if state is State.DONE else partial(draft.problems.add, file)
    assertions = _take_assertions(fields)
    if tracked:
        _drop_people(draft, fields)
    keys = _valid_keys(draft, fields, report)
    title = keys.title or markdown.first_heading(keys.prompt)
    prompt = keys.prompt.strip("\n").rstrip() + assertions
    lacks_title = tracked and keys.title not in prompt[:2000]
    if lacks_title and (draft.format != "native" or state is not State.DONE):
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
        engine=None if keys.run else keys.engine,
        needs_approval=keys.approval == "required",
        skill=keys.skill and _skill(draft, file, keys.skill, partial(report, fields.line_of("skill"))),
        context=context,
        **{name: getattr(keys, name) for name in task_keys.PLAIN},
    )
    entry = Entry(
        spec,
        line=fields.line_of("id"),
        edge_line=fields.lines.get("depends_on") or fields.lines.get("conflicts_with", 0),
        state=state,
        status=status,
        tracked=tracked,
        parent=keys.parent,
        blocks=keys.blocks,
        touches=keys.touches,
        for_each=keys.for_each,
        alone=keys.parallel is False,
        flawed=file in draft.problems.files,
    )
    return _with_tracker_keys(entry, typed, has_work=bool(keys.prompt or keys.run))


def _status(stated: str, file: str) -> str:
    """People who move a file to `done/` often leave its status as it was."""
    folder = file.partition("/")[0]
    settled = state_of(stated) in (State.DONE, State.CANCELLED)
    return folder if folder.lower() in _STATUS_FOLDERS and not settled else stated


def _take_assertions(fields: Fields) -> str:
    """taskmd's checks in words, `{type: assert, check: ...}`, are for the builder to read."""
    if not isinstance(steps := fields.get("verify"), list):
        return ""
    claims = [step for step in steps if isinstance(step, Fields) and step.get("type") == "assert"]
    fields["verify"] = [step for step in steps if not (isinstance(step, Fields) and step.get("type") == "assert")]
    return "".join(f"\n\nThis must hold: {claim.get('check')}" for claim in claims)


def _drop_people(draft: Draft, fields: Fields) -> None:
    """In a tracker these keys mostly name people, so only a built-in engine or `engine:model` counts."""
    for key in ("reviewer", "escalate"):
        names = id_list(fields.get(key, []))
        agents = [Agent.parse(str(name)) for name in (names if isinstance(names, list) else [names])]
        if not all(agent.model or agent.engine in BUILT_IN for agent in agents):
            draft.unknown_keys[key] += 1
            del fields[key]


def _ignore(line: int, message: str) -> None:
    """Stands in for a `Report` where a bad value does no harm."""


def _valid_keys(draft: Draft, fields: Fields, report: Report) -> TaskKeys:
    """Reports bad values and reads on without them, so that the graph's errors are found in the same pass."""
    if keys := validate(TaskKeys, fields, _ignore):
        return keys
    for name in list(fields):
        alone = Fields(fields.line)
        alone.put(name, fields[name], fields.line_of(name))
        tolerated = (_is_tracked(draft, fields) and name in _SHARED_WORDS) or name == "context"
        if not validate(TaskKeys, alone, _ignore if tolerated else report):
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


def _with_tracker_keys(entry: Entry, typed: Fields, has_work: bool) -> Entry:
    """Adds what only other tools have keys for: priorities, epics, loose dependencies and flags such as `done`."""
    if entry.tracked:
        stage = typed.get("wave") or typed.get("phase") or typed.get("parallel_group")
        entry.rank = (rank_of(str(stage)), rank_of(str(typed.get("priority"))))
    for key in typed:
        if fold(key) in task_keys.HINT_KEYS and isinstance(names := id_list(typed[key]), list):
            entry.hints += tuple(name for name in names if isinstance(name, str))
    kind = str(typed.get("type")).lower()
    entry.epic = kind == "epic" or (kind == "milestone" and not has_work)
    if not entry.status and any(is_true(typed[key]) for key in typed if fold(key) in DONE_KEYS):
        entry.state = State.DONE
    return entry
