"""What tri works out about a project, and helpers for reading its files."""

from collections.abc import Callable, Iterable
from pathlib import Path

PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini", "Pipfile")


class Inferred:
    """Commands and globs are relative to the project's folder."""

    def __init__(self) -> None:
        self.setup: list[str] = []
        self.allow: list[str] = []  # never a whole package manager
        self.keep: list[str] = []
        self.gate: list[str] = []  # only ever proposed
        self.proposed_setup: list[str] = []  # it would replace an environment that the user may rely on
        self.is_member = False  # of a workspace in a folder above, whose install covers it

    def add_checks(self, *commands: str) -> None:
        self.gate += commands
        self.allow += commands


def has_any(folder: Path, names: Iterable[str]) -> bool:
    return any((folder / name).exists() for name in names)


def text_of(path: Path) -> str:
    """Nothing, if the file cannot be read. The project's own tools will complain of that better than tri could."""
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except OSError:
        return ""


def way_up(folder: Path, is_wanted: Callable[[Path], bool]) -> str | None:
    """The relative path to the nearest wanted folder, from this one (`.`) up to the repository's root."""
    for level, place in enumerate((folder, *folder.parents)):
        if is_wanted(place):
            return "/".join([".."] * level) or "."
        if (place / ".git").exists():
            break
    return None
