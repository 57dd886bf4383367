"""The one shell that runs users' commands, and how to start it on a script."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

ONLY_WORDS = re.compile(r"[\w-]++[\w ./:=,@+-]*", re.ASCII)  # a program and its arguments, with no shell syntax
_LONGEST_ARGUMENT = 30_000  # characters; Linux takes 128 KB
# These are programs too, but the shell's own versions behave differently.
_BUILT_IN = {"command", "echo", "kill", "printf", "pwd", "test", "time"}


@cache
def shell() -> str:
    return shutil.which("bash") or "/bin/sh"


def other_interpreter(script: str) -> list[str]:
    """The command on a script's `#!` line, unless that is sh or bash."""
    words = script.partition("\n")[0].removeprefix("#!").split() if script.startswith("#!") else []
    return [] if {"sh", "bash"} & set(map(os.path.basename, words)) else words


def argv_for(script: str, file: Path) -> list[str]:
    """How to run a script. It is written to `file` if it is too long for an argument, or is not for the shell."""
    interpreter = other_interpreter(script)
    if interpreter or len(script) > _LONGEST_ARGUMENT:
        file.write_bytes(os.fsencode(script))
        return [*(interpreter or [shell()]), str(file)]
    if ONLY_WORDS.fullmatch(script) and _is_program(script.split()[0]):
        return script.split()  # a shell would add nothing but the time that it takes to start
    return [shell(), "-c", script]


@cache
def _is_program(word: str) -> bool:
    return word not in _BUILT_IN and "/" not in word and shutil.which(word) is not None
