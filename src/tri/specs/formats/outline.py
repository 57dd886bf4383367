"""A Markdown document as a tree of its headings and list items."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tri.specs import limits, markdown
from tri.specs.problems import Flaw

_UNSEEN = re.compile("\x1b\\[[0-9;]{0,20}m|[\u200b\ufeff]")  # what pasting from a terminal or a page leaves
_START = re.compile(
    r"[\s>]*+(?:#{1,6} ++)?(?:(?:[-*+•]|\d++[.)])\s*+(?=\\?\[)|[-*+]\s++)?"
    r"(?:\\?\[(?P<box> ?[^\]\\P\s]?\ufe0f? ?)\\?\](?![(\[][\w-]++[:/.]\S)(?P<star>\\?\*(?!\*[\w\[]))?\s*+)?(?P<text>.*)"
)


@dataclass(slots=True, eq=False)
class Node:
    """A heading with its section, or a list item with all that it holds. Lines are counted from 0."""

    start: int
    end: int
    level: int = 0  # of a heading
    text: str = ""  # of the first line, after the bullet and the box
    box: str | None = None  # what is in its checkbox, if it has one
    starred: bool = False  # `- [ ]* text`, which is how Kiro marks an optional task
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)

    @property
    def intro_end(self) -> int:
        """Where its first subsection starts."""
        return next((child.start for child in self.children if child.level), self.end)

    def below(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.below()

    def above(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent


class Outline:
    def __init__(self, text: str) -> None:
        self.front, body, first_line = markdown.split_plan(text)
        text = "\n" * (first_line - 1) + _UNSEEN.sub("", body).replace("\xa0", " ")
        self.lines = [line.expandtabs(4) if line.startswith(("\t", " ")) else line for line in text.split("\n")]
        self.examples = markdown.example_lines(text)
        self.root = last = Node(-1, len(self.lines))
        tokens = markdown.blocks(text)
        for token in tokens:
            if token.map and token.level > 2 * limits.DEPTH:  # a list and its item are a level each
                raise Flaw(f"nested deeper than the limit of {limits.DEPTH} levels; flatten it", token.map[0] + 1)
            level = int(token.tag[1]) if token.type == "heading_open" else 0
            if token.map and (level or token.type == "list_item_open") and token.map[0] != last.start:
                last = self._add(last, token.map[0], token.map[1], level)
        self.nodes = list(self.root.below())
        self.code_blocks = [self.text(t.map[0] + 1, t.map[1] - 1) for t in tokens if t.type == "fence" and t.map]

    def _add(self, last: Node, start: int, end: int, level: int) -> Node:
        parent = last
        while parent.parent and (parent.end <= start or 0 < level <= parent.level):
            parent.end = min(parent.end, start)
            parent = parent.parent
        marks = _marks(self.lines[start])
        box = marks["box"] and marks["box"].strip().rstrip("\ufe0f")
        node = Node(
            start, parent.end if level else end, level, marks["text"].rstrip(), box, bool(marks["star"]), parent
        )
        parent.children.append(node)
        return node

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start:end]).strip("\n")

    def prose(self, start: int, end: int) -> Iterator[str]:
        """The lines that are not blank, a rule or an example."""
        return (self.lines[n] for n in range(start, end) if n not in self.examples and self.lines[n].strip("- "))

    def item_end(self, item: Node, limit: int) -> int:
        """Where a list item ends, with the code blocks and plain bullets that people leave unindented under it."""
        indent, end = _indent(self.lines[item.start]), min(item.end, limit)
        while end < limit and (end in self.examples or not markdown.HEADING.match(self.lines[end])):
            line = self.lines[end]
            is_directly_under = (
                self.lines[end - 1].strip() and not line.startswith("---") and _marks(line)["box"] is None
            )
            if not (end in self.examples or not line.strip() or _indent(line) > indent or is_directly_under):
                break
            end += 1
        return end


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _marks(line: str) -> re.Match[str]:
    marks = _START.match(line)
    assert marks  # all of its parts are optional
    return marks
