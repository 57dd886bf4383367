"""Making a check of several lines fail if any of its commands does, and not only the last."""

import os
import subprocess
from functools import cache


@cache
def strict(script: str) -> str:
    """`set -e` lets `a && b` and `! a` fail unnoticed, so each whole command is followed by one that it does notice."""
    lines = script.strip("\n").split("\n")
    if len(lines) == 1:
        return script
    if "&&" not in script and "!" not in script:
        return f"set -e; {script}"
    commands, unfinished = [], []
    for line in lines:
        unfinished.append(line)
        if not line.endswith("\\") and _is_whole(command := "\n".join(unfinished)):
            commands += [command, "(exit $?)"]
            unfinished = []
    return "\n".join(["set -e", *commands, *unfinished])


def _is_whole(command: str) -> bool:
    """An open quote, block or here-document would swallow the closing bracket."""
    return subprocess.run(["/bin/sh", "-n"], input=os.fsencode(f"(\n{command}\n)"), capture_output=True).returncode == 0
