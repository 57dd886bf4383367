"""A conflict that a builder resolves: putting task ids on its markers, and telling whether it was really resolved."""

import re
from collections.abc import Collection

from tri.core.values import Conflict
from tri.text import one_line, some
from tri.workspace.git import literal
from tri.workspace.merge import Merged, read_files, write_files
from tri.workspace.repo import Repo

_MARKER = r"^(<{7,}|>{7,}|\|{7,})( |$)|^={7}[[:space:]]?$"
_MOVED_ASIDE = re.compile(r"~[0-9a-f]{40,}$")  # git's name for a file that a folder is in the way of


def labelled(repo: Repo, merged: Merged, onto_label: str, change_label: str) -> str:
    """The merged tree, with these words on its markers where git put the ids of two commits."""
    labels = [one_line(label, 100).encode(errors="replace") for label in (onto_label, change_label)]
    edited = {}
    for path, file in read_files(repo, merged.tree, merged.conflicts).items():
        text = file.text
        for marker, side, label in zip((b"<<<<<<< ", b">>>>>>> "), merged.sides, labels, strict=True):
            text = text.replace(marker + side.encode(), marker + label)
        if text != file.text:
            edited[path] = file._replace(text=text)
    return write_files(repo, merged.tree, edited)


def why_unresolved(repo: Repo, conflict: Conflict, tree: str, kept: Collection[str]) -> str | None:
    """`kept` are the paths that the builder has called right as they stand."""
    paths = list(map(literal, conflict.paths))
    touched = repo.git.fields("diff-tree", "-r", "-z", "--name-only", conflict.tree, tree, "--", *paths)
    present = repo.git.fields("ls-tree", "-r", "-z", "--name-only", tree, "--", *paths)
    if aside := list(filter(_MOVED_ASIDE.search, present)):
        return f"{some(aside)} must be renamed or removed"
    if untouched := [path for path in present if path not in touched and path not in kept]:
        return f"left the conflict in {some(untouched)} untouched"
    if marked := _still_marked(repo, conflict, tree, paths):
        return f"conflict markers remain in {some(marked)}"
    ours, theirs, now = (_count_lines(repo, ".", side, paths) for side in (*conflict.sides, tree))
    if destroyed := [path for path in ours if path in theirs and path not in now]:
        return f"emptied or deleted {some(destroyed)}, which both sides need"
    return None


def _still_marked(repo: Repo, conflict: Conflict, tree: str, paths: list[str]) -> list[str]:
    """A file may have lines of its own that look like markers, as a heading's underline or in a text about git."""
    ours, theirs, merged, now = (
        _count_lines(repo, _MARKER, side, paths) for side in (*conflict.sides, conflict.tree, tree)
    )
    marked = []
    for path, count in now.items():
        on_each_side = ours.get(path, 0), theirs.get(path, 0)
        not_gits = min(sum(on_each_side), merged.get(path, 0) - 3)  # git added three at the least
        if count > max(not_gits, *on_each_side):
            marked.append(path)
    return marked


def _count_lines(repo: Repo, pattern: str, tree: str, paths: list[str]) -> dict[str, int]:
    found = repo.git.run("grep", "-c", "-z", "-E", pattern, tree, "--", *paths, ok=(0, 1)).stdout
    rows = (line.rpartition("\0") for line in found.decode(errors="replace").split("\n")[:-1])
    return {name.removeprefix(f"{tree}:"): int(count) for name, _, count in rows if count.isdigit()}
