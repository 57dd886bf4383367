"""Trinity specs: the id starts the file's name, and fields are bullets such as `- **依赖**: ← T1, T3`."""

import re

from tri.engines import BUILT_IN
from tri.specs import markdown
from tri.specs.keys import fold
from tri.specs.parsing import Fields
from tri.specs.task_keys import NOTHING, engine_name

_ID = re.compile(r"T\d++(?:\.\d++)*+[a-z]?(?=$|[-_ .：:—–]|[^\x00-\x7f])")
_LABELS = "依赖|依賴|引擎|预估|預估|depends[ _-]?on|dependencies|blocked[ _-]?by|engine|size"
_FIELD = re.compile(rf"\s*+(?:[-*+•]\s++)?[*_]*+({_LABELS})[*_]*+\s*+[:：][*_]*+(.*)", re.IGNORECASE)
_ANY_FIELD = re.compile(rf"(?:{_LABELS})[*_]*+\s*+[:：]", re.IGNORECASE)
_KEYS = {"引擎": "engine", "engine": "engine", "预估": "size", "預估": "size", "size": "size"}
_REMARK = re.compile(r"[(（][^()（）]*+[)）]")
_ITEM = re.compile(r"(\s*+)[-*+]\s++(.*)")


def task_id(stem: str) -> str | None:
    match = _ID.match(stem)
    return match[0] if match else None


def read_fields(body: str, first_line: int, named_so: bool) -> Fields:
    """The fields as task keys. In other files such a bullet may be part of the prompt, so less is taken from them."""
    fields = Fields()
    if not _ANY_FIELD.search(body):
        return fields
    lines = [(number, line) for number, line, counts in markdown.lines(body, first_line) if counts]
    for place, (number, line) in enumerate(lines):
        if not (match := _FIELD.match(line)):
            continue
        label, value = fold(match[1]), _REMARK.sub(" ", match[2]).replace("`", "").replace("*", "").strip()
        key = _KEYS.get(label, "depends_on")
        if key == "depends_on":
            ids = _ids(value) if match[2].strip() else _nested_ids(lines, place)
            certain = named_so or (label != "dependencies" and (line.lstrip()[0] in "-*+"))
            key = key if certain else "hints"
            fields.put(key, fields.get(key, []) + ids, fields.lines.get(key, number))
        elif key not in fields and (word := _word(key, value, named_so)):
            fields.put(key, word, number)
    return fields


def _word(key: str, value: str, named_so: bool) -> str | None:
    if key == "size":
        size = re.match(r"(?:X*([SML])|(small|medium|large))(?![a-z])", value, re.IGNORECASE)
        return (size[1] or size[2]) if size else value if named_so and value.isalpha() else None
    if value.lower() in NOTHING or value.lower() in ("default", "默认"):
        return None
    return value if named_so or engine_name(value) in BUILT_IN else None


def _ids(value: str) -> list[str]:
    value = re.sub("←|<-+|⬅\ufe0f?|[][]", " ", value).strip(" .。")
    if re.match(r"无|無|(?:none|nothing|n/a)\b", value, re.IGNORECASE) and not re.search(r"T\d", value):
        return []
    parts = (part.strip() for part in re.split(r"[,;，、；和与及]|\band\b", value))
    return [name for part in parts if part for name in _without_title(part)]


def _without_title(part: str) -> list[str]:
    """`T1 the schema` is T1. A range stays whole."""
    names = re.findall(r"(?<![A-Za-z0-9])T\d++(?:\.\d++)*+[a-z]?(?: ?(?:[-–—~～]|\.\.) ?T?\d++)?", part)
    return names or [part]


def _nested_ids(lines: list[tuple[int, str]], place: int) -> list[str]:
    indent = len(lines[place][1]) - len(lines[place][1].lstrip())
    ids: list[str] = []
    for _, line in lines[place + 1 : place + 200]:
        if not (item := _ITEM.match(line)) or len(item[1]) <= indent:
            break
        ids += _ids(_REMARK.sub(" ", item[2]).replace("`", "").replace("*", ""))
    return ids
