"""Removing files and folders, whatever state a builder or a tool left them in."""

import os
import shutil
import stat
import subprocess
from collections.abc import Sequence
from pathlib import Path

_PROCESSES = 8


def remove(path: Path) -> None:
    """Remove a file, a link or a small folder, if it is there."""
    try:
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError:
        return
    if not is_folder:
        os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):
        remove_trees([path])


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
