"""A slot's files as tri's own git sees them: through the user's repository, with an index that only tri writes.

So the user's attributes, filters and sparse patterns apply, new objects go straight to the user's store, and nothing
that a builder does to the slot's own `.git` can hide an edit or make tri run a command.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tri.runs.layout import name_for
from tri.workspace.fingerprints import fingerprint
from tri.workspace.git import Git, GitError
from tri.workspace.removal import make_writable, remove
from tri.workspace.repo import GITLINK, Repo

# These make git trust a cache over the files, or keep a part of the index in the user's git folder.
_PLAIN_INDEX = {
    "core.ignoreStat": "false",
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "index.sparse": "false",
}


@dataclass
class Status:
    """How the files differ from the index. A folder has a closing slash."""

    edited: dict[str, str] = field(default_factory=dict)  # by path, the blob in the index; empty if the mode changed
    deleted: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)  # the only folders here are repositories
    ignored: list[str] = field(default_factory=list)


class Checkout:
    def __init__(self, repo: Repo, path: Path, index: Path) -> None:
        self.repo, self.path, self.index = repo, path, index
        self.shown: str | None = None  # the commit that the index is known to equal
        self.committed: str | None = None  # the commit that was just made of the tracked files, exactly as they are
        self.submodules: dict[str, Checkout] = {}  # by path
        self.pinned: str | None = None  # a submodule's commit, if the user's copy has it

    @cached_property
    def disk_config(self) -> dict[str, str]:
        """What this disk can do. The user's values for these describe the disk that their checkout is on."""
        probe = self.index.with_name("probe")
        probe.touch(mode=0o600)
        return {
            "core.fileMode": "false" if probe.stat().st_mode & stat.S_IXUSR else "true",
            "core.ignoreCase": "true" if probe.with_name("PROBE").exists() else "false",
            "core.symlinks": "true",
        }

    @cached_property
    def git(self) -> Git:
        """For commands on the index and the files only: its `HEAD` and its refs are the user's."""
        options = [f"--git-dir={self.repo.git_dir}", f"--work-tree={self.path}"]
        for key, value in (_PLAIN_INDEX | self.disk_config).items():
            options += ["-c", f"{key}={value}"]
        return Git(self.path, tuple(options), {**self.repo.git.env, "GIT_INDEX_FILE": str(self.index)})

    def is_in_place(self) -> bool:
        """False if the folder is gone, or a link to somewhere else has taken its place."""
        return self.path.is_dir() and self.path.resolve() == self.path

    def switch(self, commit: str | None) -> None:
        """Make the tracked files those of a commit. With None, no file is tracked."""
        known = self.committed if commit and self.index.exists() else None
        self.shown = self.committed = None
        if known and known == commit:
            self.shown = commit
            return
        remove(Path(f"{self.index}.lock"))
        try:
            self._read_tree(commit, known)
        except GitError:
            remove(self.path)
            self._read_tree(commit, None)
        if commit and self.repo.is_sparse:
            self._show_tasks_files()
        self.shown = commit
        self.find_submodules(commit)
        for submodule in self.submodules.values():
            submodule.switch(submodule.pinned)

    def _read_tree(self, commit: str | None, known: str | None) -> None:
        """From a `known` commit, git looks only at the files that differ, which takes less than half as long."""
        if not self.is_in_place():
            remove(self.path)
            remove(self.index)
            self.path.mkdir(parents=True)
            known = None
        if commit is None:
            self.git("read-tree", "--empty")
        else:
            self.git("read-tree", "--reset", "-u", *([known] if known else []), commit)

    def _show_tasks_files(self) -> None:
        """What tasks have written outside a sparse checkout's patterns must be there for their checks."""
        changed = self.git.fields("diff-index", "--cached", "--name-only", "--diff-filter=AM", "-z", "HEAD", "--")
        if hidden := [path for path in changed if not os.path.lexists(self.path / path)]:
            self.git("checkout-index", "--ignore-skip-worktree-bits", "-u", "-z", "--stdin", stdin="\0".join(hidden))

    def find_submodules(self, commit: str | None) -> None:
        """A submodule comes from the user's own copy of it. Without one, it is an empty folder."""
        self.submodules = {}
        if commit is None or not (self.repo.has_gitlinks or (self.path / ".gitmodules").exists()):
            return
        for path, pinned in self.repo.gitlinks(commit).items():
            if self.repo.is_sparse and not os.path.lexists(self.path / path):
                continue
            source = self.repo.submodule(path, pinned)
            submodule = Checkout(source or self.repo, self.path / path, Path(f"{self.index}-{name_for(path)}"))
            if source:
                submodule.pinned = pinned
                submodule.find_submodules(pinned)
            self.submodules[path] = submodule

    def parts(self, prefix: str = "") -> Iterator[tuple[str, "Checkout"]]:
        """This checkout and every submodule below it, each with the prefix of its paths."""
        yield prefix, self
        for path, submodule in self.submodules.items():
            yield from submodule.parts(f"{prefix}{path}/")

    def status(self) -> Status:
        """Leaves out what is inside submodules, as git would read their config to look there."""
        found = Status()
        listing = ("--untracked-files=all", "--ignored=matching", "--ignore-submodules=all", "--no-renames")
        for entry in self.git.fields("status", "--porcelain=v2", "-z", *listing):
            if entry.startswith("?"):
                found.new.append(entry[2:])
            elif entry.startswith("!"):
                found.ignored.append(entry[2:])
            elif entry.startswith("1"):
                # The first letter compares the index with the user's `HEAD`, and is of no interest.
                _, letters, _, _, old_mode, mode, _, blob, path = entry.split(" ", 8)
                if letters[1] == "D":
                    found.deleted.append(path)
                elif letters[1] != ".":
                    found.edited[path] = blob if mode == old_mode and mode.startswith("100") else ""
        for path in self._byte_for_byte_the_same(found.edited):
            del found.edited[path]
        return found

    def _byte_for_byte_the_same(self, edited: dict[str, str]) -> list[str]:
        """Git calls an untouched file changed if it was committed against its attributes, as with CRLF or LFS."""
        paths = [path for path, blob in edited.items() if blob and "\n" not in path and "\r" not in path]
        if not any(map(self._may_be_converted, paths)) or any(path.endswith(".gitattributes") for path in edited):
            return []
        names = "".join(f"./{path}\n" for path in paths)
        blobs = self.git("hash-object", "--no-filters", "--stdin-paths", stdin=names).split()
        return [path for path, blob in zip(paths, blobs, strict=True) if blob == edited[path]]

    def _may_be_converted(self, path: str) -> bool:
        in_tree = (self.path / folder / ".gitattributes" for folder in Path(path).parents)
        return self.repo.converts_files or any(map(os.path.exists, in_tree))

    def stage(self, changed: Sequence[str], deleted: Sequence[str]) -> None:
        """Take exactly these paths into the index, whether or not git ignores them."""
        for flags, paths in ((["--force-remove"], deleted), (["--add", "--replace"], changed)):
            if paths:
                self.shown = None
                self.git("update-index", *flags, "-z", "--stdin", stdin="\0".join(paths))

    def staged_on(self, commit: str) -> dict[str, str]:
        """By path, git's letter for how the index differs from a commit."""
        return self.git.changes("diff-index", "--cached", commit, "--")

    def edits(self) -> dict[str, str]:
        """By tracked path that differs from the index, also in a submodule, a fingerprint of what is there now."""
        found: dict[str, str] = {}
        for prefix, part in self.parts():
            status = part.status()
            found |= {prefix + path: fingerprint(part.path / path) for path in status.edited}
            found |= {prefix + path: "" for path in status.deleted}
        return found

    def undo_edits(self) -> None:
        """Make the tracked files those of the index. One that only has a new time is not written again."""
        for _, part in self.parts():
            part.git.run("update-index", "-q", "--ignore-submodules", "--refresh", ok=None)
            part.git("checkout-index", "--all", "--force", "-u")

    def entries(self) -> dict[str, str]:
        """By tracked path, its mode and its blob."""
        listed = (entry.partition("\t") for entry in self.git.fields("ls-files", "--stage", "-z"))
        return {path: about for about, _, path in listed}

    def untracked(self, but: Iterable[str]) -> list[str]:
        """Each untracked path, ignored or not, that no pattern matches. A wholly untracked folder is one entry."""
        command = ("ls-files", "--others", "--directory", "-z", *(f"--exclude={pattern}" for pattern in but))
        return [prefix + path for prefix, part in self.parts() for path in part.git.fields(*command)]

    def clean(self, spared_patterns: Sequence[str], spared_paths: Sequence[str]) -> list[str]:
        """Remove every other untracked path, ignored or not. Returns what was removed."""
        removed = []
        for prefix, part in self.parts():
            own = [_exactly(path.removeprefix(prefix)) for path in spared_paths if path.startswith(prefix)]
            command = ("clean", "-ffdx", *(f"--exclude={pattern}" for pattern in (*spared_patterns, *own)))
            cleaned = part.git.run(*command, ok=None, env={"LC_ALL": "C"})
            if cleaned.returncode:
                make_writable(part.path)
                cleaned = part.git.run(*command, env={"LC_ALL": "C"})
            lines = cleaned.stdout.decode(errors="replace").splitlines()
            removed += [prefix + line.removeprefix("Removing ") for line in lines]
        return removed


def is_gitlink(entry: str) -> bool:
    """`entry` is a value of `Checkout.entries`."""
    return entry.startswith(GITLINK)


def _exactly(path: str) -> str:
    """The ignore pattern that matches only this path."""
    return "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path)
