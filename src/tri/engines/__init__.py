"""Builders' command lines in, normalised events out."""

from tri.engines.base import Engine
from tri.engines.claude import Claude
from tri.engines.codex import Codex
from tri.engines.command import Command
from tri.specs.settings import Settings

CLAUDE, CODEX = Claude(), Codex()
BUILT_IN: dict[str, Engine] = {"codex": CODEX, "claude": CLAUDE}  # in order of preference


def engine_named(name: str, settings: Settings) -> Engine | None:
    """A built-in engine's `command` only says where its CLI is."""
    return BUILT_IN.get(name) or (Command() if settings.for_engine(name).command else None)
