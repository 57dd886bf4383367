"""What a file's name says of it: that it is a plan, or one of the documents that lie among tasks."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tri.specs.settings import FILE_NAMES

_GUIDE = re.compile(r"(?i:readme)\.md|(?:AGENTS|CLAUDE|GEMINI)\.md")
_COMPANION = re.compile(
    r"(?:epic|epic-analysis|github-mapping|execution-status)\.md|(?:(?:0++[-_])?(?:task[-_])?|.*\.)template\.\w++"
)
_ON_A_TASK = re.compile(r"(.*\d)[-_](?:analysis|progress)\.md")
_NUMBERED = re.compile(r"((?:.*/)?[^/]*?\d++)[-_. ][^/]*+")
_PLAN = re.compile(r"(?:todos?|tasks|plan|roadmap|(?:implementation|@?fix|task)[-_]plan|.*\.plan)\.md")
_DESIGN = re.compile(r"(?:0++[-_])?(?:design|spec|requirements|architecture|prd|proposal|research|overview)\.md")
# These are also good names for a task.
_NOTES = re.compile(
    r"(?:0++[-_])?(?:index|notes|plan|roadmap|summary|progress|status|todo|tasks|backlog|changelog|context|domain"
    r"|lessons)\.md"
)


def is_never_task(file: str) -> bool:
    """Settings and skills have keys of their own that look like a task's."""
    return os.path.basename(file).lower() in ("skill.md", *FILE_NAMES)


def companions(files: Sequence[str]) -> set[str]:
    """READMEs, agents' instructions, templates, epics, and `003-analysis.md` if another file is task 003."""
    names = {file: os.path.basename(file) for file in files}
    found = {file for file, name in names.items() if _GUIDE.fullmatch(name) or _COMPANION.fullmatch(name.lower())}
    if notes := {file: match[1] for file in files if (match := _ON_A_TASK.fullmatch(file.lower()))}:
        tasks = {match[1] for file in files if file not in notes and (match := _NUMBERED.fullmatch(file.lower()))}
        found |= {file for file, task in notes.items() if task in tasks}
    return found


def is_design(file: str) -> bool:
    return _DESIGN.fullmatch(os.path.basename(file).lower()) is not None


def is_notes(file: str) -> bool:
    return _NOTES.fullmatch(os.path.basename(file).lower()) is not None


def is_named_plan(path: Path) -> bool:
    """`TODO.md`, `IMPLEMENTATION_PLAN.md`, or any Markdown file in a folder of plans."""
    is_listed = path.parent.name == "plans" and path.suffix == ".md" and not _GUIDE.fullmatch(path.name)
    return is_listed or _PLAN.fullmatch(path.name.lower()) is not None


def may_be_plan(path: Path) -> bool:
    """Also `release-checklist.md`, which in a folder of specs would be one of them."""
    words = re.search(r"(?i)(?:\b|_)(?:to-?dos?|plans?|tasks|checklist|roadmap|backlog|prd)(?:[-_]v?\d++)?$", path.stem)
    return words is not None or is_named_plan(path) or "plans" in path.parts[-3:-1]


def is_document(path: Path) -> bool:
    """Whether its name is one that plans and the files around them have, rather than a spec."""
    is_guide = path.name in FILE_NAMES or _GUIDE.fullmatch(path.name) is not None
    return is_guide or is_design(path.name) or is_notes(path.name) or is_named_plan(path)
