"""The settings of test runners, and of the other tools that a check runs: in files of their own, or in a manifest."""

import json
import re
from collections.abc import Collection, Iterator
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
# By manifest, the keys that are a runner's settings. TOOL is a runner, or a word of the checks.
_JUDGING_KEYS = {
    # A check may start with `uv run` or `poetry run`, but those tools' tables hold dependencies.
    "pyproject.toml": r"tool\.(?!(uv|poetry|pdm)$)TOOL|tool\.pdm\.scripts\.TOOL|project\.entry-points\.pytest11",
    "setup.cfg": r"([^.]*[:-])?TOOL([:-].*)?",
    "package.json": rf"scripts\.(TOOL|(pre|post)?test.*)|workspaces|(eslint|{'|'.join(RUNNERS)})(Config)?",
    # A test may need one of the default features in order to be built.
    "Cargo.toml": r"workspace\.(members|default-members|exclude)|package\.autotests|profile\.test|features\.default"
    r"|(lib|bin\.[^.]+|test\.[^.]+)\.(test|doctest|harness|required-features)|test\.[^.]+\.path",
    ".npmrc": r"script-shell|node-options|ignore-scripts",
}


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
    return name in _JUDGING_KEYS or name.startswith("vite.config.")


def changed_settings(path: str, old: str, new: str, tools: Collection[str]) -> list[str]:
    """The names of the runners' settings that differ between two versions of a manifest."""
    name = PurePosixPath(path).name
    if name not in _JUDGING_KEYS:  # Vitest reads Vite's file, which is a program
        return ["test"] if re.search(r"\b(vi)?test\b", old + new) else []
    keys = re.compile(_JUDGING_KEYS[name].replace("TOOL", f"({'|'.join(map(re.escape, tools))})"))
    try:
        before, after = (dict(_settings(_loaded(name, text), keys)) if text else {} for text in (old, new))
    except ValueError:
        return ["what cannot be read"]
    for key in ("workspaces", "workspace.members"):  # a new member only adds tests
        earlier, members = before.get(key, []), after.get(key)
        if isinstance(earlier, list) and isinstance(members, list) and all(it in members for it in earlier):
            before[key] = members
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))


def _loaded(name: str, text: str) -> Any:
    import configparser
    import tomllib

    if name == ".npmrc":
        return dict(re.findall(r"(?m)^\s*([\w-]+)\s*=(.*)", text))
    if name != "setup.cfg":
        return json.loads(text) if name.endswith(".json") else tomllib.loads(text)
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError from error
    return {section: dict(parser[section]) for section in parser}


def _settings(data: Any, keys: re.Pattern[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values under the dotted keys that match. A table in a list goes by its name."""
    if isinstance(data, list):
        data = {table.get("name"): table for table in data if isinstance(table, dict)}
    for key, value in data.items() if isinstance(data, dict) else ():
        if keys.fullmatch(f"{prefix}{key}"):
            yield f"{prefix}{key}", value
        else:
            yield from _settings(value, keys, f"{prefix}{key}.")
