"""What to run, and where. `Job.start` is the one way to start it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tri.frozen import Frozen


class Command(Frozen):
    argv: Sequence[str]  # `shell.argv_for` makes one from a shell script
    cwd: Path
    env: Mapping[str, str]
    stdin: Path | None = None
    has_own_stderr: bool = False  # a builder's goes to a file of its own, because its stdout is parsed
