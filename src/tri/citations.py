"""Reading the places in files that an agent cites, in the forms that people and models write them."""

import re
from collections.abc import Callable, Iterator

from tri.frozen import Frozen

LengthOf = Callable[[str], int | None]  # a file's length in lines, 0 for a folder, and None if there is no such path

LONGEST = 2000
_OWN_FOLDER = re.compile(r"(?<![^\s,;`(])(?:/[^\s,;]*?/slot-\d+|\.)/")  # Agents often cite their copy's full path.
_SEPARATOR = re.compile(r"[,;，；、\n]|\sand\s")
_RANGE = r"(?:lines?\s?|L)?(?P<first>\d{1,9})(?::\d+)?(?:\s?[-–—~]\s?L?(?P<last>\d{1,9})(?::\d+)?)?(?!\w)"
_MORE_LINES = re.compile(rf":?{_RANGE}")
_PATH_AND_LINES = re.compile(rf"(?P<path>.+?)(?:[:：#]\s?|\s\(?(?=lines?\s?\d|L\d)){_RANGE}")
_AFTER_PATH = re.compile(r"[:：#]|\s[(（]")  # as in `app.py::test_login`, or `app.py (the whole file)`
# In brackets, or after a line's number and a dash.
_REMARK = re.compile(r"\s[(（](?!lines?\s?\d|L\d)[^()（）]*[)）]|(?<=\d)\s[-–—]\s(?!L?\d)[^;\n]*")
_LINK = re.compile(r"(?<![^\s,;])\[([^\[\]]+)\]\([^()\s]+\)")
_MARKUP = re.compile(r'[`"]|\*\*|\\(?=[_*\[\]])')  # quotes, bold, and Markdown's escapes


class Citation(Frozen):
    path: str
    first: int | None = None  # None for a whole file or folder
    last: int | None = None


def without_own_folder(location: str) -> str:
    """The location with its paths made relative to the agent's working folder."""
    return _OWN_FOLDER.sub("", location.strip())


def citations_in(location: str, length_of: LengthOf) -> list[Citation]:
    """Each place that the text names: `a.py`, `a.py:5-9, 20-24`, `a.py#L86-L87` or `a.py:5; b.py (lines 1-3)`."""
    text = without_own_folder(_MARKUP.sub("", _LINK.sub(r"\1", location[:LONGEST])))
    whole = _citation(text, length_of)
    if _SEPARATOR.search(whole.path) and length_of(whole.path) is not None:  # The comma is part of the file's name.
        return [whole]
    found: list[Citation] = []
    for piece in filter(None, map(str.strip, _SEPARATOR.split(_REMARK.sub("", text)))):
        if found and (lines := _MORE_LINES.match(piece)) and length_of(_citation(piece, length_of).path) is None:
            found.append(_with_lines(found[-1].path, lines))
        else:
            found.append(_citation(piece, length_of))
    return found


def citation_problems(location: str, length_of: LengthOf) -> Iterator[str]:
    """Why the location is not really there. Nothing, if all that it cites exists."""
    citations = citations_in(location, length_of)
    if not citations:
        yield "it names no file"
    for cited in citations:
        length = length_of(cited.path)
        if length is None:
            yield f"there is no such file as {cited.path}"
        elif cited.first is not None and not _is_within(cited.first, cited.last or cited.first, length):
            yield f"there is no such line; the file has {length}"


def _is_within(first: int, last: int, length: int) -> bool:
    """A range may end one line late, because some tools number the empty line after the last line break."""
    return 1 <= first <= length and first <= last <= length + 1


def _citation(text: str, length_of: LengthOf) -> Citation:
    if length_of(text) is not None:
        return Citation(text)
    if found := _PATH_AND_LINES.match(text):
        return _with_lines(found["path"].strip(), found)
    return Citation(_AFTER_PATH.split(text)[0].strip())


def _with_lines(path: str, lines: re.Match[str]) -> Citation:
    return Citation(path, int(lines["first"]), int(lines["last"] or lines["first"]))
