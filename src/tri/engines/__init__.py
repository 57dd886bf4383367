"""Builders' command lines in, normalised events out."""

import shutil

from tri.engines.base import Engine
from tri.engines.claude import Claude
from tri.engines.codex import Codex
from tri.engines.command import Command
from tri.specs.settings import Settings

BUILT_IN: dict[str, Engine] = {"codex": Codex(), "claude": Claude()}  # in order of preference


def engine_named(name: str, settings: Settings) -> Engine | None:
    """A built-in engine's `command` only says where its CLI is."""
    return BUILT_IN.get(name) or (Command() if settings.for_engine(name).command else None)


def program_of(name: str, settings: Settings) -> list[str]:
    return list(settings.for_engine(name).command or (name,))


def installed_engines(settings: Settings) -> list[str]:
    return [name for name in BUILT_IN if shutil.which(program_of(name, settings)[0])]


def default_engine(settings: Settings) -> str | None:
    return settings.engine or next(iter(installed_engines(settings)), None)
