"""What workers are sent besides commits: the run's settings without secrets, git's rules, and the task folder."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from tri.attempt.sightings import secrets_in_reach
from tri.cluster.messages import Files, Requirements, RunInfo
from tri.core.review_policy import engines_for
from tri.core.schedule import fallbacks
from tri.core.task import SETTLED
from tri.errors import Refusal
from tri.process.environment import Environments
from tri.runs import layout
from tri.runtime.run import Run
from tri.specs.model import TaskSpec
from tri.specs.settings import FILE_NAMES, Settings
from tri.workspace.git import Git
from tri.workspace.python_paths import import_roots
from tri.workspace.repo import Repo
from tri.workspace.untracked import files_to_copy

LARGEST_FOLDER = 64 << 20  # bytes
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


class TaskFiles:
    """The files outside a slot that builders are told to read: the task folder, a plan's documents, and skills."""

    def __init__(self, source: Path, root: Path, copied: list[str]) -> None:
        """`source` is the path that was dispatched."""
        self._source = source
        self._root = root
        self._copied = {root / name for name in copied}
        self._listings: dict[Path, list[Path]] = {}

    def folders_for(self, spec: TaskSpec) -> list[Path]:
        """The folders to send whole. A plan file's is not one: it could be anything, such as the user's home."""
        folders = [self._source, Path(spec.skill).parent] if spec.skill else [self._source]
        return [folder for folder in folders if folder.is_dir() and not self._root.is_relative_to(folder)]

    def listing(self, folder: Path) -> list[Path]:
        if folder not in self._listings:
            files = _without_ignored(folder, list(_visible(folder)))
            if sum(path.stat().st_size for path in files) > LARGEST_FOLDER:
                raise Refusal(
                    f"{folder}: over {LARGEST_FOLDER >> 20} MB, the most that is sent to workers; "
                    "move its large files out, or have git ignore them"
                )
            self._listings[folder] = files
        return self._listings[folder]

    def read(self, spec: TaskSpec, plan: Path, sent: dict[Path, int]) -> tuple[Files, dict[Path, int]]:
        """The files that a worker lacks, and their modification times, which the caller adds to `sent`.

        A folder is sent once. A task's own files are sent again if they have been edited.
        """
        folders = {folder: 0 for folder in self.folders_for(spec) if folder not in sent}
        named = [Path(os.path.normpath(plan / name)) for name in (spec.file, *spec.context, spec.skill) if name]
        paths = [*named, *(path for folder in folders for path in self.listing(folder))]
        stats = {path: path.stat() for path in paths if path.is_file() and path not in self._copied}
        stamps = {path: stat.st_mtime_ns for path, stat in stats.items() if sent.get(path) != stat.st_mtime_ns}
        return {path: (path.read_bytes(), stats[path].st_mode) for path in stamps}, folders | stamps


def _visible(folder: Path) -> Iterator[Path]:
    """A folder's files, without hidden ones, links and `tri.yaml`, any of which may hold a secret."""
    for place, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths = (Path(place, name) for name in names if not name.startswith(".") and name not in FILE_NAMES)
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _without_ignored(folder: Path, files: list[Path]) -> list[Path]:
    """The files that git does not ignore; or all of them if it ignores the whole folder, as for a private plan."""
    asked = "\0".join(map(str, (folder, *files)))
    answer = Git(folder).run("check-ignore", "-z", "--stdin", stdin=asked, ok=None).stdout
    ignored = set(map(Path, os.fsdecode(answer).split("\0")))
    return files if folder in ignored else [path for path in files if path not in ignored]
