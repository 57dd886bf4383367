"""Reading `tri.yaml`."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from tri.engines import BUILT_IN
from tri.specs.agents import Agent, engine_name
from tri.specs.commands import run_in
from tri.specs.globs import from_root
from tri.specs.keys import Report, bad_values, near_miss, rename
from tri.specs.parsing import Fields, read_yaml
from tri.specs.problems import Flaw, Problems, quoted
from tri.specs.settings import FILE_NAMES, EngineSettings, Prices, SandboxSettings, Settings
from tri.specs.values import fold, id_list

_NESTED: dict[str, type[BaseModel]] = {"sandbox": SandboxSettings, "prices": Prices}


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
        for key in ("setup", "teardown", "gate"):
            if commands := getattr(settings, key):
                moved[key] = tuple(run_in(way_up, command) for command in commands)
    elif project != ".":
        moved["copied"] = tuple(os.path.normpath(os.path.join(project, it)) for it in settings.copied)
        for key in {"keep", "protect"} & settings.model_fields_set:
            moved[key] = tuple(from_root(glob, project) for glob in getattr(settings, key))
    return settings.model_copy(update=moved), path


def _read(path: Path) -> Settings:
    problems = Problems()
    report = partial(problems.add, str(path))
    with problems.reading(str(path)):
        if not isinstance(data := read_yaml(path) or Fields(), Fields):
            raise Flaw("holds no keys; write lines like `concurrency: 4`")
        fields = _proper(data, Settings, report)
        _check_engines(fields, report)
        try:
            settings = Settings.model_validate(fields)
        except ValidationError as invalid:
            for _, line, cause in bad_values(invalid, fields):
                report(line, cause)
    problems.refuse_if_any()
    return settings


def _proper(typed: Fields, model: type[BaseModel], report: Report) -> Fields:
    """The fields under the model's own names."""
    names = tuple(field.alias or name for name, field in model.model_fields.items())
    fields, unknown = rename(typed, {fold(name): name for name in names}, report)
    for key in unknown:
        advice = f"did you mean '{meant}'?" if (meant := near_miss(key, names)) else f"use one of {', '.join(names)}"
        report(typed.line_of(key), f"unknown key {quoted(key)}; {advice}")
    for key, value in fields.items():
        if isinstance(value, Fields) and key in _NESTED:
            fields[key] = _proper(value, _NESTED[key], report)
        elif isinstance(value, Fields) and key == "engines":
            fields[key] = engines = rename(value, {fold(name): engine_name(name) for name in value}, report)[0]
            engines |= {name: _proper(it, EngineSettings, report) for name, it in engines.items() if type(it) is Fields}
    return fields


def _check_engines(fields: Fields, report: Report) -> None:
    """Every engine that is named must be built in, or have a program."""

    def check(keys: Fields, key: str, names: list[str]) -> None:
        if isinstance(typed := keys.get(key), str):
            keys[key] = engine_name(typed)
            if keys[key] not in names:
                cause = f"{quoted(typed)} is no engine to use here; choose {' or '.join(names)}"
                report(keys.line_of(key), f"{key}: {cause}")

    engines = fields["engines"] if isinstance(fields.get("engines"), Fields) else {}
    names = list(dict.fromkeys([*sorted(BUILT_IN), *engines]))
    check(fields, "engine", names)
    for key in ("reviewer", "escalate"):
        for text in id_list(fields.get(key)):
            if isinstance(text, str) and Agent.parse(text).engine not in names:
                advice = f"write ENGINE or ENGINE:MODEL with one of {', '.join(names)}"
                report(fields.line_of(key), f"{key}: {quoted(text)} names no engine; {advice}")
    for name, engine in ((name, engine) for name, engine in engines.items() if isinstance(engine, Fields)):
        check(engine, "kind", sorted(BUILT_IN))
        check(engine, "fallback", [other for other in names if other != name])
        if name not in BUILT_IN and not (engine.get("command") or engine.get("kind")):
            meant = near_miss(name, tuple(BUILT_IN))
            advice = f"did you mean '{meant}'?" if meant else "name its program, or the `kind` of engine that it is"
            report(engine.line, f"the engine {quoted(name)} has no `command`; {advice}")
