"""Keys that a spec states in its body, as Trinity's do: `- **依赖**: ← T1, T3`, or a Dependencies section."""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile

from tri.engines import BUILT_IN
from tri.specs import markdown
from tri.specs.agents import engine_name
from tri.specs.ids import is_sentence
from tri.specs.parsing import Fields
from tri.specs.values import NOTHING, fold

_FILE_ID = re.compile(r"T\d++(?:\.\d++)*+[a-z]?(?=$|[-_ .：:—–]|[^\x00-\x7f])")
_LABELS = "依赖|依賴|引擎|预估|預估|depends[ _-]?on|dependencies|blocked[ _-]?by|engine|size"
_FIELD = re.compile(rf"(\s*+)(?:[-*+•]\s++)?[*_]*+({_LABELS})[*_]*+\s*+[:：][*_]*+(.*)", re.IGNORECASE)
_ANY_FIELD = re.compile(rf"(?:{_LABELS})[*_]*+\s*+[:：]", re.IGNORECASE)
_KEYS = {"引擎": "engine", "engine": "engine", "预估": "size", "預估": "size", "size": "size"}
_REMARK = re.compile(r"[(（][^()（）]*+[)）]")
_SECTION = re.compile(r"(?im)^#{1,4} (?:Dependencies|Depends on|Blocked by)[^\w\n]*+$")
_OTHER_SENSE = re.compile(r"(?i)^#{1,2} |\b(?:(?:un)?block(?:s|ing)|enables|parallel|independent|none|on this)\b")
_NUMBER = r"\d++(?:\.\d++)*+"
# A line that starts by naming tasks, as `- [ ] Task 3 (the schema)` does and `see issue #2` does not
_LEAD = re.compile(r"(?i)[^\w#]*+(?:x\] )?(?:\d++\. )?[*_]*+(?:depends on|requires|after|blocked by)?[*_: ]*+")
_REFERENCE = re.compile(rf"(?:(?i:tasks?|story|issue) #?|#)({_NUMBER})\b|([A-Za-z]{{1,8}}-{_NUMBER}|T\d++)\b")


def task_id(stem: str) -> str | None:
    match = _FILE_ID.match(stem)
    return match[0] if match else None


def read_fields(body: str, first_line: int, is_trinity: bool) -> Fields:
    """The body's fields as task keys, and under `hints` the dependencies that are only likely.

    In a file that is not Trinity's, `- Size: small` may describe a button, so only its header gives a size or engine.
    """
    fields = Fields()
    lines = list(markdown.prose_lines(body, first_line)) if _ANY_FIELD.search(body) else []
    for place, (number, line) in enumerate(lines):
        if not (match := _FIELD.match(line)):
            continue
        label = fold(match[2])
        if key := _KEYS.get(label):
            counts = key not in fields and (is_trinity or label in markdown.header(body))
            if counts and (word := _word(key, _plain(match[3]), is_trinity)):
                fields.put(key, word, number)
            continue
        items = (re.match(rf"{match[1]}\s++[-*+]\s++(.*)", text) for _, text in lines[place + 1 : place + 200])
        values = [match[3]] if match[3].strip() else [item[1] for item in takewhile(bool, items) if item]
        is_certain = is_trinity or (label != "dependencies" and line.lstrip()[0] in "-*+")
        if is_certain:
            fields.put("depends_on", fields.get("depends_on", []), fields.lines.get("depends_on", number))
        for name in (name for value in values for name in _ids(_plain(value))):
            fields.setdefault("depends_on" if is_certain and not is_sentence(name) else "hints", []).append(name)
    return fields


def section_hints(body: str) -> Iterator[str]:
    """The tasks that start the lines of a Dependencies section, up to a word such as `Blocks` that turns the sense."""
    lines = (line for _, line in markdown.prose_lines(body)) if _SECTION.search(body) else ()
    section = list(dropwhile(lambda line: not _SECTION.match(line), lines))[1:]
    for line in takewhile(lambda line: not _OTHER_SENSE.search(line), section):
        if (lead := _LEAD.match(line)) and _REFERENCE.match(line, lead.end()):
            yield from (number or name for number, name in _REFERENCE.findall(_plain(line)))


def _plain(value: str) -> str:
    return _REMARK.sub(" ", value).replace("`", "").replace("*", "").strip()


def _word(key: str, value: str, is_trinity: bool) -> str | None:
    """A size or an engine. A Trinity file's wrong value is kept, so that it is reported."""
    if key == "size":
        if size := re.match(r"(?:X*([SML])|(small|medium|large))(?![a-z])", value, re.IGNORECASE):
            return size[1] or size[2]
        return value if is_trinity and value.isalpha() else None
    if value.lower() in (*NOTHING, "default", "默认"):
        return None
    return value if is_trinity or engine_name(value) in BUILT_IN else None


def _ids(value: str) -> Iterator[str]:
    """`T1 the schema` is T1, and `Task 2 being green` is 2. A range stays whole, and so does any other phrase."""
    value = re.sub("←|<-+|⬅\ufe0f?|[][]", " ", value).strip(" .。")
    if re.match(r"无|無|(?:none|nothing|n/a)\b", value, re.IGNORECASE) and not re.search(r"T\d", value):
        return
    for part in filter(None, map(str.strip, re.split(r"[,;，、；和与及]|\band\b", value))):
        if names := re.findall(rf"(?<![A-Za-z0-9])T{_NUMBER}[a-z]?(?: ?(?:[-–—~～]|\.\.) ?T?\d++)?", part):
            yield from names
        elif (reference := _REFERENCE.match(part)) and re.match(r":|\s(?!(?:to|through|-) )", part[reference.end() :]):
            yield reference[1] or reference[2]
        else:
            yield re.sub(r"(?i)^story ", "", part)
