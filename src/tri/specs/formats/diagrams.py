"""Dependencies drawn over several lines, as trees or as boxes and arrows.

The lines are not traced. What is drawn below an arrow, or further right along a line, is taken to come later.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from tri.specs.entry import Entry, Stages
from tri.specs.formats import prose

_BRANCH = re.compile(r"[│├└┌┬┴┐┘┼↓▼]|[+|`\\]--|^[\s|]*+[|v]\s*+$")
_DOWN = re.compile(r"[\s│|↓▼v┌┐└┘├┤┬┴┼─+/\\-]*?[│|↓▼v┬┴]")
_LINK = re.compile(r"[─→►▶>]|--")
_NAME = re.compile(rf"(?<![A-Za-z0-9]){prose.ID}")


def drawn_in_sections(text: str, stages: Stages) -> Iterator[Stages]:
    """Order among tasks that share a stage. The list itself already orders the rest."""
    peers = {entry.id: (number, entry) for number, stage in enumerate(stages) if len(stage) > 1 for entry in stage}
    for drawing in _drawings(text) if peers else ():
        found: dict[int, dict[tuple[int, int], list[Entry]]] = {}
        for name, place in _places(drawing).items():
            if name in peers:
                number, entry = peers[name]
                found.setdefault(number, {}).setdefault(place, []).append(entry)
        yield from ([by_place[place] for place in sorted(by_place)] for by_place in found.values())


def _drawings(text: str) -> Iterator[list[str]]:
    parts = groupby(prose.section_lines(text), lambda line: line.lstrip().startswith(("```", "#")))
    blocks = (list(part) for _, part in parts)
    return (lines for lines in blocks if any(map(_BRANCH.search, lines)))


def _places(drawing: Iterable[str]) -> dict[str, tuple[int, int]]:
    """How far down and how far along each id is."""
    places: dict[str, tuple[int, int]] = {}
    row, after_arrow = 0, False
    for line in drawing:
        names = list(_NAME.finditer(line))
        column = end = 0
        for name in names:
            if _LINK.search(line, end, name.start()):
                column = name.start()
            elif not end:
                row += after_arrow
            places[name[0]], end = max(places.get(name[0], (0, 0)), (row, column)), name.end()
        after_arrow = not names and (after_arrow or _DOWN.match(line) is not None)
    return places
