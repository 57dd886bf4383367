"""Task Master's `tasks.json`, with or without tags."""

import os
from pathlib import Path
from typing import Any

from tri.specs.entry import Draft, Entry
from tri.specs.formats import records
from tri.specs.parsing import Fields
from tri.specs.problems import Flaw, quoted
from tri.specs.status import State
from tri.text import some


def read(draft: Draft, path: Path) -> None:
    file, home = draft.name(path), path.parent.parent
    tasks = records.listed(_current_tasks(draft, records.read_json(path), home), "`tasks`", file)
    _add_level(draft, file, tasks, None)
    draft.add_context([*sorted(home.glob("docs/*[pP][rR][dD]*")), home / "scripts/prd.txt", home / "scripts/PRD.txt"])


def _current_tasks(draft: Draft, data: Any, home: Path) -> Any:
    if isinstance(untagged := data if isinstance(data, list) else records.field(data, "tasks"), list):
        if draft.format.partition(":")[2] in ("", "master"):
            draft.tag = "master"  # Task Master gives an untagged list this tag when it upgrades the file
            return untagged
        raise Flaw("has no tags; give --format taskmaster, or none")
    found = data.items() if isinstance(data, Fields) else ()
    tags = {tag: tasks for tag, value in found if (tasks := records.field(value, "tasks")) is not None}
    if not tags:
        raise Flaw("holds no `tasks` list, so it is no plan that tri knows; check the path, or name a --format")
    in_use = [tag for tag in tags if tags[tag]]
    tag = draft.format.partition(":")[2] or _active_tag(draft, home / "state.json")
    tag = tag or (in_use[0] if len(in_use) == 1 else "master")
    if tag not in tags:
        raise Flaw(f"has no tag {quoted(tag)}, only {some(tags)}; choose one with --format taskmaster:TAG")
    if others := [other for other in in_use if other != tag]:
        draft.notes.append(f"read the tag {tag}, not {some(others)}; --format taskmaster:TAG chooses")
    draft.tag = tag
    return tags[tag]


def _active_tag(draft: Draft, state: Path) -> str:
    if os.path.exists(state):
        with draft.problems.reading(draft.name(state)):
            return records.text(records.read_json(state), "currenttag")
    return ""


def _add_level(draft: Draft, file: str, level: list[Fields], parent: Entry | None) -> None:
    typed = [records.text(record, "id") or str(number) for number, record in enumerate(level, 1)]
    prefix = f"{parent.id}." if parent else ""
    names = [draft.own_id(name if name.startswith(prefix) else prefix + name) for name in typed]
    members, entries = set(names), []
    for record, name in zip(level, names, strict=True):
        # A bare id means a sibling if there is one, and otherwise a task of the top level.
        readings = ((prefix + other, other) for other in records.dependencies(record))
        waits = tuple(sibling if sibling in members and sibling != name else top for sibling, top in readings)
        entry = records.add(draft, file, record, name, waits)
        entries.append(entry)
        if parent:
            entry.parent = parent.id
            if parent.state is State.DONE and entry.state in (State.OPEN, State.STARTED):
                entry.state = State.DONE
                draft.note("open under a finished task, so taken as finished", name)
        if subtasks := records.field(record, "subtasks"):
            _add_level(draft, file, records.listed(subtasks, "`subtasks`", file, record.line), entry)
    linked = any(other in members or not parent for entry in entries for other in entry.spec.depends_on)
    if not linked or len(set(typed)) < len(typed):
        draft.in_turn(entries)  # nothing says that they are independent
