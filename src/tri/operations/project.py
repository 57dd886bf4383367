"""Which folder of the repository is the project, and what its files say where tri.yaml is silent."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tri.core.values import Config
from tri.errors import Refusal
from tri.runs.layout import LOGS
from tri.specs.commands import run_in
from tri.specs.globs import from_root
from tri.specs.model import TaskSpec
from tri.specs.settings import FILE_NAMES, Settings
from tri.specs.settings_file import load_settings
from tri.text import some
from tri.workspace.ecosystems import MANIFESTS, infer


def project_at(place: Path, root: Path) -> str:
    """The nearest folder, from where tri was started upwards, that has a manifest or a tri.yaml. The root is ""."""
    for folder in (place, *place.parents):
        if folder == root or not folder.is_relative_to(root):
            break
        # A task folder may hold a tri.yaml for its own tasks, which does not make it a project.
        has_settings = _has_any(folder, FILE_NAMES) and not (folder / LOGS).exists()
        if has_settings or _has_any(folder, MANIFESTS):
            return str(folder.relative_to(root))
    return ""


def _has_any(folder: Path, names: Sequence[str]) -> bool:
    return any((folder / name).exists() for name in names)


def completed(config: Config, root: Path, tasks: Sequence[TaskSpec], notices: list[str]) -> Config:
    """Fill in what the tasks that are to run need, and tell the user what was assumed."""
    project = config.settings.dir
    for folder in dict.fromkeys([project, *(task.folder(project) for task in tasks if task.dir)]):
        if not (root / folder).resolve().is_relative_to(root):
            raise Refusal(f"dir: {folder} is outside {root}; name a folder inside it")
    if project and not (root / project).is_dir():
        raise Refusal(f"tri.yaml: dir: {root} has no folder {project}; give its path from there")
    if project not in ("", "."):
        notices.append(f"the project is {project}/: commands run there, and `files` begins there")
    has_agents = any(task.is_agent for task in tasks)
    if has_agents:
        config = for_agents(config, root, notices)
    config = replace(config, settings=with_other_projects(config.settings, root, tasks, infers=has_agents))
    if has_agents and not config.settings.gate and config.gate_mode != "off":
        proposed = " && ".join(infer(root / project).gate)
        notices.append(f"no gate is set; `tri init` would propose {proposed}" if proposed else "no gate is set")
    notices += [f"warning: {text}" for text in misplaced_globs(root, project, tasks)]
    return config


def for_agents(config: Config, root: Path, notices: list[str]) -> Config:
    """Fill in what agent tasks need and the user has not set."""
    settings = config.settings
    if settings.setup is not None and settings.allow is not None:
        return config
    found = infer(root / settings.dir)
    filled: dict[str, object] = {}
    if settings.setup is None and not config.in_place:
        filled["setup"] = tuple(found.setup)
        filled["keep"] = (*settings.keep, *(from_root(glob, settings.dir) for glob in found.keep))
        if found.setup:
            notices.append(f"inferred setup: {' && '.join(found.setup)}")
    if settings.allow is None:
        filled["allow"] = tuple(found.allow)
        if found.allow:
            notices.append(f"inferred allow: {', '.join(found.allow)}")
    return replace(config, settings=settings.model_copy(update=filled))


def with_other_projects(settings: Settings, root: Path, tasks: Sequence[TaskSpec], *, infers: bool) -> Settings:
    """Add what each project that a task's `dir` picks needs. Slots are shared, so every slot is set up for them all."""
    for folder in dict.fromkeys(task.folder(settings.dir) for task in tasks if task.dir):
        way = os.path.relpath(folder or ".", settings.dir or ".")
        if way == ".":
            continue
        own = load_settings(root / folder, None, folder)[0]
        setup, keep, allow = own.setup, own.keep, own.allow
        is_set_up = any(way in command for command in settings.setup or ())
        if infers and not is_set_up and not (found := infer(root / folder)).is_member:
            setup = tuple(found.setup) if setup is None else setup
            allow = tuple(found.allow) if allow is None else allow
            keep += tuple(from_root(glob, folder) for glob in found.keep)
        more = {
            "setup": [run_in(way, command) for command in setup or ()],
            "gate": [run_in(way, command) for command in own.gate],
            "copied": own.copied,
            "keep": keep,
            "allow": allow,
        }
        added = {key: tuple(dict.fromkeys((*(getattr(settings, key) or ()), *it))) for key, it in more.items() if it}
        settings = settings.model_copy(update=added)
    return settings


def misplaced_globs(root: Path, project: str, tasks: Sequence[TaskSpec]) -> list[str]:
    """A warning for each folder that `files` names, that is not there, and that is there one level off."""
    users: dict[tuple[str, str], list[str]] = {}
    for task in tasks:
        for glob in task.files:
            if named := re.match(r"(?:\.?/)?((?:[^/*?\[!]+/)+)", glob):
                users.setdefault((task.folder(project), named[1]), []).append(task.id)
    return [
        f"{some(dict.fromkeys(ids), 3)}: `files` names {named}, which is not in {folder or 'the root'}; "
        f"did you mean {os.path.relpath(meant, root / folder)}/?"
        for (folder, named), ids in users.items()
        if not (root / folder / named).exists()
        and (meant := next(filter(os.path.isdir, _one_level_off(root, folder, named)), None))
    ]


def _one_level_off(root: Path, folder: str, named: str) -> Iterator[Path]:
    if folder:
        yield (root / folder).parent / named
    if (root / folder).is_dir():
        inner = (it for it in sorted((root / folder).iterdir()) if it.name[0] != "." and it.name != "node_modules")
        yield from (it / named for it in inner)
