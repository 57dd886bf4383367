"""Tools that keep a Markdown file a task, with front matter: ccpm, taskmd and Backlog.md."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from tri.specs import limits
from tri.specs.documents import Fields, parse_yaml
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text, walk
from tri.specs.formats import companions, records, task_file
from tri.specs.formats.task_file import MARKDOWN, stem_of
from tri.specs.keys import fold
from tri.specs.status import State

BACKLOG_FILE = re.compile(r"([A-Za-z]++-\d++(?:\.\d++)*+)(?: - .*|-.*)?\.md")
CCPM_FILE = re.compile(r"\d++\.md")


def read_ccpm(draft: Draft, path: Path) -> None:
    def is_task(file: str, front: Fields | None) -> bool:
        return "/" not in file and bool(CCPM_FILE.fullmatch(file) or companions.has_task_keys(front))

    for entry, front in _entries(draft, path, is_task):
        entry.alone = entry.alone or records.field(front, "parallel") is None
        analysis = entry.spec.file.removesuffix(".md") + "-analysis.md"
        if os.path.isfile(draft.folder / analysis):
            entry.spec = replace(entry.spec, context=(*entry.spec.context, analysis))
    epic = path if path.is_dir() else path.parent
    draft.add_context([epic / "epic.md", epic.parent.parent / "prds" / f"{epic.name}.md"])


def read_taskmd(draft: Draft, path: Path) -> None:
    _order_if_unlinked(draft, [entry for entry, _ in _entries(draft, path, lambda file, front: bool(front))])


def read_backlog(draft: Draft, path: Path) -> None:
    """`path` holds `tasks/`, `completed/` and `config.yml`; or it is a loose folder of such tasks, or one of them."""
    nested = (path / "tasks").is_dir() or (path / "completed").is_dir()

    def is_live(file: str) -> bool:
        return file.startswith(("tasks/", "completed/")) or not nested

    def is_task(file: str, front: Fields | None) -> bool:
        return bool(BACKLOG_FILE.fullmatch(os.path.basename(file)) or records.field(front, "id"))

    statuses = _statuses(draft, path)
    for entry, front in _entries(draft, path, is_task, is_live):
        if not records.field(front, "id") and (named := BACKLOG_FILE.fullmatch(os.path.basename(entry.spec.file))):
            entry.spec = replace(entry.spec, id=named[1])
        entry.parent = entry.parent or entry.id.rpartition(".")[0] or None
        status = fold(entry.status)
        if os.path.relpath(draft.folder / entry.spec.file, path).startswith("completed/") or (
            status in statuses[-1:] and entry.state in (State.UNKNOWN, State.STARTED)
        ):
            entry.state = State.DONE
        elif status in statuses and (entry.state is State.UNKNOWN or status == "draft"):
            entry.state = State.OPEN  # a column of the board that is not the last
    _order_if_unlinked(draft, draft.entries)


def _statuses(draft: Draft, home: Path) -> list[str]:
    for config in (home / "config.yml", home / "config.yaml", home.parent / "backlog.config.yml"):
        if os.path.isfile(config):
            with draft.problems.reading(draft.name(config)):
                found = records.field(parse_yaml(read_text(config, limits.SPEC_BYTES), limits.SPEC_BYTES), "statuses")
                return [fold(str(status)) for status in found] if isinstance(found, list) else []
    return []


def _order_if_unlinked(draft: Draft, entries: list[Entry]) -> None:
    if not any(entry.spec.depends_on or entry.blocks for entry in entries):
        draft.by_priority_alone()


def _entries(
    draft: Draft,
    path: Path,
    is_task: Callable[[str, Fields | None], bool],
    is_live: Callable[[str], bool] = lambda file: True,
) -> Iterator[tuple[Entry, Fields | None]]:
    """Adds the tasks under a path and lists the other files as ignored. The tests get names relative to the path."""
    home, (files, set_aside) = (path, walk(path)) if path.is_dir() else (path.parent, ([path.name], []))
    draft.ignored += [draft.name(home / name) for name in set_aside]
    limits.check_task_count(sum(name.lower().endswith(MARKDOWN) for name in files), path)
    reports = companions.reports(files)
    for name in files:
        file = name if home == draft.folder else draft.name(home / name)
        if (
            not name.lower().endswith(MARKDOWN)
            or not is_live(name)
            or name in reports
            or companions.is_never_task(name)
        ):
            draft.ignored.append(file)
            continue
        draft.unreadable.add(stem_of(file))
        with draft.problems.reading(file):
            front, body, body_line = task_file.read_markdown(draft, file)
            draft.unreadable.discard(stem_of(file))
            if is_task(name, front) and not companions.is_template(name, front, body):
                yield draft.add(task_file.markdown_entry(draft, file, front, body, body_line)), front
            else:
                draft.ignored.append(file)
