"""Merging without a checkout."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from tri.frozen import Frozen
from tri.workspace.git import literal
from tri.workspace.repo import Repo

_CHANGELOG = re.compile(r"(change-?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?", re.IGNORECASE)
_FIRST_HEADING = re.compile(rb"(?m)^(#+ |=+ |.*\w.*\n[-=~^]{3,}\r?$)|\Z")


class Merged(Frozen):
    tree: str
    conflicts: tuple[str, ...] = ()
    sides: tuple[str, str] = ("", "")  # the commits that the conflict markers name


class File(NamedTuple):
    mode: str
    text: bytes


def merge(repo: Repo, base: str, change: str, onto: str, *, descends: bool = False) -> Merged:
    """Apply `change`, a child of `base`, to `onto`. Pass `descends` if `onto` is known to descend from `base`."""
    if onto == base:
        return Merged(f"{change}^{{tree}}")
    if not descends:  # before git 2.40, the only way to choose the merge base
        onto = repo.commit(f"{onto}^{{tree}}", base)
    return _merge_tree(repo, (onto, change))


def merge_work(repo: Repo, base: str, change: str, onto: str, *, descends: bool = False) -> Merged:
    """As `merge`, but where both sides only add lines to a changelog, both sets of lines are kept."""
    merged = merge(repo, base, change, onto, descends=descends)
    changelogs = [path for path in merged.conflicts if _CHANGELOG.fullmatch(os.path.basename(path))]
    if not changelogs:
        return merged
    with_originals = _merge_tree(repo, merged.sides, "-c", "merge.conflictStyle=diff3")
    joined = {}
    for path, file in read_files(repo, with_originals.tree, changelogs).items():
        if text := _join_additions(file.text, merged.sides):
            joined[path] = file._replace(text=text)
    conflicts = tuple(path for path in merged.conflicts if path not in joined)
    return Merged(write_files(repo, merged.tree, joined), conflicts, merged.sides)


def _merge_tree(repo: Repo, sides: tuple[str, str], *options: str) -> Merged:
    git = replace(repo.git, options=(*repo.git.options, *options))
    tree, *conflicts = git.fields("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides, ok=(0, 1))
    return Merged(tree, tuple(filter(None, conflicts)), sides)


def _join_additions(text: bytes, sides: tuple[str, str]) -> bytes | None:
    """Resolve a file whose conflicts, in diff3 style, only add lines. None if any other is left.

    Such a conflict's original is empty, or is a last line that had no newline, with which both sides then begin.
    """
    onto, change = (side.encode() for side in sides)
    lines = rb"((?:(?!\|{7} ).*\n)*?)"
    addition = rb"(?m)^<{7} %b.*\n(|.*\n)%b\|{7} .*\n\1={7}\r?\n\1%b>{7} %b.*\n" % (onto, lines, lines, change)
    joined, count = re.subn(addition, lambda found: found[1] + _join(found[2], found[3]), text)
    return joined if count and b"<<<<<<< " + onto not in joined else None


def _join(earlier: bytes, later: bytes) -> bytes:
    """Lines with which both begin, such as a new heading, are kept once. Each entry stays under its own heading."""
    first, second = earlier.splitlines(keepends=True), later.splitlines(keepends=True)
    shared = b"".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
    start = len(shared) if shared.strip() else 0
    cut = next(_FIRST_HEADING.finditer(earlier, start)).start()
    later_cut = next(_FIRST_HEADING.finditer(later, start)).start()
    return earlier[:cut] + later[start:later_cut] + earlier[cut:] + later[later_cut:]


def read_files(repo: Repo, tree: str, paths: Iterable[str]) -> dict[str, File]:
    """Those of the paths that are regular files in the tree."""
    files = {}
    for entry in repo.git.fields("ls-tree", "-r", "-z", "--full-tree", tree, "--", *map(literal, paths)):
        about, _, path = entry.partition("\t")
        mode, _, blob = about.split()
        if mode.startswith("100"):
            files[path] = File(mode, repo.git.run("cat-file", "blob", blob).stdout)
    return files


def write_files(repo: Repo, tree: str, files: Mapping[str, File]) -> str:
    """A new tree, with these files replaced."""
    if not files:
        return tree
    entries = []
    for path, file in files.items():
        blob = repo.git.run("hash-object", "-w", "--stdin", stdin=file.text).stdout.decode().strip()
        entries.append(f"{file.mode} {blob}\t{path}\0")
    with tempfile.TemporaryDirectory() as scratch:
        own_index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        repo.git("read-tree", tree, env=own_index)
        repo.git("update-index", "-z", "--index-info", stdin="".join(entries), env=own_index)
        return repo.git("write-tree", env=own_index)
