"""The forms in which people type the values of keys, in task files and in `tri.yaml`."""

import re
import shlex
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tri.specs.globs import checked_folder, checked_glob
from tri.specs.model import ReviewMode, Size
from tri.units import parse_duration, parse_percent

NOTHING = {"", "none", "n/a", "na", "nil", "null", "nothing", "-", "—", "–", "无", "(none)", "[]"}


@lru_cache(maxsize=1024)
def fold(key: str) -> str:
    """Keys ignore case, spaces, `-` and `_`."""
    return re.sub(r"[\s_-]", "", key).casefold()


def _items(value: Any, separator: str) -> list[Any]:
    if isinstance(value, str):
        value = [] if value.strip().lower().rstrip(".") in NOTHING else re.split(separator, value)
    items = value if isinstance(value, list | tuple) else [value]
    return [item.strip() if isinstance(item, str) else item for item in items if item is not None and item != ""]


def id_list(value: Any) -> list[Any]:
    """`[a, b]`, `a, b`, `a` or `none`. A `none` inside a list is left for the graph, where it may be an id."""
    return list(map(_bare_id, _items(value, r"[,;，、；\n]")))


def _bare_id(item: Any) -> Any:
    """The id in `{id: a}`, or in a wiki link that YAML took for a list."""
    while isinstance(item, list) and len(item) == 1:
        item = item[0]
    return item.get("id", item) if isinstance(item, dict) else item


def _path_list(value: Any) -> list[Any]:
    return _items(value, r"\n|,(?![^{},]{0,80}+(?:,[^{},]{0,80}+){0,20}+\})")  # the commas of `{a,b}` divide nothing


def _checks(value: Any) -> list[Any]:
    return [_step(item) for item in value if item] if isinstance(value, list) else _items(value, "(?!)")


def _step(item: Any) -> Any:
    """taskmd writes a check as `{type: bash, run: ..., dir: ...}`."""
    if not isinstance(item, dict) or not isinstance(command := item.get("run") or item.get("command"), str):
        return item
    return f"cd -- {shlex.quote(str(item['dir']))} || exit\n{command}" if item.get("dir") else command


def _command(text: str) -> str:
    if not text.strip():
        raise ValueError("the command is empty; write one or remove the key")
    return text


def _texts(value: Any) -> Any:
    return () if value == "none" else (value,) if isinstance(value, str) else value


def _words(value: Any) -> Any:
    try:
        return shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"{str(error).lower()}; write it as a list, like [my-agent, --yes]") from None


def _spelled(**spellings: str) -> BeforeValidator:
    """Takes each of these values in any case, or one of its other spellings."""
    meanings = {word: value for value, others in spellings.items() for word in (fold(value), *others.split())}
    return BeforeValidator(lambda typed: meanings.get(fold(str(typed)), typed))


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]
Names = Annotated[tuple[str, ...], BeforeValidator(id_list)]
Paths = Annotated[tuple[str, ...], BeforeValidator(_path_list)]
Globs = Annotated[tuple[Annotated[str, AfterValidator(checked_glob)], ...], BeforeValidator(_path_list)]
Folder = Annotated[str, AfterValidator(checked_folder)]
Command = Annotated[str, AfterValidator(_command)]
Checks = Annotated[tuple[Command, ...], BeforeValidator(_checks)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Percent = Annotated[float, BeforeValidator(lambda value: parse_percent(str(value)))]
Seconds = Annotated[
    float, BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value), Field(gt=0)
]
Review = Annotated[ReviewMode, _spelled(auto="", all="true on always", off="false never")]
SizeWord = Annotated[Size, _spelled(S="small", M="medium", L="large")]
Approval = Annotated[Literal["required", "none"], _spelled(required="true yes", none="false no")]
