"""Where each spec is in its repository. With its id and its digest, that is a task's identity.

A place is written like a relative URL, `tasks/my%20plan.json#tag`, so that it is one word in a commit's trailer.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from tri.core.state import State
from tri.specs.load import load_files
from tri.specs.model import TaskSpec
from tri.workspace.repo import Repo

_GITHUB = "#github"  # an issue is the same one, whichever file or pipe it was read from
_DEFAULT_TAG = "master"  # Task Master gives it to the list of a file that had no tags


def placed(specs: Iterable[TaskSpec], folder: Path, root: Path, tag: str = "") -> tuple[TaskSpec, ...]:
    """The specs with their `place` filled in. `folder` is their plan's, and `root` the repository's."""
    suffix = "" if tag in ("", _DEFAULT_TAG) else f"#{quote(tag, safe='')}"
    places: dict[str, str] = {}

    def place_of(spec: TaskSpec) -> str:
        if spec.issue:
            return _GITHUB
        if spec.file not in places:
            places[spec.file] = quote(os.fsencode(os.path.relpath(folder / spec.file, root))) + suffix
        return places[spec.file]

    return tuple(replace(spec, place=place_of(spec)) for spec in specs)


def committed_files(folder: Path, commit: str) -> list[str] | None:
    """What the globs of `for_each` choose from, relative to the project's `folder`. None outside a repository."""
    repo = Repo.find(folder) if folder.is_dir() else None
    if repo is None or not repo.resolve(commit or "HEAD"):
        return None
    prefix = "".join(f"{part}/" for part in folder.resolve().relative_to(repo.root).parts)
    files = repo.git.fields("ls-tree", "-r", "-z", "--name-only", commit or "HEAD")
    return [file.removeprefix(prefix) for file in files if file.startswith(prefix)]


def added_to(state: State, files: Sequence[Path]) -> tuple[TaskSpec, ...]:
    """The specs in files that join a run from outside its plan."""
    folder, root = Path(state.origin.folder), Path(state.origin.root)
    tracked = partial(committed_files, root / state.config.settings.dir, state.base)
    return placed(load_files(files, folder, {*state.tasks, *state.earlier_messages}, tracked), folder, root)


def file_of(place: str) -> str:
    return unquote(place.partition("#")[0], errors="surrogateescape")


def tag_of(place: str) -> str:
    return place.partition("#")[2]
