"""Filling in prompts and reports. What users and members wrote stays text in both."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from markupsafe import Markup
from pydantic_core import to_jsonable_python

from tri.text import printable
from tri.units import format_count, plural

# Outside a code span: the start of a tag or of an image.
_ACTIVE = re.compile(r"(?P<code>(?<![`\\])(`+)(?!`)[^\n]+?(?<!`)\2(?!`))|\\.|(?P<sign><(?=[A-Za-z/!?])|!(?=\[))")
_BLOCK_START = re.compile(r"^(?=#+ |>|[*+-] |```|~~~|---|===)|^\d+(?=[.)] )")


def prompt(name: str, /, **facts: Any) -> str:
    return _environment("prompts").get_template(f"{name}.j2").render(facts).strip()


def document(name: str, /, **facts: Any) -> str:
    """Each value is escaped and put on one line, unless a filter or a macro has made Markdown of it."""
    return _environment("reports").get_template(f"{name}.j2").render(facts).strip() + "\n"


@cache
def _environment(folder: str) -> Environment:
    is_report = folder == "reports"
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name(folder)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=not is_report,
        autoescape=is_report,  # only so that macros give Markup: `_inline` does the escaping
        finalize=_inline if is_report else None,
    )
    environment.filters |= {"data": _data, "code": _code, "quote": _quote, "short": format_count, "of": plural}
    return environment


def _data(value: Any) -> str:
    """As JSON, in which no member's text can close the tag around it."""
    return json.dumps(to_jsonable_python(value), ensure_ascii=False, indent=1).replace("</", "<\\/")


@pass_context  # which keeps Jinja from escaping constants ahead of time, as HTML
def _inline(_: object, value: Any) -> Markup:
    if isinstance(value, Markup):
        return value
    line = _defused(" ".join(printable(str(value)).split()))
    return Markup(_BLOCK_START.sub(lambda start: f"{start[0]}\\", line))


def _defused(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"\\{found[0]}" if found["sign"] else found[0], text)


def _code(text: str) -> Markup:
    line = " ".join(printable(text.replace("\n", "\\n")).split())
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return Markup(f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`")


def _quote(text: str) -> Markup:
    """A member's own Markdown, in a quotation that its headings and open fences cannot leave."""
    lines, fence = [], ""
    for line in printable(text).strip().split("\n"):
        lines.append(f"> {line if fence else _defused(line)}".rstrip())
        if mark := re.match(r"(`{3,})[^`]*$|(~{3,})", line):
            signs = mark[1] or mark[2]
            fence = signs if not fence else "" if signs.startswith(fence) else fence
    return Markup("\n".join(lines))
