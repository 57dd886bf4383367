"""Turning the files that a builder left into a tree: all of its work, committed or not, and nothing else."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tri.frozen import Frozen
from tri.workspace import own_repository
from tri.workspace.checkout import Checkout, Status
from tri.workspace.git import literal
from tri.workspace.junk import LARGEST_FILE, Junk
from tri.workspace.removal import remove


class Screen(Frozen):
    """What is no part of a task's work."""

    protected: Collection[str]  # no change to these lands
    is_supplied: Callable[[str], bool]  # whether a new path is the doing of `setup`, `copy` or `keep`
    named: Sequence[str] = ()  # the task's `files`; what they spell out is meant, even if it looks like junk

    def spells_out(self, path: str) -> bool:
        return any(os.path.basename(path) in pattern.split("/") for pattern in self.named)


@dataclass
class Snapshot:
    tree: str = ""  # empty if nothing differs from the base
    changed: Mapping[str, str] = field(default_factory=dict)  # by path, git's letter; a rename is a D and an A
    is_exact: bool = False  # no change to a tracked file was left out
    left_out: dict[str, str] = field(default_factory=dict)  # by path, why it does not land, where users would ask
    huge: list[str] = field(default_factory=list)  # those of them that are left out for their size
    ignored_source: list[str] = field(default_factory=list)  # new files that look written, and that git ignores
    in_submodules: list[str] = field(default_factory=list)  # changed paths that belong to other repositories


def take(files: Checkout, base: str, screen: Screen) -> Snapshot:
    """Stage the work. Nothing else may be running in the tree."""
    remove(Path(f"{files.index}.lock"))
    shown = files.shown
    if shown is None:  # an earlier dispatcher laid the files out
        files.find_submodules(base)
    status = files.status()
    # Scaffolding tools run `git init`. Git would record such a folder as a pointer to nowhere.
    while nested := [path for path in status.new if path.endswith("/") and not screen.is_supplied(path)]:
        for path in nested:
            remove(files.path / path / ".git")
        status = files.status()
    status.ignored = [path for path in status.ignored if not screen.is_supplied(path)]
    _follow_own_index(files, base, status)

    snapshot = Snapshot(in_submodules=_changes_in_submodules(files, screen))
    letters = _stage(files, base, status, screen, snapshot)
    snapshot.changed = letters if shown == base else files.staged_on(base)
    snapshot.is_exact = letters.keys() >= {*status.edited, *status.deleted} and not snapshot.in_submodules
    if snapshot.changed:
        snapshot.tree = files.git("write-tree")
    junk = Junk(files.path)
    snapshot.ignored_source = [path for ignored in status.ignored for path in junk.source_in(ignored)]
    return snapshot


def peek(files: Checkout, base: str, screen: Screen) -> str:
    """The tree of the files as they are now, with a builder at work left undisturbed."""
    with tempfile.TemporaryDirectory(dir=files.index.parent) as scratch:
        view = Checkout(files.repo, files.path, Path(shutil.copy2(files.index, scratch)))
        _stage(view, base, view.status(), screen, Snapshot())
        return view.git("write-tree")


def _follow_own_index(files: Checkout, base: str, status: Status) -> None:
    """Honour a builder's `git add -f` and `git rm --cached`, which leave no trace in the files."""
    ignores_more = any(path.endswith(".gitignore") for path in (*status.edited, *status.new))
    if not (status.ignored or ignores_more or files.repo.tracks_ignored_files):
        return
    staged = own_repository.staged_by_builder(files, base)
    present = {path: letter for path, letter in staged.items() if os.path.lexists(files.path / path)}
    ignored = set(status.ignored)
    forced = [path for path, letter in present.items() if letter == "A" and _is_among(path, ignored)]
    status.new += forced
    if forced:
        one_by_one = files.git.fields("ls-files", "--others", "--ignored", "--exclude-standard", "-z")
        status.ignored = sorted({path for path in one_by_one if _is_among(path, ignored)}.difference(forced))
    if untracked := [path for path, letter in present.items() if letter == "D"]:
        names = "".join(f"./{path}\0" for path in untracked)
        asked = files.git.run("check-ignore", "--no-index", "-z", "--stdin", stdin=names, ok=(0, 1))
        for path in os.fsdecode(asked.stdout).split("\0")[:-1]:
            status.edited.pop(path[2:], None)
            status.deleted.append(path[2:])


def _is_among(path: str, entries: set[str]) -> bool:
    return path in entries or any(f"{folder}/" in entries for folder in Path(path).parents)


def _stage(files: Checkout, base: str, status: Status, screen: Screen, snapshot: Snapshot) -> dict[str, str]:
    """Returns git's letter for each path that it staged, and notes in `snapshot` what it left out."""
    junk, left_out = Junk(files.path), snapshot.left_out
    new = [path for path in status.new if not path.endswith("/") and not screen.is_supplied(path)]
    letters = dict.fromkeys(new, "A") | dict.fromkeys(status.edited, "M") | dict.fromkeys(status.deleted, "D")
    installed = {path: folder for path in new if (folder := junk.dependency_folder(path))}
    vendored = _tracked(files, base, set(installed.values()))
    for path, letter in list(letters.items()):
        folder = installed.get(path)
        if path in screen.protected:
            del letters[path]
        elif letter == "D" or screen.spells_out(folder or path) or folder in vendored:
            continue
        elif letter == "M" and not path.endswith(".pyc") and not junk.is_link_out(path):
            continue  # the project tracks it
        elif junk.is_cache(path) and not any(map(screen.spells_out, path.split("/"))):
            del letters[path]
        elif folder:
            left_out[f"{folder}/"] = "it holds installed packages"
            del letters[path]
        elif junk.is_link_out(path):
            left_out[path] = "it is a link out of the repository"
            del letters[path]
        elif letter == "A" and junk.is_huge(path) and not _goes_to_lfs(files, path):
            left_out[path] = f"it is over {LARGEST_FILE >> 20} MB"
            snapshot.huge.append(path)
            del letters[path]
    deleted = [path for path, letter in letters.items() if letter == "D"]
    files.stage([path for path, letter in letters.items() if letter != "D"], deleted)
    return letters


def _tracked(files: Checkout, base: str, folders: set[str]) -> set[str]:
    if not folders:
        return set()
    return set(files.repo.git.fields("ls-tree", "-z", "--name-only", base, "--", *map(literal, folders)))


def _goes_to_lfs(files: Checkout, path: str) -> bool:
    return files.git.fields("check-attr", "-z", "filter", "--", path)[2] == "lfs"


def _changes_in_submodules(files: Checkout, screen: Screen) -> list[str]:
    junk, changed = Junk(files.path), []
    for prefix, part in files.parts():
        if not prefix:
            continue
        if not part.is_in_place():
            changed.append(prefix)
            continue
        status = part.status()
        new = (prefix + path for path in status.new)
        changed += [path for path in new if not (screen.is_supplied(path) or junk.is_cache(path))]
        changed += [prefix + path for path in (*status.edited, *status.deleted)]
    return changed
