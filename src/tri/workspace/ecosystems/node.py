"""Projects with a package.json: npm, pnpm, yarn and bun."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from tri.specs.commands import run_in
from tri.workspace.ecosystems.found import Inferred, text_of, way_up

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
# With a lock file, and without one. Neither may write one.
_INSTALL = {
    "npm": ("ci", "install --no-package-lock"),
    "pnpm": ("install --frozen-lockfile", "install --no-lockfile"),
    "yarn": ("install --frozen-lockfile", "install --no-lockfile"),
    "berry": ("install --immutable", "install --no-immutable"),  # yarn 2 and later, which always writes one
    "bun": ("install --frozen-lockfile", "install --no-save"),
}
_SCRIPTS = ("build", "typecheck", "lint", "test")


def look(folder: Path, found: Inferred) -> None:
    has_own_lock = any((folder / name).exists() for name in _LOCKS)
    if not (has_own_lock or (folder / "package.json").exists()):
        return
    way = "." if has_own_lock else way_up(folder, _is_workspace) or "."
    top = folder / way
    found.is_member |= way != "."
    locked = [tool for name, tool in _LOCKS.items() if (top / name).exists()]
    pin = re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", str(_manifest(top).get("packageManager")))
    tool = pin[1] if pin else locked[0] if locked else "pnpm" if (top / "pnpm-workspace.yaml").exists() else "npm"
    version = pin[2] if pin else ""
    is_berry = tool == "yarn" and (not version.startswith("1.") if pin else (top / ".yarnrc.yml").exists())
    program = _program(top, tool, version, is_berry)
    if locked or _is_workspace(top) or any(_manifest(top).get(key) for key in ("dependencies", "devDependencies")):
        frozen, loose = _INSTALL["berry" if is_berry else tool]
        found.setup.append(run_in(way, f"{program} {frozen if tool in locked else loose}"))

    scripts = _scripts(folder)
    for name in (name for name in _SCRIPTS if name in scripts):
        waits_for_changes = re.search(r"(react-scripts|craco) test", scripts[name])  # unless CI is set
        found.gate.append(f"{'CI=true ' if waits_for_changes else ''}{program} run {name}")
        found.allow.append(f"{program} run {name}")
        if tool != "npm" or name == "test":
            found.allow.append(f"{program} {name}")
    if (folder / "pnpm-workspace.yaml").exists():
        members = [*folder.glob("*/package.json"), *folder.glob("[!n.]*/*/package.json")]  # not in node_modules
        shared = [name for name in _SCRIPTS if any(name in _scripts(member.parent) for member in members)]
        found.gate += [f"{program} -r run {name}" for name in shared if name not in scripts]
        found.allow += [f"{program} -r {run}{name}" for name in shared for run in ("", "run ")]


def _program(top: Path, tool: str, version: str, is_berry: bool) -> str:
    """The installed package manager if it will do, which for pnpm includes switching to the pinned version."""
    needs_fetching = is_berry and version and "yarnPath" not in text_of(top / ".yarnrc.yml")
    if tool == "npm" or (shutil.which(tool) and not needs_fetching) or not shutil.which("npx"):
        return tool
    if needs_fetching:
        return f"npx --yes -p @yarnpkg/cli-dist@{version} yarn"
    if tool == "pnpm" and not version:
        lock_format = re.match(r"lockfileVersion: '?(\d)", text_of(top / "pnpm-lock.yaml"))
        version = {"5": "7", "6": "8"}.get(lock_format[1] if lock_format else "", "10")
    return f"npx --yes {tool}@{version}" if version and not is_berry else f"npx --yes {tool}"


def _is_workspace(folder: Path) -> bool:
    return (folder / "pnpm-workspace.yaml").exists() or "workspaces" in _manifest(folder)


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(text_of(folder / "package.json")))
    except (ValueError, TypeError):
        return {}


def _scripts(folder: Path) -> dict[str, str]:
    scripts = _manifest(folder).get("scripts")
    if not isinstance(scripts, dict):
        return {}
    return {name: str(command) for name, command in scripts.items() if "no test specified" not in str(command)}
