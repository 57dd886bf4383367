"""Repairing invalid YAML by quoting the values that people leave bare, as in `title: Fix: the parser`."""

import re
from collections.abc import Collection

import yaml

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_LINE = re.compile(r"(?P<lead> *+(?:- ++)*+)(?:(?P<key>[\w-]++)[ \t]*+:(?:[ \t]++|$))?(?P<value>.*)")
_LIST = re.compile(r"\[(?! [^,]*+$)(?P<items>(?:[^\[\]]|\[[^\[\]]*+\])*+)\](?:\s++#.*)?")
_ITEM = re.compile(r"""(?<!\s)\s*+((?:"[^"]*+"|'[^']*+'|\{[^{}]*+\}|[^,])++)""")
_CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}


def quote_invalid_values(text: str) -> str:
    """The same lines, with a value quoted wherever the parser rejects its line. Valid lines stay as they are."""
    anchors = set(re.findall(r"&([\w-]++)", text))
    lines = text.split("\n")
    value_column = None  # lines that are indented past this continue the value above
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip(" "))
        if not line.strip() or (value_column is not None and indent > value_column):
            continue
        match = _LINE.match(line)
        assert match
        value, value_column = match["value"].rstrip(), None
        if (match["key"] or "-" in match["lead"]) and not re.fullmatch(r"(&[\w-]+|#.*)?", value):
            value_column = len(match["lead"]) if match["key"] else indent
            if not _is_valid(line, anchors):
                lines[number] = line[: match.start("value")] + _repaired(value, anchors)
    return "\n".join(lines)


def has_open_quote(text: str) -> bool:
    return re.fullmatch(r"""(?:[^"'\\]|\\.|"(?:[^"\\]|\\.)*+"|'[^']*+')*+""", text, re.DOTALL) is None


def _is_valid(text: str, anchors: Collection[str]) -> bool:
    try:
        return all(event.anchor in anchors for event in yaml.parse(text, LOADER) if type(event) is yaml.AliasEvent)
    except yaml.YAMLError:
        return False


def _repaired(value: str, anchors: Collection[str]) -> str:
    if value[0] in _CLOSERS and _CLOSERS[value[0]] not in value[1:]:
        return value  # it may go on in the next line
    if listed := _LIST.fullmatch(value):
        items = (item.strip() for item in _ITEM.findall(listed["items"]))
        return "[" + ", ".join(item if _is_valid(f"[{item}]", anchors) else _quote(item) for item in items) + "]"
    if re.fullmatch(r'"[^"]*"', value):  # a backslash that is no YAML escape
        return _quote(value[1:-1])
    uncommented = re.split(r"[ \t]#\s", value, maxsplit=1)[0].rstrip()
    return _quote(value if has_open_quote(uncommented) else uncommented)


def _quote(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
