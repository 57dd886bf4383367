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
_YAML = re.compile(r"(?m)\s*+---[ \t]*+\n((?:(?!(?:---|\.{3})[ \t]*+$).*+\n)*+)(?:---|\.{3})[ \t]*+$\n?")
_TOML = re.compile(r"\s*+\+{3}[ \t]*+\n((?:(?!\+{3}).*+\n)*+)\+{3}.*+\n?")
_FENCED = r"(?:(?!```).*+\n)*"
_UNDER_TITLE = re.compile(rf"\s*+# .*+\s*+```ya?ml *+\n(?={_FENCED}id:)(?={_FENCED}status:)({_FENCED}+)```")
_UNCLOSED = re.compile(r"""(\s*+)---[ \t]*+\n\s*+["']?\w[\w -]*+["']?[ \t]*+[:：=]""")
HEADING = re.compile(r" {0,3}(#{1,6})[ \t]++(\S.*)")
_MAY_HIDE = re.compile(r"```|~~~|<!--")
_HEADER_FIELD = re.compile(r"[-*_> ]*+([^\W\d][\w /-]{0,24}?)[*_ ]*+[:：][*_ ]*+(.*)")
_BARE_BOX = re.compile(r"(?m)^([ \t]*+)(?:[-*+•][ \t]*+)?(?=\\?\[ ?[^\]\s]?\ufe0f? ?\\?\])")


def split_front_matter(text: str) -> tuple[Fields | None, str, int]:
    """The front matter if there is any, the body, and the line on which the body starts.

    It is YAML between `---` lines, TOML between `+++` lines, or a YAML block with an id and a status under the title.
    """
    if block := _YAML.match(text) or _TOML.match(text) or _UNDER_TITLE.match(text):
        line = text.count("\n", 0, block.start(1)) + 1
        fields = parse_toml(block[1], line) if block.re is _TOML else parse_yaml(block[1], line)
        if fields is not None and not isinstance(fields, Fields):
            raise Flaw("the front matter holds no keys; write lines like `key: value`, with the space", line)
        end = 0 if block.re is _UNDER_TITLE else block.end()
        return fields or Fields(line), text[end:], text.count("\n", 0, end) + 1
    if opening := _UNCLOSED.match(text):
        raise Flaw("the front matter is never closed; end it with a line of ---", opening[1].count("\n") + 1)
    return None, text, 1


def split_plan(text: str) -> tuple[Fields | None, str, int]:
    """As `split_front_matter`, but front matter that cannot be read counts as text: a plan may open with a rule."""
    with suppress(Flaw):
        return split_front_matter(text)
    return None, text, 1


def front_of(path: Path) -> Fields:
    """A file's front matter, which is empty unless it has any that can be read."""
    return split_plan(peek(path))[0] or Fields()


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
