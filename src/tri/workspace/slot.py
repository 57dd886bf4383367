"""One reusable worktree of a run's pool."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tri.workspace.git import Git, GitError, literal
from tri.workspace.pool import make_writable, remove_trees, remove_worktrees
from tri.workspace.repo import Repo

_SUSPECT, _OWNER = "tri-suspect", "tri-owner"
# `checkout -f` and `clean` leave all of these behind.
_ODD = {
    "rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG",
    "locked", "index.lock", "HEAD.lock", _SUSPECT,
}  # fmt: skip
_WHOLE_TREE = ("-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false")
_GITLINK = "160000"
Withholder = Callable[[str, bool], bool]  # given a changed path, and whether it is new


@dataclass(frozen=True)
class Snapshot:
    tree: str
    changed: Mapping[str, str]  # path -> git's letter for the change; a rename is a D and an A


class Slot:
    def __init__(self, repo: Repo, path: Path) -> None:
        self.repo, self.path = repo, path
        self.git_dir = self._find_git_dir() if path.exists() else None
        self._index_seen: tuple[int, int] | None = None

    @property
    def git(self) -> Git:
        """Names the git folder outright, as a builder may have removed or replaced the tree's `.git`."""
        return Git(
            self.path, (f"--git-dir={self.git_dir}", f"--work-tree={self.path}", *_WHOLE_TREE), self.repo.git.env
        )

    def assign(self, owner: str) -> None:
        Path(f"{self.git_dir}/{_OWNER}").write_text(owner)

    def belongs_to(self, owner: str) -> bool:
        """Whether the files here are still those of an attempt that an earlier dispatcher began."""
        stamp = Path(f"{self.git_dir}/{_OWNER}")
        return self.git_dir is not None and self.path.is_dir() and stamp.exists() and stamp.read_text() == owner

    def checkout(self, commit: str, changes: str | None = None) -> None:
        """Put `HEAD` at a commit, and the tracked files as they are there or in the tree `changes`."""
        if not self._is_sound():
            self._build(commit)
        try:
            self._switch(commit, changes)
        except GitError:
            self._build(commit)
            self._switch(commit, changes)

    def clean(self, spared: Iterable[str]) -> list[str]:
        """Remove every untracked path, ignored or not, that no pattern spares. Returns them."""
        command = ("clean", "-ffdx", *(f"--exclude={pattern}" for pattern in spared))
        cleaned = self.git.run(*command, ok=None, env={"LC_ALL": "C"})
        if cleaned.returncode:
            make_writable(self.path)
            cleaned = self.git.run(*command, env={"LC_ALL": "C"})
        return [line.removeprefix("Removing ") for line in cleaned.stdout.decode(errors="replace").splitlines()]

    def snapshot(self, base: str, must_not_land: Withholder) -> Snapshot | None:
        """All that differs from `base`, committed or not. Nothing else may be running in the tree."""
        assert self.git_dir is not None
        (self.git_dir / "index.lock").unlink(missing_ok=True)
        self._reveal_hidden_edits()
        changed = self._withhold(self.git, base, self._stage(base), must_not_land)
        letters = {path: record[-1] for path, record in changed.items()}
        snapshot = Snapshot(self.git("write-tree"), letters) if changed else None
        self._index_seen = self._index_stamp()
        return snapshot

    def peek(self, base: str, must_not_land: Withholder) -> str:
        """The tree of the files as they are now, with a builder at work left undisturbed."""
        with tempfile.TemporaryDirectory() as scratch:
            own_index = {"GIT_INDEX_FILE": shutil.copy2(f"{self.git_dir}/index", scratch)}
            git = replace(self.git, env={**self.git.env, **own_index})
            git.run("add", "-A", "--ignore-errors", ok=None)
            self._withhold(git, base, _staged(git, base), must_not_land)
            return git("write-tree")

    def set_aside(self, place: Path) -> None:
        """Keep the files as a plain folder, for when git cannot take them."""
        place.parent.mkdir(parents=True, exist_ok=True)
        self.path.rename(place)

    def _switch(self, commit: str, changes: str | None) -> None:
        if changes is None:
            self.git("checkout", "-q", "-f", "--detach", commit)
        else:
            self.git("read-tree", "--reset", "-u", changes)
            self.git("update-ref", "--no-deref", "HEAD", commit)
        self._index_seen = self._index_stamp()

    def _is_sound(self) -> bool:
        if self.git_dir is None:
            return False
        try:
            odd = _ODD.intersection(os.listdir(self.git_dir))
            on_branch = (self.git_dir / "HEAD").read_bytes().startswith(b"ref:")
            linked = os.fsdecode((self.path / ".git").read_bytes()).rstrip().endswith(f"/{self.git_dir.name}")
            return linked and not odd and not on_branch and not self._reveal_hidden_edits()
        except (OSError, GitError):
            return False

    def _build(self, commit: str) -> None:
        remove_worktrees(self.repo, self.path)
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.repo.lock():
            adding = Git(self.repo.root, _WHOLE_TREE, self.repo.git.env)
            adding("worktree", "add", "-q", "--detach", "--no-checkout", str(self.path), commit)
        self.git_dir = self._find_git_dir()

    def _find_git_dir(self) -> Path | None:
        return next((own for own, place in self.repo.linked_worktrees() if place == self.path), None)

    def _index_stamp(self) -> tuple[int, int]:
        stat = os.stat(f"{self.git_dir}/index")
        return stat.st_ino, stat.st_mtime_ns

    def _reveal_hidden_edits(self) -> bool:
        """Undo skip-worktree and assume-unchanged, which would let a check see an edit that `git add` does not."""
        if self._index_stamp() == self._index_seen:
            return False
        entries = self.git.fields("ls-files", "-v", "-z")
        hidden = [entry for entry in entries if entry[0] == "S" or entry[0].islower()]
        # A sparse checkout's missing files were not deleted.
        paths = "\0".join(entry[2:] for entry in hidden if entry[0] == "h" or os.path.lexists(self.path / entry[2:]))
        if hidden:
            Path(f"{self.git_dir}/{_SUSPECT}").touch()
            for flag in ("--no-skip-worktree", "--no-assume-unchanged"):
                self.git("update-index", flag, "-z", "--stdin", stdin=paths)
        return bool(hidden)

    def _stage(self, base: str) -> dict[str, str]:
        added = self.git.succeeds("add", "-A")
        staged = _staged(self.git, base)
        nested = [path for path, record in staged.items() if record.split()[1] == _GITLINK]
        if added and not nested:
            return staged
        # Scaffolding tools run `git init`. Git would record such a folder as a pointer to nowhere.
        self.git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(nested))
        while inner := [own for path in self._untracked() if os.path.lexists(own := self.path / path / ".git")]:
            remove_trees(inner)
        self.git("add", "-A")
        return _staged(self.git, base)

    def _withhold(self, git: Git, base: str, staged: dict[str, str], must_not_land: Withholder) -> dict[str, str]:
        """Take out of the index what is not the builder's work. Returns the rest."""
        withheld = {path for path, record in staged.items() if must_not_land(path, record.endswith("A"))}
        if not any(path.endswith(".gitattributes") for path in staged):
            withheld |= {path for path, record in staged.items() if self._is_as_committed(path, record)}
        if withheld:
            paths = "\0".join(map(literal, withheld))
            git("reset", "-q", base, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=paths)
        return {path: record for path, record in staged.items() if path not in withheld}

    def _is_as_committed(self, path: str, record: str) -> bool:
        """Git calls an untouched file changed if it was committed against its attributes, as with CRLF or LFS."""
        old_mode, mode, old, _, how = record[1:].split()
        if how != "M" or mode != old_mode or not mode.startswith("100") or not (self.path / path).is_file():
            return False
        with open(self.path / path, "rb") as file:
            header = b"blob %d\0" % os.fstat(file.fileno()).st_size
            blob = hashlib.file_digest(file, lambda: hashlib.new("sha1" if len(old) == 40 else "sha256", header))
        return blob.hexdigest() == old

    def _untracked(self) -> list[str]:
        return self.git.fields("ls-files", "--others", "--exclude-standard", "-z")


def _staged(git: Git, base: str) -> dict[str, str]:
    """Each path that differs from `base` in the index, with git's record of modes, blobs and kind of change."""
    raw = git.fields("diff-index", "--cached", "--no-renames", "--ignore-submodules=none", "-z", base, "--")
    return dict(zip(raw[1::2], raw[::2], strict=True))
