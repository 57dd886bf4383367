"""The untracked files that a worktree may have: what `setup` and `copy` made, and what `keep` names."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tri.specs.settings import Settings
from tri.workspace.slot import Slot

_MANIFESTS = (
    "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock",
    "bun.lock*", "pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile*", "*.lock", "Cargo.toml",
    "go.mod", "go.sum", "go.work", "Gemfile", "composer.json", "pom.xml", "*.gradle*", "mix.exs", "*.csproj",
)  # fmt: skip
# Tools write these inside what setup made, just by running.
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".lock", ".pnpm-workspace-state*")


def files_to_copy(root: Path, patterns: Sequence[str]) -> list[str]:
    """The files of the checkout that `copy` names, relative to it."""
    found = (path for pattern in patterns for path in root.glob(pattern.rstrip("/")))
    files = (file for path in found for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
    return sorted({str(file.relative_to(root)) for file in files})


class Supplies:
    def __init__(self, slot: Slot, settings: Settings, copied: Sequence[str]) -> None:
        self.slot, self.settings, self.copied = slot, settings, copied

    @property
    def _record(self) -> Path:
        """Lives and dies with the worktree. Its time is when setup ended."""
        return Path(f"{self.slot.git_dir}/tri-setup.json")

    def _recorded(self) -> tuple[str, list[str]]:
        try:
            manifests, made = json.loads(self._record.read_bytes()) if self.settings.setup else ("", [])
        except (FileNotFoundError, ValueError):
            return "", []
        return manifests, made

    def paths(self) -> set[str]:
        """The files, and the folders with a closing slash, that are tri's doing and so must not land."""
        return {*self.copied, *self._recorded()[1]}

    def restore(self) -> tuple[bool, list[str]]:
        """Remove whatever else is untracked, and copy afresh. Returns whether setup must run, and what was removed."""
        manifests, made = self._recorded()
        if altered := self._altered(made):
            self._record.unlink()
            manifests, made = "", []
        removed = self.slot.clean([*self.settings.keep, *map(_exactly, (*made, *self.copied))])
        for name in self.copied:
            copy = self.slot.path / name
            if copy.parent.resolve().is_relative_to(self.slot.path):  # a builder may have left a link in the way
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                shutil.copy(self.slot.repo.root / name, copy)
        stale = bool(self.settings.setup) and manifests != self._manifests()
        if stale and made:
            self._record.write_text(json.dumps(["", made]))  # should setup fail half way, it runs again
        return stale, [*altered[:3], *removed]

    def record(self) -> None:
        """Note what setup made, and take back what it did to tracked files."""
        self.slot.git("checkout-index", "--all", "--force", "-u")
        made = self.slot.git.fields("ls-files", "--others", "--directory", "-z")
        copied = {f"{parent}/" for name in self.copied for parent in Path(name).parents} | {*self.copied}
        self._record.write_text(json.dumps([self._manifests(), [path for path in made if path not in copied]]))

    def _manifests(self) -> str:
        listed = self.slot.git("ls-files", "--stage", "--", *(f":(glob)**/{name}" for name in _MANIFESTS))
        return f"{self.settings.setup}\n{listed}"

    def _altered(self, made: list[str]) -> list[str]:
        """What was added to, changed in or taken from setup's work. No check may pass thanks to that."""
        if not made:
            return []
        if missing := [path for path in made if not os.path.lexists(self.slot.path / path)]:
            return missing
        caches = (*_CACHES, *(os.path.basename(pattern.rstrip("/*")) for pattern in self.settings.keep))
        skipped = [word for name in caches for word in ("-o", "-name", name)][1:]
        newer = ["!", "-type", "d", "-newer", str(self._record), "-print"]
        search = ["find", *(f"./{path.rstrip('/')}" for path in made), "(", *skipped, ")", "-prune", "-o", *newer]
        found = subprocess.run(search, cwd=self.slot.path, capture_output=True).stdout
        return [line[2:] for line in found.decode(errors="replace").splitlines()]


def _exactly(path: str) -> str:
    return "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path)
