"""Structured answers from agents: the schema that asks for one, and reading one out of a reply."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Score = Literal[1, 2, 3, 4, 5]
Choices = Mapping[str, Sequence[str | int]]  # by a field's name, the only values that it may have in one answer

# The providers' strict modes take only these keywords. Bounds are stated in words instead, and tri checks them itself.
_KEYWORDS = ("type", "description", "enum", "additionalProperties")
_BOUNDS = {"minItems": "At least", "maxItems": "At most", "minimum": "At least", "maximum": "At most"}
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_OBJECTS = 200  # looked at in one reply, so that a reply full of braces is read in linear time


class Answer(BaseModel):
    """The schema requires every field, as strict modes demand. A default only forgives a reply that omits one."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    def problems(self) -> Iterator[str]:
        """The rules that this answer breaks by itself, whatever was asked."""
        return iter(())

    def parts(self) -> Iterator["Answer"]:
        """This answer, and every model nested in it."""
        yield self
        for _, value in self:
            for inner in _as_list(value):
                if isinstance(inner, Answer):
                    yield from inner.parts()


A = TypeVar("A", bound=Answer)


class Invalid(Exception):
    """An answer breaks a rule, and goes back to the agent that gave it."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(dict.fromkeys(problems))


def schema_of(shape: type[Answer], choices: Choices) -> dict[str, Any]:
    whole = shape.model_json_schema()

    def strict(node: dict[str, Any], allowed: Sequence[str | int] = ()) -> dict[str, Any]:
        if "$ref" in node:  # A reference is inlined, because Codex takes no description beside one.
            node = whole["$defs"][node["$ref"].rpartition("/")[2]] | node
        kept = {key: node[key] for key in _KEYWORDS if key in node}
        if bounds := [f"{words} {node[key]}." for key, words in _BOUNDS.items() if key in node]:
            kept["description"] = " ".join([kept.get("description", ""), *bounds]).strip()
        if "properties" in node:
            kept["required"] = list(node["properties"])
            kept["properties"] = {key: strict(inner, choices.get(key, ())) for key, inner in node["properties"].items()}
        elif "items" in node:
            kept["items"] = strict(node["items"], allowed)
        elif "anyOf" in node:
            kept["anyOf"] = [strict(inner, allowed) for inner in node["anyOf"]]
        elif allowed and node["type"] != "null":
            kept["enum"] = list(allowed)
        return kept

    return strict(whole)


def parse(message: str, shape: type[A], choices: Choices) -> A:
    """Read the last JSON object in the message that has the shape. Prose and fences around it are ignored."""
    faults: dict[str, list[str]] = {}
    for text in reversed(list(_objects_in(message))):
        try:
            answer = shape.model_validate_json(text)
        except ValidationError as error:
            faults[text] = list(faults_in(error))
            continue
        if problems := list(_values_not_allowed(answer, choices)):
            raise Invalid(problems)
        return answer
    if not faults:
        raise Invalid(["the answer is not a JSON object"])
    raise Invalid(faults[max(faults, key=len)])  # The longest object is the one that was meant as the answer.


def faults_in(error: ValidationError) -> Iterator[str]:
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"])) or "the answer"
        yield f"{field}: {fault['msg']}"


def each_once(what: str, given: Iterable[object], wanted: Collection[object] = ()) -> Iterator[str]:
    """A problem for each item that is wanted but missing, and for each that is given more than once."""
    counts = Counter(given)
    yield from (f"{what} {item} is missing" for item in wanted if item not in counts)
    yield from (f"{what} {item} appears {count} times" for item, count in counts.items() if count > 1)


def _objects_in(message: str) -> Iterator[str]:
    """The text of each outermost JSON object. A broken one is given up to its fault, so that the fault can be named."""
    decoder = json.JSONDecoder(strict=False)  # Models sometimes leave a real line break inside a string.
    position = 0
    for _ in range(_MOST_OBJECTS):
        if not (found := _OBJECT_START.search(message, position)):
            return
        try:
            value, position = decoder.raw_decode(message, found.start())
            yield json.dumps(value)
        except json.JSONDecodeError as error:
            position = found.start() + 1
            yield message[found.start() : error.pos + 1]
        except (RecursionError, ValueError):  # It is nested too deeply, or holds a number too long to read.
            return


def _values_not_allowed(answer: Answer, choices: Choices) -> Iterator[str]:
    for part in answer.parts():
        for name, value in part:
            if name not in choices:
                continue
            for item in _as_list(value):
                if item is not None and item not in choices[name]:
                    allowed = ", ".join(map(str, choices[name])) or "none here"
                    yield f"{name}: {item} is not allowed (allowed: {allowed})"


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
