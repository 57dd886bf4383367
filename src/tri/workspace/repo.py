"""The user's repository: its refs, its checkouts and the commits that tri makes in it."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tri.errors import Refusal
from tri.runs.layout import name_for, state_home
from tri.workspace.git import Git, without_git_location


@dataclass(frozen=True)
class Repo:
    root: Path
    common_dir: Path
    config: Mapping[str, str]
    identity: Mapping[str, str]  # variables that fill in for a name or address that git lacks
    git: Git

    @classmethod
    def find(cls, folder: Path) -> "Repo | None":
        asked = Git(folder).run("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", ok=None)
        if asked.returncode:
            if b"safe.directory" in asked.stderr:
                raise Refusal(asked.stderr.decode(errors="replace").strip())
            return None
        root, common_dir = (Path(os.fsdecode(line)).resolve() for line in asked.stdout.splitlines())
        entries = (entry.partition("\n") for entry in Git(root).fields("config", "--list", "-z"))
        config = {key: value if has_value else "true" for key, has_value, value in entries}
        identity = _missing_identity(config)
        return cls(root, common_dir, config, identity, Git(root, env={**without_git_location(os.environ), **identity}))

    @classmethod
    def at(cls, folder: Path) -> "Repo":
        if repo := cls.find(folder):
            return repo
        raise Refusal(
            f"{folder} is not in a git repository; run `git init` and commit, name one with --cwd, or use --in-place"
        )

    @property
    def signs(self) -> bool:
        return self.config.get("commit.gpgsign", "").lower() in ("true", "yes", "on", "1")

    def pool(self, run_id: str) -> Path:
        """Where a run's worktrees live: away from the checkout's test runners, and not under `.git`."""
        return Path(state_home(), "worktrees", f"{run_id}-{name_for(str(self.common_dir))[:8]}")

    def slot_path(self, run_id: str, number: int) -> Path:
        return self.pool(run_id) / f"slot-{number}"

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
        options = [*(("-p", parent) if parent else ()), *(["-S"] if final and self.signs else [])]
        return self.git("commit-tree", *options, tree, stdin=message, env=env)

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
        entries = self.git.fields("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        return {entry[3:]: entry[:2] for entry in entries}

    def linked_worktrees(self) -> Iterator[tuple[Path, Path]]:
        """Each one's own git folder, and its place."""
        for pointer in (self.common_dir / "worktrees").glob("*/gitdir"):
            with contextlib.suppress(FileNotFoundError):
                place = os.fsdecode(pointer.read_bytes()).removesuffix("\n")
                yield pointer.parent, Path(os.path.normpath(pointer.parent / place)).parent

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Neither git's list of worktrees nor a checkout is safe to change from two threads or processes at once."""
        descriptor = os.open(self.common_dir, os.O_RDONLY)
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
