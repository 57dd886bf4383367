"""Who takes part: the engines and models that roles are spread over."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tri.attempt.login import readiness
from tri.core.task import Task
from tri.engines import BUILT_IN, built_in, engine_named, engine_names, installed_engines, kind_of
from tri.engines.base import bare_model
from tri.errors import Refusal
from tri.specs.agents import Agent
from tri.specs.settings import Settings
from tri.text import one_line, some


@dataclass(frozen=True)
class Member:
    engine: str
    model: str | None = None
    kind: str | None = field(default=None, compare=False)  # the built-in engine that `engine` stands for

    def __str__(self) -> str:
        return f"{self.engine}:{self.model}" if self.model else self.engine

    def answered_as(self, model: str) -> bool:
        """Whether that is its model, allowing for a provider's prefix, a date, and the engine's aliases."""
        if self.model is None:
            return True
        kind = self.kind or self.engine
        if kind in BUILT_IN:
            return built_in(kind).is_model(self.model, model)
        return bare_model(self.model) == bare_model(model)


@dataclass(frozen=True)
class Seat:
    """A role, and the member who plays it."""

    charter: str  # the role's title, and after a colon what it does
    member: Member

    @property
    def role(self) -> str:
        return one_line(re.split("[:：]", self.charter)[0], 60)


class Roster(tuple[Member, ...]):
    def seat(self, number: int, charter: str) -> Seat:
        """Members take the seats in turn, so that neighbours differ."""
        return Seat(charter, self[number % len(self)])


def answered_by(task: Task) -> str:
    """The engine that really took a question, with its model if it said which."""
    if not task.attempts:
        return str(Member(task.engine, task.spec.model))
    return str(Member(task.attempt.engine, task.attempt.progress.model or task.spec.model))


def roster(flag: Sequence[str], settings: Settings, notices: list[str] | None) -> Roster:
    """From `--engine`, else `members` or `engine` in tri.yaml, else every engine that can be used here."""
    typed = flag or settings.members or ([settings.engine] if settings.engine else [])
    names = typed or _usable(settings, notices)
    return Roster(_member(name, settings, "--engine" if flag else "tri.yaml: members") for name in names)


def _usable(settings: Settings, notices: list[str] | None) -> list[str]:
    installed = installed_engines(settings)
    if notices is None or len(installed) < 2:
        return installed or list(BUILT_IN)[:1]  # With none installed, preflight says how to get this one.
    logins = {name: readiness(name, settings) for name in installed}
    notices += [f"{name} is left out: {login.detail}" for name, login in logins.items() if not login.ok]
    return [name for name in installed if logins[name].ok] or installed


def _member(text: str, settings: Settings, source: str) -> Member:
    engine, model = Agent.parse(text)
    if engine_named(engine, settings) is None:
        known = some(engine_names(settings), 20)
        raise Refusal(f"{source}: unknown engine {engine!r}; write ENGINE or ENGINE:MODEL with one of {known}")
    return Member(engine, model or settings.for_engine(engine).model, kind_of(engine, settings))
