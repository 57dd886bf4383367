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
from tri.units import format_count, format_duration, plural
from tri.views.wording import money

# Outside a code span: the start of a tag or an image, and what would be lost from `__init__.py` or `src/**/*.py`.
_SIGNS = r"<(?=[A-Za-z/!?])|!(?=\[)|(?<!\w)__|(?<=/)\*+|\*+(?=/|\.\w)"
_ACTIVE = re.compile(rf"(?P<code>(?<![`\\])(`+)(?!`)[^\n]+?(?<!`)\2(?!`))|\\.|(?P<signs>{_SIGNS})")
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
    environment.filters |= {"data": _data, "code": _code, "quote": _quote}
    environment.filters |= {"short": format_count, "of": plural, "lasting": format_duration, "money": money}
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
    return _ACTIVE.sub(lambda found: re.sub("(?=.)", r"\\", found[0]) if found["signs"] else found[0], text)


def _code(text: str) -> Markup:
    line = " ".join(printable(text.replace("\n", "\\n")).split())
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return Markup(f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`")


def _quote(text: str) -> Markup:
    """A member's own Markdown, in a quotation that its headings and open fences cannot leave."""
    from markdown_it import MarkdownIt

    lines = [f"> {line}".rstrip() for line in printable(text).strip().split("\n")]
    blocks = MarkdownIt(options_update={"html": False}).parse("\n".join(lines))
    code = {n for block in blocks if block.map and block.type in ("fence", "code_block") for n in range(*block.map)}
    return Markup("\n".join(line if n in code else _defused(line) for n, line in enumerate(lines)))
