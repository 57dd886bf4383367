"""Plans that keep a file for each task: tri's own, Trinity's and home-grown ones; ccpm, taskmd and Backlog.md."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from tri.specs import limits
from tri.specs.entry import Draft, Entry, State, is_true
from tri.specs.files import walk
from tri.specs.formats import file_names, task_file
from tri.specs.keys import near_miss
from tri.specs.markdown import MARKDOWN, front_of
from tri.specs.parsing import YAML, Fields, field, read_yaml
from tri.specs.task_keys import SURE_KEYS
from tri.specs.values import fold, id_list

_SPEC_KEYS = ("tasks", "prompt", "run")
_YAML_SIGNS = {*_SPEC_KEYS, "id", "title", "dependson", "verify", "engine", "deps", "blockedby"}
_BACKLOG_FILE = re.compile(r"(?:.*/)?([A-Za-z]++-\d++(?:\.\d++)*+)(?: - .*|-.*)?\.md")


def add_files(draft: Draft, files: Iterable[str]) -> None:
    """Files that the user named, and so are tasks whatever they are called."""
    for file in files:
        with draft.problems.reading(file):
            if file.lower().endswith((*YAML, ".json")):
                task_file.add_yaml(draft, file, read_yaml(draft.folder / file, limits.PLAN_BYTES))
            else:
                task_file.add_markdown(draft, file, *task_file.read_markdown(draft, file))


def read_native(draft: Draft, path: Path) -> None:
    if not path.is_dir():
        add_files(draft, [draft.name(path)])
        return
    _add_folder(draft, path)
    if os.path.exists(path / ".git"):  # it holds documents too, so Markdown counts only beside what is plainly a task
        pages = {entry: os.path.dirname(entry.spec.file) for entry in draft.entries if not _is_yaml(entry.spec.file)}
        homes = {home for entry, home in pages.items() if entry.keyed or (entry.status and entry.front)}
        draft.entries = [entry for entry in draft.entries if entry not in pages or pages[entry] in homes]
    _set_documents_aside(draft)
    if all(entry.tracked and not entry.edge_line and entry.spec.is_agent for entry in draft.entries if entry.is_work):
        draft.in_turn_if_unlinked()  # a home-grown tracker: statuses, and not even an empty list of dependencies


def _set_documents_aside(draft: Draft) -> None:
    """A task's skill is no task. Nor is a bare, unlinked `design.md`, which the specs beside and below it read."""
    linked = {name.casefold() for entry in draft.entries for name in _links_of(entry)}
    bare = [
        entry.spec.file
        for entry in draft.entries
        if not (entry.keyed or entry.front or entry.edge_line) and entry.id.casefold() not in linked
    ]
    has_statuses = any(entry.status for entry in draft.entries)
    documents = {file for file in bare if file_names.is_design(file) or (has_statuses and file_names.is_notes(file))}
    skills = {draft.name(Path(entry.spec.skill)) for entry in draft.entries if entry.spec.skill}
    tasks = [entry for entry in draft.entries if entry.spec.file not in documents and entry.spec.file not in skills]
    epics = {file for file in draft.ignored if os.path.basename(file) == "epic.md"}
    in_folder: dict[Path, list[str]] = {}
    for file in sorted(documents | epics):
        in_folder.setdefault(Path(file).parent, []).append(file)
    for entry in tasks if in_folder else ():
        around = [file for folder in Path(entry.spec.file).parents for file in in_folder.get(folder, ())]
        entry.spec = replace(entry.spec, context=(*entry.spec.context, *around))
    draft.entries = tasks or draft.entries


def _links_of(entry: Entry) -> tuple[str, ...]:
    return *entry.spec.depends_on, *entry.spec.conflicts_with, *entry.hints, *entry.blocks, entry.parent or ""


def read_ccpm(draft: Draft, path: Path) -> None:
    _add_folder(
        draft,
        path,
        is_task=lambda name, front: bool(re.fullmatch(r"\d++\.md", name)) or task_file.has_task_keys(front),
        is_live=lambda name: "/" not in name and not name.endswith(("epic.md", "-analysis.md")),
    )
    for entry in draft.entries:
        entry.alone = not is_true(field(entry.front, "parallel"))
        if os.path.isfile(draft.folder / (analysis := entry.spec.file.removesuffix(".md") + "-analysis.md")):
            entry.spec = replace(entry.spec, context=(*entry.spec.context, analysis))
    epic = path if path.is_dir() else path.parent
    if epic.parent.name == "epics":
        draft.elsewhere = {file.stem: draft.name(file) for file in sorted(epic.parent.glob("*/[1-9]*.md"))}
    draft.add_context([epic / "epic.md", epic.parent.parent / "prds" / f"{epic.name}.md"])


def read_taskmd(draft: Draft, path: Path) -> None:
    ignored = set(_setting(draft, "ignore", [above / ".taskmd.yaml" for above in (path, *path.parents[:2])]))
    _add_folder(draft, path, lambda name, front: bool(front), lambda name: ignored.isdisjoint(name.split("/")[:-1]))
    draft.in_turn_if_unlinked()


def read_backlog(draft: Draft, path: Path) -> None:
    """`path` holds `tasks/`, `completed/` and `config.yml`; or it is a loose folder of such tasks, or one of them."""
    is_nested = (path / "tasks").is_dir() or (path / "completed").is_dir()
    _add_folder(
        draft,
        path,
        is_task=lambda name, front: bool(_BACKLOG_FILE.fullmatch(name) or field(front, "id")),
        is_live=lambda name: name.startswith(("tasks/", "completed/")) or not is_nested,
    )
    configs = [path / "config.yml", path / "config.yaml", path.parent / "backlog.config.yml"]
    columns = list(map(fold, _setting(draft, "statuses", configs)))
    for entry in draft.entries:
        if not field(entry.front, "id") and (named := _BACKLOG_FILE.fullmatch(entry.spec.file)):
            entry.spec = replace(entry.spec, id=named[1])
        entry.parent = entry.parent or entry.id.rpartition(".")[0] or None
        status = fold(entry.status)
        is_in_last_column = status in columns[-1:] and entry.state in (State.UNKNOWN, State.STARTED)
        if is_in_last_column or os.path.relpath(draft.folder / entry.spec.file, path).startswith("completed/"):
            entry.state = State.DONE
        elif status in columns and (entry.state is State.UNKNOWN or status == "draft"):
            entry.state = State.OPEN
    draft.elsewhere = {named[1].lower(): file for file in draft.ignored if (named := _BACKLOG_FILE.fullmatch(file))}
    draft.in_turn_if_unlinked()


def _setting(draft: Draft, key: str, configs: list[Path]) -> list[str]:
    """A list in the first of a tool's settings files that exists."""
    for config in filter(os.path.isfile, configs):
        with draft.problems.reading(draft.name(config)):
            return list(map(str, id_list(field(read_yaml(config), key))))
    return []


def _add_folder(
    draft: Draft,
    path: Path,
    is_task: Callable[[str, Fields | None], bool] = lambda name, front: True,
    is_live: Callable[[str], bool] = lambda name: True,
) -> None:
    """Adds the tasks under a path. Both predicates get names relative to it; a file that is not live is not opened."""
    home = path if path.is_dir() else path.parent
    prefix = "" if home == draft.folder else draft.name(home) + "/"
    names, set_aside = walk(path) if path.is_dir() else ([path.name], [])
    draft.seen += [prefix + name for name in names + set_aside]
    skills = tuple(name.removesuffix("SKILL.md") for name in names if name.endswith("/SKILL.md"))
    suffixes = MARKDOWN + YAML if draft.format == "native" else MARKDOWN
    names = [name for name in names if name.lower().endswith(suffixes) and not name.startswith(skills)]
    limits.check_task_count(len(names), path)
    companions = file_names.companions(names)
    for name in filterfalse(file_names.is_never_task, filter(is_live, names)):
        with draft.problems.reading(file := prefix + name):
            if _is_yaml(name):
                data = read_yaml(home / name, limits.PLAN_BYTES)
                if _holds_tasks(data) and (name not in companions or _sets_task_keys(data)):
                    task_file.add_yaml(draft, file, data)
            elif name not in companions or _sets_task_keys(front_of(home / name)):
                front, body, body_line = task_file.read_markdown(draft, file)
                if is_task(name, front) and not _is_template(name, front, body):
                    task_file.add_markdown(draft, file, front, body, body_line)


def _is_yaml(file: str) -> bool:
    return file.lower().endswith(YAML)


def _holds_tasks(data: Any) -> bool:
    """Whether a YAML file that was only found in the folder is meant as a spec, unlike an `openapi.yaml`."""
    first = data[0] if isinstance(data, list) and data else data
    if not isinstance(first, Fields):
        return not isinstance(data, list)
    return any(fold(key) in _YAML_SIGNS or near_miss(key, _SPEC_KEYS) for key in first)


def _sets_task_keys(data: Any) -> bool:
    """Such a file is a task whatever its name. A template's empty `depends_on: []` sets nothing."""
    return isinstance(data, Fields) and any(value and fold(key) in SURE_KEYS for key, value in data.items())


def _is_template(name: str, front: Fields | None, body: str) -> bool:
    has_blanks = "templates" in name.lower().split("/")[-2:] and "{{" in f"{front}{body}"
    return "run" not in (front or ()) and (has_blanks or field(front, "type") == "template")
