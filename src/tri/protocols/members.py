"""Who takes part: the engines and models that roles are spread over."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tri.attempt.login import readiness
from tri.engines import BUILT_IN, engine_named, installed_engines
from tri.errors import Refusal
from tri.specs.settings import Settings
from tri.specs.task_keys import engine_name
from tri.text import one_line, some

_FAMILIES = ("opus", "sonnet", "haiku")
_DECORATION = re.compile(r"^.*/|^(\w+\.)*anthropic\.|(-v\d+:\d+|[-@]\d{8}|-\d{4}-\d\d-\d\d|-latest|\[\w+\])+$")


@dataclass(frozen=True)
class Member:
    engine: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.engine}:{self.model}" if self.model else self.engine

    def answered_as(self, model: str) -> bool:
        """Whether that is its model, allowing for a provider's prefix, a date, and an alias such as `opus`."""
        wanted, got = (_DECORATION.sub("", name.lower()) for name in (self.model or model, model))
        if self.engine == "claude" and wanted.isalpha():
            return wanted not in _FAMILIES or wanted in got.split("-")
        return wanted == got


@dataclass(frozen=True)
class Seat:
    role: str
    member: Member


class Roster(tuple[Member, ...]):
    def seat(self, number: int, role: str) -> Seat:
        """Neighbouring numbers get different members, if there are any. A role may be `title: its charter`."""
        return Seat(one_line(re.split("[:：]", role)[0], 60), self[number % len(self)])


def roster(flag: Sequence[str], settings: Settings, notices: list[str], *, check_logins: bool) -> Roster:
    """From `--engine`, else `members` or `engine` in tri.yaml, else every engine that can be used here."""
    typed = flag or settings.members or ([settings.engine] if settings.engine else [])
    names = typed or _usable(settings, notices, check_logins)
    return Roster(_member(name, settings, "--engine" if flag else "tri.yaml: members") for name in names)


def _usable(settings: Settings, notices: list[str], check_logins: bool) -> list[str]:
    installed = installed_engines(settings)
    if not check_logins or len(installed) < 2:
        return installed or list(BUILT_IN)[:1]  # preflight says how to install it
    logins = {name: readiness(name, settings) for name in installed}
    notices += [f"{name} is left out: {login.detail}" for name, login in logins.items() if not login.ok]
    return [name for name in installed if logins[name].ok] or installed


def _member(text: str, settings: Settings, source: str) -> Member:
    engine, _, model = (part.strip() for part in text.partition(":"))
    engine = engine_name(engine)
    if engine_named(engine, settings) is None:
        known = some({**BUILT_IN, **settings.engines}, 20)
        raise Refusal(f"{source}: unknown engine {engine!r}; write ENGINE or ENGINE:MODEL with one of {known}")
    return Member(engine, model or settings.for_engine(engine).model)
