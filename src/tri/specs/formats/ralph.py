"""Ralph's `prd.json`, where the order of priority carries the dependencies, and ralphy's `tasks.yaml`."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import Any

from tri.specs import limits
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.formats import records
from tri.specs.parsing import Fields, parse_yaml
from tri.specs.problems import Flaw, quoted


def read_prd(draft: Draft, path: Path) -> None:
    data = records.read_json(path)
    stories = _add_all(draft, path, data, "userStories", "stories", "tasks", "features", "items")
    ranked = sorted((entry for entry, _ in stories), key=lambda entry: entry.rank)
    if any(entry.spec.depends_on for entry in ranked):  # the plan can state a dependency, so equals may run together
        draft.orders.append([list(equals) for _, equals in groupby(ranked, lambda entry: entry.rank)])
    else:
        draft.in_turn(ranked)
    about = "\n\n".join(filter(None, (records.text(data, "project", "name"), records.text(data, "description"))))
    for entry in ranked:
        entry.background = records.storable(about)
    draft.add_context([path.with_name("progress.txt"), *sorted(path.parent.glob("[pP][rR][dD]*.md"))[:5]])


def read_ralphy(draft: Draft, path: Path) -> None:
    is_json = path.suffix.lower() == ".json"
    data = records.read_json(path) if is_json else parse_yaml(read_text(path, limits.PLAN_BYTES), limits.PLAN_BYTES)
    groups: dict[int, list[Entry]] = defaultdict(list)
    for entry, record in _add_all(draft, path, data, "tasks"):
        group = records.text(record, "parallelgroup") or "0"
        if not (group.isascii() and group.isdigit() and len(group) < 10):
            draft.problems.add(entry.spec.file, record.line, f"parallel_group is {quoted(group)}; write a whole number")
        else:
            groups[int(group)].append(entry)
    ungrouped = [[entry] for entry in groups.pop(0, [])]
    draft.orders.append(ungrouped + [groups[number] for number in sorted(groups)])
    draft.add_context([path.with_name("PRD.md")])


def _add_all(draft: Draft, path: Path, data: Any, *keys: str) -> list[tuple[Entry, Fields]]:
    file = draft.name(path)
    found = data if isinstance(data, list) else records.field(data, *map(str.lower, keys))
    if found is None:
        raise Flaw(f"holds no `{keys[0]}` list; check the path, or name another --format")
    added = []
    for number, record in enumerate(records.listed(found, f"`{keys[0]}`", file), 1):
        name = records.text(record, "id") or str(number)
        added.append((records.add(draft, file, record, name, records.dependencies(record)), record))
    return added
