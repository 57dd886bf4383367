"""A task's files that do not land, and that someone may still want. They are kept until its run is cleaned away."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from tri.runs import layout
from tri.workspace.pool import Pool
from tri.workspace.removal import remove


def folder_of(pool: Pool, run_id: str) -> Path:
    """Not in the run's folder, which users share, as these files were never searched for secrets."""
    return Path(layout.state_home(), "kept", f"{run_id}-{pool.folder.name}")


def copy(source: Path, paths: Iterable[str], target: Path) -> None:
    """Copy those of the paths that are plain files."""
    for path in paths:
        if (source / path).is_file() and (source / path).resolve() == source / path:
            shutil.copy2(source / path, _cleared(target, path))


def move(source: Path, paths: Iterable[str], target: Path) -> None:
    for path in paths:
        shutil.move(source / path, _cleared(target, path))


def _cleared(folder: Path, path: str) -> Path:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    remove(folder / path)
    return folder / path
