"""An engine with a model, which users write as `engine` or `engine:model`."""

from typing import NamedTuple

from tri.engines import BUILT_IN
from tri.specs.values import fold


def engine_name(text: str) -> str:
    """The built-in engines in any spelling; other names as typed."""
    return next((name for name, row in BUILT_IN.items() if fold(text) in map(fold, (name, *row.spellings))), text)


class Agent(NamedTuple):
    engine: str
    model: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Agent":
        engine, _, model = text.partition(":")
        return cls(engine_name(engine.strip()), model.strip() or None)

    def __str__(self) -> str:
        return f"{self.engine}:{self.model}" if self.model else self.engine
