"""What Spec Kit and Kiro share: a Markdown checklist whose order is the dependency."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from textwrap import dedent

from tri.specs import limits, markdown
from tri.specs.entry import Draft, Entry
from tri.specs.model import TaskSpec
from tri.specs.status import State, state_of
from tri.text import some

BOX = r"(?:#{1,6} ++)?(?:(?:[-*+]|\d++[.)])\s*+)?\\?\[(?P<box> ?[^\]\\P\s]?\ufe0f? ?)\\?\](?:\\?\*(?!\*[\w\[]))?\s*+"
_ANY_BOX = re.compile(r"\s*+[-*+]\s++\[ ?\]\s")
_UNSEEN = re.compile("\x1b\\[[0-9;]{0,20}m|[\u200b\ufeff]")  # what pasting from a terminal or a page leaves
_STARRED = re.compile(r"[\]\d]\\?\*(?!\*)")
_BOXES = {"": State.OPEN} | dict.fromkeys("xX✓✔✅☑", State.DONE) | dict.fromkeys("-~/", State.STARTED)
_PARALLEL = re.compile(r"\\?\[P\\?\]|\(P\)")
_MARKS = re.compile(r"\\?\[(?:P|US\d++)\\?\]|\(P\)|\*\*")
_VERDICT = re.compile(r"[(\[]?(?:([A-Z]{6,10}+|NOT NEEDED)\b|([A-Z][a-z]{5,9}+)(?:[:,.)\]]| [-–—] ))")
_DROPPED = ("skipped", "cancelled", "canceled", "dropped", "removed", "superseded", "not needed", "deferred")
_INTRO_LINES = 20


@dataclass(slots=True)
class Item:
    id: str
    box: str
    text: str
    line: int
    indent: int
    block: int  # items with the same number have no heading or paragraph between them
    background: str
    struck: bool = False
    optional: bool = False
    details: list[str] = field(default_factory=list)

    @property
    def body(self) -> str:
        return "\n".join([self.text, dedent("\n".join(self.details))]).strip()

    @property
    def parallel(self) -> bool:
        return _PARALLEL.search(self.text) is not None


Matcher = Callable[[str], "re.Match[str] | None"]  # of a line without its indent; has the groups box, marks, id, text


class Scanner:
    """Finds the items, each with the lines under it and with the headings and opening text of its section."""

    def __init__(self, match: Matcher, is_detail: Callable[[Item, Item], bool] = lambda item, above: False) -> None:
        self._match, self._is_detail = match, is_detail
        self.items: list[Item] = []
        self.strays: list[int] = []  # lines with an open box that belong to no item
        self._sections: dict[int, list[str]] = {}  # by heading level
        self._background: str | None = None
        self._current: Item | None = None
        self._current_level = 0  # if the current item is a heading
        self._block = 0

    def scan(self, text: str, file: str) -> "Scanner":
        for number, line, counts in markdown.lines(_UNSEEN.sub("", text).replace("\xa0", " ")):
            line = line.expandtabs(4) if line.startswith(("\t", " ")) else line
            indent = len(line) - len(line.lstrip())
            heading = markdown.heading(line) if counts else None
            if counts and (match := self._match(line[indent:])) and self._open(match, number, indent):
                self._current_level = heading[0] if heading else 0
                limits.check_task_count(len(self.items), file)
            elif self._current and self._continues(self._current, line, indent, heading, counts):
                self._current.details.append(line)
            elif line.strip():
                self._between(number, line, heading, counts)
        return self

    def _open(self, match: "re.Match[str]", number: int, indent: int) -> bool:
        if self._background is None:
            self._background = "\n".join(line for lines in self._sections.values() for line in lines)
        box = (match["box"] or "").strip().rstrip("\ufe0f")
        text = (match["marks"] + match["text"]).strip()
        struck = "~~" in match["marks"] or re.fullmatch(r"~~[^~]++~~(?: \(.*\))?", _plain(text)) is not None
        item = Item(match["id"], box, text, number, indent, self._block, self._background, struck)
        item.optional = _STARRED.search(match.string, 0, match.start("text")) is not None
        if self._current and self._is_detail(item, self._current):
            return False
        self.items.append(item)
        self._current = item
        return True

    def _continues(self, item: Item, line: str, indent: int, heading: tuple[int, str] | None, counts: bool) -> bool:
        if heading:
            return 0 < self._current_level < heading[0]
        if self._current_level or not counts or not line.strip() or indent > item.indent:
            return True
        directly_under = not item.details or bool(item.details[-1].strip())
        return directly_under and not _ANY_BOX.match(line) and not line.startswith("---")

    def _between(self, number: int, line: str, heading: tuple[int, str] | None, counts: bool) -> None:
        self._current = None
        self._block += 1
        if heading:
            self._sections = {level: lines for level, lines in self._sections.items() if level < heading[0]}
            self._sections[heading[0]], self._background = [line[:300]], None
        elif counts and _ANY_BOX.match(line):
            self.strays.append(number)
        elif counts and self._background is None and self._sections and line.strip("- "):
            intro = self._sections[max(self._sections)]
            intro += [line[:500]] * (len(intro) <= _INTRO_LINES)


def without_echoes(items: list[Item]) -> list[Item]:
    """A line that repeats a task's id and words, as a summary does, is that task again. A tick on either counts."""
    firsts: dict[str, Item] = {}
    kept = []
    for item in items:
        first = firsts.setdefault(item.id, item)
        if first is item or not _same_words(first, item):
            kept.append(item)
        else:
            first.details += [item.body] * (item.body != first.text)
            first.box = item.box if _BOXES.get(item.box) is State.DONE else first.box
    return kept


def _same_words(*items: Item) -> bool:
    short, long = sorted((_plain(item.text) + " " for item in items), key=len)
    return long.startswith(short)


def name_apart(draft: Draft, items: list[Item]) -> list[str]:
    """An id for each item. Where half of them repeat, the list may be there twice, so that is left as an error."""
    names = [item.id for item in items]
    return list(map(draft.own_id, names)) if len(set(names)) * 2 > len(names) else names


def add(draft: Draft, file: str, name: str, item: Item, depends_on: Iterable[str], hints: Iterable[str]) -> Entry:
    spec = TaskSpec(name, _plain(item.text), file, item.body and f"{item.id} {item.body}", tuple(depends_on))
    state, status = _state(item, spec.title)
    return draft.add(
        Entry(spec, item.line, state=state, status=status, hints=tuple(hints), background=item.background, tracked=True)
    )


def _plain(text: str) -> str:
    return " ".join(_MARKS.sub("", text[:2000]).split()).lstrip(":.-–— ")


def _state(item: Item, title: str) -> tuple[State, str]:
    """People drop a task by striking it out, or by starting it with a word such as `SKIPPED` or `Deferred:`."""
    state = _BOXES.get(item.box, State.UNKNOWN)
    if state is not State.DONE:
        if item.struck:
            return State.CANCELLED, "struck out"
        word = (verdict[1] or verdict[2]).lower() if (verdict := _VERDICT.match(title)) else ""
        if word in _DROPPED:
            return state_of(word), word
    return state, f"[{item.box}]"


def add_order(draft: Draft, pairs: Iterable[tuple[Item, Entry]]) -> None:
    """Siblings run in turn, except that neighbours marked as parallel share a stage."""
    orders: dict[str | None, list[list[Entry]]] = {}
    last: dict[str | None, Item | None] = {}
    for item, entry in pairs:
        stages, before = orders.setdefault(entry.parent, []), last.get(entry.parent)
        parallel = item.parallel and draft.repeats[item.id] < 2  # what waits for a shared id must follow them all
        if before and parallel and before.block == item.block:
            stages[-1].append(entry)
        else:
            stages.append([entry])
        last[entry.parent] = item if parallel else None
    draft.orders += orders.values()


def note_strays(draft: Draft, file: str, scanner: Scanner) -> None:
    if scanner.strays:
        draft.notes.append(f"checkboxes without a task id are not tasks: {file} line {some(map(str, scanner.strays))}")
