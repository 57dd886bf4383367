"""Matching an id as typed to the task that it means."""

import os
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from tri.errors import Refusal
from tri.specs import limits
from tri.specs.entry import Entry
from tri.specs.model import TaskSpec

_NUMBERED = re.compile(r"([^\W\d_]*+)[ _-]?(\d++(?:\.\d++)*+[a-z]?)")
_RANGE = re.compile(r"(.*?\d[a-zA-Z]?) ?(?:[-–—~～]|\.{2,3}|to|through) ?(#?[^\W\d]*+-?\d[\w.]*+)")
# `[[wiki link]]`, `id (a remark)` and `../folder/file.md`
_WRAPPED = re.compile(r"\[\[([^][|]++)[^][]*+\]\]|(\S++) \([^()]*+\)|.*/([^/]+\.md)")
_LONGEST = 300


def is_sentence(typed: str) -> bool:
    """Whether these are words, rather than one id such as `api`, `Task 4` or `T4 - T7`."""
    return " " in typed and not _NUMBERED.fullmatch(typed) and not _RANGE.fullmatch(typed[:_LONGEST])


def _plain(name: str) -> str:
    """Without case, a leading `#` or leading zeros. 1.10 is not 1.1."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold().removeprefix("#"))


def _keys(name: str, spec: TaskSpec | None) -> Iterator[tuple[str, str]]:
    """All that a task may be called, each with the way of matching that it belongs to."""
    yield "case", name.casefold()
    yield "padding", (plain := _plain(name))
    if (match := _NUMBERED.match(plain)) and plain[match.end() : match.end() + 1] in "-_ .":  # as in `task-004-login`
        yield "number", match[2]
        yield "prefix", f"{match[1]} {match[2]}"
    if spec:
        for path in (spec.file.casefold(), os.path.basename(spec.file).casefold()):
            yield from (("label", path), ("label", os.path.splitext(path)[0]))
        yield "label", spec.title.casefold()


def _readings(typed: str) -> Iterator[tuple[str, str]]:
    """The `_keys` to look for, strictest first. `4` and `task-4` may mean `BACK-4`, but `api-4` never means `db-4`."""
    yield "case", typed.casefold()
    yield "padding", _plain(typed)
    if match := _NUMBERED.fullmatch(_plain(typed)):
        prefix, number = match.groups()
        yield "prefix", f"{prefix} {number}"
        yield ("number", number) if prefix in ("", "task", "issue") else ("prefix", f"task {number}")
        if prefix == "t":
            yield "prefix", f" {number}"
    yield "label", typed.casefold().removeprefix("./")


class Ids:
    def __init__(self, entries: Sequence[Entry], known: Collection[str] = ()) -> None:
        self._entries = entries
        self._spanned = 0
        self._names = list(dict.fromkeys([*(entry.id for entry in entries), *known]))
        self._places = {name: place for place, name in enumerate(self._names)}

    def match(self, typed: str) -> Sequence[str]:
        """Every id that it could mean. More than one is an ambiguity."""
        if typed in self._places:
            return [typed]
        if len(typed) > _LONGEST:
            return []
        if found := next(filter(None, map(self._index.get, _readings(typed))), None):
            return found
        return self.match(wrapped[wrapped.lastindex or 0]) if (wrapped := _WRAPPED.fullmatch(typed)) else []

    def span(self, typed: str) -> list[str]:
        """The ids in a range such as `T004-T007` or `T004-007`, in the source's order."""
        if len(typed) > _LONGEST or not (ends := _RANGE.fullmatch(typed)):
            return []
        first, last = self.match(ends[1]), self.match(ends[2])
        if len(first) != 1 or len(last) != 1:
            return []
        names = self._names[self._places[first[0]] : self._places[last[0]] + 1]
        self._spanned += len(names)
        if self._spanned > limits.RANGE_EDGES:
            cause = f"ranges such as {typed} expand past the limit of {limits.RANGE_EDGES:,} dependencies"
            raise Refusal(f"{self._entries[0].spec.file}: {cause}; name only the last id of each")
        return names

    def nearest(self, typed: str, but: str = "") -> str | None:
        """The most similar id. Only its alphabetical neighbours, from either end, are compared: comparing is slow."""
        from difflib import get_close_matches

        forwards, backwards = sorted(self._names), sorted(name[::-1] for name in self._names)
        start, end = bisect(forwards, typed), bisect(backwards, typed[::-1])
        near = forwards[max(0, start - 100) : start + 100]
        near += [name[::-1] for name in backwards[max(0, end - 100) : end + 100]]
        folded = {name[:60].casefold(): name for name in near if name != but}
        return next((folded[name] for name in get_close_matches(typed[:60].casefold(), folded, n=1, cutoff=0)), None)

    @cached_property
    def _index(self) -> dict[tuple[str, str], list[str]]:
        specs, index = {entry.id: entry.spec for entry in self._entries}, defaultdict(list)
        for name in self._names:
            for key in set(_keys(name, specs.get(name))):
                index[key].append(name)
        return index
