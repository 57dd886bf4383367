"""Moving and removing a run's worktrees."""

import contextlib
import os
import subprocess
from pathlib import Path

from tri.workspace.repo import Repo


def follow_move(repo: Repo, run_id: str) -> None:
    """A pool is named after its repository's path, so after a `mv` of that, bring the pool along."""
    pool = repo.pool(run_id)
    for own, place in list(repo.linked_worktrees()):
        if place.parent != pool and place.parent.name.rpartition("-")[0] == run_id and (place / ".git").is_file():
            owner = os.fsdecode((place / ".git").read_bytes()).removeprefix("gitdir: ").rstrip()
            if not (place / owner).exists():  # else this is a copy of the repository, and the pool the original's
                pool.mkdir(mode=0o700, exist_ok=True)
                moved = place.rename(pool / place.name)
                (moved / ".git").write_bytes(os.fsencode(f"gitdir: {own}\n"))
                (own / "gitdir").write_bytes(os.fsencode(f"{moved}/.git\n"))


def remove_worktrees(repo: Repo, under: Path) -> None:
    """Not `git worktree prune`, which would also forget a worktree of the user's on an unmounted disk."""
    is_pool = under.is_dir() and not under.is_symlink() and not os.path.lexists(under / ".git")
    remove_trees(list(under.iterdir()) if is_pool else [under] if os.path.lexists(under) else [])
    if is_pool:
        under.rmdir()
    with repo.lock():
        remove_trees([own for own, place in repo.linked_worktrees() if place.is_relative_to(under)], ways=1)
        with contextlib.suppress(OSError):
            (repo.common_dir / "worktrees").rmdir()


def remove_trees(paths: list[Path], ways: int = 8) -> None:
    """In several processes at once, as a large tree takes long."""
    shares = [paths[start::ways] for start in range(min(ways, len(paths)))]
    removals = [(share, subprocess.Popen(["rm", "-rf", "--", *share], stderr=subprocess.DEVNULL)) for share in shares]
    for share, removal in removals:
        if removal.wait():
            make_writable(*share)
            if error := subprocess.run(["rm", "-rf", "--", *share], capture_output=True).stderr:
                raise OSError(error.decode(errors="replace").splitlines()[0])


def make_writable(*paths: Path) -> None:
    """Some package caches, Go's among them, are read-only."""
    subprocess.run(["chmod", "-R", "u+rwX", *paths], capture_output=True)
