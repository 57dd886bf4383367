"""Projects with a package.json: npm, pnpm, yarn and bun."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from tri.specs.commands import run_in
from tri.workspace.ecosystems.found import Inferred, has_any, text_of, way_up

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
    has_own_lock = has_any(folder, _LOCKS)
    if not (has_own_lock or (folder / "package.json").exists()):
        return
    way = "." if has_own_lock else way_up(folder, _is_workspace) or "."
    top = folder / way
    found.is_member |= way != "."
    tool, version = _manager(top)
    program = launcher(top) + tool
    locks = {owner for name, owner in _LOCKS.items() if (top / name).exists()}
    if locks or _is_workspace(top) or any(_manifest(top).get(key) for key in ("dependencies", "devDependencies")):
        frozen, loose = _INSTALL["berry" if _is_berry(tool, version) else tool]
        found.setup.append(run_in(way, f"{program} {frozen if tool in locks else loose}"))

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


def _manager(top: Path) -> tuple[str, str]:
    """The package manager and its version, which may be only the first number."""
    if pin := re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", str(_manifest(top).get("packageManager"))):
        return pin[1], pin[2]
    if has_any(top, ("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        lock_format = text_of(top / "pnpm-lock.yaml").removeprefix("lockfileVersion: ").lstrip("'")[:1]
        return "pnpm", {"5": "7", "6": "8"}.get(lock_format, "10")
    tool = next((tool for name, tool in _LOCKS.items() if (top / name).exists()), "npm")
    return tool, "latest" if tool != "yarn" else "4" if (top / ".yarnrc.yml").exists() else "1"


def _is_berry(tool: str, version: str) -> bool:
    return tool == "yarn" and version.partition(".")[0] != "1"


def launcher(top: Path) -> str:
    """What to put before a command that needs the package manager: nothing, if the installed one will do.

    pnpm switches to a pinned version by itself, and yarn does if the project holds a copy.
    """
    tool, version = _manager(top)
    is_berry = _is_berry(tool, version)
    will_do = shutil.which(tool) and (not is_berry or "yarnPath" in text_of(top / ".yarnrc.yml"))
    if tool == "npm" or will_do or not shutil.which("npx"):
        return ""
    return f"npx --yes -p {'@yarnpkg/cli-dist' if is_berry else tool}@{version} "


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
