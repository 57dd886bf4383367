"""How far a task of an outline has come, as its box, its heading, its Status line or its steps tell."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from tri.specs import markdown
from tri.specs.entry import DONE_BOXES, Entry, State, state_of
from tri.specs.formats.marks import ID, Item, label_in, label_of
from tri.specs.formats.outline import Node, Outline
from tri.specs.parsing import text_field
from tri.specs.problems import Flaw

_BOXES = {"": State.OPEN} | dict.fromkeys(DONE_BOXES, State.DONE) | dict.fromkeys("-~/", State.STARTED)
_VERDICT = re.compile(r"[(\[]?(?:([A-Z]{6,10}+|NOT NEEDED)\b|([A-Z][a-z]{5,9}+)(?:[:.)\]]| [-–—] ))")
_DROPPED = ("skipped", "cancelled", "canceled", "dropped", "removed", "superseded", "not needed", "deferred", "future")
_TICK = r"(?:[✅✓✔☑]|\[[xX]\]|(?<!NOT )\b(?:DONE|COMPLETED?)\b)"
# Between two words, as in `Add a DONE column`, a tick is part of the title.
_TICKED = re.compile(
    rf"(?<![a-z] ){_TICK}|{_TICK}(?! (?!done|complete|in |on )[a-z])|[(\[](?i:done|completed?)\b(?! (?:or|and) )"
)
_PICTURE = re.compile(r"[\U0001f300-\U0001faff]")
_ROW = re.compile(r"\|([^|]++)\|(.*)")
_REMARK = re.compile(r"(?:[(\[]| [-–—] )([^()\[\]—–]++)\W*+$")
_STATUS = re.compile(r"(?i)(?:[-*] )?\*\*(?:status|状态)[*:： ]++(.+)")
_LATER = re.compile(r"(?i)(?:^[\W\d]*+|\()(?:future(?!-)|post-mvp|nice.to.have)\b")
_SET_ASIDE = (State.CANCELLED, State.DEFERRED, State.BLOCKED)

Standing = tuple[State, str]  # and the source's words for it


def is_open_phase(node: Node) -> bool:
    """Whether it is a heading such as `Phase 3`, with no box under it and no mark of being finished."""
    is_phase = node.level > 1 and bool(label_of(node) or re.match(r"(?i)(?:final |last )?task:", node.text))
    return is_phase and not _TICKED.search(node.text) and all(step.box is None for step in node.below())


def refuse_decoration(entries: dict[Item, Entry]) -> None:
    """Where each open heading has a picture of its own, a ✅ that follows one may be just another picture."""
    unfinished = [item.node for item, entry in entries.items() if entry.state is not State.DONE]
    pictures = {found[0] for node in unfinished if (found := _PICTURE.search(node.text))}
    for item, entry in entries.items() if len(pictures) == len(unfinished) > 1 else ():
        has_only_picture = entry.status == "ticked" and not _TICKED.search(item.node.text.replace("✅", ""))
        if has_only_picture and "✅" in item.node.text and item.node.start > unfinished[0].start:
            raise Flaw("this ✅ may be decoration; add DONE if the task is finished, or else remove it", entry.line)


def table_rows(outline: Outline) -> Iterator[tuple[int, str, bool]]:
    """The line, the id and whether it is finished, of each row that starts `T1.2`, `Phase 3`, or `3` under `Phase`."""
    column = ""
    for number, line in enumerate(outline.lines):
        if number in outline.examples or not (row := _ROW.match(line)):
            column = ""
            continue
        cell = row[1].strip(" *`")
        column = column or cell
        if name := cell if re.fullmatch(ID, cell) else label_in(cell) or label_in(f"{column} {cell}"):
            yield number + 1, name, State.DONE in map(state_of, row[2].split("|"))


class States:
    """With `inherits`, what a plan or a section says of itself holds for the tasks in it."""

    def __init__(self, outline: Outline, tasks: set[Node], inherits: bool) -> None:
        self._outline, self._inherits = outline, inherits
        self._is_finished = _state(text_field(outline.front, "status")) is State.DONE
        self._of_section = cache(self._read_section)
        # Progress may be kept apart from the tasks: `- [x] Phase 1: Tables`, or `| Phase 1 | Done |`.
        ticked = (node for node in outline.nodes if node.box in DONE_BOXES and tasks.isdisjoint(node.above()))
        finished_rows = {name for _, name, is_done in table_rows(outline) if is_done}
        self._ticked = (set(map(label_of, ticked)) | finished_rows) - {""}

    def of(self, item: Item) -> Standing:
        state, status = self._own(item)
        for inherited in map(self._of_section, item.node.above()) if self._inherits and state is not State.DONE else ():
            if inherited[0] in _SET_ASIDE:
                return inherited
            if item.box is None and not status and (inherited[0] is State.DONE or self._is_finished):
                return State.DONE, ""
        return state, status

    def _own(self, item: Item) -> Standing:
        """People drop a task by striking it out, or by starting it with a word such as `SKIPPED` or `Deferred:`."""
        node = item.node
        steps = {step.box for step in node.below() if step.box is not None and step.start < item.end}
        if item.box is not None:
            stated = _BOXES.get(item.box, State.UNKNOWN), f"[{item.box}]"
        elif steps and steps <= DONE_BOXES:
            stated = State.DONE, ""
        elif _TICKED.search(node.text) or label_of(node) in self._ticked:
            stated = State.DONE, "ticked"
        else:
            stated = self._status(node, item.end)
        if stated[0] is State.DONE:
            return stated
        if node.text.lstrip("*").startswith("~~") or re.fullmatch(r"~~[^~]++~~(?: \(.*\))?", item.title):
            return State.CANCELLED, "struck out"
        word = (verdict[1] or verdict[2]).lower() if (verdict := _VERDICT.match(item.title)) else ""
        return (state_of(word), word) if word in _DROPPED else stated

    def _status(self, node: Node, end: int) -> Standing:
        """From a remark that ends the heading, a Status line in the section's header, or a bold one further down.

        A bold one that a sentence leads into, such as `The page shows:`, is an example.
        """
        if (remark := _REMARK.search(node.text[-80:])) and state_of(remark[1]) in (State.DONE, *_SET_ASIDE):
            return state_of(remark[1]), remark[1]
        lines = [line.strip() for line in self._outline.prose(node.start + 1, end)]
        own = (line for before, line in pairwise(["", *lines]) if not re.match(r"[^*].*:$", before))
        header = markdown.header(self._outline.text(node.start + 1, min(end, node.start + 20)))
        statuses = filter(None, [header.get("status"), *(match[1] for line in own if (match := _STATUS.match(line)))])
        standings = [(_state(status), status) for status in statuses]
        return min(standings, key=lambda it: it[0] is State.DONE, default=(State.OPEN, ""))  # the least advanced

    def _read_section(self, section: Node) -> Standing:
        """A section such as Done or Later, a phase that is ticked, or a plan whose header says that it is finished."""
        if not section.level:
            return State.OPEN, ""
        if section.text and state_of(section.text) in (State.DONE, *_SET_ASIDE):
            return state_of(section.text), f"under {section.text}"
        if section.level > 1 and _LATER.search(section.text):
            return State.DEFERRED, f"under {section.text}"
        if label_of(section) and _TICKED.search(section.text):
            return State.DONE, ""
        state, status = self._status(section, section.intro_end)
        return (state, status) if state is State.DONE or section.level > 1 else (State.OPEN, "")


def _state(status: str) -> State:
    """`Completed 2030-01-02`, `[x] done` and `✅` count as finished too."""
    words = re.findall(r"[^\W\d_]{2,}+", status)
    if not words:
        return State.DONE if _TICKED.search(status) else State.OPEN
    readings = (state_of(status), state_of(" ".join(words[:2])), state_of(words[0]))
    return next((state for state in readings if state is not State.UNKNOWN), State.UNKNOWN)
