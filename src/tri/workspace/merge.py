"""Merging without a checkout, and telling whether a conflict was really resolved."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from tri.core.values import Conflict
from tri.text import some
from tri.workspace.git import literal
from tri.workspace.repo import Repo

_MARKER = r"^(<{7,}|>{7,}|\|{7,})( |$)|^={7}[[:space:]]?$"
_MOVED_ASIDE = re.compile(r"~[0-9a-f]{40,}$")  # git's name for a file that a folder is in the way of


@dataclass(frozen=True)
class Merged:
    tree: str
    conflicts: tuple[str, ...] = ()


def merge(repo: Repo, base: str, change: str, onto: str, *, descends: bool = False) -> Merged:
    """Apply `change`, a child of `base`, to `onto`. Say so if `onto` is known to descend from `base`."""
    if onto == base:
        return Merged(f"{change}^{{tree}}")
    if not descends:  # before git 2.40, the only way to choose the merge base
        onto = repo.commit(f"{onto}^{{tree}}", base)
    tree, *conflicts = repo.git.fields(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", onto, change, ok=(0, 1)
    )
    return Merged(tree, tuple(filter(None, conflicts)))


def why_unresolved(repo: Repo, conflict: Conflict, tree: str, kept: Collection[str]) -> str | None:
    """`kept` are the paths that the builder has called right as they stand."""
    paths = list(map(literal, conflict.paths))
    touched = repo.git.fields("diff-tree", "-r", "-z", "--name-only", conflict.tree, tree, "--", *paths)
    present = repo.git.fields("ls-tree", "-r", "-z", "--name-only", tree, "--", *paths)
    if aside := list(filter(_MOVED_ASIDE.search, present)):
        return f"{some(aside)} must be renamed or removed"
    if untouched := [path for path in present if path not in touched and path not in kept]:
        return f"left the conflict in {some(untouched)} untouched"
    # A file may have such lines of its own, as a heading's underline or in a text about git.
    ours, theirs, now = (_count_lines(repo, _MARKER, side, paths) for side in (*conflict.sides, tree))
    merged = _count_lines(repo, _MARKER, conflict.tree, paths)
    own = {path: min(ours.get(path, 0) + theirs.get(path, 0), max(0, merged.get(path, 0) - 3)) for path in now}
    if marked := [
        path for path, count in now.items() if count > max(own[path], ours.get(path, 0), theirs.get(path, 0))
    ]:
        return f"conflict markers remain in {some(marked)}"
    ours, theirs, now = (_count_lines(repo, ".", side, paths) for side in (*conflict.sides, tree))
    if destroyed := [path for path in ours if path in theirs and path not in now]:
        return f"emptied or deleted {some(destroyed)}, which both sides need"
    return None


def _count_lines(repo: Repo, pattern: str, tree: str, paths: list[str]) -> dict[str, int]:
    found = repo.git.run("grep", "-c", "-z", "-E", pattern, tree, "--", *paths, ok=(0, 1)).stdout
    rows = (line.rpartition("\0") for line in found.decode(errors="replace").split("\n")[:-1])
    return {name.removeprefix(f"{tree}:"): int(count) for name, _, count in rows if count.isdigit()}
