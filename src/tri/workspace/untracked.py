"""The untracked files of the user's checkout that slots are given: those that `copy` or `.worktreeinclude` names."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from glob import iglob
from pathlib import Path

from tri.errors import Refusal
from tri.specs.globs import matcher
from tri.workspace.git import Git
from tri.workspace.junk import Junk
from tri.workspace.removal import remove

INCLUDE_FILE = ".worktreeinclude"


def files_to_copy(root: Path, patterns: Sequence[str]) -> list[str]:
    """Relative to the checkout."""
    return sorted({*files_matching(root, patterns), *_included(root)})


def files_matching(root: Path, patterns: Sequence[str]) -> list[str]:
    """The untracked files that the globs of `copy` name, also inside the folders that they name."""
    files: set[str] = set()
    for pattern in patterns:
        for glob in (pattern, f"{pattern.rstrip('/')}/**"):
            found = map(os.path.normpath, iglob(glob, root_dir=root, recursive=True, include_hidden=True))
            files.update(name for name in found if os.path.isfile(root / name) and not name.startswith(".git/"))
    return sorted(files.difference(Git(root).fields("ls-files", "-z", ok=(0, 128)))) if files else []


def _included(root: Path) -> list[str]:
    """As in other tools, the file has the syntax of `.gitignore`, and takes only files that git ignores."""
    if not (root / INCLUDE_FILE).is_file():
        return []
    try:
        is_named = matcher((root / INCLUDE_FILE).read_text("utf-8-sig").splitlines())
    except ValueError as error:
        raise Refusal(f"{root / INCLUDE_FILE}: {error}; write UTF-8 patterns as in .gitignore") from None
    listing = ("--others", "--ignored", "--exclude-standard", "--directory")
    ignored = Git(root).fields("ls-files", "-z", *listing, ok=(0, 128))
    return [name for entry in ignored for name in _files_at(root, entry, Junk(root)) if is_named(name)]


def _files_at(root: Path, entry: str, junk: Junk) -> Iterator[str]:
    """Not those of installed packages and caches, which hold paths of the checkout, and which setup makes afresh."""
    if not entry.endswith("/"):
        if os.path.isfile(root / entry):
            yield entry
    elif not (junk.dependency_folder(entry) or junk.is_cache(entry) or os.path.lexists(root / entry / ".git")):
        with contextlib.suppress(OSError):
            for child in list(os.scandir(root / entry)):
                slash = "/" if child.is_dir(follow_symlinks=False) else ""
                yield from _files_at(root, f"{entry}{child.name}{slash}", junk)


def copy_in(root: Path, tree: Path, names: Sequence[str]) -> None:
    for name, copy in _places(tree, names):
        copy.parent.mkdir(parents=True, exist_ok=True)
        remove(copy)
        with contextlib.suppress(FileNotFoundError):  # the user has deleted it since
            shutil.copy2(root / name, copy)


def remove_copies(tree: Path, names: Sequence[str]) -> None:
    for _, copy in _places(tree, names):
        remove(copy)


def _places(tree: Path, names: Sequence[str]) -> Iterator[tuple[str, Path]]:
    for name in names:
        if (tree / name).parent.resolve().is_relative_to(tree):  # a builder may have left a link in the way
            yield name, tree / name


def copies_with_folders(names: Sequence[str]) -> set[str]:
    """The copied files, and their folders as git would list them."""
    return {f"{parent}/" for name in names for parent in Path(name).parents} | set(names)
