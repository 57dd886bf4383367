"""A diff and other people's text, made fit to show in a prompt."""

import re
from collections.abc import Collection

from tri.text import clip, printable
from tri.workspace.git import Git, literal

DIFF_BYTES = 120_000
CONTEXT_LINES = 6  # around each change
_SMALLEST_SHARE = 300  # bytes of a file's diff, below which only its name is worth showing
_LIST_BYTES = 20_000


def tagged(tag: str, text: str) -> str:
    """The text between two tags that nothing in it can close."""
    safe = re.sub(rf"(?i)</(?=\s*{tag})", r"<\\/", printable(text).strip("\n"))
    return f"<{tag}>\n{safe}\n</{tag}>"


def diff_exhibit(git: Git, base: str, commit: str, *, first: Collection[str] = (), only: Collection[str] = ()) -> str:
    """The files that changed, then their diffs, in a bounded size.

    The paths in `first` get their room before the others, so that a flood of changes cannot push them out of sight.
    """
    compare = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv")
    ends = (base, commit, "--", *map(literal, only))
    names = git(*compare, "--numstat", *ends)
    if not names:
        return "No change."
    whole = git(*compare, "--patch", f"--unified={CONTEXT_LINES}", *ends)
    patches = re.split(r"(?m)^(?=diff --git )", f"{whole}\n")[1:]
    headers = [f" {side}/{path}" for path in first for side in "ab"]
    urgent = [patch for patch in patches if any(header in patch.partition("\n")[0] for header in headers)]
    shown = _fitted(urgent, DIFF_BYTES * 3 // 4)
    others = [patch for patch in patches if patch not in urgent]
    shown += _fitted(others, DIFF_BYTES - sum(map(len, shown)))
    return f"Lines added, lines removed, file:\n{clip(names, _LIST_BYTES)}\n\n{''.join(shown)}"


def _fitted(patches: list[str], room: int) -> list[str]:
    """Small patches stay whole, and the large ones share the room that is left."""
    share = room
    for position, size in enumerate(sorted(len(patch) for patch in patches)):
        share = room // (len(patches) - position)
        if size > share:
            break
        room -= size
    if share < _SMALLEST_SHARE:
        shown = _fitted(patches[: len(patches) // 2], room) if len(patches) > 1 else []
        return [*shown, f"[The diffs of {len(patches) - len(patches) // 2} more files are left out. Read the files.]\n"]
    cut = "\n[The rest of this file's diff is left out. Read the file.]\n"
    return [patch if len(patch) <= share else patch[:share] + cut for patch in patches]
