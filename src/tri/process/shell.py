"""From a command as a user typed it to the script that means the same."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

_LONGEST_ARGUMENT = 30_000  # characters; Linux takes 128 KB
_ONLY_WORDS = re.compile(r"[\w-]++[\w ./:=,@+-]*", re.ASCII)
# These are programs too, but the shell's own versions behave differently.
_BUILT_IN = {"command", "echo", "kill", "printf", "pwd", "test", "time"}
_LOGGED = re.compile(r"[^|]\|\s*(tail|tee)\b")  # their exit code says nothing of the check


@cache
def as_check(script: str) -> str:
    """A script that fails if any of its top-level commands does, and not only the last."""
    if _LOGGED.search(script) and shell().endswith("bash"):
        script = f"set -o pipefail\n{script}"
    lines = script.strip("\n").split("\n")
    if len(lines) == 1:
        return script
    if "&&" not in script and "!" not in script:
        return f"set -e\n{script}"
    # `set -e` lets `a && b` and `! a` fail unnoticed, so each whole command is followed by one that it does notice.
    commands, unfinished = [], []
    for line in lines:
        unfinished.append(line)
        if not line.endswith("\\") and _is_whole(command := "\n".join(unfinished)):
            commands += [command, "(exit $?)"]
            unfinished = []
    return "\n".join(["set -e", *commands, *unfinished])


@cache
def shell() -> str:
    """The one shell that runs every command."""
    return shutil.which("bash") or "/bin/sh"


def argv_for(script: str, overflow: Path) -> list[str]:
    """How to run a script. One that is too long for an argument is written to the file `overflow`."""
    if len(script) > _LONGEST_ARGUMENT:
        overflow.write_bytes(os.fsencode(script))
        return [shell(), str(overflow)]
    if _ONLY_WORDS.fullmatch(script) and _is_program(script.split()[0]):
        return script.split()  # a shell would add nothing but the time that it takes to start
    return [shell(), "-c", script]


@cache
def _is_program(word: str) -> bool:
    return word not in _BUILT_IN and "/" not in word and shutil.which(word) is not None


def _is_whole(command: str) -> bool:
    """An open quote, block or here-document would swallow the closing bracket."""
    return subprocess.run([shell(), "-n"], input=os.fsencode(f"(\n{command}\n)"), capture_output=True).returncode == 0
