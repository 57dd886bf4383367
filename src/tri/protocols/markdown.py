"""Putting what users and members wrote into a Markdown document, where it must stay text.

Words that Markdown would obey go into code spans. Backslash escapes would do for a browser, but these documents are
also read as they are, by people and by agents, who would take `\\_\\_init__.py` for the file's name.
"""

import re
import textwrap

from markupsafe import Markup

from tri.text import printable
from tri.views.markdown import fenced, span

_CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`)[^\n]+?(?<!`)(?P=ticks)(?!`)"
_WORD = re.compile(rf"(?:{_CODE_SPAN}|[!-~])+")
# The start of a tag or an image, a lone backtick, and what would be lost from `__init__.py` or `src/**/*.py`.
_ACTIVE = re.compile(r"<[A-Za-z/!?]|!\[|`|(?<!\w)__|/\*|\*/|\*\.\w")
_BLOCK_START = re.compile(r"(?:#+|[*+-]|\d+[.)])(?= |$)|(?:>|~~~|---|===)[!-~]*")


def inline(text: str) -> Markup:
    """On one line, where it starts no heading, list or quotation."""
    line = _inert(" ".join(printable(text).split()))
    if start := _BLOCK_START.match(line):
        return Markup(f"{span(start[0])}{line[start.end() :]}")
    return Markup(line)


def code(text: str) -> Markup:
    return Markup(span(printable(text).strip().replace("\n", " ")))


def command(text: str, indent: int = 2) -> Markup:
    """A code span, or a fenced block if the command has several lines. It must end its line of the document."""
    text = printable(text).strip()
    if "\n" not in text:
        return code(text)
    return Markup("\n" + textwrap.indent(fenced(text), " " * indent, lambda line: True))


def quote(text: str) -> Markup:
    """A member's own Markdown, in a quotation that its headings and open fences cannot leave."""
    from markdown_it import MarkdownIt

    lines = [f"> {line}".rstrip() for line in printable(text).strip().split("\n")]
    in_code: set[int] = set()
    for block in MarkdownIt(options_update={"html": False}).parse("\n".join(lines)):
        if block.map and block.type in ("fence", "code_block"):
            in_code.update(range(*block.map))
    return Markup("\n".join(line if number in in_code else _inert(line) for number, line in enumerate(lines)))


def _inert(line: str) -> str:
    return _WORD.sub(lambda word: _inert_word(word[0]), line)


def _inert_word(word: str) -> str:
    if not _ACTIVE.search(re.sub(_CODE_SPAN, " ", word)):
        return word
    bare = word.lstrip("(").rstrip(",.;:")
    if "(" not in bare:
        bare = bare.rstrip(")")
    before, _, after = word.partition(bare)  # the sentence's own punctuation
    return before + span(bare) + after
