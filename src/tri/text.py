"""Fitting other people's text into lines, terminals and byte bounds."""

import re
from collections.abc import Iterable

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text without anything that a terminal would obey. Newlines and tabs stay."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def clip(text: str, limit: int) -> str:
    """The start of the text, in at most `limit` bytes of UTF-8."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return data[: max(0, limit - 2)].decode(errors="ignore") + ".."


def one_line(text: str, limit: int = 200) -> str:
    """The start of the text as one printable line, in at most `limit` bytes."""
    start = text[: limit * 20]  # enough to fill the line after blanks are dropped; the text may be huge
    return clip(" ".join(printable(start).split()), limit)


def short_id(task_id: str, limit: int) -> str:
    """An id as one word. Long ids lose their middle, since they often differ only at the end."""
    data = "_".join(printable(task_id).split()).encode()
    if len(data) > limit:
        tail = (limit - 2) // 2
        data = data[: limit - 2 - tail] + b".." + data[-tail:]
    return data.decode(errors="ignore")


def some(names: Iterable[str], most: int = 5) -> str:
    """`a, b, c and 7 more`."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
