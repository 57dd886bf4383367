"""Reading `tri.yaml`."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tri.engines import BUILT_IN
from tri.specs import limits
from tri.specs.agents import Agent
from tri.specs.commands import run_in
from tri.specs.files import read_text
from tri.specs.globs import from_root
from tri.specs.keys import Report, fold, near_miss, rename, validate
from tri.specs.parsing import Fields, parse_yaml
from tri.specs.problems import Flaw, Problems, quoted
from tri.specs.settings import FILE_NAMES, EngineSettings, Prices, SandboxSettings, Settings
from tri.specs.task_keys import engine_name, glob_list, id_list

_NAME_LISTS = ("copy", "keep", "allow", "pass_env", "members", "escalate")


def load_settings(folder: Path, root: Path | None, project: str = "") -> tuple[Settings, Path | None]:
    """The settings in the task folder, else in the project's, else at the repository's root; and the file with them.

    `project` is the project's folder, unless the file names one. The globs that are returned begin at the root.
    """
    bases = [folder, root / project, root] if root else [folder]
    path = next((base / name for base in bases for name in FILE_NAMES if os.path.lexists(base / name)), None)
    settings = _read(path) if path else Settings()
    if not (project := settings.dir or project):
        return settings, path
    moved: dict[str, Any] = {"dir": project}
    if path and path.parent == root and not settings.dir:  # the file is about the whole repository
        way_up = os.path.relpath(".", project)
        for key in {"setup", "teardown", "gate"} & settings.model_fields_set:
            if commands := getattr(settings, key):
                moved[key] = tuple(run_in(way_up, command) for command in commands)
    elif project != ".":
        moved["copied"] = tuple(os.path.normpath(os.path.join(project, it)) for it in settings.copied)
        for key in {"keep", "protect"} & settings.model_fields_set:
            moved[key] = tuple(from_root(glob, project) for glob in getattr(settings, key))
    return settings.model_copy(update=moved), path


def _read(path: Path) -> Settings:
    problems, settings = Problems(), None
    with problems.reading(str(path)):
        data = parse_yaml(read_text(path, limits.SPEC_BYTES), limits.SPEC_BYTES)
        settings = _settings(Fields() if data is None else data, partial(problems.add, str(path)))
    problems.refuse_if_any()
    assert settings
    return settings


def _settings(data: Any, report: Report) -> Settings | None:
    if not isinstance(data, Fields):
        raise Flaw("holds no keys; write lines like `concurrency: 4`")
    fields = _proper(data, Settings, report)
    if isinstance(mode := fields.get("approval_mode"), str):
        fields["approval_mode"] = mode.lower().replace("_", "-")
    engines = Fields()
    if isinstance(typed := fields.get("engines"), Fields):
        for name, value in rename(typed, {fold(name): engine_name(name) for name in typed}, report)[0].items():
            engines.put(name, _engine(name, value, report), typed.line_of(name))
        fields["engines"] = engines
    names = list(dict.fromkeys([*sorted(BUILT_IN), *engines]))
    _check_engine(fields, "engine", names, report)
    for key in ("reviewer", "escalate"):
        _check_agents(fields, key, names, report)
    if isinstance(fields.get("sandbox"), Fields):
        fields["sandbox"] = _proper(fields["sandbox"], SandboxSettings, report)
    if "protect" in fields:
        fields["protect"] = glob_list(fields["protect"])
    for name, engine in engines.items():
        if isinstance(engine, Fields):
            _check_engine(engine, "fallback", [other for other in names if other != name], report)
    return validate(Settings, fields, report)


def _proper(typed: Fields, model: type[BaseModel], report: Report) -> Fields:
    names = [field.alias or name for name, field in model.model_fields.items()]
    fields, unknown = rename(typed, {fold(name): name for name in names}, report)
    for key in unknown:
        advice = f"did you mean '{meant}'?" if (meant := near_miss(key, names)) else f"use one of {', '.join(names)}"
        report(typed.line_of(key), f"unknown key {quoted(key)}; {advice}")
    for key, value in fields.items():
        if key in _NAME_LISTS or (key in ("gate", "setup") and value == "none"):
            fields[key] = id_list(value)
        if key != "engines" and _holds_nul(value):
            report(fields.line_of(key), f"{key}: holds a NUL character; remove it")
    return fields


def _holds_nul(value: Any) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return any(map(_holds_nul, value)) if isinstance(value, list) else "\0" in str(value)


def _engine(name: str, typed: Any, report: Report) -> Any:
    if not isinstance(typed, Fields):
        return typed
    fields = _proper(typed, EngineSettings, report)
    _check_engine(fields, "kind", sorted(BUILT_IN), report)
    if name not in BUILT_IN and not (fields.get("command") or fields.get("kind")):
        meant = near_miss(name, BUILT_IN)
        advice = f"did you mean '{meant}'?" if meant else "say which program to run, or which `kind` of engine it is"
        report(typed.line, f"the engine {quoted(name)} has no `command`; {advice}")
    if isinstance(fields.get("prices"), Fields):
        fields["prices"] = _proper(fields["prices"], Prices, report)
    if isinstance(fields.get("env"), Fields):
        fields["env"].update({key: "" for key, value in fields["env"].items() if value is None})
    for key in ("command", "args"):
        if isinstance(fields.get(key), str):
            try:
                fields[key] = shlex.split(fields[key])
            except ValueError as error:
                report(fields.line_of(key), f"{key}: {str(error).lower()}; write it as a list, like [my-agent, --yes]")
    return fields


def _check_engine(fields: Fields, key: str, names: list[str], report: Report) -> None:
    if isinstance(typed := fields.get(key), str):
        fields[key] = engine_name(typed)
        if fields[key] not in names:
            report(fields.line_of(key), f"{key}: {quoted(typed)} is no engine to use here; choose {' or '.join(names)}")


def _check_agents(fields: Fields, key: str, names: list[str], report: Report) -> None:
    typed = fields.get(key)
    for text in typed if isinstance(typed, list) else [typed]:
        if isinstance(text, str) and Agent.parse(text).engine not in names:
            advice = f"write ENGINE or ENGINE:MODEL with one of {', '.join(names)}"
            report(fields.line_of(key), f"{key}: {quoted(text)} names no engine; {advice}")
