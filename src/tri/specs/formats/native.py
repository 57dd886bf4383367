"""tri's own task files, Trinity specs, and home-grown folders of front matter."""

import os
from collections.abc import Iterable
from pathlib import Path

from tri.specs import limits
from tri.specs.entry import Draft
from tri.specs.files import walk
from tri.specs.formats import task_file, trinity
from tri.specs.formats.task_file import MARKDOWN, YAML, stem_of

_NEVER_TASKS = {"readme.md", "tri.yaml", "tri.yml", "skill.md"}


def read(draft: Draft, path: Path) -> None:
    if not path.is_dir():
        add_files(draft, [path.name])
        return
    files, draft.ignored = walk(path)
    specs = []
    for file in files:
        name = os.path.basename(file).lower()
        (specs if name.endswith(MARKDOWN + YAML) and name not in _NEVER_TASKS else draft.ignored).append(file)
    limits.check_task_count(len(specs), path)
    add_files(draft, specs)


def add_files(draft: Draft, files: Iterable[str]) -> None:
    for file in files:
        count = len(draft.entries)
        with draft.problems.reading(file):
            if file.lower().endswith(YAML):
                task_file.add_yaml(draft, file, task_file.read_yaml(draft, file))
            else:
                draft.add(task_file.markdown_entry(draft, file, *task_file.read_markdown(draft, file)))
        if len(draft.entries) == count:
            draft.unreadable |= {stem_of(file), trinity.task_id(stem_of(file)) or ""}
