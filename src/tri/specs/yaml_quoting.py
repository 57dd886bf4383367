"""Quoting the values that people leave bare although YAML rejects or misreads them."""

import re

_LINE = re.compile(r"( *+(?:- ++)*+)(?:([\w-]++)[ \t]*+:(?:[ \t]++|$))?(.*)")
# Valid YAML that would silently lose text: `! grep x` (a tag), `#12` and `echo "a #b"` (comments), `[ -f x ]` (a list).
_TRAP = re.compile(r"[:-] ++(?:![ \t]|\[\[? ++[-!])|[ \t]#\S")
_QUOTED = re.compile(r"""(?:"(?:[^"\\]|\\["\\/ntr0abefvxuU ])*+"|'(?:[^']|'')*+')(?:\s++#.*)?""")
_LIST = re.compile(r"\[((?:[^\[\]{}]|\[[^\[\]]*+\]|(?<=\S)\{[^{}]*+\})*+)\](?:\s++#.*)?")
_ITEM = re.compile(r"""(?<!\s)\s*+("(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'|(?:[^,{]|\{[^{}]*+\}|\{)++)""")
_ANCHOR = re.compile(r"&([\w-]++)")
_TEXT_KEYS = {"title", "name", "description", "prompt"}
_COMMAND_KEYS = {"run", "verify", "gate", "setup"}


def has_trap(text: str) -> bool:
    return _TRAP.search(text) is not None


def mend(text: str) -> str:
    """The same lines, with such values quoted."""
    anchors = set(_ANCHOR.findall(text))
    lines = text.split("\n")
    value_column, list_key = None, ""
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip(" "))
        if not line.strip() or (value_column is not None and indent > value_column):
            continue  # the rest of a value that began above
        match = _LINE.match(line)
        assert match
        lead, key, value = match[1], match[2], match[3].rstrip()
        list_key = key.lower() if key else list_key
        if not (key or "-" in lead) or not value or re.fullmatch(r"&[\w-]+|#(?!\d).*", value):
            value_column = None
            continue
        value_column = len(lead) if key else indent
        lines[number] = line[: match.start(3)] + _mended(value, list_key, anchors)
    return "\n".join(lines)


def _mended(value: str, key: str, anchors: set[str]) -> str:
    if value[0] in "\"'":
        closed = value.count(value[0]) > 1 and not _QUOTED.fullmatch(value)
        return (
            _quote(value[1:-1] if value.count(value[0]) == 2 and value[-1] == value[0] else value) if closed else value
        )
    if value[0] == "[":
        return _mended_list(value, key, anchors)
    if value[0] == "{":
        return _quote(value) if value.startswith("{{") or (key in _COMMAND_KEYS and value.endswith("; }")) else value
    if value[0] in "|>&":
        return value
    bare = re.split(r"[ \t]#", value, maxsplit=1)[0]
    cuts_text = key in _TEXT_KEYS and re.search(r"[ \t]#\S", value)
    cuts_command = key in _COMMAND_KEYS and (bare.count('"') % 2 or bare.count("'") % 2)
    if cuts_text or cuts_command or value[0] == "#" or (bare.endswith(",") and bare != value):
        return _quote(value)
    return _quote(bare.rstrip()) if _needs_quotes(bare, anchors) else value


def _mended_list(value: str, key: str, anchors: set[str]) -> str:
    if key in _COMMAND_KEYS and re.match(r"\[\[? +[-!]", value):
        return _quote(value)
    if match := _LIST.fullmatch(value):
        items = (item.strip() for item in _ITEM.findall(match[1]))
        return f"[{', '.join(_mended_item(item, anchors) for item in items)}]"
    whole = value.count("[") == value.count("]") and not value.endswith("]")
    return _quote(value) if whole and key in _TEXT_KEYS | _COMMAND_KEYS else value


def _mended_item(item: str, anchors: set[str]) -> str:
    structured = item[0] in "\"'[{" or (item[0] == "*" and item[1:] in anchors)
    return item if structured else _quote(item)


def _needs_quotes(value: str, anchors: set[str]) -> bool:
    if value[0] == "*":
        return value[1:].strip() not in anchors
    return value[0] in "@`%" or value == "-" or value.startswith("! ") or ": " in value or value.endswith(":")


def _quote(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
