"""Picking out the part of a command's output that explains its failure."""

import re
from collections import deque
from pathlib import Path

from tri.process.hidden_failures import NOTE
from tri.tail import Tail, size_of
from tri.text import clip, printable

LONGEST_READ = 8 << 20
_TROUBLE = re.compile(rb"(?i)error|fail|fatal|panic|exception|traceback|assert|not ok|expected")
# What a task runner, or tri, adds after the command that failed.
_EPILOGUES = (
    r"npm (error|ERR!)|ELIFECYCLE|error Command failed|info Visit |Node\.js v",
    r"make(\[\d+\])?: ",
    r"\[ERROR\]\s*($|(-> )?\[Help |To see the |Re-run Maven|For more information|After correcting|mvn <|See |Please )",
    NOTE,
)
_EPILOGUE = re.compile(rf"\s*($|{'|'.join(_EPILOGUES)})")
_TROUBLE_LINES, _AFTER_TROUBLE, _LAST_LINES, _WIDTH = 40, 3, 50, 240


def gist(output: str) -> str:
    """The last line that the failed command itself wrote."""
    lines = output.partition("\n* Try:\n")[0].splitlines() or [""]  # Gradle's advice follows that line
    return next((line for line in reversed(lines) if not _EPILOGUE.match(line)), lines[-1])


def excerpt(log: Path) -> str:
    """The first lines that speak of trouble, with what follows them, and the end."""
    tail = Tail(log)
    tail.offset = max(0, size_of(log) - LONGEST_READ)
    last: deque[tuple[int, bytes]] = deque(maxlen=_LAST_LINES)
    kept: dict[int, bytes] = {}  # by line number
    wanted_until = number = -1
    for number, whole in enumerate(tail.lines()):
        line = whole[: 2 * _WIDTH]
        last.append((number, line))
        if len(kept) < _TROUBLE_LINES:
            if _TROUBLE.search(line, 0, _WIDTH):
                wanted_until = number + _AFTER_TROUBLE
            if number <= wanted_until:
                kept[number] = line
    kept.update(last)
    kept[number + 1] = tail.unterminated()[: 2 * _WIDTH]
    shown, expected = [], 0
    for number, line in sorted(kept.items()):
        if number > expected:
            shown.append(f"[{number - expected} lines left out]")
        shown.append(clip(printable(line.decode(errors="replace")), _WIDTH))
        expected = number + 1
    return "\n".join(shown).strip()
