"""The settings of test runners, and of the other tools that a check runs: in files of their own, or in a manifest."""

import configparser
import json
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath
from typing import Any

RUNNERS = {
    "pytest", "tox", "nox", "coverage", "vitest", "jest", "mocha", "ava", "karma", "playwright", "cypress", "nyc", "c8",
    "nextest", "rspec", "phpunit",
}  # fmt: skip
_COMMON_WORDS = {"test", "tests", "build", "check", "lint", "run", "git", "npm"}  # in a check, but no judge's name
_FILE_STEMS = {"tsc": "tsconfig", "vue-tsc": "tsconfig", "golangci-lint": "golangci", "pyright": "pyrightconfig"}
# A tool's own file, such as pytest.ini, .mocharc.yml, vitest.config.ts, noxfile.py or tsconfig.test.json.
_OWN_FILE = re.compile(
    r"\.?(?P<tool>[\w-]+?)(rc(\.\w+)?|ignore|(?<=flake8)|file\.py|(\.[\w-]+)*\.(ini|toml|cfg|jsonc?|ya?ml|xml|xml\.dist)"
    r"|(\.[\w-]+)*[.-](config|conf|setup|workspace)(\.[\w-]+)*\.\w+)"
)
# Files that a runner or its interpreter loads without being told to.
_LOADED = re.compile(
    r"(^|/)((site|user)customize\.py|[^/]+\.pth|(setupTests|setup-tests|test-setup|setup-vitest)\.\w+"
    r"|\.cargo/config(\.toml)?|\.rspec|go\.work)$|^(src/)?(pytest|unittest)(\.py|/__\w+__\.py)$"
)
_MANIFESTS = {"pyproject.toml", "setup.cfg", "package.json", "Cargo.toml", ".npmrc"}
_CARGO_TARGET_KEYS = ("test", "doctest", "harness", "required-features")


def tools_of(words: Collection[str]) -> set[str]:
    """The test runners, and whatever else the checks' words may name."""
    names = {word.rpartition("/")[2] for word in words if "." not in word.rpartition("/")[2]}
    return RUNNERS | {_FILE_STEMS.get(name, name) for name in names}


def is_settings_file(path: str, tools: Collection[str]) -> bool:
    own = _OWN_FILE.fullmatch(PurePosixPath(path).name)
    is_tool = own and own["tool"] in tools and own["tool"] not in _COMMON_WORDS
    return bool(_LOADED.search(path) or (is_tool and not is_manifest(path)))


def is_manifest(path: str) -> bool:
    """Whether only some of the file is a runner's settings."""
    name = PurePosixPath(path).name
    return name in _MANIFESTS or name.startswith("vite.config.")


def changed_settings(path: str, old: str, new: str, tools: Collection[str]) -> list[str]:
    """The names of the runners' settings that differ between two versions of a manifest."""
    try:
        before, after = _settings(path, old, tools), _settings(path, new, tools)
    except (ValueError, configparser.Error, AttributeError, TypeError):
        return ["what cannot be read"]
    members = "workspace.members"
    if set(before.get(members, ())) <= set(after.get(members, ())):  # a new member only adds tests
        before[members] = after[members] = ()
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def _settings(path: str, text: str, tools: Collection[str]) -> dict[str, Any]:
    if not text:
        return {}
    match PurePosixPath(path).name:
        case "pyproject.toml":
            data = tomllib.loads(text)
            plugins = data.get("project", {}).get("entry-points", {}).get("pytest11")
            sections = {f"tool.{name}": value for name, value in data.get("tool", {}).items() if _is_judge(name, tools)}
            scripts = data.get("tool", {}).get("pdm", {}).get("scripts", {})
            sections |= {f"tool.pdm.scripts.{name}": script for name, script in scripts.items() if name in tools}
            return sections | {"entry-points.pytest11": plugins}
        case "setup.cfg":
            parser = configparser.RawConfigParser(strict=False)
            parser.read_string(text)
            return {
                name: dict(parser[name]) for name in parser if any(part in tools for part in re.split("[:-]", name))
            }
        case "package.json":
            data = json.loads(text)
            scripts = data.get("scripts", {}).items()
            checks = {
                f"scripts.{name}": it for name, it in scripts if name in tools or re.match("(pre|post)?test", name)
            }
            checks["workspace.members"] = data.get("workspaces", ())
            return checks | {name: data[name] for name in data if name.removesuffix("Config") in RUNNERS | {"eslint"}}
        case "Cargo.toml":
            return _cargo_settings(tomllib.loads(text))
        case ".npmrc":
            return dict(re.findall(r"(?m)^\s*(script-shell|node-options|ignore-scripts)\s*=(.*)", text))
        case _:  # Vitest reads Vite's file, which is a program
            return {"test": text} if re.search(r"\b(vi)?test\b", text) else {}


def _is_judge(tool: str, tools: Collection[str]) -> bool:
    """A check may start with `uv run` or `poetry run`, but those tools' tables hold dependencies."""
    return tool in tools and tool not in ("uv", "poetry", "pdm")


def _cargo_settings(data: Mapping[str, Any]) -> dict[str, Any]:
    workspace = data.get("workspace", {})
    settings = {
        f"workspace.{key}": workspace[key] for key in ("members", "default-members", "exclude") if key in workspace
    }
    settings["package.autotests"] = data.get("package", {}).get("autotests")
    settings["profile.test"] = data.get("profile", {}).get("test")
    settings["features.default"] = data.get("features", {}).get("default")  # a test may need one of them to be built
    for kind, targets in (("lib", [data.get("lib", {})]), ("bin", data.get("bin", [])), ("test", data.get("test", []))):
        for target in targets:
            keys = (*_CARGO_TARGET_KEYS, "path") if kind == "test" else _CARGO_TARGET_KEYS
            settings |= {f"{kind}.{target.get('name', kind)}.{key}": target.get(key) for key in keys}
    return settings
