"""Removing files and folders, whatever state a builder or a tool left them in."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

_PROCESSES = 8


def remove(path: Path) -> None:
    """Remove a file, a link or a small folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():
            remove_trees([path])
    elif os.path.lexists(path):
        path.unlink()


def remove_trees(paths: Sequence[Path]) -> None:
    """Remove folders in several processes at once, as a large one takes long."""
    shares = [paths[start::_PROCESSES] for start in range(min(_PROCESSES, len(paths)))]
    removals = [(share, subprocess.Popen(["rm", "-rf", "--", *share], stderr=subprocess.DEVNULL)) for share in shares]
    for share, removal in removals:
        if removal.wait():
            make_writable(*share)
            if error := subprocess.run(["rm", "-rf", "--", *share], capture_output=True).stderr:
                raise OSError(error.decode(errors="replace").splitlines()[0])


def make_writable(*paths: Path) -> None:
    """Some package caches, Go's among them, are read-only."""
    subprocess.run(["chmod", "-R", "u+rwX", *paths], capture_output=True)
