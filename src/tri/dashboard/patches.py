"""A patch as the page shows it: file by file, with each one's real name and its whole count of lines."""

import ast
import os
import re

from tri.dashboard.timeline import Json
from tri.text import printable

LONGEST = 500_000  # characters of a patch that are shown
MOST_FILES = 1000
_HEADER = "diff --git "


def by_file(patch: str) -> Json:
    """Past the limit, a file keeps its name and its counts, and loses its lines."""
    sections = re.split(rf"^{_HEADER}", patch, flags=re.MULTILINE)[1:]
    room = LONGEST
    files = []
    for section in sections[:MOST_FILES]:
        head, marker, hunks = section.partition("\n@@")
        body = f"@@{hunks}" if marker else head.partition("\n")[2]  # a rename or a binary file has no hunks
        shown = body if len(body) <= room else body[: body.rfind("\n", 0, room) + 1]
        room -= len(shown)
        files.append(
            {
                "name": _name(head),
                "added": hunks.count("\n+"),
                "removed": hunks.count("\n-"),
                "text": printable(shown).removesuffix("\n"),
                "isCut": shown != body,
            }
        )
    return {"files": files, "omitted": len(sections) - len(files)}


def _name(head: str) -> str:
    if renamed := re.search(r"^rename from (.*)\nrename to (.*)$", head, re.MULTILINE):
        return f"{_unquoted(renamed[1])} → {_unquoted(renamed[2])}"
    both = head.partition("\n")[0]  # `a/NAME b/NAME`, where NAME itself may have ` b/` in it
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: str) -> str:
    """git writes an unusual name as a C string, whose escapes Python's bytes share."""
    data = os.fsencode(name)
    if name.startswith('"'):
        ascii_only = data.decode("ascii", errors="backslashreplace")
        data = ast.literal_eval(f"b{ascii_only}")
    return printable(data.decode(errors="replace"))
