"""Kiro's and cc-sdd's `tasks.md`: numbered checkboxes, in file order unless a block of waves gives another."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from tri.specs import limits
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.formats import checklist, records
from tri.specs.formats.checklist import BOX, Item, Scanner
from tri.specs.parsing import parse_json
from tri.specs.problems import Flaw
from tri.specs.status import State
from tri.text import some

_NUMBER = r"\d++[a-zA-Z]?(?:\.\d++[a-zA-Z]?)*+"
LINE = re.compile(
    BOX + rf"\**+(?P<marks>(?:~~)?(?:\(P\) )?)(?:Task )?(?P<id>{_NUMBER})(?:\\?[.:)*~])*+(?P<text>(?:\s|(?<=\.)).*|)$"
)
_DEPENDS = re.compile(r"^[\s*+-]*+(_)?\**+(?i:depends(?: on)?|dependencies|blocked by)[*_]*+[:：](.*)", re.MULTILINE)
_MENTION = re.compile(rf"(?<![\w.]){_NUMBER}(?: ?[-–~] ?{_NUMBER})?")
_STEP = re.compile(r"\s*+[-*+] ++(?!_|\**+(?i:requirements?|validates|depends|dependencies)\b)")
_TESTS = re.compile(
    r"(?i)^(?:\(P\) )?\W*+(?:(?:write|add|create|run|implement) )?(?:[\w-]++ ){0,2}(?:tests?|testing)\b"
    r"|^.{0,30}(?:测试|テスト|테스트)"
)
_WAVES = re.compile(r"^[ \t]*+```[\w ]*+\n(\s*+\{(?:(?!```).)*+)```", re.MULTILINE | re.DOTALL)


def read(draft: Draft, path: Path) -> None:
    file, text = draft.name(path), read_text(path, limits.PLAN_BYTES)
    scanner = Scanner(LINE.match, _is_detail).scan(text, file)
    if not scanner.items:
        raise Flaw("holds no task lines; write each like `- [ ] 1. what to do`, or name another --format")
    items = checklist.without_echoes(scanner.items)
    workers = {item.line for item, below in pairwise(items) if _has_own_work(item, below)}
    by_id: dict[str, Entry] = {}
    for name, item in zip(checklist.name_apart(draft, items), items, strict=True):
        entry = by_id[item.id] = checklist.add(draft, file, name, item, *_dependencies(item))
        above = next((by_id[prefix] for prefix in _prefixes(item.id) if prefix in by_id), None)
        if above and above.line in workers:
            entry.parent, entry.background = above.parent, above.spec.prompt
            entry.hints += (above.id,)
        elif above:
            entry.parent = above.id
    if waves := _waves(draft, text):
        _add_waves(draft, waves, by_id)
    else:
        checklist.add_order(draft, zip(items, draft.entries, strict=True))
    checklist.note_strays(draft, file, scanner)
    ticked = {entry.id for entry in draft.entries if entry.state is State.DONE}
    if left := [entry.id for entry in draft.entries if entry.parent in ticked and entry.state is State.OPEN]:
        draft.notes.append(f"still open under a ticked parent, so they run: {some(left)}")
    draft.add_context(map(path.with_name, ("requirements.md", "bugfix.md", "design.md", "research.md")))
    draft.add_context(document for home in path.parents[2:3] for document in sorted(home.glob("steering/*.md"))[:20])


def _is_detail(item: Item, above: Item) -> bool:
    """A task's own checklist may have lines such as `- [ ] 3 retries are made`."""
    return "." not in item.id and item.indent > above.indent + 1


def _has_own_work(item: Item, below: Item) -> bool:
    """Kiro often gives a task steps of its own, and numbers under it only the tests of those steps."""
    if not below.id.startswith(item.id + ".") or not any(map(_STEP.match, item.details)):
        return False
    is_tested = (below.optional or _TESTS.search(below.text)) and not (item.optional or _TESTS.search(item.text))
    return bool(is_tested) or item.text.startswith("Checkpoint")


def _prefixes(name: str) -> list[str]:
    parts = name.split(".")[: limits.DEPTH + 2]
    return [".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]


def _dependencies(item: Item) -> tuple[list[str], list[str]]:
    """cc-sdd's `_Depends: 1.2_` is certain. A plain bullet may be citing anything, such as a library's version."""
    certain: list[str] = []
    likely: list[str] = []
    for line in (item.text[item.text.find("_Depends") :], *item.details):
        if match := _DEPENDS.match(line):
            words = re.sub(r"\([^()]*+\)", "", match[2]).replace("_", " ")
            (certain if match[1] or "*Depends:" in line else likely).extend(_MENTION.findall(words))
    return certain, likely


def _waves(draft: Draft, text: str) -> list[list[str]]:
    for block in reversed(_WAVES.findall(text) if '"waves"' in text else []):
        if '"waves"' in block:
            try:
                found = records.field(parse_json(block), "waves")
            except Flaw:
                found = None
            waves = [_members(wave) for wave in (found.values() if isinstance(found, dict) else _as_list(found))]
            if any(waves):
                return waves
            draft.notes.append("the block of waves cannot be read, so tasks run in the file's order")
    return []


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _members(wave: Any) -> list[str]:
    tasks = _as_list(records.field(wave, "tasks", "taskids", "items") if isinstance(wave, dict) else wave)
    names = (task if isinstance(task, str) else records.text(task, "id", "task") for task in tasks)
    return [match[0] if (match := re.search(_NUMBER, name)) else name for name in names]


def _add_waves(draft: Draft, waves: list[list[str]], by_id: dict[str, Entry]) -> None:
    """A leaf that no wave lists, usually a checkpoint, runs alone once all that is above it in the file has."""
    wave_of = {name: number for number, wave in enumerate(waves) for name in wave}
    if unknown := [name for name in wave_of if name not in by_id]:
        draft.notes.append(f"the waves name tasks that are not in the list: {some(unknown)}")
    parents = {entry.parent for entry in draft.entries}
    stages: dict[tuple[int, int], list[Entry]] = defaultdict(list)
    listed_as_one: dict[str, list[Entry]] = defaultdict(list)
    latest = -1
    for place, entry in enumerate(draft.entries, 1):
        if entry.id in parents:
            continue
        listed = next((name for name in (entry.id, *_prefixes(entry.id)) if name in wave_of), None)
        if listed is None:
            stages[latest, place].append(entry)
        else:
            stages[wave_of[listed], 0].append(entry)
            listed_as_one[listed].append(entry)
            latest = max(latest, wave_of[listed])
    draft.orders.append([stages[key] for key in sorted(stages)])
    for leaves in listed_as_one.values():
        draft.in_turn(leaves)
