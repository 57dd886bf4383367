"""Other people's text in Markdown. Only in code does a forge leave addresses, @mentions and #numbers alone."""

import re
import textwrap

from tri.text import one_line, printable


def code(text: str, limit: int = 200) -> str:
    """The start of a text as a code span, or nothing if it is empty."""
    line = one_line(text, limit)
    return line and span(line)


def span(line: str) -> str:
    ticks = _ticks_around(line, 1)
    gap = " " if "`" in line else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def fenced(text: str) -> str:
    text = printable(text)
    fence = _ticks_around(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def wrapped(text: str, width: int) -> str:
    """Prose, fenced. A forge does not wrap the lines of a code block."""
    return fenced("\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in text.strip().splitlines()))


def _ticks_around(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot end its own quotation."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)
