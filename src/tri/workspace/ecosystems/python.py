"""Python projects: managed by uv, Poetry or Pipenv, or described by pyproject.toml, setup.py, requirements or tox."""

import configparser
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tri.workspace.ecosystems.found import PYTHON_MANIFESTS, Inferred, text_of, way_up

_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPMENT = ("dev", "develop", "development")
_REQUIREMENT_FILES = ("requirements[-_]{}.txt", "{}[-_]requirements.txt", "requirements/{}.txt")
_TEST_FOLDERS = (".", "*", "test*/*", "*/test*", "src/*", "src/*/test*")


def look(folder: Path, found: Inferred) -> None:
    project = _toml(folder / "pyproject.toml")
    described = "\n".join(text_of(folder / name) for name in PYTHON_MANIFESTS)
    workspace = way_up(folder, lambda place: bool(_table(_toml(place / "pyproject.toml"), "tool.uv.workspace")))
    top = "." if (folder / "uv.lock").exists() else workspace or "."
    if (folder / top / "uv.lock").exists():
        found.is_member |= top != "."
        wanted = (*_FOR_DEVELOPMENT, *_FOR_TESTS)  # `uv sync` leaves out extras, and all groups but `dev`
        flags = [f"--extra {name}" for name in wanted if name in _extras(folder, project)]
        flags += [f"--group {name}" for name in _FOR_TESTS if name in _table(project, "dependency-groups")]
        found.setup.append(" ".join([_program("uv"), "sync --frozen --all-packages", *flags]))
        runner = "uv run --frozen " if shutil.which("uv") else f"{top}/.venv/bin/"
        _add_tools(found, described, text_of(folder / top / "uv.lock"), runner, "uv run ")
    elif (folder / "poetry.lock").exists():
        found.setup.append(f"POETRY_VIRTUALENVS_IN_PROJECT=true {_program('poetry')} install --no-interaction")
        runner = "poetry run " if shutil.which("poetry") else ".venv/bin/"
        _add_tools(found, described, text_of(folder / "poetry.lock"), runner, "poetry run ")
    elif (folder / "Pipfile").exists():
        lock = text_of(folder / "Pipfile.lock")
        install = "sync --dev" if lock else "install --dev --skip-lock"
        found.setup.append(f"PIPENV_VENV_IN_PROJECT=1 {_program('pipenv')} {install}")
        _add_tools(found, described, lock or text_of(folder / "Pipfile"), ".venv/bin/python -m ", "pipenv run ")
    else:
        _without_lock(folder, project, described, found)


def _program(name: str) -> str:
    """A tool that is not installed is fetched. `--isolated` keeps uvx out of a folder that the sandbox closes."""
    runners = (runner for runner in ("uvx --isolated", "pipx run") if shutil.which(runner.split()[0]))
    return name if shutil.which(name) else f"{next(runners, '')} {name}".strip()


def _add_tools(found: Inferred, described: str, lock: str, runner: str, usual_runner: str) -> None:
    for tool, command, gate in (("ruff", "ruff check", "ruff check --no-fix"), ("mypy", "mypy", ""), ("pytest",) * 3):
        if tool in described:
            found.allow += [command, usual_runner + command, f"python -m {command}"]
            # A tool may be configured here, and installed only by a hook. These are the forms of the lock files.
            if gate and re.search(f'(?m)name = "{tool}"|"{tool}": |^{tool} *=', lock):
                found.gate.append(runner + gate)


def _without_lock(folder: Path, project: dict[str, Any], described: str, found: Inferred) -> None:
    """A new .venv with the project and what its tests need. An editable install also writes any `_version.py`."""
    install = _to_install(folder, project)
    required = "".join(text_of(folder / word) for word in install if word.endswith(".txt"))
    if (folder / "manage.py").exists() and "pytest" not in described + required:
        found.add_checks(".venv/bin/python manage.py test")
        found.allow.append("python manage.py test")
    elif "pytest" in described or _has_tests(folder):
        if "pytest" not in install:
            install.append("pytest")  # which also runs unittest's tests
        found.add_checks(".venv/bin/python -m pytest")
        found.allow += ["pytest", "python -m pytest"]
    for tool, command in (("ruff", "ruff check"), ("mypy", "mypy")):
        if tool in described:
            found.allow += [command, f"python -m {command}"]
    if not install:
        return
    if shutil.which("uv"):
        found.proposed_setup += ["uv venv -q --allow-existing", f"uv pip install -q -p .venv {shlex.join(install)}"]
    else:
        new_pip = [".venv/bin/pip install -q --upgrade pip"] if "--group" in install else []  # it needs pip 25.1
        found.proposed_setup += ["python3 -m venv .venv", *new_pip, f".venv/bin/pip install -q {shlex.join(install)}"]


def _to_install(folder: Path, project: dict[str, Any]) -> list[str]:
    """The arguments of `pip install`."""
    tox = _tox_environment(folder, project)
    extras = tox["extras"] or _for_tests(_extras(folder, project))
    groups = tox["dependency_groups"] or _for_tests(_table(project, "dependency-groups"))
    requirements = [path for path in ("requirements.txt", "tests/requirements.txt") if (folder / path).exists()]
    if not (extras or groups or tox["deps"]):
        requirements += _requirement_files(folder, _FOR_TESTS) or _requirement_files(folder, _FOR_DEVELOPMENT)

    is_package = "project" in project or "build-system" in project or (folder / "setup.py").exists()
    words = ["-e", f".[{','.join(extras)}]" if extras else "."] if is_package else []
    words += [word for group in groups for word in ("--group", group)]
    words += [word for path in requirements for word in ("-r", path)]
    for dependency in tox["deps"]:
        words += ["-r", dependency[2:].strip()] if dependency.startswith("-r") else [dependency]
    for name in _for_tests(_table(project, "tool.poetry.group")):  # pip does not read these
        words += _table(project, f"tool.poetry.group.{name}.dependencies")
    return words


def _requirement_files(folder: Path, names: Iterable[str]) -> list[str]:
    globs = (form.format(name) for name in names for form in _REQUIREMENT_FILES)
    return [str(path.relative_to(folder)) for glob in globs for path in folder.glob(glob)]


def _has_tests(folder: Path) -> bool:
    return any(any(folder.glob(f"{place}/{name}")) for place in _TEST_FOLDERS for name in ("test_*.py", "*_test.py"))


def _for_tests(names: Iterable[str]) -> list[str]:
    """Of the names of extras, groups or requirements files, those that should hold the test tools."""
    return [name for name in names if name in _FOR_TESTS] or [name for name in names if name in _FOR_DEVELOPMENT]


def _extras(folder: Path, project: dict[str, Any]) -> list[str]:
    in_setup_py = text_of(folder / "setup.py").partition("extras_require")[2]
    return [
        *_table(project, "project.optional-dependencies"),
        *_ini(text_of(folder / "setup.cfg"), "options.extras_require"),
        *re.findall(r"""["'](\w+)["']\s*:""", in_setup_py),
    ]


def _tox_environment(folder: Path, project: dict[str, Any]) -> dict[str, list[str]]:
    """What tox installs for every environment. Lines for only some, and those with substitutions, are left out."""
    section = (
        _ini(text_of(folder / "tox.ini"), "testenv")
        or _ini(str(_table(project, "tool.tox").get("legacy_tox_ini", "")), "testenv")
        or _table(_toml(folder / "tox.toml"), "env_run_base")
        or _table(project, "tool.tox.env_run_base")
    )
    environment = {}
    for key in ("deps", "extras", "dependency_groups"):
        value = section.get(key, "")
        lines = value if isinstance(value, list) else re.split(r"\n" if key == "deps" else r"[\n,]", str(value))
        items = (str(line).replace("{toxinidir}/", "").partition(" #")[0].strip() for line in lines)
        environment[key] = [item for item in items if re.fullmatch(r"(-r *)?\w[^:{}]*", item)]
    return environment


def _ini(text: str, section: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
        return dict(parser[section])
    except (configparser.Error, KeyError):
        return {}


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(path))
    except ValueError:
        return {}


def _table(document: dict[str, Any], path: str) -> dict[str, Any]:
    for key in path.split("."):
        document = inner if isinstance(inner := document.get(key), dict) else {}
    return document
