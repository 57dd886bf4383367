"""`tri doctor`: whether all that a dispatch needs is here."""

import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path

from tri import __version__
from tri.attempt import last_quota
from tri.attempt.login import readiness, unconfined
from tri.core.values import Config
from tri.engines import built_in, default_engine, engine_names, installed_engines, kind_of, program_of
from tri.engines.base import ask
from tri.errors import Refusal
from tri.frozen import Frozen
from tri.operations import preflight
from tri.operations.live_check import live_check
from tri.operations.project import for_agents, project_at
from tri.operations.rehearsal import rehearse
from tri.operations.start import starting_commit
from tri.process.environment import Environments
from tri.specs.settings import Settings
from tri.specs.settings_file import load_settings
from tri.text import one_line, printable
from tri.views.wording import quota_left
from tri.workspace.ecosystems import infer
from tri.workspace.git import git_version
from tri.workspace.pool import Pool
from tri.workspace.repo import Repo


class Finding(Frozen):
    name: str
    ok: bool
    detail: str
    needed: bool = True


def doctor(place: Path, folder: Path, *, live: bool = False, gate: bool = False) -> Iterator[Finding]:
    """With `live`, each engine that is logged in is tried, which spends a little. With `gate`, the gate is run."""
    settings, subject = Settings(), "git"
    if live:  # with the rest, this is what a bug report needs
        yield Finding("tri", True, f"{__version__}; Python {platform.python_version()}; {platform.platform()}")
    try:
        yield Finding(subject, True, git_version())
        repo, subject = Repo.find(place), "settings"
        root = repo.root if repo else place
        settings, file = load_settings(folder, root, project_at(place, root))
        yield Finding(subject, True, str(file or "no tri.yaml; `tri init` writes one"))
        subject, notices = "repository", list[str]()
        repo = repo or Repo.at(place)
        preflight.check_repository(repo, Config(settings), notices)
        yield Finding(subject, True, "; ".join([str(repo.root), *notices]))
        if gate:
            subject = "gate"
            yield from _gate(repo, settings, folder, is_written=file is not None)
        yield _slots(Pool.of(repo))
    except Refusal as refusal:
        yield Finding(subject, False, str(refusal))
    warning = unconfined(installed_engines(settings), True, settings)
    yield Finding("sandbox", not warning, warning or ("on" if settings.sandbox.enabled else "off"), needed=False)
    for name in engine_names(settings):
        yield from _engine(name, settings, live)


def _slots(pool: Pool) -> Finding:
    count, size = pool.size()
    kept = f"{count}, taking {size / 2**20:,.0f} MB in {pool.folder}; `tri clean` removes the idle ones"
    return Finding("slots", True, kept if count else "none yet")


def _gate(repo: Repo, settings: Settings, folder: Path, is_written: bool) -> Iterator[Finding]:
    """With no tri.yaml, it is what `tri init` would write that is tried."""
    if not is_written:
        found = infer(repo.root / settings.dir)
        settings = settings.model_copy(
            update={"gate": tuple(found.gate), "setup": (*found.setup, *found.proposed_setup)}
        )
    config = for_agents(Config(settings), repo.root, [])
    preflight.check_commands(config, [])
    for name, commands, failure in rehearse(repo, config.settings, starting_commit(repo), folder.resolve()):
        if failure:
            yield Finding(name, False, printable(f"{failure.detail}\n{failure.evidence}").strip())
        else:
            yield Finding(name, bool(commands) or name != "gate", " && ".join(commands) or "none is set")


def _engine(name: str, settings: Settings, live: bool) -> Iterator[Finding]:
    """One engine is enough, so another's absence is no fault."""
    login, kind = readiness(name, settings), kind_of(name, settings)
    env = Environments(settings).for_engine(name)
    asked = ask([*program_of(name, settings), "--version"], env) if kind else None
    version = _judged(one_line(asked.stdout, 60), built_in(kind).tested_version) if asked and kind else ""
    proofs = live_check(name, settings) if live and kind and login.ok else []
    left = quota_left(last_quota.recall(name, settings, env), time.time())
    detail = "; ".join(filter(None, [version, login.detail, left]))
    yield Finding(name, login.ok, detail, needed=name == (default_engine(settings) or name))
    for proof in proofs:
        yield Finding(f"{name} {proof.subject}", proof.ok, proof.detail)


def _judged(version: str, tested: str) -> str:
    """The CLI's own words for its version, and whether it is newer than the one that tri's tests drive."""
    is_newer = bool(tested) and _numbers(version) > _numbers(tested)
    return f"{version}, which is newer than the tested {tested}" if is_newer else version


def _numbers(version: str) -> list[int]:
    found = re.search(r"\d+(\.\d+)+", version)
    return list(map(int, found[0].split("."))) if found else []
