"""The block of JSON in which a Kiro plan may say which tasks run together."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from tri.specs import limits
from tri.specs.entry import Draft, Entry
from tri.specs.formats import records
from tri.specs.formats.outline import Outline
from tri.specs.formats.prose import NUMBER
from tri.specs.parsing import parse_json
from tri.specs.problems import Flaw


def prefixes(name: str) -> list[str]:
    """2.1 and 2 for 2.1.3."""
    parts = name.split(".")[: limits.DEPTH + 2]
    return [".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]


def add_order(draft: Draft, outline: Outline) -> bool:
    """False if there are no waves. A task that no wave lists, usually a checkpoint, runs alone after all above it."""
    wave_of = {name: number for number, wave in enumerate(_waves(draft, outline)) for name in wave}
    if not wave_of:
        return False
    for name in sorted(wave_of.keys() - {entry.id for entry in draft.entries}):
        draft.note("the waves name tasks that are not in the list", name)
    parents = {entry.parent for entry in draft.entries}
    stages: dict[tuple[int, int], list[Entry]] = defaultdict(list)
    listed_as_one: dict[str, list[Entry]] = defaultdict(list)
    latest = -1
    for place, entry in enumerate((entry for entry in draft.entries if entry.id not in parents), 1):
        if listed := next((name for name in (entry.id, *prefixes(entry.id)) if name in wave_of), None):
            stages[wave_of[listed], 0].append(entry)
            listed_as_one[listed].append(entry)
            latest = max(latest, wave_of[listed])
        else:
            stages[latest, place].append(entry)
    draft.orders.append([stages[key] for key in sorted(stages)])
    for leaves in listed_as_one.values():
        draft.in_turn(leaves)
    return True


def _waves(draft: Draft, outline: Outline) -> list[list[str]]:
    for block in reversed(outline.code_blocks):
        if '"waves"' in block:
            with suppress(Flaw):
                if any(waves := list(map(_members, _as_list(records.field(parse_json(block), "waves"))))):
                    return waves
            draft.notes.append("the block of waves cannot be read, so tasks run in the file's order")
    return []


def _as_list(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _members(wave: Any) -> list[str]:
    tasks = _as_list(records.field(wave, "tasks", "taskids", "items") if isinstance(wave, dict) else wave)
    names = (task if isinstance(task, str) else records.text(task, "id", "task") for task in tasks)
    return [match[0] if (match := re.search(NUMBER, name)) else name for name in names]
