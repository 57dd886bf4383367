"""The way in: a path becomes a valid plan, or one refusal that lists all that is wrong."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from tri.errors import Refusal
from tri.specs.assemble import assemble
from tri.specs.entry import Draft
from tri.specs.formats import native
from tri.specs.model import Plan, TaskSpec
from tri.specs.settings_file import load_settings
from tri.text import some

__all__ = ["FORMATS", "load_files", "load_plan", "load_settings"]

FORMATS = ("native",)


def load_plan(path: Path, *, format: str | None = None, only: Sequence[str] = (), known: Collection[str] = ()) -> Plan:
    """Reads a folder or a file. `known` ids exist outside it and may be depended on."""
    if format is not None and format not in FORMATS:
        raise Refusal(f"unknown format {format!r}; choose one of {', '.join(FORMATS)}")
    if not os.path.exists(path):
        raise Refusal(f"{path}: no such file or folder; give the path of a task folder or a plan")
    path = path.resolve()
    draft = Draft(path if path.is_dir() else path.parent)
    native.read(draft, path)
    if not draft.entries:
        draft.problems.refuse_if_any()
        ignored = f" (ignored: {some(draft.ignored)})" if draft.ignored else ""
        raise Refusal(f"{path}: no tasks found{ignored}; add a .md or .yaml task file, or name a --format")
    return assemble(draft, only, known)


def load_files(paths: Sequence[Path], folder: Path, known: Collection[str]) -> tuple[TaskSpec, ...]:
    """Native specs that join a plan whose ids are `known`."""
    draft = Draft(folder.resolve())
    whole = [Path(os.path.realpath(path.parent), path.name) for path in paths]
    inside = (path.relative_to(draft.folder) if path.is_relative_to(draft.folder) else path for path in whole)
    native.add_files(draft, dict.fromkeys(map(str, inside)))
    return assemble(draft, (), known).tasks
