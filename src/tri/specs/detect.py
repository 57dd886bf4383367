"""Recognising a plan's format, whether given its file, its tool's folder or the project's root."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tri.errors import Refusal
from tri.specs import limits, markdown
from tri.specs.files import peek, read_text
from tri.specs.formats import file_names, trinity
from tri.specs.formats.task_file import has_task_keys
from tri.specs.markdown import MARKDOWN
from tri.specs.parsing import YAML
from tri.specs.problems import Flaw
from tri.specs.values import fold


class Format(NamedTuple):
    reader: str  # a module of `formats` and its function. The module is imported only when its format is met.
    homes: str = ""  # where its tool keeps a plan, from the project's root. Each tail of these is looked for too.


FORMATS = {
    "native": Format("folders.read_native"),
    "ccpm": Format("folders.read_ccpm", ".claude/epics/*/epic.md .project/epics/*/epic.md"),
    "taskmd": Format("folders.read_taskmd"),
    "backlog": Format("folders.read_backlog", "backlog/tasks .backlog/tasks"),
    "gsd": Format("stories.read_gsd", ".planning/phases"),
    "bmad": Format("stories.read_bmad", "docs/stories docs/sprint-artifacts _bmad-output/implementation-artifacts"),
    "taskmaster": Format("records.read_taskmaster", ".taskmaster/tasks/tasks.json"),
    "beads": Format("records.read_beads", ".beads/issues.jsonl .beads/beads.jsonl"),
    "ralph": Format("records.read_ralph", "scripts/ralph/prd.json tasks/prd.json"),
    "ralphy": Format("records.read_ralphy", ".ralphy/tasks.yaml tasks.yml"),
    "github": Format("records.read_github"),
    "cursor": Format("records.read_cursor"),
    "speckit": Format("checklist.read", ".specify/specs/*/tasks.md"),
    "kiro": Format("checklist.read", ".kiro/specs/*/tasks.md"),
    "openspec": Format("checklist.read", "openspec/changes/*/tasks.md"),
    "headings": Format("checklist.read"),
    "checklist": Format("checklist.read"),
}
_OF_FOLDERS = ("native", "ccpm", "taskmd", "backlog", "gsd", "bmad")  # each of the others is one file
# A plan that has no home counts only where there is nothing else to run, and is then looked for in these folders.
_LOOSE_HOMES = ("", "tasks", "plans", "docs/plans", "docs/superpowers/plans", ".claude/plans", ".cursor/plans")
# The first that matches tells whose JSON it is. Anything else is read as Task Master's.
_JSON_SIGNS = {
    r'"(?:userStories|passes)"\s*+:': "ralph",
    r'\A\s*+\[(?=[\s\S]*"issue_type")': "beads",
    r'"parallel_group"': "ralphy",
    r"\A\s*+\[\s*+\]": "github",
    r'\A\s*+\[\s*+\{(?![\s\S]*"(?:run|prompt|subtasks)"\s*+:)(?=[\s\S]*"(?:number|body)"\s*+:)': "github",
    r'\A(?![\s\S]*"subtasks")[\s\S]*"(?:run|prompt)"\s*+:': "native",
}
_SAMPLE = 8  # so many of a folder's files tell its format

Found = dict[Path, str]  # a plan's file or folder -> its format


def locate(path: Path, wanted: str | None) -> Found:
    """The plans at or under the path. `wanted` chooses among them, or overrules the guess."""
    if not path.is_dir():
        return {path: wanted or format_of_file(path)}
    if wanted == "native" and not is_root(path):
        return {path: wanted}
    found = _plans_at_home(path)
    if not wanted:
        return found or {path: _format_of_specs(path)}
    if chosen := {place: format for place, format in found.items() if format == wanted}:
        return chosen
    if wanted in _OF_FOLDERS:
        return {path: wanted}
    loose = loose_plans(path)
    chosen = {place: format for place, format in loose.items() if format == wanted}
    if not (chosen := chosen or dict.fromkeys(_places(path, FORMATS[wanted].homes) or loose, wanted)):
        raise Refusal(f"{path}: holds no {wanted} plan; give the path of its file")
    return chosen


def loose_plans(folder: Path) -> Found:
    files = (folder / home / name for home in _LOOSE_HOMES for name in _names(folder / home))
    named = (file for file in files if file_names.is_named_plan(file) or file == folder / "issues.json")
    return {file: format for file in named if (format := format_of_file(file)) != "native"}


def is_root(path: Path) -> bool:
    return os.path.exists(path / ".git") or os.path.exists(path / ".taskmd.yaml")


def _places(folder: Path, homes: str) -> list[Path]:
    tails = sorted({home.split("/", cut)[-1] for home in homes.split() for cut in range(4)})
    paths = (path for tail in tails for path in sorted(folder.glob(tail)))
    return [path for path in paths if not re.search(r"(?:^|/)_(?!bmad)", str(path.relative_to(folder)))]


def _plans_at_home(folder: Path) -> Found:
    """The tools' plans; and beside them tri's own specs, if they are right here or in a root's `tasks/`."""
    found: Found = {}
    for place in (folder, *_places(folder, " ".join(format.homes for format in FORMATS.values()))):
        place = place.parent if place.name == "epic.md" else place
        format = format_of_file(place) if place.is_file() else _format_of_folder(place)
        if format and FORMATS[format].homes and found.keys().isdisjoint(place.parents):
            found[_board(place) if format == "backlog" else place] = format
    setting = re.search(r"""(?m)^(?:task-)?dir: *+["']?([^"'#\n]++)""", peek(folder / ".taskmd.yaml"))
    if setting and os.path.isdir(home := folder / setting[1].strip()):
        found[Path(os.path.normpath(home))] = "taskmd"
    if any(map(folder.is_relative_to, found)) or not (found or is_root(folder)):
        return found
    own = folder / "tasks"
    if _format_of_folder(folder):
        found[folder] = "native"
    elif is_root(folder) and all(own not in (place, place.parent) for place in found):
        has_other_files = not all(file_names.is_document(own / name) for name in _names(own) if name[0] != ".")
        if _format_of_folder(own) or (has_other_files and not found):
            found[own] = _format_of_specs(own)
    return found


def _board(folder: Path) -> Path:
    """Backlog.md's `tasks/` is one folder of its board, unless the folder above is the whole project."""
    is_project = is_root(folder.parent) and not os.path.exists(folder.parent / "config.yml")
    return folder.parent if folder.name == "tasks" and not is_project else folder


def _format_of_specs(folder: Path) -> str:
    """For a folder that is no other tool's. taskmd may keep all of its files in subfolders."""
    level = [folder]
    for _ in range(3):
        paths = [above / name for above in level for name in _names(above)[:_SAMPLE] if name[0] not in "._"]
        if not all(file_names.is_document(path) for path in paths if path.suffix in MARKDOWN):
            break
        level = paths
    return "taskmd" if set(map(_format_of_folder, level)) - {None} == {"taskmd"} else "native"


def _format_of_folder(folder: Path) -> str | None:
    """Whose tasks the files right here are. None unless they are plainly tasks, by their names or their keys."""
    listed = _names(folder)
    names = [name for name in listed if name.lower().endswith(MARKDOWN) and name[0] not in "._"]
    fronts = {name: markdown.front_of(folder / name) for name in names[:_SAMPLE] if not file_names.is_never_task(name)}
    if "epic.md" in names and any(re.fullmatch(r"\d+\.md", name) for name in names):
        return "ccpm"
    if ".planning" in folder.parts[-3:] and (any(folder.glob("*PLAN*.md")) or any(folder.glob("*/*PLAN*.md"))):
        return "gsd"
    config = "".join(peek(folder.parent / f"config{suffix}") for suffix in YAML if folder.name == "tasks")
    is_board = re.search(r"(?im)^(?:statuses|default_?status) *+:", config)
    if is_board or any(re.match(r"[A-Za-z]++-[\d.]++ - ", name) and "status" in fronts[name] for name in fronts):
        return "backlog"
    is_configured = any(os.path.exists(above / ".taskmd.yaml") for above in (folder, *folder.parents[:2]))
    marks = {"id", "title", "status"} if is_configured else {"id", "title", "status", "priority"}
    fits = [marks <= front.keys() and name.startswith(f"{front['id']}-") for name, front in fronts.items() if front]
    if "sprint-status.yaml" in listed:
        return "bmad"
    if sum(fits) * 2 > len(fits):
        return "taskmd"
    if any(has_task_keys(front) or trinity.task_id(name) for name, front in fronts.items()):
        return "native"
    stories = (peek(folder / name) for name in fronts if re.match(r"(?:story-)?\d++[.-]\d", name))
    return "bmad" if any(re.search(r"(?m)^# Story \S*\d", story) for story in stories) else None


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def format_of_file(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return "beads"
    if suffix not in (".json", *YAML, *MARKDOWN):
        raise Refusal(f"{path}: not a kind of plan that tri knows; give a .md, .yaml or .json file, or --format")
    try:
        text = read_text(path, limits.PLAN_BYTES)
        if suffix in MARKDOWN:
            return _format_of_markdown(path, text)
    except Flaw as flaw:
        raise Refusal(f"{path}:{flaw.line}: {flaw}") from None
    if suffix == ".json":
        found = (format for sign, format in _JSON_SIGNS.items() if re.search(sign, text))
        return "ralph" if path.name.lower() == "prd.json" else next(found, "taskmaster")
    if path.name == "sprint-status.yaml":
        return "bmad"
    return "ralphy" if _is_ralphy(text) else "native"


def _is_ralphy(text: str) -> bool:
    # A task's keys stand in one column. Further in, `Files:` is part of a prompt.
    title = re.search(r"(?im)^([ -]{0,80}+)title *+:", text)
    start = rf"^[ -]{{{len(title[1])}}}" if title else "(?:^[ -]*+|[{,] *+)"
    keys = set(map(fold, re.findall(rf"""(?m){start}["']?([\w-]++)["']? *+:""", text)))
    if keys & {"run", "foreach"} or "title" not in keys or not re.search(r"""(?im)(?:^|[{,]) *+["']?tasks\W?:""", text):
        return False
    if keys & {"verify", "engine", "files"}:
        return "parallelgroup" in keys and "prompt" not in keys
    return bool(keys & {"parallelgroup", "completed"}) or not keys & {"id", "prompt"}


def _format_of_markdown(path: Path, text: str) -> str:
    front, body, _ = markdown.split_plan(text)
    if ".planning" in path.parts and "PLAN" in path.name and "<task" in body:
        return "gsd"
    if has_task_keys(front) or trinity.task_id(path.stem):
        return "native"
    if re.search(r"(?m)^todos: *+\n *+- ", text[: len(text) - len(body)] or text[:4000]):
        return "cursor"
    if path.name.lower() == "tasks.md" and (path.with_name("proposal.md").exists() or "openspec" in path.parts[-4:]):
        return "openspec"
    from tri.specs.formats import marks, outline

    finder = marks.guess(outline.Outline(text), path)
    if not finder and path.name == "tasks.md":  # its own reader then says what it lacks
        beside = _names(path.parent)
        return "speckit" if "spec.md" in beside else "kiro" if "requirements.md" in beside else "native"
    return marks.FORMATS[finder] if finder else "native"
