"""The parts of a Markdown file: its front matter, its header, and the lines that are not examples."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tri.specs.files import peek
from tri.specs.parsing import Fields, parse_toml, parse_yaml
from tri.specs.problems import Flaw

if TYPE_CHECKING:
    from markdown_it.token import Token

MARKDOWN = (".md", ".markdown")
_OPENING = re.compile(r"\s*+---[ \t]*+\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*+$", re.MULTILINE)
_TOML = re.compile(r"\s*+\+{3}[ \t]*+\n((?:(?!\+{3}).*+\n)*+)\+{3}.*+\n?")
_BLOCK = re.compile(r"\s*+# .*+\s*+```ya?ml *+\n((?:(?!```).*+\n)*+)```")
_KEY = re.compile(r"""^[ \t]*+["']?\w[\w -]*+["']?[ \t]*+[:：=]""", re.MULTILINE)
HEADING = re.compile(r" {0,3}(#{1,6})[ \t]++(\S.*)")
_MAY_HIDE = re.compile(r"```|~~~|<!--")
_HEADER_FIELD = re.compile(r"[-*_> ]*+([^\W\d][\w /-]{0,24}?)[*_ ]*+[:：][*_ ]*+(.*)")
_BARE_BOX = re.compile(r"(?m)^([ \t]*+)(?:[-*+•][ \t]*+)?(?=\\?\[ ?[^\]\s]?\ufe0f? ?\\?\])")


def split_front_matter(text: str) -> tuple[Fields | None, str, int]:
    """The front matter if there is any, the body, and the line on which the body starts."""
    if not (opening := _OPENING.match(text)):
        return _other_front_matter(text)
    first_line = opening[0].count("\n") + 1
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        if _KEY.match(text[opening.end() :].lstrip()):
            raise Flaw("the front matter is never closed; end it with a line of ---", first_line - 1)
        return None, text, 1
    head = text[opening.end() : closing.start()]
    fields = parse_yaml(head, first_line)
    if fields is not None and not isinstance(fields, Fields):
        raise Flaw("the front matter holds no keys; write lines like `key: value`, with the space", first_line)
    return fields or Fields(first_line), text[closing.end() + 1 :], first_line + head.count("\n") + 1


def split_plan(text: str) -> tuple[Fields | None, str, int]:
    """As `split_front_matter`, but front matter that cannot be read counts as text: a plan may open with a rule."""
    with suppress(Flaw):
        return split_front_matter(text)
    return None, text, 1


def front_of(path: Path) -> Fields:
    """A file's front matter, which is empty unless it has any that can be read."""
    return split_plan(peek(path))[0] or Fields()


def _other_front_matter(text: str) -> tuple[Fields | None, str, int]:
    """TOML between `+++` lines, or a block of YAML with an id and a status right under the title."""
    if toml := _TOML.match(text):
        first_line = text.count("\n", 0, toml.start(1)) + 1
        return parse_toml(toml[1], first_line), text[toml.end() :], toml[0].count("\n") + 1
    if (block := _BLOCK.match(text)) and all(re.search(f"(?m)^{key}:", block[1]) for key in ("id", "status")):
        fields = parse_yaml(block[1], text.count("\n", 0, block.start(1)) + 1)
        if isinstance(fields, Fields):
            return fields, text, 1
    return None, text, 1


@lru_cache(maxsize=1)  # a plan is parsed to tell its format, and then to be read
def blocks(text: str) -> "list[Token]":
    """The block tokens. Only their line numbers are reliable, since the parser gets a tidied copy of the text.

    Indented text and HTML other than comments count as prose: people indent lists freely, and fold them in <details>.
    """
    from markdown_it import MarkdownIt  # slow to import, and a spec without code blocks does not need it

    tidied = _BARE_BOX.sub(r"\1- ", re.sub("<(?!!--)", "&", text))
    return MarkdownIt("commonmark", {"maxNesting": 100}).disable(["code", "reference", "inline"]).parse(tidied)


def example_lines(text: str) -> set[int]:
    """The lines of code blocks and comments, counted from 0."""
    tokens = blocks(text) if _MAY_HIDE.search(text) else []
    return {n for token in tokens if token.type in ("fence", "html_block") and token.map for n in range(*token.map)}


def prose_lines(text: str, first_line: int = 1) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is neither blank nor an example. The parser runs only once it is needed."""
    examples = None
    for number, line in enumerate(text.split("\n")):
        if examples is None and _MAY_HIDE.search(line):
            examples = example_lines(text)
        if line.strip() and number not in (examples or ()):
            yield first_line + number, line


def first_heading(text: str) -> str:
    return next((found[2].strip() for _, line in prose_lines(text) if (found := HEADING.match(line))), "")


def header(text: str) -> dict[str, str]:
    """The `Label: value` lines around the title, up to the first prose. A Status section may stand for such a line."""
    fields: dict[str, str] = {}
    lines = (line for _, line in prose_lines(text[:2000]) if line.strip("-= "))
    has_title = False
    for line in lines:
        heading = HEADING.match(line)
        label = heading[2] if heading else line
        if label.strip("*_:： ").lower() in ("status", "状态"):
            fields.setdefault("status", next(lines, "").strip("-*_` "))
        elif heading and not has_title:
            has_title = True
        elif (field := _HEADER_FIELD.fullmatch(label)) and field[2]:
            fields.setdefault(field[1].lower().replace("状态", "status"), field[2].strip("*_` "))
        else:
            break
    return fields
