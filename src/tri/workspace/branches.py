"""Moving a branch forward without harm to a checkout that has it."""

import contextlib
import os
from pathlib import Path

from tri.runs.layout import state_home
from tri.text import one_line
from tri.workspace.git import Git, GitError
from tri.workspace.repo import Repo
from tri.workspace.rollback import restored_on_error, unwritable_folder


class Blocked(Exception):
    """Nothing was touched. The message says what is in the way."""


class Moved(Blocked):
    """The branch is no longer where the caller saw it."""


def short_name(ref: str) -> str:
    return ref.removeprefix("refs/heads/")


def checkout_of(repo: Repo, ref: str) -> Path | None:
    """The user's checkout that is on this branch. Reads git's files, as this is asked at every landing."""
    if ref == "HEAD":
        if repo.current_ref() != "HEAD":
            raise Blocked("the run started on a detached HEAD, and the checkout has since moved to a branch")
        return repo.root
    if repo.config.get("extensions.refstorage") == "reftable":  # HEAD is then no plain file
        return _ask_git(repo, ref)
    pools = state_home()
    users = [own for own, place in repo.linked_worktrees() if not place.is_relative_to(pools)]
    for git_dir in (repo.common_dir, *users):
        if _holds(git_dir, "HEAD", f"ref: {ref}"):
            return repo.root if git_dir == repo.git_dir else _ask_git(repo, ref)
        if _holds(git_dir, "rebase-merge/head-name", ref) or _holds(git_dir, "rebase-apply/head-name", ref):
            raise Blocked(f"{short_name(ref)} is being rebased")
    return None


def fast_forward(repo: Repo, ref: str, old: str | None, new: str) -> None:
    checkout = checkout_of(repo, ref)
    try:
        if checkout is None:
            repo.git("update-ref", "-m", "tri", ref, new, old or "")
        else:  # moving only the ref would leave the user a staged revert
            with repo.lock():
                _advance_checkout(Git(checkout, env=repo.git.env), old, new)
    except GitError as error:
        why = one_line(str(error).partition("error: ")[2].partition("Please ")[0] or str(error), 300)
        raise (Blocked if repo.resolve(ref) == old else Moved)(why) from None


def _advance_checkout(git: Git, old: str | None, new: str) -> None:
    """All of the files change, or none."""
    # A merge changes the files first, and would leave them changed if the ref then turned out to be locked.
    git("update-ref", "--stdin", stdin=f"verify HEAD {old}\n" if old else "verify HEAD\n")
    listing = ("diff-tree", "--no-renames", old, new) if old else ("ls-tree", new)
    paths = git.fields(listing[0], "-r", "-z", "--name-only", *listing[1:])
    if folder := unwritable_folder(git.folder, paths):
        raise Blocked(f"{folder} is not writable; make it so")
    harmless = "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--no-squash"
    try:
        with restored_on_error(git.folder, paths):
            git("merge", "-q", "--ff-only", *harmless, new)
    except OSError as error:
        raise Blocked(f"{error.filename}: {error.strerror}") from None


def _holds(git_dir: Path, name: str, text: str) -> bool:
    with contextlib.suppress(FileNotFoundError), open(f"{git_dir}/{name}", "rb") as file:
        return file.read().strip() == os.fsencode(text)
    return False


def _ask_git(repo: Repo, ref: str) -> Path | None:
    place = None
    for line in repo.git.fields("worktree", "list", "--porcelain", "-z"):
        if line.startswith("worktree "):
            place = Path(line.removeprefix("worktree "))
        elif line == f"branch {ref}" and place and not place.is_relative_to(state_home()):
            return repo.root if place == repo.common_dir else place  # as in a submodule, whose git folder is elsewhere
    return None
