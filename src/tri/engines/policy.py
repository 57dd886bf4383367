"""What a confined command may reach. Each engine renders this for its own sandbox, and bubblewrap for the rest.

Paths are text here, since `Path` is slow enough to show in the start of every builder.
"""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from tri.frozen import Frozen

Right = Literal["write", "read", "hidden"]
Rights = dict[str, Right]


class Policy(Frozen):
    # Outer paths come before the paths inside them, and the innermost decides. What is not listed may be read.
    rights: Mapping[str, Right]
    fixed: tuple[str, ...]  # the folders that no setting makes writable
    hidden_variables: tuple[str, ...]
    network: bool
    home: str

    def having(self, right: Right) -> list[str]:
        return [path for path, given in self.rights.items() if given == right]

    def right_at(self, path: str) -> Right:
        while path and path not in self.rights:
            path = path.rpartition("/")[0]
        return self.rights.get(path or "/", "read")

    def boundaries(self) -> Rights:
        """The rights that differ from those of the folder around them."""
        return {path: right for path, right in self.rights.items() if right != self.right_at(os.path.dirname(path))}


def is_inside(path: str, folders: Iterable[str]) -> bool:
    """Whether the path is one of these folders, or is in one."""
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def is_pattern(path: str) -> bool:
    """Whether the engines' sandboxes would take this path for a glob."""
    return any(sign in path for sign in "*?[]")


def real(path: str | Path) -> str:
    return os.path.realpath(os.path.expanduser(path))


def made(folder: str | Path) -> str:
    """The real path of a folder that is to be writable. A confined command could not make it, so this does."""
    with contextlib.suppress(OSError):  # it may be a file, or the home may be read-only
        os.makedirs(real(folder), exist_ok=True)
    return real(folder)


def shielded(folder: Path, writable: tuple[str, ...] = ()) -> Rights:
    """For a CLI's own folder, which it must be able to write, and whose settings the user's own sessions will run.

    Bubblewrap puts a scratch folder in the place of a hidden one. This shows in it what the real one holds.
    """
    place = made(folder)
    names = os.listdir(place) if os.path.isdir(place) else []
    inside: Rights = {f"{place}/{name}": "write" if name in writable else "read" for name in names}
    return {place: "hidden", **inside}
