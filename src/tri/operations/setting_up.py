"""`tri init` and `tri doctor`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from tri.attempt.login import readiness, unconfined
from tri.core.values import Config
from tri.engines import BUILT_IN, default_engine, engine_names, installed_engines, kind_of, program_of
from tri.engines.base import ask
from tri.errors import Refusal
from tri.operations import preflight
from tri.operations.project import project_at
from tri.process.environment import Environments
from tri.specs.settings import FILE_NAMES, Settings
from tri.specs.settings_file import load_settings
from tri.text import one_line
from tri.workspace.ecosystems import infer
from tri.workspace.git import git_version
from tri.workspace.repo import Repo

_REMARKS = {
    "engine": f"Builds the tasks that name no engine: {' or '.join(sorted(BUILT_IN))}.",
    "setup": "Prepares each worktree; runs again when a manifest or lock file changes.",
    "keep": "Ignored caches that may stay in a worktree.",
    "allow": "What a builder may run, beside its own verify and the gate.",
    "gate": "Must pass on the merged tree before anything lands.",
}


def init(place: Path) -> tuple[Path, str]:
    """Write `tri.yaml` in the project's folder. Returns the file and its text."""
    repo = Repo.find(place)
    root = repo.root / project_at(place, repo.root) if repo else place
    if existing := [path for name in FILE_NAMES if os.path.lexists(path := root / name)]:
        raise Refusal(f"{existing[0]} already exists, and is left as it is; remove it to start again")
    found = infer(root)
    values = {
        "engine": default_engine(Settings()),
        "setup": [*found.setup, *found.proposed_setup],
        "keep": found.keep,
        "allow": found.allow,
        "gate": found.gate,
    }
    text = "\n".join(
        f"# {_REMARKS[key]}\n" + (yaml.safe_dump({key: value}, width=200) if value else f"# {key}:\n")
        for key, value in values.items()
    )
    (root / "tri.yaml").write_text(text)
    return root / "tri.yaml", text


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    needed: bool = True


def doctor(place: Path, folder: Path) -> Iterator[Finding]:
    """One engine is enough, so the other's absence is no fault."""
    settings, subject = Settings(), "git"
    try:
        yield Finding(subject, True, git_version())
        repo, subject = Repo.find(place), "settings"
        root = repo.root if repo else place
        settings, file = load_settings(folder, root, project_at(place, root))
        yield Finding(subject, True, str(file or "no tri.yaml; `tri init` writes one"))
        subject, notices = "repository", list[str]()
        preflight.check_repository(Repo.at(place), Config(settings), notices)
        yield Finding(subject, True, "; ".join([str(repo and repo.root), *notices]))
    except Refusal as refusal:
        yield Finding(subject, False, str(refusal))
    warning = unconfined(installed_engines(settings), True, settings)
    yield Finding("sandbox", not warning, warning or ("on" if settings.sandbox.enabled else "off"), needed=False)
    for name in engine_names(settings):
        login = readiness(name, settings)
        version = _version(name, settings) if kind_of(name, settings) else ""
        detail = "; ".join(filter(None, [version, login.detail]))
        yield Finding(name, login.ok, detail, needed=name == (default_engine(settings) or name))


def _version(name: str, settings: Settings) -> str:
    asked = ask([*program_of(name, settings), "--version"], Environments(settings).for_engine(name))
    return one_line(asked.stdout, 60) if asked else ""
