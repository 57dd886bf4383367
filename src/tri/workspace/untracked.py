"""The untracked files that a worktree may have: what `setup` and `copy` made, and what `keep` names."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from glob import iglob
from pathlib import Path
from typing import NamedTuple

from tri.specs.globs import matcher
from tri.specs.settings import Settings
from tri.workspace.git import Git
from tri.workspace.slot import Slot

_MANIFESTS = (
    "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock",
    "bun.lock*", "pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile*", "*.lock", "Cargo.toml",
    "go.mod", "go.sum", "go.work", "Gemfile", "composer.json", "pom.xml", "*.gradle*", "mix.exs", "*.csproj",
)  # fmt: skip
# Tools write these inside what setup made, just by running.
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".lock", ".pnpm-workspace-state*")


_FEW = 200  # files in a folder that setup made; with more, it holds dependencies and is no place for a task's work


def files_to_copy(root: Path, patterns: Sequence[str]) -> list[str]:
    """The untracked files of the checkout that `copy` names, relative to it."""
    globs = (whole for pattern in patterns for whole in (pattern, f"{pattern.rstrip('/')}/**"))
    found = {
        os.path.normpath(name) for it in globs for name in iglob(it, root_dir=root, recursive=True, include_hidden=True)
    }
    files = {name for name in found if os.path.isfile(root / name) and not name.startswith(".git/")}
    return sorted(files.difference(Git(root).fields("ls-files", "-z", ok=(0, 128)))) if files else []


class _Setup(NamedTuple):
    """What `setup` last did in a worktree."""

    inputs: str = ""  # it must run again once these differ
    made: Sequence[str] = ()  # files, and folders with a closing slash
    withheld: Sequence[str] = ()  # the same, but with a small folder that git does not ignore given as its files


class Untracked:
    def __init__(self, slot: Slot, settings: Settings, copied: Sequence[str]) -> None:
        self.slot, self.settings, self.copied = slot, settings, copied

    @property
    def _record(self) -> Path:
        """Lives and dies with the worktree. Its time is when setup ended."""
        return Path(f"{self.slot.git_dir}/tri-setup.json")

    def _recorded(self) -> _Setup:
        try:
            return _Setup(*json.loads(self._record.read_bytes())) if self.settings.setup else _Setup()
        except (FileNotFoundError, ValueError):
            return _Setup()

    def recogniser(self) -> Callable[[str], bool]:
        """Tells whether a path is the doing of `setup`, `copy` or `keep`, and so must not land."""
        paths = {*self.copied, *self._recorded().withheld}
        folders = tuple(path for path in paths if path.endswith("/"))
        is_kept = matcher(self.settings.keep) if self.settings.keep else lambda path: False
        return lambda path: path in paths or path.startswith(folders) or is_kept(path)

    def restore(self) -> tuple[bool, list[str]]:
        """Remove whatever else is untracked, and copy afresh. Returns whether setup must run, and what was removed."""
        setup = self._recorded()
        if altered := self._altered(setup.made):
            self._record.unlink()
            setup = _Setup()
        cleaned = self.slot.clean([*self.settings.keep, *map(_exactly, setup.made)])
        removed = sorted(set(cleaned) - self._copies())
        for name in self.copied:
            copy = self.slot.path / name
            if copy.parent.resolve().is_relative_to(self.slot.path):  # a builder may have left a link in the way
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                with contextlib.suppress(FileNotFoundError):  # the user has deleted it since
                    shutil.copy(self.slot.repo.root / name, copy)
        stale = bool(self.settings.setup) and setup.inputs != self._inputs(setup.made)
        if stale and setup.made:
            self._record.write_text(json.dumps(setup._replace(inputs="")))  # should it fail half way, it runs again
        return stale, [*altered[:3], *removed]

    def record(self) -> None:
        """Note what setup made, and take back what it did to tracked files."""
        git = self.slot.git
        git("checkout-index", "--all", "--force", "-u")
        copied = self._copies()
        made = [path for path in git.fields("ls-files", "--others", "--directory", "-z") if path not in copied]
        visible = git.fields("ls-files", "--others", "--exclude-standard", "-z") if made else []
        withheld = []
        for path in made:
            files = [name for name in visible if name.startswith(path)] if path.endswith("/") else []
            is_empty = path.endswith("/") and not any(names for _, _, names in os.walk(self.slot.path / path))
            withheld += files if is_empty or 0 < len(files) <= _FEW else [path]
        self._record.write_text(json.dumps(_Setup(self._inputs(made), made, withheld)))

    def _copies(self) -> set[str]:
        """With their folders, as git would list them."""
        return {f"{parent}/" for name in self.copied for parent in Path(name).parents} | {*self.copied}

    def _inputs(self, made: Sequence[str]) -> str:
        """The manifests; or the whole tree, where installing also builds the project's own code."""
        git = self.slot.git
        has_output = any(not re.search(r"node_modules|(^|/)\.", path) for path in made)
        if has_output and git.succeeds("grep", "-qE", '"(prepare|postinstall)" *:', "--", ":(glob)**/package.json"):
            return f"{self.settings.setup}\n{git('write-tree')}"
        return f"{self.settings.setup}\n" + git("ls-files", "--stage", "--", *(f":(glob)**/{it}" for it in _MANIFESTS))

    def _altered(self, made: Sequence[str]) -> list[str]:
        """What was added to, changed in or taken from setup's work. No check may pass thanks to that."""
        if not made:
            return []
        if missing := [path for path in made if not os.path.lexists(self.slot.path / path)]:
            return missing
        caches = (*_CACHES, *(os.path.basename(pattern.rstrip("/*")) for pattern in self.settings.keep))
        skipped = [word for name in caches for word in ("-o", "-name", name)][1:]
        # `mv` and `cp -p` keep a file's own time. A package store's hard links change the other one, harmlessly.
        since = str(self._record)
        newer = ["!", "-type", "d", "(", "-newer", since, "-o", "-cnewer", since, "-links", "1", ")", "-print"]
        search = ["find", *(f"./{path.rstrip('/')}" for path in made), "(", *skipped, ")", "-prune", "-o", *newer]
        found = subprocess.run(search, cwd=self.slot.path, capture_output=True).stdout
        return [line[2:] for line in found.decode(errors="replace").splitlines()]


def _exactly(path: str) -> str:
    return "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path)
