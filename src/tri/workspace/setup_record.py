"""What `setup` has done in a slot, and so which of its commands must run again for the files that are there now."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tri.runs import layout
from tri.workspace import setup_inputs
from tri.workspace.fingerprints import files_at, fingerprint
from tri.workspace.junk import FEW_FILES, Junk
from tri.workspace.removal import remove, remove_trees
from tri.workspace.slot import Slot
from tri.workspace.untracked import copies_with_folders

_RECORD = "setup.json"
# Tools write these inside what setup made, just by running.
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".lock", ".pnpm-workspace-state*")
_OTHER_PACKAGES = ("vendor/", "deps/", "Pods/", ".yarn/", ".egg-info/")  # when setup made them, that is
# Other installers leave alone what is installed already, and just run the project's scripts. `npm ci` starts afresh.
_NPM_CI = r"\bnpm (?:ci|clean-install)\b((?: +--?[\w=.:/-]+)*)"
_NPM_REBUILD = r"npm rebuild\1 && npm run prepare --if-present\1"
_INSTALL = r"(\w+=\S* )*(npm|pnpm|yarn|bun|uv|poetry|pipenv|cargo|go) (ci|install|sync|fetch|mod)[\w =-]*"


class _Step:
    """One command of `setup`."""

    def __init__(self, read: Sequence[str] = (), digest: str = "", made: Sequence[str] = ()) -> None:
        self.read = read  # in any of its runs, as a build reads only what has changed
        self.digest = digest  # of what it read; empty if it has yet to succeed
        self.made = made  # files, and folders with a closing slash


class SetupRecord:
    def __init__(self, slot: Slot, copies: Sequence[str] = ()) -> None:
        """As it was last stored, perhaps by another run."""
        self.slot, self.copies = slot, copies
        self.commands: Sequence[str] = ()
        self._contents: dict[str, str] = {}
        self._aside = slot.home / "earlier-output"
        stored: dict[str, Any] = {}
        with contextlib.suppress(ValueError):
            stored = json.loads(layout.read(slot.home, _RECORD))
        self.identity: str = stored.get("identity", "")  # a digest of the commands, their programs and the slot's path
        self.keep: Sequence[str] = stored.get("keep", ())
        self.steps = [_Step(**step) for step in stored.get("steps", ())]
        self.manifests: str = stored.get("manifests", "")  # their digest, when setup last ran to its end
        self.withheld: list[str] = stored.get("withheld", [])  # what it made, and so must not land
        self.up_with: dict[str, str] | None = stored.get("up_with")  # its variables, until it is torn down

    def _save(self) -> None:
        """The file's time then tells what was touched after setup."""
        stored = {key: getattr(self, key) for key in ("identity", "keep", "steps", "manifests", "withheld", "up_with")}
        layout.write(self.slot.home, _RECORD, json.dumps(stored, default=vars))

    def configure(self, commands: Sequence[str], keep: Sequence[str]) -> None:
        """Call before a setup. What other commands made is forgotten, and so goes at the next cleaning."""
        self.commands = commands
        facts = [str(self.slot.path), commands, keep, setup_inputs.toolchain(tuple(commands))]
        identity = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
        if identity != self.identity:
            self.identity, self.keep, self.manifests, self.withheld = identity, keep, "", []
            self.steps = [_Step() for _ in commands]
            self._save()

    @property
    def made(self) -> list[str]:
        return [path for step in self.steps for path in step.made]

    def is_installed(self, path: str) -> bool:
        """Whether a path that setup made holds dependencies, as opposed to what was built from the project's code."""
        return path.endswith(_OTHER_PACKAGES) or Junk(self.slot.path).dependency_folder(path) is not None

    def disown_altered(self) -> list[str]:
        """No check may pass thanks to an edit of what setup made, so that is to be made again. Returns the edits."""
        altered = self._altered()
        touched = {path for path in self.made if any(f"{edit}/".startswith(f"{path.rstrip('/')}/") for edit in altered)}
        if any(map(self.is_installed, touched)):
            touched, self.manifests = set(self.made), ""
        for step in self.steps:
            if touched.intersection(step.made):
                step.made, step.digest = [path for path in step.made if path not in touched], ""
        if touched:
            self._save()
        return altered

    def _altered(self) -> list[str]:
        """What was added to, changed in or taken from setup's work."""
        missing = [path for path in self.made if not os.path.lexists(self.slot.path / path)]
        if not (present := [f"./{path.rstrip('/')}" for path in self.made if path not in missing]):
            return missing
        caches = (*_CACHES, *(os.path.basename(pattern.rstrip("/*")) for pattern in self.keep))
        is_cache = [word for name in caches for word in ("-o", "-name", name)][1:]
        # `mv` and `cp -p` keep a file's own time. A package store's hard links change the other one, harmlessly.
        since = str(self.slot.home / _RECORD)
        is_newer = ["!", "-type", "d", "(", "-newer", since, "-o", "-cnewer", since, "-links", "1", ")"]
        search = ["find", *present, "(", *is_cache, ")", "-prune", "-o", *is_newer, "-print0"]
        found = subprocess.run(search, cwd=self.slot.path, capture_output=True).stdout
        return missing + [path.removeprefix("./") for path in os.fsdecode(found).split("\0")[:-1]]

    def first_stale(self) -> int | None:
        """The number of the first command that must run, after which all the others must too."""
        if not self.steps:
            return None
        copies = {name: fingerprint(self.slot.path / name) for name in self.copies if (self.slot.path / name).is_file()}
        self._contents = self.slot.files.entries() | copies
        if any(path.endswith("/") for step in self.steps for path in step.read):
            self._contents = setup_inputs.with_folders(self._contents)
        if self.manifests != self._manifests_now():
            return 0
        stale = (step.digest != setup_inputs.digest(self._contents, step.read) for step in self.steps)
        return next((number for number, is_stale in enumerate(stale) if is_stale), None)

    def still_valid(self) -> list[str]:
        """What setup made, without what it built from other files than those that are there now."""
        if all(map(self.is_installed, self.made)) or (first := self.first_stale()) is None:
            return self.made
        stale = {path for step in self.steps[first:] for path in self._built_by(step)}
        return [path for path in self.made if path not in stale]

    def _manifests_now(self) -> str:
        return setup_inputs.digest(self._contents, setup_inputs.manifests(self._contents))

    def has_builders_inputs(self) -> bool:
        """Whether setup would run on a manifest or other input that is not as the user has committed it."""
        command = ("diff-index", "--cached", "--name-only", "--no-renames", "-z", "HEAD", "--")
        read = {path for step in self.steps for path in step.read}
        changed = self.slot.files.git.fields(*command, ok=(0, 128))
        return any(path in read or setup_inputs.is_manifest(path) for path in changed)

    def commands_from(self, first: int, variables: Mapping[str, str]) -> list[tuple[int, str]]:
        """Begin a setup, at the command that `first_stale` named. Returns each command to run, with its number."""
        is_rebuild = self.manifests == self._manifests_now()
        self._contents = setup_inputs.with_folders(self._contents)
        commands = []
        for number, command in enumerate(self.commands[first:], first):
            self.steps[number].digest = ""
            commands.append((number, re.sub(_NPM_CI, _NPM_REBUILD, command) if is_rebuild else command))
        self.up_with = dict(variables)
        if not is_rebuild:  # from nothing, as few installers remove a package that is no longer listed
            remove_trees([self.slot.path / path for path in self.made])
            self.manifests = ""
            for step in self.steps:
                step.made = []
        self._save()
        return commands

    def before_command(self, number: int) -> None:
        """Move what it built last time out of the way, so that no output of a deleted source is left among the new."""
        step = self.steps[number]
        remove(self._aside)
        _move(self._built_by(step), self.slot.path, self._aside)
        setup_inputs.forget_reads(self.slot.path, self._watched(step))
        if "uv sync" in self.commands[number]:  # uv builds the project's own package again only if this file is newer
            for path in self._contents:
                if os.path.basename(path) == "pyproject.toml" and os.path.lexists(self.slot.path / path):
                    os.utime(self.slot.path / path, follow_symlinks=False)

    def _watched(self, step: _Step) -> set[str]:
        """Manifests are inputs in any case, and installers would take a new time on one for a change."""
        return self._contents.keys() - {*step.read, *setup_inputs.manifests(self._contents)}

    def after_command(self, number: int, succeeded: bool) -> None:
        step, root = self.steps[number], self.slot.path
        read = setup_inputs.was_read(root, self._watched(step))  # before git looks at the files
        earlier = [path for path in step.made if os.path.lexists(self._aside / path)]
        if not any(os.path.lexists(root / path) for path in earlier):  # an installer that found nothing to do
            _move(earlier, self._aside, root)
        remove(self._aside)
        others = set(self.made).difference(step.made) | copies_with_folders(self.copies)
        step.made = [path for path in self.slot.files.untracked(but=self.keep) if path not in others]
        step.read = sorted(self._inputs(number, read).union(step.read))
        step.digest = setup_inputs.digest(self._contents, step.read) if succeeded else ""
        self._save()

    def _inputs(self, number: int, read: set[str]) -> set[str]:
        if not setup_inputs.records_reads(self.slot.home):
            return set() if self._only_installs(number) else set(self._contents)
        if output := self._built_by(self.steps[number]):
            outputs = (name for path in output for name in files_at(self.slot.path, path))
            return read | setup_inputs.copied_to(self.slot.path, self._contents.keys() - read, outputs)
        # Installers list folders in search of packages. A new name there matters only beside files that were read.
        files = {path for path in read if not path.endswith("/")}
        return files | (read & {f"{os.path.dirname(path)}/" for path in files})

    def _built_by(self, step: _Step) -> list[str]:
        return [path for path in step.made if not self.is_installed(path)]

    def _only_installs(self, number: int) -> bool:
        if not re.fullmatch(_INSTALL, self.commands[number]) or self._built_by(self.steps[number]):
            return False
        return not self.slot.files.git.succeeds("grep", "-qE", '"(prepare|postinstall)" *:', "--", "*package.json")

    def finish(self, succeeded: bool) -> None:
        """Take back what setup did to tracked files, and note what it made."""
        files = self.slot.files
        files.undo_edits()
        visible = files.git.fields("ls-files", "--others", "--exclude-standard", "-z") if self.made else []
        self.withheld = []
        for path in self.made:
            # A builder may add its own files to a small folder that git does not ignore.
            own = [name for name in visible if name.startswith(path)] if path.endswith("/") else []
            is_empty = not any(files_at(files.path, path))
            self.withheld += own if is_empty or 0 < len(own) <= FEW_FILES else [path]
        if succeeded:
            self.manifests = self._manifests_now()
        self._save()

    def note_teardown(self) -> None:
        """Setup is to run again, but for the plain installs that it begins with: they made nothing outside the slot."""
        self.up_with = None
        for number, step in enumerate(self.steps):
            if step is self.steps[-1] or not self._only_installs(number):
                step.digest = ""
        self._save()


def _move(paths: list[str], source: Path, target: Path) -> None:
    for path in paths:
        if os.path.lexists(source / path):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).rename(target / path)
