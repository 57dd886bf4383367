"""What workers are told of a run."""

import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from tri.attempt.sightings import secrets_in_reach
from tri.cluster.messages import Requirements, RunInfo
from tri.core.review_policy import engines_for
from tri.core.schedule import fallbacks
from tri.core.task import SETTLED
from tri.process.environment import Environments
from tri.runs import layout
from tri.runtime.run import Run
from tri.specs.settings import Settings
from tri.workspace.python_paths import import_roots
from tri.workspace.repo import Repo
from tri.workspace.untracked import files_to_copy

_KEY = "cluster-key"
_GIT_CONFIG = ("core.autocrlf", "core.eol", "core.sparsecheckout", "core.sparsecheckoutcone")


def folder_key(run: Path) -> str:
    """The name by which workers know a task folder, of which each keeps one run. A copy of the folder gets another."""
    if not layout.read(run.parent, _KEY):
        layout.write(run.parent, _KEY, secrets.token_hex(8))
    return layout.read(run.parent, _KEY) + layout.name_for(str(run.parent))


def requirements_of(settings: Settings, engines: Iterable[str], root: Path) -> Requirements:
    copied, envs = files_to_copy(root, settings.copied), Environments(settings)
    known = secrets_in_reach(settings, envs, (root / name for name in copied)).and_doubtful()
    withheld, shared = {}, {}
    for engine, own in settings.engines.items():
        withheld[engine] = [
            name for name, value in own.env.items() if name in envs.all_keys or known.redact(value) != value
        ]
        env = {name: value for name, value in own.env.items() if name not in withheld[engine]}
        shared[engine] = own.model_copy(update={"env": env, "pass_env": (*own.pass_env, *withheld[engine])})
    return Requirements(
        settings.model_copy(update={"engines": shared, "on_signal": None}), tuple(engines), withheld, copied
    )


def describe_run(run: Run) -> RunInfo:
    state, repo = run.state, run.repo
    specs = (task.spec for task in state.tasks.values() if task.spec.is_agent and task.status not in SETTLED)
    first_choices = {name for spec in specs for name in engines_for(state.config.settings, spec)}
    engines = {name for first in first_choices for name in fallbacks(state, first)}
    return RunInfo(
        run_id=state.run_id,
        required=requirements_of(run.host.settings, sorted(engines), repo.root),
        plan=run.host.plan,
        identity=_identity(repo),
        object_format=repo.config.get("extensions.objectformat", "sha1"),
        git_config={key: repo.config[key] for key in _GIT_CONFIG if key in repo.config},
        tags=repo.refs(f"--merged={state.tip}", "refs/tags"),
        git_files=_git_files(repo),
        import_roots=import_roots(repo.root, run.host.settings.dir),
    )


def _identity(repo: Repo) -> dict[str, str]:
    """The user's name and address as git's variables. A worker's commit may land as it is, so it must bear them."""
    identity: dict[str, str] = {}
    for role in ("AUTHOR", "COMMITTER"):
        name, email, _ = re.split(r" ?<|> ", repo.git("var", f"GIT_{role}_IDENT"))
        identity |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}
    return identity


def _git_files(repo: Repo) -> dict[str, bytes]:
    """What makes a worker's git ignore and check out the same files as the user's, and see the same history."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    personal = repo.root / Path(repo.config.get("core.excludesfile", f"{config_home}/git/ignore")).expanduser()
    files = dict(repo.rule_files)
    if personal.is_file():
        files["info/exclude"] = personal.read_bytes() + b"\n" + files.get("info/exclude", b"")
    return files
