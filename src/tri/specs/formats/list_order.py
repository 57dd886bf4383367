"""The order of a Markdown list: its `[P]` marks, Kiro's waves, and sentences such as `T002 blocks T005-T008`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tri.specs import limits
from tri.specs.entry import Draft, Entry, Stages
from tri.specs.formats.marks import ID, NUMBER, Item
from tri.specs.formats.outline import Outline
from tri.specs.ids import Ids
from tri.specs.parsing import field, parse_json, text_field
from tri.specs.problems import Flaw

_PARALLEL = re.compile(r"\\?\[P\\?\]|\(P\)")
_MENTION = re.compile(rf"(?<![A-Za-z0-9]){ID}(?:(?: ?(?:[-–—~]|\.{{2,3}}|to|through) ?{ID})|[-–]\d++)?(?![A-Za-z0-9])")
_RUN = rf"[\s:：*_`\[(←]*+(?:tasks? )?((?:{_MENTION.pattern}(?:[\s,;&+/、`*]|and\b|\([^()\n]{{0,60}}\))*+)++)"
_NEGATION = r"(?<!not )(?<!n't )(?<!no )"
_CERTAIN = re.compile(
    rf"{_NEGATION}(?i:depends?(?:[ _-]?(?:up)?on)?|dependen(?:cy|cies|t on)|\bdeps|blocked[ _-]by|依赖|依存){_RUN}"
)
_LIKELY = re.compile(rf"{_NEGATION}\b(?i:after|requires?|needs?|prerequisites?|once|following){_RUN}")

_SECTION = re.compile(r"dependenc|execution order|critical path|依赖|依存", re.IGNORECASE)
_CONNECTOR = re.compile(
    r"(?P<waits>\b(?:depends?|dependent|requires?|needs?|after|once|blocked by|waits? for|follows?)\b|←|<-|依赖|依存)"
    r"|(?P<leads>\b(?:(?:un)?blocks?|before|enables?|feeds?|precedes?|then"
    r"|(?:required|needed|prerequisites?) (?:for|by))\b)"
    r"|(?P<arrow>→|⇒|[-=]>|►|▶)",
    re.IGNORECASE,
)
# `T004: T001, T002`, or the same in a table's first two cells
_PAIR = re.compile(rf"[\s|*-]*+({ID})[*\s]*+[|:]((?:[\s,*]|{_MENTION.pattern})++)(?:\||$)")
_DENIAL = re.compile(r"(?:\bnot|n't|\bno|\bnever) (?:\w++ )?$", re.IGNORECASE)
_ASIDE = re.compile(r"\b(?:parallel with|alongside|but not|except)\b")  # the tasks named after it are not waited for
_DRAWING = re.compile(r"(?m)[│├└┌┬┴┐┘┼↓▼]|[+|`\\]--|^[ |]*+[|v] *+$|-->")
_BESIDE = re.compile(r"(?i)parall?el|concurrent|independent|alongside|\bnot\b|n't|[并並][行列]|병렬")
_SENTENCE_END = re.compile(r"; |\. (?=[A-Z])|(?<=[\w)\]]) {3,}+(?=T-?\d)")
_DEPENDS = re.compile(r"(?m)(?:^[ \t*+-]*+(_)?|(_))\**+(?i:depends(?: on)?|dependencies|blocked by)[*_]*+[:：](.*)")


def prefixes(name: str) -> list[str]:
    """2.1.3, 2.1 and 2 for 2.1.3."""
    parts = name.split(".")[: limits.DEPTH + 2]
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


def by_marks(draft: Draft, entries: dict[Item, Entry]) -> list[Stages]:
    """An order for each parent: its children run in turn, except that neighbours marked as parallel share a stage."""
    orders: dict[str | None, list[list[Entry]]] = defaultdict(list)
    is_open: dict[str | None, bool] = {}  # whether a parent's last child is parallel
    end = 0
    for item, entry in entries.items():
        if item.node.start > end:  # a heading or a paragraph lies between
            is_open.clear()
        is_parallel = bool(_PARALLEL.search(item.text)) and draft.repeats[item.id] < 2
        if not (is_parallel and is_open.get(entry.parent)):
            orders[entry.parent].append([])
        orders[entry.parent][-1].append(entry)
        is_open[entry.parent], end = is_parallel, item.end
    return list(orders.values())


def among_leaves(orders: list[Stages]) -> Iterator[Stages]:
    """The same order with fewer edges: only a parent's first leaves wait, and only its last ones are waited for."""
    first: dict[str | None, list[Entry]] = {}
    last: dict[str | None, list[Entry]] = {}
    for stages in reversed(orders):  # children before their parents
        starts = [[leaf for entry in stage for leaf in first.get(entry.id, [entry])] for stage in stages]
        ends = [[leaf for entry in stage for leaf in last.get(entry.id, [entry])] for stage in stages]
        yield from zip(ends, starts[1:], strict=False)
        parent = stages[0][0].parent
        first[parent], last[parent] = starts[0], ends[-1]


def by_waves(draft: Draft, outline: Outline) -> list[Stages]:
    """Empty if there are no waves. A task that no wave lists, usually a checkpoint, runs alone after all above it."""
    wave_of = {name: number for number, wave in enumerate(_waves(draft, outline)) for name in wave}
    for name in sorted(wave_of.keys() - {entry.id for entry in draft.entries}):
        draft.note("the waves name tasks that are not in the list", name)
    stages: dict[tuple[int, int], list[Entry]] = defaultdict(list)
    listed_as_one: dict[str, list[list[Entry]]] = defaultdict(list)
    latest, parents = -1, {entry.parent for entry in draft.entries}
    for place, entry in enumerate((entry for entry in draft.entries if entry.id not in parents), 1):
        if listed := next((name for name in prefixes(entry.id) if name in wave_of), None):
            stages[wave_of[listed], 0].append(entry)
            listed_as_one[listed].append([entry])
            latest = max(latest, wave_of[listed])
        else:
            stages[latest, place].append(entry)
    return [[stages[key] for key in sorted(stages)], *listed_as_one.values()] if wave_of else []


def _waves(draft: Draft, outline: Outline) -> list[list[str]]:
    for block in (block for block in reversed(outline.code_blocks) if '"waves"' in block):
        with suppress(Flaw):
            if any(waves := list(map(_members, _as_list(field(parse_json(block), "waves"))))):
                return waves
        draft.note("the block of waves cannot be read, so tasks run in the file's order")
    return []


def _as_list(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _members(wave: Any) -> list[str]:
    tasks = _as_list(field(wave, "tasks", "taskids", "items") if isinstance(wave, dict) else wave)
    names = (task if isinstance(task, str) else text_field(task, "id", "task") for task in tasks)
    return [match[0] if (match := re.search(NUMBER, name)) else name for name in names]


def stated_on_task(text: str, numbered: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The ids and ranges that a task's own text certainly, and probably, waits for."""
    if not numbered:
        certain, likely = (_MENTION.findall(" ".join(pattern.findall(text))) for pattern in (_CERTAIN, _LIKELY))
        return tuple(certain), tuple(likely)
    # cc-sdd's `_Depends: 1.2_` is certain. A plain bullet may be citing anything, such as a library's version.
    certain, likely = [], []
    for match in _DEPENDS.finditer(text):
        words = re.sub(r"\([^()]*+\)", "", match[3]).replace("_", " ")
        names = re.findall(rf"(?<![\w.]){NUMBER}(?: ?[-–~] ?{NUMBER})?", words)
        (certain if match[1] or match[2] or "*Depends:" in match[0] else likely).extend(names)
    return tuple(certain), tuple(likely)


def stated_in_plan(outline: Outline, entries: list[Entry], orders: list[Stages]) -> Iterator[Stages]:
    """The order that a Spec Kit plan states in words, beyond what its `orders` already ensure."""
    headings = (node for node in outline.nodes if node.level and not re.match(r"\W*+(?:Phase )?\d", node.text))
    numbers = {number for node in headings if _SECTION.search(node.text) for number in range(node.start, node.end)}
    text = "\n".join(line for line in map(outline.lines.__getitem__, sorted(numbers)) if len(line) < 4000)
    stages = [stage for order in orders for stage in order]
    stage_of = {entry: number for number, stage in enumerate(stages) for entry in stage} if len(orders) == 1 else {}
    for first, second in _stated_in_sentences(text, entries):
        last = max(stage_of.get(entry, 0) for entry in first)
        yield [first, [entry for entry in second if stage_of.get(entry, 0) <= last]]
    # A diagram is not traced. The tasks in it keep the order of the list, which is safe.
    drawings = filter(_DRAWING.search, re.split(r"(?m)^ *+(?:```|#).*", text))
    drawn = {name for drawing in drawings for name in re.findall(ID, drawing)}
    for stage in stages:
        yield [[entry] for entry in stage if entry.id in drawn]
        yield from _mentions(stage)


def _mentions(stage: Sequence[Entry]) -> Iterator[Stages]:
    """A `[P]` task that speaks of a neighbour above it, as in `call the client from T004`, probably needs it."""
    earlier: dict[str, Entry] = {}
    for entry in stage:
        clauses = (part for part in re.split(r"[;()（）。\n]|\. ", entry.spec.prompt) if not _BESIDE.search(part))
        names = re.findall(rf"(?<![A-Za-z]){ID}", " ".join(clauses)) if earlier else []
        yield [[earlier[name] for name in names if name in earlier], [entry]]
        earlier[entry.id] = entry


def _stated_in_sentences(text: str, entries: list[Entry]) -> Iterator[Stages]:
    """Pairs of stages: the tasks that go first, and those that wait for them."""
    ids, places = Ids(entries), {entry.id: place for place, entry in enumerate(entries)}

    def named(words: str) -> list[int]:
        spans = (ids.match(typed)[:1] or ids.span(typed) for typed in _MENTION.findall(words))
        return [places[name] for span in spans for name in span]

    lines = (line for line in text.split("\n") if "T" in line and not re.match(r"\s*+[-*+] \[.\]", line))
    for sentence in (sentence for line in lines for sentence in _SENTENCE_END.split(line)):
        for before, after, by_arrow in _claims(sentence):
            first, second = named(before), named(after)
            if by_arrow and first and second and min(first) > max(second):  # some draw "needs" as an arrow
                first, second = second, first
            if first and (second := sorted(set(second) - set(first))):
                yield [[entries[place] for place in stage] for stage in (first, second)]


def _claims(sentence: str) -> Iterator[tuple[str, str, bool]]:
    """For each dependency: the words that name what goes first, those that name what waits, and if it is an arrow."""
    if pair := _PAIR.match(sentence):
        yield pair[1], pair[2], True
    connectors = list(_CONNECTOR.finditer(sentence))
    subject = sentence[: connectors[0].start()] if connectors else ""
    ends = [connector.start() for connector in connectors[1:]] + [len(sentence)]
    for connector, end in zip(connectors, ends, strict=False):
        words = _ASIDE.split(sentence[connector.end() : end])[0]
        if _DENIAL.search(sentence[max(0, connector.start() - 30) : connector.start()]):
            return
        if not _MENTION.search(subject):
            halves = re.split(r"[:：]|,(?!\W*+(?:and )?T-?\d)", words, maxsplit=1)
            if connector.lastgroup == "waits" and len(halves) > 1:
                yield halves[0], halves[1], False  # After T001: T002
                words = halves[1]
            subject = words
        elif connector.lastgroup == "waits":
            yield words, subject, False
        else:
            yield subject, words, connector.lastgroup == "arrow"
            subject = words if _MENTION.search(words) else subject
