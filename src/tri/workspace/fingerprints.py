"""Telling what changed in a plain folder, for runs in place and for signs of life."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from tri.errors import Refusal
from tri.runs.layout import LOGS
from tri.workspace.git import Git, GitError

LARGEST_HASHED = 4 << 20


def fingerprints(root: Path) -> dict[str, str]:
    """By path, something that changes with the file; empty for tri's own output. Ignored files do not count."""
    found = {}
    for name in _unignored_files(root):
        with contextlib.suppress(OSError):
            found[name] = "" if is_own_output(root / name) else fingerprint(root / name)
    return found


def changed_since(root: Path, moment: float) -> float | None:
    """When some file changed after that moment, if any did."""
    for name in files_at(root):
        with contextlib.suppress(OSError):
            if (changed := os.lstat(root / name).st_ctime) > moment:
                return changed
    return None


def is_own_output(path: Path) -> bool:
    """Whether tri's own output goes to this file, as with `tri dispatch > run.log`."""
    about = os.lstat(path)
    return any(os.path.samestat(about, os.fstat(stream)) for stream in (1, 2))


def _unignored_files(root: Path) -> Iterable[str]:
    """Every file, if the folder is in no repository or git is not installed."""
    try:
        return Git(root).fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except (GitError, Refusal):
        return files_at(root)


def files_at(root: Path, path: str = "./") -> Iterator[str]:
    """A file itself, or those in a folder, which has a closing slash. All paths are relative to the root."""
    if not path.endswith("/"):
        yield path
        return
    for folder, subfolders, names in os.walk(root / path):
        subfolders[:] = [name for name in subfolders if name not in (".git", LOGS)]
        place = os.path.relpath(folder, root)
        yield from (name if place == "." else f"{place}/{name}" for name in names)


def fingerprint(path: Path) -> str:
    about = path.lstat()
    if stat.S_ISREG(about.st_mode) and about.st_size <= LARGEST_HASHED:
        return f"{about.st_mode} {hashlib.blake2b(path.read_bytes(), digest_size=12).hexdigest()}"
    return f"{about.st_size} {about.st_mtime_ns}"
