"""Matching keys as people type them to a model's fields, and saying by line what is wrong with their values."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from pydantic import ValidationError

from tri.specs.parsing import Fields
from tri.specs.problems import quoted
from tri.specs.values import fold

Report = Callable[[int, str], None]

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


@lru_cache(maxsize=1024)  # every spec of a plan tends to have the same unknown keys
def near_miss(key: str, names: tuple[str, ...]) -> str | None:
    """The name that the key is probably a typo of."""
    from difflib import get_close_matches

    key = fold(key)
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
        elif (first := typed.setdefault(name, key)) != key:
            cause = f"{quoted(key)} repeats {quoted(first)} of line {fields.line_of(first)}; keep one"
            report(fields.line_of(key), cause)
        elif value is not None:
            proper.put(name, value, fields.line_of(key))
    return proper, unknown


def bad_values(invalid: ValidationError, fields: Fields) -> Iterator[tuple[str, int, str]]:
    """For each, the outermost key that it is under, its line, and what is wrong with it."""
    for error in invalid.errors(include_url=False):
        path = [key for key in error["loc"] if isinstance(key, str)]
        line, inner = fields.line, fields
        for key in path:
            if isinstance(inner, Fields) and key in inner:
                line, inner = inner.line_of(key), inner[key]
        value = quoted(error["input"]) if isinstance(error["input"], str) else "the value"
        expected = _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Input ") + "; correct it"
        cause = error["ctx"]["error"] if error["type"] == "value_error" else f"{value} {expected}"
        yield path[0], line, f"{'.'.join(path)}: {cause}"
