"""Tools that keep a Markdown file a task, with front matter: ccpm, taskmd and Backlog.md."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tri.specs import limits
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text, walk
from tri.specs.formats import companions, records, task_file
from tri.specs.formats.task_file import MARKDOWN
from tri.specs.keys import fold
from tri.specs.parsing import Fields, parse_yaml
from tri.specs.status import State, is_true

_BACKLOG_FILE = re.compile(r"([A-Za-z]++-\d++(?:\.\d++)*+)(?: - .*|-.*)?\.md")
_CCPM_FILE = re.compile(r"\d++\.md")


def read_ccpm(draft: Draft, path: Path) -> None:
    def is_task(file: str, front: Fields | None) -> bool:
        return "/" not in file and bool(_CCPM_FILE.fullmatch(file) or companions.has_task_keys(front))

    for entry, front in _add_all(draft, path, is_task):
        entry.alone = not is_true(records.field(front, "parallel"))
        analysis = entry.spec.file.removesuffix(".md") + "-analysis.md"
        if os.path.isfile(draft.folder / analysis):
            entry.spec = replace(entry.spec, context=(*entry.spec.context, analysis))
    epic = path if path.is_dir() else path.parent
    if epic.parent.name == "epics":
        draft.elsewhere = {file.stem: draft.name(file) for file in sorted(epic.parent.glob("*/[1-9]*.md"))}
    draft.add_context([epic / "epic.md", epic.parent.parent / "prds" / f"{epic.name}.md"])


def read_taskmd(draft: Draft, path: Path) -> None:
    configs = (_config(draft, above / ".taskmd.yaml", "ignore") for above in (path, *path.parents[:2]))
    ignored = {name for names in configs for name in names}
    _add_all(draft, path, lambda file, front: bool(front), lambda file: ignored.isdisjoint(file.split("/")[:-1]))
    draft.in_turn_if_unlinked()


def read_backlog(draft: Draft, path: Path) -> None:
    """`path` holds `tasks/`, `completed/` and `config.yml`; or it is a loose folder of such tasks, or one of them."""
    nested = (path / "tasks").is_dir() or (path / "completed").is_dir()

    def is_live(file: str) -> bool:
        return file.startswith(("tasks/", "completed/")) or not nested

    def is_task(file: str, front: Fields | None) -> bool:
        return bool(_BACKLOG_FILE.fullmatch(os.path.basename(file)) or records.field(front, "id"))

    statuses = _statuses(draft, path)
    for entry, front in _add_all(draft, path, is_task, is_live):
        if not records.field(front, "id") and (named := _BACKLOG_FILE.fullmatch(os.path.basename(entry.spec.file))):
            entry.spec = replace(entry.spec, id=named[1])
        entry.parent = entry.parent or entry.id.rpartition(".")[0] or None
        status = fold(entry.status)
        if os.path.relpath(draft.folder / entry.spec.file, path).startswith("completed/") or (
            status in statuses[-1:] and entry.state in (State.UNKNOWN, State.STARTED)
        ):
            entry.state = State.DONE
        elif status in statuses and (entry.state is State.UNKNOWN or status == "draft"):
            entry.state = State.OPEN  # a column of the board that is not the last
    for file in draft.ignored:
        if named := _BACKLOG_FILE.fullmatch(os.path.basename(file)):
            draft.elsewhere[named[1].lower()] = file
    draft.in_turn_if_unlinked()


def _statuses(draft: Draft, home: Path) -> list[str]:
    for config in (home / "config.yml", home / "config.yaml", home.parent / "backlog.config.yml"):
        if os.path.isfile(config):
            return list(map(fold, _config(draft, config, "statuses")))
    return []


def _config(draft: Draft, config: Path, key: str) -> list[str]:
    """A list in a tool's settings."""
    if os.path.isfile(config):
        with draft.problems.reading(draft.name(config)):
            found = records.field(parse_yaml(read_text(config, limits.SPEC_BYTES), limits.SPEC_BYTES), key)
            return list(map(str, found)) if isinstance(found, list) else []
    return []


def _add_all(
    draft: Draft,
    path: Path,
    is_task: Callable[[str, Fields | None], bool],
    is_live: Callable[[str], bool] = lambda file: True,
) -> list[tuple[Entry, Fields | None]]:
    """Adds the tasks under a path, and lists other files as ignored. Both predicates get names relative to it."""
    home = path if path.is_dir() else path.parent
    files, set_aside = walk(path) if path.is_dir() else ([path.name], [])
    draft.ignored += [draft.name(home / name) for name in set_aside]
    limits.check_task_count(sum(name.lower().endswith(MARKDOWN) for name in files), path)
    reports, added = companions.reports(files), []
    for name in files:
        file = name if home == draft.folder else draft.name(home / name)
        is_other = name in reports or companions.is_never_task(name) or companions.is_only_documentation(home, name)
        if is_other or not name.lower().endswith(MARKDOWN) or not is_live(name):
            draft.ignored.append(file)
            continue
        with draft.problems.reading(file):
            front, body, body_line = task_file.read_markdown(draft, file)
            if is_task(name, front) and not companions.is_template(name, front, body):
                added.append((draft.add(task_file.markdown_entry(draft, file, front, body, body_line)), front))
            else:
                draft.ignored.append(file)
    return added
