"""What a project's lock files say about how to set it up, build it and test it."""

import contextlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

_NODE = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
}
_SCRIPTS = ("build", "typecheck", "lint", "test")


@dataclass
class Inferred:
    setup: list[str] = field(default_factory=list)
    allow: list[str] = field(default_factory=list)  # never a whole package manager
    keep: list[str] = field(default_factory=list)
    gate: list[str] = field(default_factory=list)  # only ever proposed


def infer(root: Path) -> Inferred:
    found = Inferred()
    _node(root, found)
    _python(root, found)
    if (root / "Cargo.lock").exists():
        found.setup.append("cargo fetch --locked")
        found.allow += ["cargo build", "cargo check", "cargo test", "cargo clippy", "cargo fmt"]
        found.keep.append("/target")
        found.gate.append("cargo test")
    if (root / "go.mod").exists():
        found.setup.append("go mod download")
        found.allow += ["go build", "go test", "go vet"]
        found.gate += ["go build ./...", "go test ./..."]
    if not found.gate:
        _make(root, found)
    return found


def _make(root: Path, found: Inferred) -> None:
    with contextlib.suppress(OSError):
        targets = re.findall(rb"^(build|lint|check|test) *:(?!=)", (root / "Makefile").read_bytes(), re.MULTILINE)
        commands = [f"make {target.decode()}" for target in dict.fromkeys(targets)]
        found.allow += commands
        found.gate += commands


def _node(root: Path, found: Inferred) -> None:
    lock = next((name for name in _NODE if (root / name).exists()), None)
    if lock is None:
        return
    tool, install = _NODE[lock]
    found.setup.append("yarn install --immutable" if tool == "yarn" and (root / ".yarnrc.yml").exists() else install)
    own = [name for name in _SCRIPTS if name in _scripts(root)]
    found.gate += [f"{tool} run {name}" for name in own]
    found.allow += [f"{tool} run {name}" for name in own]
    found.allow += [f"{tool} {name}" for name in own if tool != "npm" or name == "test"]
    if (root / "pnpm-workspace.yaml").exists():
        members = [*root.glob("*/package.json"), *root.glob("[!n.]*/*/package.json")]
        shared = [name for name in _SCRIPTS if any(name in _scripts(member.parent) for member in members)]
        found.gate += [f"pnpm -r run {name}" for name in shared if name not in own]
        found.allow += [f"pnpm -r {run}{name}" for name in shared for run in ("", "run ")]


def _scripts(folder: Path) -> set[str]:
    try:
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        return {name for name, command in scripts.items() if "no test specified" not in command}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()


def _python(root: Path, found: Inferred) -> None:
    if not (root / "pyproject.toml").exists():
        return
    runner, described = "", (root / "pyproject.toml").read_bytes()
    if (root / "uv.lock").exists():
        runner = "uv run "
        found.setup.append("uv sync --frozen --all-packages" + _uv_dev_extras(described))
    elif (root / "poetry.lock").exists():
        runner = "poetry run "
        found.setup.append("POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction")
    for tool, command in (("ruff", "ruff check"), ("mypy", "mypy"), ("pytest", "pytest")):
        if tool.encode() in described:
            found.allow += dict.fromkeys([command, runner + command, f"python -m {command}"])
            found.gate += [] if tool == "mypy" else [runner + command]


def _uv_dev_extras(described: bytes) -> str:
    """Many projects keep their test tools in an extra, which `uv sync` leaves out."""
    import tomllib

    try:
        extras = tomllib.loads(described.decode())["project"]["optional-dependencies"]
    except (ValueError, LookupError):
        return ""
    return "".join(f" --extra {name}" for name in ("dev", "test", "tests") if name in extras)
