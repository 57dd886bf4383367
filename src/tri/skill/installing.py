"""Copying the skill to where each agent looks, without overwriting a user's edits to an earlier copy."""

import hashlib
import os
from pathlib import Path

from tri.engines import built_in_engines
from tri.errors import Refusal
from tri.runs import layout
from tri.text import some
from tri.workspace.repo import Repo

SOURCE = Path(__file__).with_name("files")
RECEIPT = ".installed"  # a version line, then the hash and name of each file as tri wrote it
_NAME = "tri"


def project_folders(place: Path) -> list[Path]:
    repo = Repo.find(place)
    root = repo.root if repo else place
    return list(dict.fromkeys(root / engine.skills_folder / _NAME for engine in built_in_engines().values()))


def user_folders() -> list[Path]:
    return list(dict.fromkeys(engine.user_skills(os.environ) / _NAME for engine in built_in_engines().values()))


def install(folders: list[Path], *, force: bool = False) -> dict[Path, str]:
    """Install in every folder, and say what happened to each. If any has an edited file, none is changed."""
    files = {str(file.relative_to(SOURCE)): _read(file) for file in sorted(SOURCE.rglob("*.md"))}
    try:
        edited = [] if force else [str(file) for folder in folders for file in _edited(folder, files)]
        if edited:
            raise Refusal(f"{some(edited)}: not as tri wrote it, so nothing was changed; --force replaces your edits")
        return {folder: _copy(folder, files) for folder in folders}
    except OSError as error:
        raise Refusal(f"cannot install the skill at {error.filename}: {error.strerror}; fix that path") from None


def _edited(folder: Path, files: dict[str, str]) -> list[Path]:
    """The installed files that are neither today's version nor as an earlier tri wrote them."""
    receipt = _read(folder / RECEIPT).splitlines() if (folder / RECEIPT).exists() else []
    found = {name: _read(folder / name) for name in files if (folder / name).exists()}
    return [folder / name for name, text in found.items() if text != files[name] and _entry(name, text) not in receipt]


def _copy(folder: Path, files: dict[str, str]) -> str:
    existed = (folder / "SKILL.md").exists()
    stale = [name for name, text in files.items() if not (folder / name).exists() or _read(folder / name) != text]
    for name in stale:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        layout.write((folder / name).parent, Path(name).name, files[name])
    receipt = ["tri-skill 1", *(_entry(name, text) for name, text in files.items())]
    layout.write(folder, RECEIPT, "\n".join(receipt) + "\n")
    if not stale:
        return "up to date"
    return "updated" if existed else "installed"


def _read(file: Path) -> str:
    """Read as text, so that line endings changed by a checkout do not count as an edit."""
    return file.read_text(encoding="utf-8", errors="replace")


def _entry(name: str, text: str) -> str:
    return f"{hashlib.sha256(text.encode()).hexdigest()} {name}"
