"""Filling in the templates under prompts/ and reports/. What users and members wrote stays text in both."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from markupsafe import Markup
from pydantic_core import to_jsonable_python

from tri.protocols import markdown
from tri.units import format_count, format_duration, plural
from tri.views.wording import money

VERSION = 4  # of the prompts; raise it when one changes, so that a run of an older tri keeps its answers on a resume


def prompt(name: str, /, **facts: Any) -> str:
    return _environment("prompts").get_template(f"{name}.j2").render(facts).strip()


def document(name: str, /, **facts: Any) -> str:
    """Each value is put on one line as plain text, unless a filter or a macro has made Markdown of it."""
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
        autoescape=is_report,  # This only makes macros return Markup. `_as_text` is what guards the values.
        finalize=_as_text if is_report else None,
    )
    environment.filters |= {"data": _data, "code": markdown.code, "command": markdown.command, "quote": markdown.quote}
    environment.filters |= {"short": format_count, "of": plural, "lasting": format_duration, "money": money}
    return environment


def _data(value: Any) -> str:
    """As JSON, in which no member's text can close the tag around it."""
    return json.dumps(to_jsonable_python(value), ensure_ascii=False, indent=1).replace("</", "<\\/")


@pass_context  # Without a context, Jinja would escape constants ahead of time, as HTML.
def _as_text(_: object, value: Any) -> Markup:
    return value if isinstance(value, Markup) else markdown.inline(str(value))
