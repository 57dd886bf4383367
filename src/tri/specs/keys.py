"""Matching keys as people type them to a model's fields, and saying by line what is wrong with their values."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from tri.specs.parsing import Fields
from tri.specs.problems import quoted

Report = Callable[[int, str], None]
Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "string_type": "should be one piece of text; put it in quotes",
    "tuple_type": "should be text or a list; write it like [a, b]",
    "bool_parsing": "is neither true nor false; write one of them",
    "bool_type": "is neither true nor false; write one of them",
    "int_parsing": "is not a whole number; write it like 3",
    "dict_type": "should hold keys; write them like {name: value}",
    "model_type": "should hold keys; write them like {name: value}",
    "missing": "is missing; add it",
}


@lru_cache(maxsize=1024)
def fold(key: str) -> str:
    """Keys ignore case, spaces, `-` and `_`."""
    return re.sub(r"[\s_-]", "", key).casefold()


def near_miss(key: str, names: Iterable[str]) -> str | None:
    """The name that the key is probably a typo of."""
    return _near_miss(fold(key), tuple(names))


@lru_cache(maxsize=1024)  # every spec of a plan tends to have the same unknown keys
def _near_miss(key: str, names: tuple[str, ...]) -> str | None:
    from difflib import get_close_matches

    similar = {fold(name): name for name in names if abs(len(fold(name)) - len(key)) <= 1}
    swapped = [name for name in similar if sorted(name) == sorted(key)]
    found = swapped or get_close_matches(key, similar, n=1, cutoff=0.8)
    return similar[found[0]] if found else None


def rename(fields: Fields, names: Mapping[str, str], report: Report) -> tuple[Fields, list[str]]:
    """The fields that have a value, under their proper names; and the unknown keys. `names` is by folded key."""
    proper, unknown = Fields(fields.line), []
    typed: dict[str, str] = {}
    for key, value in fields.items():
        if (name := names.get(fold(key))) is None:
            unknown.append(key)
        elif name in typed:
            first = typed[name]
            report(
                fields.line_of(key), f"{quoted(key)} repeats {quoted(first)} of line {fields.line_of(first)}; keep one"
            )
        else:
            typed[name] = key
            if value is not None:
                proper.put(name, value, fields.line_of(key))
    return proper, unknown


def validate(model: type[Model], fields: Fields, report: Report) -> Model | None:
    try:
        return model.model_validate(fields)
    except ValidationError as invalid:
        for error in invalid.errors(include_url=False):
            name = ".".join(part for part in error["loc"] if isinstance(part, str))
            report(_line(fields, error["loc"]), f"{name}: {_explain(error)}")
        return None


def _explain(error: Mapping[str, Any]) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    value = quoted(error["input"]) if isinstance(error["input"], str) else "the value"
    return f"{value} {_EXPECTED.get(error['type']) or error['msg'].removeprefix('Input ') + '; correct it'}"


def _line(fields: Fields, path: Iterable[int | str]) -> int:
    line, inner = fields.line, fields
    for key in path:
        if isinstance(inner, Fields) and isinstance(key, str) and key in inner:
            line, inner = inner.line_of(key), inner[key]
    return line
