"""Dependencies written as sentences: `T002 blocks T005-T008`, `After T003: T004`, `T001 → T002`."""

import re
from collections.abc import Iterator, Sequence

from tri.specs.entry import Draft, Entry, Stages
from tri.specs.formats.outline import Node, Outline
from tri.specs.ids import Ids

ID = r"(?:TASK-\d++(?=-\d)|T(?:ASK)?)-?\d++(?:[.]\d++)*+[A-Za-z]?"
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
_DRAWING = re.compile(r"(?m)[│├└┌┬┴┐┘┼↓▼]|[+|`\\]--|^[ |]*+[|v] *+$|-->")
_BESIDE = re.compile(r"(?i)parall?el|concurrent|independent|alongside|\bnot\b|n't|[并並][行列]|병렬")
_SENTENCE_END = re.compile(r"; |\. (?=[A-Z])|(?<=[\w)\]]) {3,}+(?=T-?\d)")
NUMBER = r"\d++[a-zA-Z]?(?:\.\d++[a-zA-Z]?)*+"
_DEPENDS = re.compile(r"(?m)(?:^[ \t*+-]*+(_)?|(_))\**+(?i:depends(?: on)?|dependencies|blocked by)[*_]*+[:：](.*)")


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


def is_about_dependencies(node: Node) -> bool:
    return node.level > 0 and bool(_SECTION.search(node.text)) and not re.match(r"\W*+(?:Phase )?\d", node.text)


def stated_in_plan(outline: Outline, draft: Draft) -> Iterator[Stages]:
    """The order that a Spec Kit plan states in words, beyond what its list already ensures."""
    sections = filter(is_about_dependencies, outline.nodes)
    numbers = sorted({number for section in sections for number in range(section.start, section.end)})
    text = "\n".join(line for line in map(outline.lines.__getitem__, numbers) if len(line) < 4000)
    stages = [stage for order in draft.orders for stage in order]
    stage_of = {entry: n for n, stage in enumerate(stages) for entry in stage} if len(draft.orders) == 1 else {}
    for first, second in _stated_in_sentences(text, draft.entries):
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
        words = sentence[connector.end() : end]
        if _DENIAL.search(sentence[max(0, connector.start() - 30) : connector.start()]):
            return
        if not _MENTION.search(subject):
            halves = re.split(r"[:：]|,(?!\W*+(?:and )?T-?\d)", words, maxsplit=1)
            if connector.lastgroup == "waits" and len(halves) > 1:
                yield halves[0], halves[1], False  # After T001: T002
                words = halves[1]
            subject = words
        elif connector.lastgroup == "waits":
            yield _up_to_aside(words), subject, False
        else:
            yield subject, _up_to_aside(words), connector.lastgroup == "arrow"
            subject = words if _MENTION.search(words) else subject


def _up_to_aside(words: str) -> str:
    """The words, without the tasks that they name only to say that those are not waited for."""
    return re.split(r"\b(?:parallel with|alongside|but not|except)\b", words, maxsplit=1)[0]
