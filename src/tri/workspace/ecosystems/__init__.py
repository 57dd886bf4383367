"""What a project's manifests and lock files say about how to set it up, build it and test it."""

import os
import re
from pathlib import Path

from tri.workspace.ecosystems import node
from tri.workspace.ecosystems.found import PYTHON_MANIFESTS, Inferred, has_any, text_of, way_up

_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
MANIFESTS = ("package.json", *PYTHON_MANIFESTS, "Cargo.toml", "go.mod", "pom.xml", *_GRADLE)


def infer(folder: Path) -> Inferred:
    found = Inferred()
    for look in (node.look, _python, _rust, _go, _java):
        look(folder, found)
    if not found.gate:
        targets = re.findall(r"^(build|lint|check|test) *:(?!=)", text_of(folder / "Makefile"), re.MULTILINE)
        found.add_checks(*(f"make {target}" for target in dict.fromkeys(targets)))
    found.allow = list(dict.fromkeys(found.allow))
    return found


def _python(folder: Path, found: Inferred) -> None:
    if has_any(folder, PYTHON_MANIFESTS):
        from tri.workspace.ecosystems import python  # its parsers are slow to import

        python.look(folder, found)


def _rust(folder: Path, found: Inferred) -> None:
    if not (folder / "Cargo.toml").exists():
        return
    top = way_up(folder, lambda place: "[workspace" in text_of(place / "Cargo.toml")) or "."
    found.is_member |= top != "."
    found.setup.append("cargo fetch --locked" if (folder / top / "Cargo.lock").exists() else "cargo fetch")
    found.allow += ["cargo build", "cargo check", "cargo test", "cargo clippy", "cargo fmt"]
    found.keep.append("/target" if top == "." else f"{top}/target")
    is_workspace = "[workspace" in text_of(folder / "Cargo.toml")
    found.gate.append("cargo test --workspace" if is_workspace else "cargo test")


def _go(folder: Path, found: Inferred) -> None:
    if (folder / "go.mod").exists():
        found.setup.append("go mod download")
        found.allow += ["go build", "go test", "go vet"]
        found.gate += ["go build ./...", "go test ./..."]


def _java(folder: Path, found: Inferred) -> None:
    """Both tools fetch what they need as they build, so there is nothing to set up."""

    def wrapper(name: str) -> str | None:
        top = way_up(folder, lambda place: (place / name).is_file())
        path = f"{top}/{name}"
        return None if top is None else path if os.access(folder / path, os.X_OK) else f"sh {path}"

    if (folder / "pom.xml").exists():
        maven = wrapper("mvnw") or "mvn"
        found.add_checks(f"{maven} -B test")
        found.allow += [f"{maven} test", f"{maven} compile"]
    elif has_any(folder, _GRADLE):
        gradle = wrapper("gradlew") or "gradle"
        found.add_checks(f"{gradle} --no-daemon check")
        found.allow += [f"{gradle} {task}" for task in ("test", "check", "build")]
        found.keep.append("/.gradle")
