"""YAML and JSON as plain data that remembers its lines. Numbers stay text, so `013` and `1.10` stay as typed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from tri.specs import limits
from tri.specs.files import read_text
from tri.specs.problems import Flaw, quoted
from tri.specs.values import fold
from tri.specs.yaml_quoting import LOADER, has_open_quote, quote_invalid_values

YAML = (".yaml", ".yml")
_NULLS = {"", "~", "null", "Null", "NULL"}
_TOO_DEEP = f"nested deeper than the limit of {limits.DEPTH} levels; flatten it"
_TOO_MANY = f"holds more than the limit of {limits.PIECES:,} values; split the plan"
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_SLIPS = (
    (r"^[]}]?```", "remove the Markdown code fence"),
    (r"^.?(?:<{7}|={7}|>{7})", "resolve the merge conflict"),
    (r"\A.?,\s*+[]}]", "remove the comma after the last item"),
    (r"\A.?/[/*]", "remove the comment"),
    (r"\xa0", "replace the no-break space with a plain one"),
    (r"^ *+\t", "indent with spaces, not tabs"),
)
_TEXT_KEYS = {"title", "name", "description", "prompt"}
_COMMAND_KEYS = {"run", "verify", "gate", "setup", "on_signal"}
_COMMENT = re.compile(r"[ \t]++(#.*)")
# `[ -f x ]`, `[[ x ]]` or `[ $n -gt 3 ]`, none of which holds a command if it is read as a list
_SHELL_TEST = re.compile(r"\[(?:\[ | ++(?:! ++)?+(?:-|\$[^,]* (?:[!=]?=|-(?:eq|ne|gt|ge|lt|le)) ))")
_ID_KEY = re.compile(r'(?<!\\)"id"\s*:')


class Fields(dict[str, Any]):
    """A mapping, with the line on which it starts and, from YAML, the line of each key."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: dict[str, int] = {}

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)

    def put(self, key: str, value: Any, line: int) -> None:
        self[key], self.lines[key] = value, line


def field(record: Any, *names: str) -> Any:
    """The value of the first of these keys that the record has. The names are given as `fold` makes them."""
    items = record.items() if isinstance(record, Fields) else ()
    found = {fold(key): value for key, value in items if value is not None}
    return next((found[name] for name in names if name in found), None)


def text_field(record: Any, *names: str) -> str:
    return value.strip() if isinstance(value := field(record, *names), str) else ""


def read_yaml(path: Path, limit: int = limits.SPEC_BYTES) -> Any:
    return parse_yaml(read_text(path, limit), limit=limit)


def parse_yaml(text: str, first_line: int = 1, limit: int = limits.SPEC_BYTES) -> Any:
    """Valid YAML is parsed as it stands. Invalid YAML gets a second try, with the offending values quoted."""
    with suppress(yaml.YAMLError):
        return _Builder(text, limit, first_line).document()
    try:
        return _Builder(quote_invalid_values(text), limit, first_line).document()
    except yaml.YAMLError as failure:
        raise _explain(failure, text, first_line) from None


def _explain(failure: yaml.YAMLError, text: str, first_line: int) -> Flaw:
    cause = getattr(failure, "problem", None) or getattr(failure, "reason", "unreadable")
    if "nesting depth" in str(cause):  # libyaml looks ahead, and may meet its own limit first
        return Flaw(_TOO_DEEP, first_line)
    mark = getattr(failure, "problem_mark", None)
    if mark and mark.line >= text.rstrip().count("\n") + 1:  # something was left open: show where it began
        mark = getattr(failure, "context_mark", None) or mark
    line = mark.line if mark else text.encode().count(b"\n", 0, getattr(failure, "position", 0))
    advice = _advice(text.split("\n", line + 1)[max(0, line - 1) : line + 1]) or "quote the value, or mend its indent"
    return Flaw(f"not valid YAML ({cause}); {advice}", first_line + line)


def _advice(lines: list[str]) -> str:
    """What to do about a common slip in the lines where a parser stopped."""
    near = "\n".join(line[:1000] for line in lines)
    return next((advice for slip, advice in _SLIPS if re.search(slip, near, re.MULTILINE)), "")


class _Builder:
    """Builds from the parser's events, which lets it stop at a limit, and see the text that each value came from."""

    def __init__(self, text: str, limit: int, first_line: int) -> None:
        self._next = LOADER(text).get_event
        self._text, self._limit, self._first_line = text, limit, first_line
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self._size = self._deepest = self._values = 0

    def document(self) -> Any:
        found = None
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if found is not None:
                    raise Flaw("a second YAML document; list the tasks under `tasks:`", self._line(event))
                found = value
        return found

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _value(self, event: Any, depth: int, key: str = "") -> Any:
        self._values += 1
        if self._values > limits.PIECES:
            raise Flaw(_TOO_MANY, self._line(event))
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._node(event, depth, key)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _node(self, event: Any, depth: int, key: str) -> Any:
        if type(event) is yaml.ScalarEvent:
            self._size += len(event.value) + 1
            return self._scalar(event, key)
        self._grow(1, depth + 1, event)
        is_mapping = type(event) is yaml.MappingStartEvent
        value, end = self._mapping(event, depth + 1) if is_mapping else self._list(event, depth + 1, key)
        if key in _COMMAND_KEYS or _has_bang(event) or value == {"item": None}:
            typed = self._typed(event, end)
            # `grep "a: b" file` is a mapping to YAML, with the key `grep "a`.
            is_command = any(" " in name for name in value) if is_mapping else _SHELL_TEST.match(typed)
            if "\n" not in typed and (is_command or _has_bang(event) or typed == "{item}"):
                return typed
        return value

    def _scalar(self, event: Any, key: str) -> str | None:
        """YAML takes a leading `!` for a tag, and a `#` after a space for a comment. Both may be part of the text."""
        value: str = event.value
        if "\0" in value:
            raise Flaw("holds a NUL character; remove it", self._line(event))
        if _has_bang(event):
            value = re.sub(r"\n\s*", " ", self._typed(event, event))
        elif event.style:
            return value
        if comment := _COMMENT.match(self._text, event.end_mark.index):
            is_id = comment[1][1:2].isdigit() and (not value or value.endswith(","))  # `depends_on: #12`
            is_word = key in _TEXT_KEYS and value and comment[1][1:2].strip()  # `title: Close #12`
            if is_id or is_word or (key in _COMMAND_KEYS and has_open_quote(value)):
                return (value + comment[0]).strip()
        return None if value in _NULLS else value

    def _typed(self, first: Any, last: Any) -> str:
        typed = self._text[first.start_mark.index : last.end_mark.index]
        return typed.removeprefix(f"&{first.anchor}").strip()

    def _list(self, start: Any, depth: int, key: str) -> tuple[Any, yaml.Event]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth, key))
            if len(items) > limits.TASKS:
                raise Flaw(f"a list of more than the limit of {limits.TASKS:,} tasks; split it", self._line(start))
        return items, event

    def _grow(self, size: int, depth: int, event: Any) -> None:
        self._size, self._deepest = self._size + size, max(self._deepest, depth)
        if depth > limits.DEPTH:
            raise Flaw(_TOO_DEEP, self._line(event))
        if self._size > self._limit:
            raise Flaw(f"aliases expand past {limits.size_limit(self._limit)}; use fewer", self._line(event))

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise yaml.MarkedYAMLError(problem=f"undefined alias *{event.anchor}", problem_mark=event.start_mark)
        value, size, height = self._anchors[event.anchor]
        self._grow(size, depth + height, event)
        return value

    def _mapping(self, start: Any, depth: int) -> tuple[Any, yaml.Event]:
        fields = Fields(self._line(start))
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, line = self._value(event, depth), self._line(event)
            if not isinstance(key, str):
                raise yaml.MarkedYAMLError(problem="a key that is not text", problem_mark=event.start_mark)
            if key in fields:
                raise Flaw(f"the key {quoted(key)} is repeated from line {fields.lines[key]}; keep one", line)
            fields.put(key, self._value(self._next(), depth, key.lower()), line)
        merged = fields.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, Fields):
                raise Flaw("`<<` takes a mapping; give it an alias of one", fields.line_of("<<"))
            fields.update({key: value for key, value in source.items() if key not in fields})
        return fields, event


def _has_bang(event: Any) -> bool:
    """Whether the value starts with a `!` that is not one of YAML's own tags, such as `!!str`."""
    return bool(event.tag) and event.tag.startswith("!")


def parse_json(text: str, first_line: int = 1) -> Any:
    """An object's line is the line of its `id`, or else its parent's."""
    if _marks(text) > limits.PIECES and _marks(_STRING.sub("", text)) > limits.PIECES:
        raise Flaw(_TOO_MANY, first_line)
    try:
        data = json.loads(text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        before, after = text[max(0, error.pos - 200) : error.pos].rstrip()[-1:], text[error.pos : error.pos + 20]
        advice = _advice([before + after]) if text.strip() else "the file is empty"
        raise Flaw(f"not valid JSON ({error.msg}); {advice or 'fix the file'}", first_line + error.lineno - 1) from None
    except RecursionError:
        raise Flaw(_TOO_DEEP, first_line) from None
    except Flaw as flaw:
        raise Flaw(str(flaw), first_line) from None
    _place(data, _id_lines(text, first_line), first_line, 1)
    return data


def parse_toml(text: str, first_line: int) -> Any:
    import tomllib

    try:
        as_yaml = json.dumps(tomllib.loads(text, parse_float=str), default=str, ensure_ascii=False)
    except (ValueError, RecursionError) as error:
        raise Flaw(f"not valid TOML ({error}); fix the front matter", first_line) from None
    return parse_yaml(as_yaml, first_line)


def _marks(text: str) -> int:
    """About how many values the JSON holds."""
    return text.count(",") + text.count("{") + text.count("[")


def _object(pairs: list[tuple[str, Any]]) -> Fields:
    fields = Fields()
    for key, value in pairs:
        if key in fields and fields[key] != value:
            owner = f" in {quoted(fields['id'])}" if "id" in fields else ""
            raise Flaw(f"the key {quoted(key)} is repeated{owner}; keep one")
        fields[key] = value
    return fields


def _id_lines(text: str, line: int) -> Iterator[int]:
    offset = 0
    for match in _ID_KEY.finditer(text):
        line += text.count("\n", offset, match.start())
        offset = match.start()
        yield line


def _place(data: Any, lines: Iterator[int], line: int, depth: int) -> None:
    """Gives each object its line, taking the next of `lines` at each `id`."""
    if depth > limits.DEPTH:
        raise Flaw(_TOO_DEEP, line)
    if isinstance(data, Fields):
        data.line = line
    for key, value in data.items() if isinstance(data, Fields) else enumerate(data if type(data) is list else ()):
        if key == "id":
            data.line = line = next(lines, line)
        if isinstance(value, list | Fields):
            _place(value, lines, line, depth + 1)
