"""Recognising a plan's format, whether given its file, its tool's folder or the project's root."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tri.errors import Refusal
from tri.specs import limits, markdown
from tri.specs.files import peek, read_text
from tri.specs.formats import companions, trinity
from tri.specs.formats.task_file import MARKDOWN, YAML
from tri.specs.parsing import Fields
from tri.specs.problems import Flaw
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
    ".claude/epics/*/epic.md",
    ".project/epics/*/epic.md",
    ".ralphy/tasks.yaml",
    "tasks.yml",
)
_PLACES = sorted({home.split("/", cut)[-1] for home in _HOMES for cut in range(4)})
_FILE_NAMES = {
    "taskmaster": "tasks.json",
    "speckit": "tasks.md",
    "kiro": "tasks.md",
    "beads": "issues.jsonl",
    "ralph": "prd.json",
    "ralphy": "tasks.yaml",
}
_SAMPLE = 8


class Source(NamedTuple):
    format: str
    path: Path


def locate(path: Path, wanted: str | None) -> Source:
    """The one plan at or under the path. `wanted` settles a doubt, or overrules the guess."""
    if not path.is_dir():
        return Source(wanted or _format_of_file(path), path)
    found = _plans_of_format(path, wanted) if wanted else _all_plans(path)
    if len(found) > 1:
        names = some((f"{os.path.relpath(source.path, path)} ({source.format})" for source in found), 12)
        raise Refusal(f"{path}: holds {len(found)} plans: {names}; give the path of one, or its --format")
    return found[0] if found else Source(wanted or _format_of_folder(path), path)


def _all_plans(folder: Path) -> list[Source]:
    found = list(_plans_in(folder))
    if any(folder.is_relative_to(source.path) for source in found) or not (found or _is_root(folder)):
        return found
    if _holds_specs(folder):
        return [*found, Source("native", folder)]
    own = folder / "tasks"
    unclaimed = _is_root(folder) and all(own not in (source.path, source.path.parent) for source in found)
    if unclaimed and (_holds_specs(own) if found else _names(own)):
        found.append(Source(_format_of_folder(own), own))
    return found


def _plans_of_format(folder: Path, wanted: str) -> list[Source]:
    found = [] if wanted == "native" else [source for source in _all_plans(folder) if source.format == wanted]
    if found or wanted not in _FILE_NAMES:
        return found
    alike = [file for file in _candidates(folder) if file.name.replace(".yml", ".yaml") == _FILE_NAMES[wanted]]
    if not alike:
        raise Refusal(f"{folder}: holds no {wanted} plan; give the path of its {_FILE_NAMES[wanted]}")
    return [Source(wanted, file) for file in alike]


def _is_root(path: Path) -> bool:
    return os.path.exists(path / ".git") or os.path.exists(path / ".taskmd.yaml")


def _candidates(folder: Path) -> list[Path]:
    files = dict.fromkeys(file for place in _PLACES for file in sorted(folder.glob(place)))
    return [file for file in files if not any(part.startswith("_") for part in file.relative_to(folder).parts)]


def _plans_in(folder: Path) -> Iterator[Source]:
    for home in (folder, folder / "backlog", folder / ".backlog", *[folder.parent] * (folder.name == "tasks")):
        if _is_backlog(home):
            yield Source("backlog", home)
    if (
        own := re.search(r"""(?m)^(?:task-)?dir: *+["']?([^"'#\n]++)""", peek(folder / ".taskmd.yaml"))
    ) and os.path.isdir(home := folder / own[1].strip()):
        yield Source("taskmd", Path(os.path.normpath(home)))
    for file in _candidates(folder):
        if file.name == "epic.md":
            if any(re.fullmatch(r"\d+\.md", name) for name in _names(file.parent)):
                yield Source("ccpm", file.parent)
        elif file.is_file() and (format := _format_of_file(file)) != "native":
            yield Source(format, file)


def _is_backlog(home: Path) -> bool:
    if not (os.path.isdir(home / "tasks") or os.path.isdir(home / "completed")):
        return False
    config = peek(home / "config.yml") or peek(home / "config.yaml")
    has_config = re.search(r"(?im)^(?:statuses|default_?status) *+:", config)
    return bool(has_config) or (not _is_root(home) and _holds_backlog_tasks(home / "tasks"))


def _holds_backlog_tasks(folder: Path) -> bool:
    names = [name for name in _names(folder)[:200] if re.match(r"[A-Za-z]++-[\d.]++ - ", name)]
    return any("status" in (_front(peek(folder / name)) or ()) for name in names[:_SAMPLE])


def _format_of_folder(folder: Path) -> str:
    if _holds_backlog_tasks(folder):
        return "backlog"
    sample = [(name, front) for name, front in _sample(folder) if front]
    configured = any(os.path.exists(above / ".taskmd.yaml") for above in (folder, *folder.parents[:2]))
    marks = {"id", "title", "status"} if configured else {"id", "title", "status", "priority"}
    fits = [marks <= front.keys() and name.startswith(f"{front['id']}-") for name, front in sample]
    return "taskmd" if fits and sum(fits) * 2 > len(fits) else "native"


def _format_of_file(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return "beads"
    if suffix not in (".json", *YAML, *MARKDOWN):
        raise Refusal(
            f"{path}: not a kind of plan that tri knows; give a .md, .yaml, .json or .jsonl file, or --format"
        )
    try:
        text = read_text(path, limits.PLAN_BYTES)
    except Flaw as flaw:
        raise Refusal(f"{path}:{flaw.line}: {flaw}") from None
    if suffix in MARKDOWN:
        return _format_of_markdown(path, text)
    if suffix == ".json":
        if re.search(r'"(?:userStories|passes)"\s*+:', text) or path.name.lower() == "prd.json":
            return "ralph"
        if '"issue_type"' in text and text.lstrip().startswith("["):
            return "beads"
        if '"parallel_group"' in text:
            return "ralphy"
        return "native" if re.search(r'"(?:run|prompt)"\s*+:', text) and '"subtasks"' not in text else "taskmaster"
    return "ralphy" if _is_ralphy(text) else "native"


def _is_ralphy(text: str) -> bool:
    # A task's keys stand in one column. Further in, `Files:` is part of a prompt.
    title = re.search(r"(?im)^([ -]{0,80}+)title *+:", text)
    start = rf"^[ -]{{{len(title[1])}}}" if title else "(?:^[ -]*+|[{,] *+)"

    def has(keys: str, start: str = start) -> bool:
        return re.search(rf"""(?im){start}["']?(?:{keys})["']? *+:""", text) is not None

    if has("run") or not has("tasks", "(?:^ *+|[{,] *+)") or not has("title"):
        return False
    if has("verify|engine|files"):
        return has("parallel[_-]?group") and not has("prompt")
    return has("parallel[_-]?group|completed") or not has("id|prompt")


def _format_of_markdown(path: Path, text: str) -> str:
    if companions.has_task_keys(_front(text)) or trinity.task_id(path.stem):
        return "native"
    from tri.specs.formats import kiro, speckit

    is_list = path.name.lower() == "tasks.md"
    boxes = list(islice((line.lstrip() for _, line, counts in markdown.lines(text) if counts and "]" in line), 2000))
    lettered, numbered = (
        sum(bool(form.match(line.replace("\xa0", " "))) for line in boxes) for form in (speckit.LINE, kiro.LINE)
    )
    if lettered >= 2 - is_list and lettered * 3 >= numbered:
        return "speckit"
    if numbered >= 2 - is_list and (
        "tasks" in path.name.lower() or re.search("_Requirements:|# Implementation Plan", text)
    ):
        return "kiro"
    headed = len(re.findall(r"(?m)^#{2,6} [^\w\n]*+T(?:ASK-)?\d", text)) > 1
    if headed or (is_list and _beside(path, "spec.md", "plan.md")):
        return "speckit"
    is_kiro = ".kiro" in path.parts[-4:] or _beside(path, "requirements.md", "design.md")
    return "kiro" if is_list and is_kiro else "native"


def _beside(path: Path, *names: str) -> bool:
    return all(os.path.exists(path.with_name(name)) for name in names)


def _holds_specs(folder: Path) -> bool:
    """Whether files right here are plainly tasks, by their keys or their Trinity names."""
    return any(companions.has_task_keys(front) or trinity.task_id(name) for name, front in _sample(folder, depth=0))


def _sample(folder: Path, depth: int = 2) -> Iterator[tuple[str, Fields | None]]:
    """The first few Markdown files that could be tasks, with their front matter."""
    names = [name for name in _names(folder) if not name.startswith((".", "_"))]
    files = [name for name in names if name.lower().endswith(MARKDOWN) and not companions.is_documentation(name)]
    files = [name for name in files[:_SAMPLE] if not companions.is_never_task(name)]
    for name in files:
        yield name, _front(peek(folder / name))
    for name in names[:_SAMPLE] if depth and not files else ():
        yield from islice(_sample(folder / name, depth - 1), 2)


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def _front(text: str) -> Fields | None:
    with suppress(Flaw):
        return markdown.split_front_matter(text[: limits.SPEC_BYTES])[0]
    return None
