"""What members answer: models whose schemas both engines accept, and the reading of a reply."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Score = Literal[1, 2, 3, 4, 5]
Choices = Mapping[str, Sequence[str | int]]  # field name -> the only values that it may have in this answer

# The keywords that both providers' strict modes take. tri checks the bounds itself, and states them in words.
_KEYWORDS = ("type", "description", "enum", "required", "additionalProperties")
_BOUNDS = {"minItems": "At least", "maxItems": "At most", "minimum": "At least", "maximum": "At most"}


class Answer(BaseModel):
    """No field has a default, as a strict schema requires every one."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    def parts(self) -> Iterator["Answer"]:
        """This and every model inside it."""
        yield self
        for _, value in self:
            for inner in _listed(value):
                if isinstance(inner, Answer):
                    yield from inner.parts()


A = TypeVar("A", bound=Answer)


class Invalid(Exception):
    """An answer that goes back to its member."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(dict.fromkeys(problems))


def schema_of(shape: type[Answer], choices: Choices) -> dict[str, Any]:
    whole = shape.model_json_schema()

    def strict(node: dict[str, Any], allowed: Sequence[str | int] = ()) -> dict[str, Any]:
        if "$ref" in node:  # inlined, as Codex takes no description beside a reference
            node = whole["$defs"][node["$ref"].rpartition("/")[2]] | node
        kept = {key: node[key] for key in _KEYWORDS if key in node}
        if bounds := [f"{words} {node[key]}." for key, words in _BOUNDS.items() if key in node]:
            kept["description"] = " ".join([kept.get("description", ""), *bounds]).strip()
        if "properties" in node:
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
    """A fence or a sentence around the object is forgiven."""
    start, end = message.find("{"), message.rfind("}")
    if not 0 <= start < end:
        raise Invalid(["the answer is not a JSON object"])
    try:
        answer = shape.model_validate_json(message[start : end + 1])
    except ValidationError as error:
        raise Invalid(faults_in(error)) from None
    if problems := list(_outside(answer, choices)):
        raise Invalid(problems)
    return answer


def faults_in(error: ValidationError) -> Iterator[str]:
    return (f"{'.'.join(map(str, fault['loc'])) or 'the answer'}: {fault['msg']}" for fault in error.errors())


def each_once(what: str, given: Iterable[object], wanted: Collection[object] = ()) -> Iterator[str]:
    """What is given twice, and what is wanted but missing."""
    counts = Counter(given)
    yield from (f"{what} {item} is missing" for item in wanted if item not in counts)
    yield from (f"{what} {item} appears {count} times" for item, count in counts.items() if count > 1)


def _outside(answer: Answer, choices: Choices) -> Iterator[str]:
    for name, value in (field for part in answer.parts() for field in part if field[0] in choices):
        for item in _listed(value):
            if item is not None and item not in choices[name]:
                allowed = ", ".join(map(str, choices[name])) or "none here"
                yield f"{name}: {item} is not allowed (allowed: {allowed})"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
