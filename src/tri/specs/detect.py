"""Recognising a plan's format, whether given its file, its tool's folder or the project's root."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tri.errors import Refusal
from tri.specs import markdown
from tri.specs.files import peek
from tri.specs.formats import companions, trinity
from tri.specs.formats.task_file import MARKDOWN
from tri.specs.parsing import Fields
from tri.specs.sniff import format_of_file
from tri.text import some

# Where each tool keeps its plan, from the project's root. Every tail of one of these is looked for too.
_HOMES = (
    ".taskmaster/tasks/tasks.json",
    ".beads/issues.jsonl",
    ".beads/beads.jsonl",
    "scripts/ralph/prd.json",
    "tasks/prd.json",
    ".kiro/specs/*/tasks.md",
    ".specify/specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    ".claude/epics/*/epic.md",
    ".project/epics/*/epic.md",
    "_bmad-output/implementation-artifacts/sprint-status.yaml",
    "docs/sprint-artifacts/sprint-status.yaml",
    ".ralphy/tasks.yaml",
    "tasks.yml",
)
_PLACES = sorted({home.split("/", cut)[-1] for home in _HOMES for cut in range(4)})
# A Markdown plan that is no tool's counts only where there is nothing else to run.
_LOOSE_HOMES = ("", "tasks", "plans", "docs/plans", "docs/superpowers/plans", ".claude/plans", ".cursor/plans")
_LOOSE = ("checklist", "headings", "cursor")
_FILE_NAMES = dict.fromkeys(("speckit", "kiro", "openspec", "checklist", "headings", "cursor"), "tasks.md") | {
    "taskmaster": "tasks.json",
    "beads": "issues.jsonl",
    "ralph": "prd.json",
    "ralphy": "tasks.yaml",
    "github": "issues.json",
}
_SAMPLE = 8


class Source(NamedTuple):
    format: str
    path: Path


def locate(path: Path, wanted: str | None) -> Source:
    """The one plan at or under the path. `wanted` settles a doubt, or overrules the guess."""
    if not path.is_dir():
        return Source(wanted or format_of_file(path), path)
    found = _plans_of_format(path, wanted) if wanted else _all_plans(path)
    return the_one(found, path) if found else Source(wanted or _format_of_folder(path), path)


def the_one(found: list[Source], folder: Path) -> Source:
    if len(found) > 1:
        names = some((f"{os.path.relpath(source.path, folder)} ({source.format})" for source in found), 12)
        raise Refusal(f"{folder}: holds {len(found)} plans: {names}; give the path of one, or its --format")
    return found[0]


def loose_plans(folder: Path) -> list[Source]:
    files = (folder / home / name for home in _LOOSE_HOMES for name in _names(folder / home))
    named = (file for file in files if companions.is_named_plan(file) or file == folder / "issues.json")
    sources = (Source(format_of_file(file), file) for file in named)
    return [source for source in sources if source.format != "native"]


def is_root(path: Path) -> bool:
    return os.path.exists(path / ".git") or os.path.exists(path / ".taskmd.yaml")


def _all_plans(folder: Path) -> list[Source]:
    """The tools' plans; and beside them tri's own specs, if they are right here or in a root's `tasks/`."""
    found = list(_tool_plans(folder))
    if any(folder.is_relative_to(source.path) for source in found) or not (found or is_root(folder)):
        return found
    if _holds_specs(folder):
        return [*found, Source("native", folder)]
    own = folder / "tasks"
    if is_root(folder) and all(own not in (source.path, source.path.parent) for source in found):
        has_other_files = not all(companions.is_document(name) for name in _names(own) if name[0] != ".")
        if _holds_specs(own) or (has_other_files and not found):
            found.append(Source(_format_of_folder(own), own))
    return found


def _plans_of_format(folder: Path, wanted: str) -> list[Source]:
    if wanted == "native" and not is_root(folder):
        return []
    found = [source for source in _all_plans(folder) if source.format == wanted]
    if found or wanted not in _FILE_NAMES:
        return found
    found = [source for source in loose_plans(folder) if source.format == wanted]
    alike = (file for file in _candidates(folder) if file.name.replace(".yml", ".yaml") == _FILE_NAMES[wanted])
    if not (found := found or [Source(wanted, file) for file in alike]):
        raise Refusal(f"{folder}: holds no {wanted} plan; give the path of its file")
    return found


def _candidates(folder: Path) -> list[Path]:
    files = dict.fromkeys(file for place in _PLACES for file in sorted(folder.glob(place)))
    return [file for file in files if not re.search(r"(?:^|/)_(?!bmad)", str(file.relative_to(folder)))]


def _tool_plans(folder: Path) -> Iterator[Source]:
    backlogs = [folder, folder / "backlog", folder / ".backlog"]
    if folder.name == "tasks":
        backlogs.append(folder.parent)
    yield from (Source("backlog", home) for home in backlogs if _is_backlog(home))
    setting = re.search(r"""(?m)^(?:task-)?dir: *+["']?([^"'#\n]++)""", peek(folder / ".taskmd.yaml"))
    if setting and os.path.isdir(home := folder / setting[1].strip()):
        yield Source("taskmd", Path(os.path.normpath(home)))
    for home in (folder / ".planning/phases", folder / "phases", folder):
        if ".planning" in home.parts[-4:] and (any(home.glob("*PLAN*.md")) or any(home.glob("*/*PLAN*.md"))):
            yield Source("gsd", home)
            break
    files = _candidates(folder)
    if not any(file.name == "sprint-status.yaml" for file in files):
        yield from (Source("bmad", home) for home in (folder, folder / "docs/stories") if _holds_stories(home))
    for file in files:
        if file.name == "epic.md":
            if any(re.fullmatch(r"\d+\.md", name) for name in _names(file.parent)):
                yield Source("ccpm", file.parent)
        elif file.is_file() and (format := format_of_file(file)) not in ("native", *_LOOSE):
            yield Source(format, file.parent if format == "bmad" else file)


def _holds_stories(folder: Path) -> bool:
    names = [name for name in _names(folder) if re.match(r"(?:story-)?\d++[.-]\d", name)][:_SAMPLE]
    return any(re.search(r"(?m)^# Story \S*\d", peek(folder / name)) for name in names) and not _holds_specs(folder)


def _is_backlog(home: Path) -> bool:
    if not (os.path.isdir(home / "tasks") or os.path.isdir(home / "completed")):
        return False
    config = peek(home / "config.yml") or peek(home / "config.yaml")
    has_config = re.search(r"(?im)^(?:statuses|default_?status) *+:", config)
    return bool(has_config) or (not is_root(home) and _holds_backlog_tasks(home / "tasks"))


def _holds_backlog_tasks(folder: Path) -> bool:
    names = [name for name in _names(folder)[:200] if re.match(r"[A-Za-z]++-[\d.]++ - ", name)]
    return any("status" in (markdown.front_of(folder / name) or ()) for name in names[:_SAMPLE])


def _format_of_folder(folder: Path) -> str:
    if _holds_backlog_tasks(folder):
        return "backlog"
    sample = [(name, front) for name, front in _sample(folder) if front]
    configured = any(os.path.exists(above / ".taskmd.yaml") for above in (folder, *folder.parents[:2]))
    marks = {"id", "title", "status"} if configured else {"id", "title", "status", "priority"}
    fits = [marks <= front.keys() and name.startswith(f"{front['id']}-") for name, front in sample]
    return "taskmd" if sum(fits) * 2 > len(fits) else "native"


def _holds_specs(folder: Path) -> bool:
    """Whether files right here are plainly tasks, by their keys or their Trinity names."""
    return any(companions.has_task_keys(front) or trinity.task_id(name) for name, front in _sample(folder, depth=0))


def _sample(folder: Path, depth: int = 2) -> Iterator[tuple[str, Fields | None]]:
    """The first few Markdown files, with their front matter. Subfolders are tried if there are none."""
    names = [name for name in _names(folder) if not name.startswith((".", "_"))]
    files = [name for name in names if name.lower().endswith(MARKDOWN) and not companions.is_never_task(name)]
    for name in files[:_SAMPLE]:
        yield name, markdown.front_of(folder / name)
    if depth and all(map(companions.is_documentation, files)):
        for name in names[:_SAMPLE]:
            yield from islice(_sample(folder / name, depth - 1), 2)


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []
