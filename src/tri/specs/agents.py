"""An engine with a model, which users write as `engine` or `engine:model`."""

from typing import NamedTuple

from tri.specs.task_keys import engine_name


class Agent(NamedTuple):
    engine: str
    model: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Agent":
        engine, _, model = text.partition(":")
        return cls(engine_name(engine.strip()), model.strip() or None)

    def __str__(self) -> str:
        return f"{self.engine}:{self.model}" if self.model else self.engine
