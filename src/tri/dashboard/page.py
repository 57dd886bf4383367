"""The page: one document that holds its styles, its scripts and a run's data, and may load nothing else."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template

from tri.dashboard.timeline import Json

_STYLES = "theme", "page", "graph", "timeline", "panel"
# Joined in this order into one scope, since a page opened from a file cannot import modules.
_SCRIPTS = (
    "dom", "words", "store", "source", "actions", "header", "answer", "layout", "viewport",
    "timeline", "graph", "tasks", "tabs", "detail", "main",
)  # fmt: skip


def page(data: Json) -> str:
    return _shell().replace("@DATA@", json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"))


@cache
def _shell() -> str:
    library = f"/* {_asset('vendor/dagre.min.js.LEGAL.txt')} */\n{_asset('vendor/dagre.min.js')}"
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src {_hash(library)} {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    return Template(_asset("index.html")).substitute(policy=policy, style=style, library=library, script=script)


def _asset(name: str) -> str:
    return files("tri.dashboard").joinpath("assets", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
