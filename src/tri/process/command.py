"""What to run, where, and why. `Job.start` is the one way to start it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path


class Purpose(Enum):
    """Why a command is run, which decides how far it is trusted."""

    BUILDER = auto()  # an engine's CLI
    TASK = auto()  # the `run` of a task that has no prompt
    SETUP = auto()  # installs dependencies
    CHECK = auto()  # a `verify` or `gate` command, or a git hook: it runs code that a builder wrote


@dataclass(frozen=True)
class Command:
    purpose: Purpose
    argv: Sequence[str]  # `shell.argv_for` makes one from a shell script
    cwd: Path
    env: Mapping[str, str]
    stdin: Path | None = None
