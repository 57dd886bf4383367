"""tri's own task files, Trinity specs, and home-grown folders of front matter."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from tri.specs import limits
from tri.specs.entry import Draft
from tri.specs.files import walk
from tri.specs.formats import companions, task_file
from tri.specs.formats.task_file import MARKDOWN, YAML, stem_of
from tri.specs.parsing import Fields


def read(draft: Draft, path: Path) -> None:
    if not path.is_dir():
        add_files(draft, [draft.name(path)])
        return
    prefix = "" if path == draft.folder else draft.name(path) + "/"
    files, set_aside = ([prefix + name for name in names] for names in walk(path))
    skills = tuple(
        file.removesuffix("SKILL.md") for file in files if file.endswith("/SKILL.md") and file != prefix + "SKILL.md"
    )
    specs = [
        file
        for file in files
        if file.lower().endswith(MARKDOWN + YAML) and not companions.is_never_task(file) and not file.startswith(skills)
    ]
    limits.check_task_count(len(specs), path)
    reports, plain = companions.reports(specs), set[str]()
    for file in specs:
        with draft.problems.reading(file):
            _add(draft, file, reports, plain)
    if os.path.exists(path / ".git"):
        _drop_project_files(draft, plain)
    _drop_documents(draft, plain)
    _link_epics(draft, reports)
    if all(entry.tracked and not entry.edge_line and entry.spec.is_agent for entry in draft.entries if entry.is_work):
        draft.in_turn_if_unlinked()  # a home-grown tracker: statuses, and not even an empty list of dependencies
    used = {entry.spec.file for entry in draft.entries}
    draft.ignored += [file for file in files if file not in used] + set_aside


def add_files(draft: Draft, files: Iterable[str]) -> None:
    """Files that the user named, and so are tasks whatever they are called."""
    for file in files:
        with draft.problems.reading(file):
            if file.lower().endswith((*YAML, ".json")):
                task_file.add_yaml(draft, file, task_file.read_yaml(draft, file))
            else:
                draft.add(task_file.markdown_entry(draft, file, *task_file.read_markdown(draft, file)))


def _add(draft: Draft, file: str, reports: Collection[str], plain: set[str]) -> None:
    """Also adds the file to `plain` if it has no front matter."""
    if file.lower().endswith(YAML):
        data = task_file.read_yaml(draft, file)
        if task_file.holds_tasks(data) and not companions.is_template(file, data if isinstance(data, Fields) else None):
            task_file.add_yaml(draft, file, data)
        return
    if companions.is_only_documentation(draft.folder, file):
        return
    front, body, body_line = task_file.read_markdown(draft, file)
    if (file in reports and not companions.has_task_keys(front)) or companions.is_template(file, front, body):
        return
    if front is None:
        plain.add(file)
    draft.add(task_file.markdown_entry(draft, file, front, body, body_line))


def _drop_project_files(draft: Draft, plain: set[str]) -> None:
    """A repository's root holds documents too, so Markdown counts only in folders where something is plainly a task."""
    tasks = (entry for entry in draft.entries if entry.keyed or (entry.status and entry.spec.file not in plain))
    homes = {os.path.dirname(entry.spec.file) for entry in tasks if entry.spec.file.lower().endswith(MARKDOWN)}
    draft.entries = [
        entry
        for entry in draft.entries
        if os.path.dirname(entry.spec.file) in homes or entry.spec.file.lower().endswith(YAML)
    ]


def _drop_documents(draft: Draft, plain: set[str]) -> None:
    """A task's skill is no task. Nor, among tasks that have statuses, is a bare `index.md` or `plan.md`."""
    skills = {draft.name(Path(skill)) for skill in {entry.spec.skill for entry in draft.entries} if skill}
    overviews: set[str] = set()
    if plain and any(entry.status for entry in draft.entries):
        needed = {name for entry in draft.entries for name in entry.spec.depends_on}
        overviews = {file for file in plain if companions.is_overview(file) and stem_of(file) not in needed}
        draft.context += sorted(overviews)[:20]
    draft.entries = [
        entry for entry in draft.entries if entry.spec.file not in skills and entry.spec.file not in overviews
    ]


def _link_epics(draft: Draft, reports: Collection[str]) -> None:
    for entry in draft.entries if reports else ():
        epic = os.path.join(os.path.dirname(entry.spec.file), "epic.md")
        if epic in reports and epic != entry.spec.file:
            entry.spec = replace(entry.spec, context=(*entry.spec.context, epic))
