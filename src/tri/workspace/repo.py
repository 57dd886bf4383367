"""The user's repository: its refs, its checkouts and the commits that tri makes in it."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from tri.errors import Refusal
from tri.frozen import Frozen
from tri.workspace.git import CannotSign, Git, GitError, without_git_location

GITLINK = "160000"  # the mode of a submodule's entry in a tree


class Repo(Frozen):
    root: Path
    git_dir: Path  # this checkout's own, which differs from `common_dir` in a linked worktree
    common_dir: Path
    config: Mapping[str, str]
    identity: Mapping[str, str]  # variables that fill in for a name or address that git lacks
    git: Git
    first_head: str = ""  # the commit that was checked out when it was found, if there was one
    first_ref: str = ""  # and its branch in full, or `HEAD`

    @classmethod
    def find(cls, folder: Path) -> "Repo | None":
        places = ("--show-toplevel", "--git-dir", "--git-common-dir")
        position = ("--revs-only", "HEAD", "--symbolic-full-name", "HEAD")  # prints nothing before the first commit
        asked = Git(folder).run("rev-parse", "--path-format=absolute", *places, *position, ok=None)
        if asked.returncode:
            if b"safe.directory" in asked.stderr:
                raise Refusal(asked.stderr.decode(errors="replace").strip())
            return None
        lines = list(map(os.fsdecode, asked.stdout.splitlines()))
        root, git_dir, common_dir = (Path(line).resolve() for line in lines[:3])
        listed = Git(root).fields("config", "--list", "-z")
        listed.remove("core.hookspath\n/dev/null")  # tri's own setting, which would hide the user's
        entries = (entry.partition("\n") for entry in listed)
        config = {key: value if has_value else "true" for key, has_value, value in entries}
        identity = _missing_identity(config)
        git = Git(root, env={**without_git_location(os.environ), **identity})
        return cls(root, git_dir, common_dir, config, identity, git, *lines[3:])

    @classmethod
    def at(cls, folder: Path) -> "Repo":
        if repo := cls.find(folder):
            return repo
        raise Refusal(
            f"{folder} is not in a git repository; run `git init` and commit, name one with --cwd, or use --in-place"
        )

    @property
    def signs(self) -> bool:
        return self._is_on("commit.gpgsign")

    @property
    def is_sparse(self) -> bool:
        return self._is_on("core.sparsecheckout")

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def _is_on(self, key: str) -> bool:
        return self.config.get(key, "").lower() in ("true", "yes", "on", "1")

    @cached_property
    def rule_files(self) -> dict[str, bytes]:
        """The files of the git folder that say what is ignored, filtered and checked out, and where history ends."""
        paths = {name: self.common_dir / name for name in ("info/exclude", "info/attributes", "shallow")}
        paths["info/sparse-checkout"] = self.git_dir / "info/sparse-checkout"
        return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}

    @cached_property
    def first_refs(self) -> dict[str, str]:
        """The branches and tags as they were when first asked for."""
        return self.refs("refs/heads", "refs/remotes", "refs/tags", "refs/replace")

    @cached_property
    def shared_refs(self) -> dict[str, str]:
        """The user's own, which slots get a copy of."""
        return {ref: commit for ref, commit in self.first_refs.items() if not ref.startswith("refs/heads/tri/")}

    @cached_property
    def branch(self) -> str | None:
        """The branch that was checked out at first, in full."""
        ref = self.first_ref or self.current_ref()
        return None if ref == "HEAD" else ref

    @cached_property
    def converts_files(self) -> bool:
        """Whether anything but a `.gitattributes` may have git convert line endings, or filter a file."""
        personal = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/attributes").expanduser()
        is_configured = "core.autocrlf" in self.config or "core.attributesfile" in self.config
        return is_configured or "info/attributes" in self.rule_files or personal.exists()

    @cached_property
    def tracks_ignored_files(self) -> bool:
        return bool(self.git.fields("ls-files", "--cached", "--ignored", "--exclude-standard", "-z"))

    @cached_property
    def has_gitlinks(self) -> bool:
        return bool(self.gitlinks("HEAD"))

    def gitlinks(self, commit: str) -> dict[str, str]:
        """By path, the commit that each submodule is pinned to. Empty if there is no such commit."""
        found = {}
        for entry in self.git.fields("ls-tree", "-r", "-d", "-z", commit, ok=(0, 128)):
            about, _, path = entry.partition("\t")
            if about.startswith(GITLINK):
                found[path] = about.split()[2]
        return found

    def submodule(self, path: str, commit: str) -> "Repo | None":
        """The user's own copy of a submodule, if they have one that holds this commit."""
        if (path, commit) not in self._submodules:
            copy = Repo.find(self.root / path)
            is_usable = copy and copy.root != self.root and copy.resolve(commit)
            self._submodules[path, commit] = copy if is_usable else None
        return self._submodules[path, commit]

    @cached_property
    def _submodules(self) -> "dict[tuple[str, str], Repo | None]":
        return {}

    def resolve(self, revision: str) -> str | None:
        asked = self.git.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", ok=None)
        return asked.stdout.decode().strip() or None

    def current_ref(self) -> str:
        """The checked-out branch in full, or `HEAD` if there is none."""
        return os.fsdecode(self.git.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).stdout).strip() or "HEAD"

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.git.succeeds("merge-base", "--is-ancestor", older, newer)

    def commit(self, tree: str, parent: str | None, message: str = "tri", *, final: bool = False, **env: str) -> str:
        """Only a `final` commit, one that will be on a branch, is signed."""
        parents = ("-p", parent) if parent else ()
        if not (final and self.signs):
            return self.git("commit-tree", *parents, tree, stdin=message, env=env)
        try:
            return self.git("commit-tree", "-S", *parents, tree, stdin=message, env=env)
        except GitError as error:
            raise CannotSign(f"git is set to sign commits, and cannot; unlock or fix the key ({error})") from None

    def set_refs(self, refs: Mapping[str, str | None]) -> None:
        """Point each ref at its commit, or delete it."""
        lines = [f"update {ref} {commit}\n" if commit else f"delete {ref}\n" for ref, commit in refs.items()]
        if lines:
            self.git("update-ref", "--stdin", stdin="".join(lines))

    def refs(self, *prefixes: str) -> dict[str, str]:
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return {ref: commit for ref, _, commit in (line.partition(" ") for line in listed.splitlines())}

    def changes(self) -> dict[str, str]:
        """Each uncommitted path of the checkout, with git's two-letter code for it."""
        listing = ("--no-renames", "--untracked-files=normal", "--ignore-submodules=untracked")
        entries = self.git.fields("status", "--porcelain", "-z", *listing)
        return {entry[3:]: entry[:2] for entry in entries}

    def linked_worktrees(self) -> Iterator[tuple[Path, Path]]:
        """Each one's own git folder, and its place."""
        for pointer in (self.common_dir / "worktrees").glob("*/gitdir"):
            with contextlib.suppress(FileNotFoundError):
                place = os.fsdecode(pointer.read_bytes()).removesuffix("\n")
                yield pointer.parent, Path(os.path.normpath(pointer.parent / place)).parent

    def lock(self) -> contextlib.AbstractContextManager[None]:
        """A checkout is not safe to change from two threads or processes at once."""
        return locked(self.common_dir)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _missing_identity(config: Mapping[str, str]) -> dict[str, str]:
    identity = {}
    for role in ("author", "committer"):
        for part, own in (("name", "tri"), ("email", os.environ.get("EMAIL") or "tri@localhost")):
            variable = f"GIT_{role}_{part}".upper()
            if not (os.environ.get(variable) or config.get(f"{role}.{part}") or config.get(f"user.{part}")):
                identity[variable] = own
    return identity
