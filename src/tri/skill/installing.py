"""Copying the skill to where each agent looks, without losing what a user has made of an earlier copy."""

import hashlib
import os
from pathlib import Path

from tri.errors import Refusal
from tri.runs import layout
from tri.text import some
from tri.workspace.repo import Repo

SOURCE = Path(__file__).with_name("files")
RECEIPT = ".installed"  # a version line, then the hash and name of each file as tri wrote it
_PLACE = "skills/tri"


def project_folders(place: Path) -> list[Path]:
    root = repo.root if (repo := Repo.find(place)) else place
    return [root / ".claude" / _PLACE, root / ".agents" / _PLACE]


def user_folders() -> list[Path]:
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return [claude / _PLACE, Path.home() / ".agents" / _PLACE]


def install(folders: list[Path], *, force: bool = False) -> dict[Path, str]:
    """What happened to each folder. An edited file in any of them stops it all."""
    files = {str(file.relative_to(SOURCE)): _read(file) for file in sorted(SOURCE.rglob("*.md"))}
    try:
        if not force and (edited := [str(file) for folder in folders for file in _edited(folder, files)]):
            raise Refusal(f"{some(edited)}: not as tri wrote it, so nothing was changed; --force replaces your edits")
        return {folder: _copy(folder, files) for folder in folders}
    except OSError as error:
        raise Refusal(f"cannot install the skill at {error.filename}: {error.strerror}; fix that path") from None


def _edited(folder: Path, files: dict[str, str]) -> list[Path]:
    receipt = _read(folder / RECEIPT).splitlines() if (folder / RECEIPT).exists() else []
    found = {name: _read(folder / name) for name in files if (folder / name).exists()}
    return [folder / name for name, text in found.items() if text != files[name] and _entry(name, text) not in receipt]


def _copy(folder: Path, files: dict[str, str]) -> str:
    existed = (folder / "SKILL.md").exists()
    stale = [name for name, text in files.items() if not (folder / name).exists() or _read(folder / name) != text]
    for name in stale:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        layout.write((folder / name).parent, Path(name).name, files[name])
    layout.write(folder, RECEIPT, "\n".join(["tri-skill 1", *(_entry(*file) for file in files.items()), ""]))
    return "up to date" if not stale else "updated" if existed else "installed"


def _read(file: Path) -> str:
    """As text, so that a checkout's line endings are no edit."""
    return file.read_text(encoding="utf-8", errors="replace")


def _entry(name: str, text: str) -> str:
    return f"{hashlib.sha256(text.encode()).hexdigest()} {name}"
