"""Dependencies written as sentences: `T002 blocks T005-T008`, `After T003: T004`, `T001 → T002`."""

import re
from collections.abc import Iterator, Sequence

from tri.specs import markdown
from tri.specs.entry import Entry, Stages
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
_NODE = re.compile(rf"""\b(?!{ID})(\w++)[\[({{]++"?({ID})""")
_BESIDE = re.compile(r"(?i)parall?el|concurrent|independent|alongside|\bnot\b|n't|[并並][行列]|병렬")
_LONGEST_LINE = 4000


def stated_on_task(text: str) -> tuple[list[str], list[str]]:
    """The ids and ranges that a task's own text certainly, and probably, waits for."""
    certain, likely = (
        [name for run in pattern.findall(text) for name in _MENTION.findall(run)] for pattern in (_CERTAIN, _LIKELY)
    )
    return certain, likely


def mentioned(text: str) -> list[str]:
    """The ids in a task's text, in any language, except where it speaks of running beside them."""
    clauses = re.split(r"[;()（）。\n]|\. ", text)
    return [
        name for clause in clauses if not _BESIDE.search(clause) for name in re.findall(rf"(?<![A-Za-z]){ID}", clause)
    ]


def _sections(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is under a heading about dependencies. Diagrams there are often in code blocks."""
    level = 0
    for _, line, counts in markdown.lines(text):
        if counts and (heading := markdown.heading(line)) and (not level or heading[0] <= level):
            level = heading[0] if _SECTION.search(heading[1]) and not re.match(r"\W*+(?:Phase )?\d", heading[1]) else 0
        yield line, level > 0


def without_sections(text: str) -> str:
    return "\n".join("" if inside else line for line, inside in _sections(text))


def section_lines(text: str) -> list[str]:
    """The lines under headings about dependencies. In Mermaid's, a node's short name gives way to its task's id."""
    lines = [line for line, inside in _sections(text) if inside and len(line) < _LONGEST_LINE]
    nodes = dict(node for line in lines for node in _NODE.findall(line))
    return [
        re.sub(r"\w++", lambda word: nodes.get(word[0], word[0]), line) if "-->" in line else line for line in lines
    ]


def stated_in_sections(text: str, entries: Sequence[Entry]) -> Iterator[Stages]:
    """Pairs of stages: the tasks that go first, and those that wait for them."""
    ids, places = Ids(entries), {entry.id: place for place, entry in enumerate(entries)}

    def named(words: str) -> list[int]:
        spans = (ids.match(typed)[:1] or ids.span(typed) for typed in _MENTION.findall(words))
        return [places[name] for span in spans for name in span]

    for line in section_lines(text):
        if "T" in line and not re.match(r"\s*+[-*+] \[.\]", line):
            for sentence in re.split(r"; |\. (?=[A-Z])|(?<=[\w)\]]) {3,}+(?=T-?\d)", line):
                for before, after, by_arrow in _claims(sentence):
                    first, second = named(before), named(after)
                    if by_arrow and first and second and min(first) > max(second):  # some draw "needs" as an arrow
                        first, second = second, first
                    if first and (second := sorted(set(second) - set(first))):
                        yield [[entries[place] for place in stage] for stage in (first, second)]


def _claims(sentence: str) -> Iterator[tuple[str, str, bool]]:
    """The words that name what goes first, those that name what waits, and whether only an arrow says so."""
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
            if (
                connector.lastgroup == "waits"
                and len(halves := re.split(r"[:：]|,(?!\W*+(?:and )?T-?\d)", words, maxsplit=1)) > 1
            ):
                yield halves[0], halves[1], False  # After T001: T002
                words = halves[1]
            subject = words
        elif connector.lastgroup == "waits":
            yield _up_to_aside(words), subject, False
        else:
            yield subject, _up_to_aside(words), connector.lastgroup == "arrow"
            subject = words if _MENTION.search(words) else subject


def _up_to_aside(words: str) -> str:
    return re.split(r"\b(?:parallel with|alongside|but not|except)\b", words, maxsplit=1)[0]
