"""The little that tri needs to know about Markdown."""

import re
from collections.abc import Iterator

from tri.specs import limits
from tri.specs.parsing import Fields, parse_toml, parse_yaml
from tri.specs.problems import Flaw

_OPENING = re.compile(r"\s*+---[ \t]*+\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*+$", re.MULTILINE)
_TOML = re.compile(r"\s*+\+{3}[ \t]*+\n((?:(?!\+{3}).*+\n)*+)\+{3}.*+\n?")
_BLOCK = re.compile(r"\s*+# .*+\s*+```ya?ml *+\n((?:(?!```).*+\n)*+)```")
_KEY = re.compile(r"""^[ \t]*+["']?\w[\w -]*+["']?[ \t]*+[:：=]""", re.MULTILINE)
_FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,}+)")
_HEADING = re.compile(r" {0,3}(#{1,6})\s++(\S.*)")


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
    fields = parse_yaml(head, limits.SPEC_BYTES, first_line)
    if fields is not None and not isinstance(fields, Fields):
        raise Flaw("the front matter holds no keys; write lines like `key: value`, with the space", first_line)
    return fields or Fields(first_line), text[closing.end() + 1 :], first_line + head.count("\n") + 1


def _other_front_matter(text: str) -> tuple[Fields | None, str, int]:
    """TOML between `+++` lines, or a block of YAML with an id and a status right under the title."""
    if toml := _TOML.match(text):
        first_line = text.count("\n", 0, toml.start(1)) + 1
        return parse_toml(toml[1], first_line), text[toml.end() :], toml[0].count("\n") + 1
    if (block := _BLOCK.match(text)) and all(re.search(f"(?m)^{key}:", block[1]) for key in ("id", "status")):
        fields = parse_yaml(block[1], limits.SPEC_BYTES, text.count("\n", 0, block.start(1)) + 1)
        if isinstance(fields, Fields):
            return fields, text, 1
    return None, text, 1


def lines(text: str, first_line: int = 1) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number, and whether it counts: code blocks and comments hold only examples."""
    fence, in_comment = "", False
    for number, line in enumerate(text.split("\n"), first_line):
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) and not line[mark.end() :].strip() else fence
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
        elif mark:
            fence = mark[1]
        else:
            yield number, line, True
            continue
        yield number, line, False


def heading(line: str) -> tuple[int, str] | None:
    match = _HEADING.match(line)
    return (len(match[1]), match[2].strip()) if match else None


def first_heading(text: str) -> str:
    return next((found[1] for _, line, counts in lines(text) if counts and (found := heading(line))), "")
