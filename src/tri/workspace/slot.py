"""One slot: a folder in which tasks are built and checked, one at a time, and tri's records about it.

HOME/slot-N/        the files, with a repository of their own in `.git`
HOME/tmp/           the `TMPDIR` of all that runs there
HOME/...            tri's index of the files, the slot's ports, its run and what `setup` did
"""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from tri.runs import layout
from tri.workspace import own_repository
from tri.workspace.checkout import Checkout
from tri.workspace.ports import first_port
from tri.workspace.removal import remove
from tri.workspace.repo import Repo

_ATTEMPT, _LEFT_OUT, _RULES = "attempt", "left-out.json", "rules"


class Slot:
    def __init__(self, repo: Repo, home: Path, path: Path) -> None:
        self.repo, self.home, self.path, self.tmp = repo, home, path, home / "tmp"
        self.files = Checkout(repo, path, home / "index")

    @cached_property
    def port(self) -> int:
        return first_port(self.home)

    @property
    def attempt(self) -> str:
        """The name of the attempt that the files were last laid out for."""
        return layout.read(self.home, _ATTEMPT)

    def assign(self, attempt: str) -> None:
        (self.home / _ATTEMPT).write_text(attempt)

    def belongs_to(self, attempt: str) -> bool:
        return self.attempt == attempt and self.files.is_in_place()

    def lay_out(self, base: str, work: str | None, *, same_task: bool) -> None:
        """Ready the files for a builder: `HEAD` is `base`, and the task's work so far is staged."""
        if not same_task:
            remove(self.home / _LEFT_OUT)
            remove(self.tmp)
        # A builder that switches to the user's branch out of habit must not lose what has landed since.
        moved = {self.repo.branch: base} if self.repo.branch else {}
        self._switch(base, work or base, own_repository.HISTORY if same_task else (), moved)

    def check_out(self, commit: str, head: str) -> None:
        """Ready the files of a commit for checks."""
        self._switch(head, commit, own_repository.HISTORY, {})

    def _switch(self, head: str, commit: str, kept: tuple[str, ...], moved: dict[str, str]) -> None:
        if layout.read(self.home, _RULES) != self._rules:  # the files were written under other filters, or none
            remove(self.files.index)
            (self.home / _RULES).write_text(self._rules)
        self.files.switch(commit)
        own_repository.write(self.files, head, kept=kept, moved=moved)
        for _, part in self.files.parts():
            if part.pinned:
                own_repository.write(part, part.pinned)
        if self.tmp.is_symlink() or not self.tmp.is_dir():
            remove(self.tmp)
            self.tmp.mkdir(mode=0o700)

    @cached_property
    def _rules(self) -> str:
        """A digest of all that decides how a commit's files are written to disk."""
        config = own_repository.carried_config(self.repo)
        rules = {key: value for key, value in config.items() if key.startswith(("filter.", "core."))}
        files = [self.repo.rule_files.get(name, b"") for name in ("info/attributes", "info/sparse-checkout")]
        return hashlib.sha256(b"\0".join([json.dumps(rules).encode(), *files])).hexdigest()

    def vacate(self) -> None:
        """Drop all that the run's tasks left outside the files."""
        for prefix, part in self.files.parts():
            if part.pinned or not prefix:
                own_repository.clear(part)
        remove(self.tmp)
        remove(self.home / _ATTEMPT)
        remove(self.home / _LEFT_OUT)

    @property
    def left_out(self) -> dict[str, str]:
        """By path, why something that the present task made is not in its work."""
        return dict(json.loads(layout.read(self.home, _LEFT_OUT) or "{}"))

    def note_left_out(self, reasons: Mapping[str, str]) -> None:
        if reasons:
            layout.write(self.home, _LEFT_OUT, json.dumps({**self.left_out, **reasons}))

    def set_aside(self, place: Path) -> None:
        """Keep the files as a plain folder, for when git cannot take them."""
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.rename(place)
