"""Copies of the files that tasks changed, out of the reach of `git gc`.

Git collects a task's own versions once its commit is squashed or amended, and only they show which lines were its own.
The copies are packs with no ref, so that no log or push includes them.
"""

from collections.abc import Iterable
from pathlib import Path

from tri.runs import layout
from tri.workspace.history import ABSENT, Change
from tri.workspace.repo import Repo

_COMMITS = "commits"  # lists those whose files have been copied


def folder_of(repo: Repo) -> Path:
    """Not in the run folder, which users share: a file may have held a secret before the task."""
    return repo.common_dir / "tri/archive"


def add(repo: Repo, changes: Iterable[Change]) -> None:
    """Copy each version that git still has, from before and after the changes."""
    folder = folder_of(repo)
    archived = set(layout.read(folder, _COMMITS).split())
    new = [change for change in changes if change.commit not in archived]
    if not new:
        return
    versions = {version for change in new for edit in change.edits for version in (edit.old, edit.new)}
    wanted = "".join(f"{version.split()[1]}\n" for version in sorted(versions - {ABSENT}))
    found = repo.git("cat-file", "--batch-check", stdin=wanted, env={"GIT_NO_LAZY_FETCH": "1"})
    blobs = "".join(f"{line.split()[0]}\n" for line in found.splitlines() if " blob " in line)
    (folder / "pack").mkdir(parents=True, exist_ok=True)
    repo.git("pack-objects", "--quiet", "--non-empty", f"{folder}/pack/pack", stdin=blobs)
    with open(folder / _COMMITS, "a") as file:
        file.write("".join(f"{change.commit}\n" for change in new))
