"""Telling tasks from the other files that share their folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tri.specs.keys import fold
from tri.specs.markdown import front_of
from tri.specs.parsing import Fields
from tri.specs.settings import FILE_NAMES
from tri.specs.task_keys import EDGE_KEYS

_INSTRUCTIONS = {"AGENTS.md", "CLAUDE.md", "GEMINI.md"}
_TASK_KEYS = {"run", "verify", "engine", "files", "readonly", "conflictswith", "foreach", *EDGE_KEYS}
_TASK_KEYS |= {"prompt", "timeout", "retries", "approval", "blocks", "protect", "touches"}
_REPORTS = {"epic.md", "epic-analysis.md", "github-mapping.md", "execution-status.md"}
_ON_A_TASK = re.compile(r"(.*\d)[-_](?:analysis|progress)\.md")
_NUMBERED = re.compile(r"(.*?\d++)[-_. ][^/]*+")
_TEMPLATE = re.compile(r"(?:0++[-_])?(?:task[-_])?template\.\w++|.*\.template\.\w++")
_PLAN = re.compile(r"(?:todos?|tasks|plan|roadmap|(?:implementation|@?fix|task)[-_]plan|.*\.plan)\.md")
_OVERVIEW = re.compile(
    r"(?:0++[-_])?(?:index|notes|plan|overview|roadmap|summary|progress|status|todo|tasks|backlog|changelog|context|prd"
    r"|spec|design|requirements|architecture|domain)\.md"
)


def is_never_task(file: str) -> bool:
    """Settings and skills have keys of their own that look like a task's."""
    return os.path.basename(file).lower() in ("skill.md", *FILE_NAMES)


def is_documentation(file: str) -> bool:
    name = os.path.basename(file)
    return name.lower() == "readme.md" or name in _INSTRUCTIONS


def is_only_documentation(folder: Path, file: str) -> bool:
    return is_documentation(file) and not _sets_task_keys(front_of(folder / file))


def has_task_keys(front: Fields | None) -> bool:
    return any(fold(key) in _TASK_KEYS for key in front or ())


def _sets_task_keys(front: Fields | None) -> bool:
    """Such a file is a task whatever its name. A template's empty `depends_on: []` sets nothing."""
    return any(value and fold(key) in _TASK_KEYS for key, value in (front or {}).items())


def reports(files: Sequence[str]) -> set[str]:
    """Epics, and notes such as `003-analysis.md` when another file is task 003."""
    found = {file for file in files if os.path.basename(file).lower() in _REPORTS}
    notes = {file: match[1] for file in files if (match := _ON_A_TASK.fullmatch(file.lower()))}
    if notes:
        others = (os.path.split(file.lower()) for file in files if file not in notes)
        tasks = {os.path.join(folder, match[1]) for folder, name in others if (match := _NUMBERED.fullmatch(name))}
        found |= {file for file, task in notes.items() if task in tasks}
    return found


def is_template(file: str, front: Fields | None = None, body: str = "") -> bool:
    """By its name, unless it sets task keys; or by its `{{blanks}}` in a folder of templates; or by its `type`."""
    if front and "run" in front:
        return False
    folder, name = os.path.split(file.lower())
    if os.path.basename(folder) == "templates" and ("{{" in body or "{{" in str(front)):
        return True
    if front and front.get("type") == "template":
        return True
    return _TEMPLATE.fullmatch(name) is not None and not _sets_task_keys(front)


def is_named_plan(path: Path) -> bool:
    """`TODO.md`, `IMPLEMENTATION_PLAN.md`, or any Markdown file in a folder of plans."""
    is_listed = path.parent.name == "plans" and path.suffix == ".md" and not is_documentation(path.name)
    return is_listed or _PLAN.fullmatch(path.name.lower()) is not None


def may_be_plan(path: Path) -> bool:
    """Also `release-checklist.md`, which in a folder of specs would be one of them."""
    words = re.search(r"(?i)(?:\b|_)(?:to-?dos?|plans?|tasks|checklist|roadmap|backlog|prd)(?:[-_]v?\d++)?$", path.stem)
    return words is not None or is_named_plan(path) or "plans" in path.parts[-3:-1]


def is_document(file: str) -> bool:
    """Whether its name is one that plans and the notes around them have, rather than a spec."""
    is_notes = os.path.basename(file).lower() in ("lessons.md", *FILE_NAMES)
    return is_notes or is_documentation(file) or is_overview(file) or is_named_plan(Path(file))


def is_overview(file: str) -> bool:
    return _OVERVIEW.fullmatch(os.path.basename(file).lower()) is not None
