"""`Frozen` acts as a frozen dataclass does."""

import pickle
from dataclasses import asdict, field, replace

import pytest
from pydantic import TypeAdapter

from tri.frozen import Frozen


class Point(Frozen):
    x: int
    y: int = 0


class Tagged(Point):
    tags: list[str] = field(default_factory=list)


def test_it_is_a_value_to_python_and_to_pydantic():
    assert Point(1) == Point(y=0, x=1) != Tagged(1)
    assert len({Point(1), Point(1), Point(2)}) == 2
    assert Tagged(1).tags is not Tagged(1).tags
    tagged = replace(Tagged(1, 2), tags=["a"])
    assert (repr(tagged), asdict(tagged)) == ("Tagged(x=1, y=2, tags=['a'])", {"x": 1, "y": 2, "tags": ["a"]})
    assert TypeAdapter(Tagged).dump_json(tagged) == b'{"x":1,"y":2,"tags":["a"]}'
    assert TypeAdapter(Tagged).validate_json('{"x": 1}') == Tagged(1)
    assert pickle.loads(pickle.dumps(tagged)) == tagged


def test_it_takes_only_its_fields_and_never_changes():
    for args, named in (((), {}), ((1, 2, 3), {}), ((1,), {"z": 1}), ((), {"z": 1})):
        with pytest.raises(TypeError):
            Point(*args, **named)
    with pytest.raises(AttributeError):
        Point(1).x = 2
