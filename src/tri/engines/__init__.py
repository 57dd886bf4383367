"""The table of engines. An engine turns a task into a command line, and reads what that command prints.

The readers of task files need the engines' names, so this module imports an engine only when it is asked for.
"""

import shutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tri.engines.base import Engine
    from tri.specs.settings import Settings


class Row(NamedTuple):
    implementation: str  # a subclass of `Engine`, as module:class
    spellings: tuple[str, ...] = ()  # what else people call it


# In order of preference. The name is also that of the engine's program.
BUILT_IN = {
    "codex": Row("tri.engines.codex:Codex", spellings=("Codex CLI",)),
    "claude": Row("tri.engines.claude:Claude", spellings=("Claude Code",)),
    "gemini": Row("tri.engines.gemini:Gemini", spellings=("Gemini CLI",)),
    "opencode": Row("tri.engines.opencode:Opencode"),
}


@cache
def _load(implementation: str) -> "Engine":
    module, name = implementation.split(":")
    engine: Engine = getattr(import_module(module), name)()
    return engine


def built_in(kind: str) -> "Engine":
    return _load(BUILT_IN[kind].implementation)


def built_in_engines() -> dict[str, "Engine"]:
    return {kind: built_in(kind) for kind in BUILT_IN}


def kind_of(name: str, settings: "Settings") -> str | None:
    """The built-in engine that this name stands for. None for a user's own `command` engine, or an unknown name."""
    own = settings.for_engine(name)
    if own.kind:
        return own.kind
    if name in BUILT_IN and (not own.command or built_in(name).command_is_its_path):
        return name
    return None


def engine_named(name: str, settings: "Settings") -> "Engine | None":
    if kind := kind_of(name, settings):
        return built_in(kind)
    return _load("tri.engines.base:CommandEngine") if settings.for_engine(name).command else None


def engine_names(settings: "Settings") -> list[str]:
    """The built-in engines, then those that tri.yaml adds."""
    return list(dict.fromkeys([*BUILT_IN, *settings.engines]))


def program_of(name: str, settings: "Settings") -> list[str]:
    own = settings.for_engine(name)
    return list(own.command) or [own.kind or name]


def installed_engines(settings: "Settings") -> list[str]:
    return [name for name in BUILT_IN if kind_of(name, settings) and shutil.which(program_of(name, settings)[0])]


def default_engine(settings: "Settings") -> str | None:
    return settings.engine or next(iter(installed_engines(settings)), None)
