"""What to run, where, and why. `Job.start` is the one way to start it."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path

from tri.frozen import Frozen


class Purpose(Enum):
    """Why a command is run, which decides how far it is trusted."""

    BUILDER = auto()  # an engine's CLI
    TASK = auto()  # the `run` of a task that has no prompt
    SETUP = auto()  # installs dependencies
    CHECK = auto()  # a `verify` or `gate` command, or a git hook: it runs code that a builder wrote


class Command(Frozen):
    purpose: Purpose
    argv: Sequence[str]  # `shell.argv_for` makes one from a shell script
    cwd: Path
    env: Mapping[str, str]
    stdin: Path | None = None
