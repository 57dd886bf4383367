"""Remembering the tree on which a task folder's last run passed the gate, so that the next need not begin with it."""

import hashlib
from pathlib import Path

from tri.core.state import State
from tri.core.values import Config
from tri.runs import layout
from tri.workspace.repo import Repo

FILE = ".gate-passed"


def remember(run: Path, state: State, repo: Repo) -> None:
    if state.tip in state.red:
        (run.parent / FILE).unlink(missing_ok=True)
    elif state.config.gate and state.tip in state.green:
        layout.write(run.parent, FILE, _fingerprint(repo, state.tip, state.config))


def has_passed(run: Path, config: Config, repo: Repo, commit: str) -> bool:
    remembered = layout.read(run.parent, FILE) if config.gates_each else ""
    return bool(remembered) and remembered == _fingerprint(repo, commit, config)


def _fingerprint(repo: Repo, commit: str, config: Config) -> str:
    inputs = repo.git("rev-parse", f"{commit}^{{tree}}"), config.gate, config.settings.setup
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()
