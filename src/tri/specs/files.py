"""Finding a plan's files and reading them as text."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from tri.specs import limits
from tri.specs.problems import Flaw


def read_text(path: str | Path, limit: int) -> str:
    """A regular file's text, with Unix line ends."""
    try:
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):  # opening a FIFO would wait for ever
            raise Flaw("not a regular file; remove it, or start its name with _")
        if info.st_size > limit:
            raise Flaw(f"{info.st_size:,} bytes is {limits.too_large(limit)}")
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
    except OSError as error:
        raise Flaw(f"cannot be read ({error.strerror}); fix or remove it") from None
    except UnicodeDecodeError as error:
        raise Flaw("not UTF-8 text; save it as UTF-8", error.object.count(b"\n", 0, error.start) + 1) from None
    if (nul := text.find("\0")) >= 0:
        raise Flaw("holds a NUL byte, so it is not UTF-8 text; save it as UTF-8", text.count("\n", 0, nul) + 1)
    if text.count("\n") > limits.PIECES:
        raise Flaw(f"has more than the limit of {limits.PIECES:,} lines; split the plan")
    return text


def peek(path: Path) -> str:
    """The text, or the empty string if the file cannot be read: it is for its reader to say why."""
    with suppress(Flaw):
        return read_text(path, limits.SPEC_BYTES)
    return ""


def natural(name: str) -> list[str]:
    """A sort key that puts T2 before T10."""
    return [part.zfill(24) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))]


def walk(folder: Path) -> tuple[list[str], list[str]]:
    """The files under a folder in natural order, and the names starting with `_`, which are not entered."""
    found: list[str] = []
    set_aside: list[str] = []
    waiting, seen = [""], set()
    for prefix in waiting:
        if (real := os.path.realpath(folder / prefix)) in seen:
            continue
        seen.add(real)
        for item in list(os.scandir(folder / prefix)):
            name, is_folder = prefix + item.name, os.path.isdir(item) if item.is_symlink() else item.is_dir()
            if item.name.startswith(".") or (is_folder and item.is_symlink() and _leads_back(item, folder)):
                continue
            if item.name.startswith("_") or item.name == "node_modules":
                set_aside.append(f"{name}/" if is_folder else name)
            elif is_folder:
                waiting.append(f"{name}/")
            else:
                found.append(name)
    return sorted(found, key=lambda name: (natural(os.path.splitext(name)[0]), name)), sorted(set_aside)


def _leads_back(link: os.DirEntry[str], folder: Path) -> bool:
    """Whether following a link to a folder would list some files twice."""
    target = Path(os.path.realpath(link))
    return target.is_relative_to(folder) or folder.is_relative_to(target)
