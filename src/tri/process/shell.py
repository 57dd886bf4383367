"""From a command as a user typed it to the script that means the same."""

import os
import re
import shutil
import subprocess
from functools import cache

# A plain POSIX shell rejects these, or, as with `&>`, takes them for something else that succeeds.
_BASH = re.compile(r"^#!.*\bbash\b|pipefail|\[\[ |(^|[;&|(]\s*)source |<\(|<<<|&>", re.MULTILINE)
_LOGGED = re.compile(r"[^|]\|\s*(tail|tee)\b")  # their exit code says nothing of the check


@cache
def as_check(script: str) -> str:
    """A script that fails if any of its top-level commands does, and not only the last."""
    if _LOGGED.search(script) and shell_for(piped := f"set -o pipefail\n{script}") == "bash":
        script = piped
    lines = script.strip("\n").split("\n")
    if len(lines) == 1:
        return script
    if "&&" not in script and "!" not in script:
        return f"set -e\n{script}"
    # `set -e` lets `a && b` and `! a` fail unnoticed, so each whole command is followed by one that it does notice.
    commands, unfinished, shell = [], [], shell_for(script)
    for line in lines:
        unfinished.append(line)
        if not line.endswith("\\") and _is_whole(command := "\n".join(unfinished), shell):
            commands += [command, "(exit $?)"]
            unfinished = []
    return "\n".join(["set -e", *commands, *unfinished])


def shell_for(script: str) -> str:
    """Bash only for what is written for it, as it starts more slowly."""
    return "bash" if _BASH.search(script) and shutil.which("bash") else "/bin/sh"


def _is_whole(command: str, shell: str) -> bool:
    """An open quote, block or here-document would swallow the closing bracket."""
    return subprocess.run([shell, "-n"], input=os.fsencode(f"(\n{command}\n)"), capture_output=True).returncode == 0
