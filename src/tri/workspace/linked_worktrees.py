"""Runs stored in format 1 worked in linked worktrees of the user's repository. They go on there, as slots.

A builder may still be at work in one, and its conversation remembers the path, so the files stay where they are.
"""

import contextlib
import json
import shutil
from pathlib import Path

from tri.runs import layout
from tri.workspace import ports
from tri.workspace.removal import remove, remove_trees
from tri.workspace.repo import Repo
from tri.workspace.slot import Slot

_SUPPLIED = "supplied"


def folder_of(repo: Repo, run_id: str) -> Path:
    return Path(layout.state_home(), "worktrees", f"{run_id}-{layout.name_for(str(repo.common_dir))[:8]}")


def numbers(repo: Repo, run_id: str) -> list[int]:
    return [int(path.name.removeprefix("slot-")) for path in folder_of(repo, run_id).glob("slot-*")]


def as_slot(repo: Repo, run_id: str, number: int) -> Slot | None:
    """The run's worktree of this number, if it has one."""
    path = folder_of(repo, run_id) / f"slot-{number}"
    if not path.is_dir():
        return None
    slot = Slot(repo, path.with_name(f"home-{number}"), path)
    slot.home.mkdir(exist_ok=True)
    for git_dir, place in repo.linked_worktrees():
        if place == path and not slot.attempt and (git_dir / "tri-owner").exists():
            shutil.copy2(git_dir / "index", slot.files.index)
            if (git_dir / "tri-setup.json").exists():
                _, _, withheld = json.loads((git_dir / "tri-setup.json").read_bytes())
                layout.write(slot.home, _SUPPLIED, "\0".join(withheld))
            slot.tmp.mkdir(exist_ok=True)
            slot.assign((git_dir / "tri-owner").read_text())
    return slot


def supplied_in(slot: Slot) -> list[str]:
    """What `setup` made in a worktree, which must not land."""
    return list(filter(None, layout.read(slot.home, _SUPPLIED).split("\0")))


def follow_move(repo: Repo, run_id: str) -> None:
    """The folder is named after the repository's path, so after a `mv` of that, bring the worktrees along."""
    folder = folder_of(repo, run_id)
    for git_dir, place in list(repo.linked_worktrees()):
        is_elsewhere = place.parent != folder and place.parent.name.rpartition("-")[0] == run_id
        # If git still works there, this is a copy of the repository, and the worktree is the original's.
        if is_elsewhere and place.is_dir() and Repo.find(place) is None:
            folder.mkdir(mode=0o700, exist_ok=True)
            moved = place.rename(folder / place.name)
            (moved / ".git").write_text(f"gitdir: {git_dir}\n", errors="surrogateescape")
            (git_dir / "gitdir").write_text(f"{moved}/.git\n", errors="surrogateescape")


def remove_all(repo: Repo, run_id: str) -> None:
    """Not `git worktree prune`, which would also forget a worktree of the user's on an unmounted disk."""
    folder = folder_of(repo, run_id)
    if not folder.exists():
        return
    for git_dir, place in list(repo.linked_worktrees()):
        if place.parent == folder:
            remove(git_dir)
    with contextlib.suppress(OSError):
        (repo.common_dir / "worktrees").rmdir()
    for home in folder.glob("home-*"):
        ports.give_up(home)
    remove_trees([folder])
