"""Matching an id as typed to the task that it means."""

import re
from bisect import bisect
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import PurePath

from tri.errors import Refusal
from tri.specs import limits
from tri.specs.entry import Entry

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


def _number(name: str) -> tuple[str, str] | None:
    """The prefix and number that a name starts with: task and 4 in `task-004-login`."""
    match = _NUMBERED.match(plain := _plain(name))
    return (match[1], match[2]) if match and plain[match.end() : match.end() + 1] in "-_ ." else None


class Ids:
    """Exact matches first. Each looser way of matching is tried only if the stricter ones found nothing."""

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
        return (
            self._by_case.get(typed.casefold())
            or self._by_padding.get(_plain(typed))
            or self._by_number(typed)
            or self._by_file_or_title.get(typed.casefold().removeprefix("./"))
            or (self.match(wrapped[wrapped.lastindex or 0]) if (wrapped := _WRAPPED.fullmatch(typed)) else [])
        )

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

        forwards, backwards = self._sorted
        start, end = bisect(forwards, typed), bisect(backwards, typed[::-1])
        near = forwards[max(0, start - 100) : start + 100]
        near += [name[::-1] for name in backwards[max(0, end - 100) : end + 100]]
        folded = {name[:60].casefold(): name for name in near if name != but}
        return next((folded[name] for name in get_close_matches(typed[:60].casefold(), folded, n=1, cutoff=0)), None)

    def _by_number(self, typed: str) -> Sequence[str]:
        """`T2` for `T2-login`; and `4` or `task-4` for `BACK-4`, but never `api-4` for `db-4`."""
        if not (match := _NUMBERED.fullmatch(_plain(typed))):
            return []
        prefix, number = match.groups()
        if same := self._numbers.get(f"{prefix} {number}"):
            return same
        if prefix in ("", "task", "issue"):
            return self._numbers.get(number, [])
        bare = self._numbers.get(f" {number}", []) if prefix == "t" else []
        return self._numbers.get(f"task {number}") or bare

    def _index(self, keys: Callable[[str], Collection[str]]) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in self._names:
            for key in keys(name):
                index.setdefault(key, []).append(name)
        return index

    @cached_property
    def _by_case(self) -> dict[str, list[str]]:
        return self._index(lambda name: [name.casefold()])

    @cached_property
    def _by_padding(self) -> dict[str, list[str]]:
        return self._index(lambda name: [_plain(name)])

    @cached_property
    def _numbers(self) -> dict[str, list[str]]:
        """Each id under its number, as `4`, and under its prefix and number, as `task 4`."""
        return self._index(lambda name: [found[1], " ".join(found)] if (found := _number(name)) else [])

    @cached_property
    def _by_file_or_title(self) -> dict[str, list[str]]:
        names = {}
        for entry in self._entries:
            file = PurePath(entry.spec.file.casefold())
            own_file = {str(file), str(file).removesuffix(file.suffix), file.name, file.stem}
            names[entry.id] = {entry.spec.title.casefold(), *own_file}
        return self._index(lambda name: names.get(name, ()))

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str]]:
        return sorted(self._names), sorted(name[::-1] for name in self._names)
