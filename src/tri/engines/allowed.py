"""Which shell commands a builder may run, for the CLIs that take a list of them."""

import re
from collections.abc import Iterator

from tri.engines.base import Launch


def allowed_commands(launch: Launch) -> Iterator[tuple[str, bool]]:
    """Each command, and whether arguments may be added to it.

    The CLIs judge each part of a compound command by itself. Such a part takes no arguments: it may be a bare `sh`.
    """
    for command in (*launch.allow, *launch.checks):
        parts = [part.strip() for part in re.split(r"&&|\|\||[;|\n]", command) if part.strip()]
        if len(parts) > 1:
            yield from ((part, False) for part in parts)
        yield command, len(parts) == 1
