"""The way in: a path becomes a valid plan, or one refusal that lists all that is wrong."""

import os
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path

from tri.errors import Refusal
from tri.specs.assemble import assemble
from tri.specs.detect import Source, locate
from tri.specs.entry import Draft
from tri.specs.formats import native
from tri.specs.model import Plan, TaskSpec
from tri.text import some

# A reader is imported only when its format is met.
_READERS = {
    "native": ("native", "read"),
    "ccpm": ("trackers", "read_ccpm"),
    "taskmd": ("trackers", "read_taskmd"),
    "backlog": ("trackers", "read_backlog"),
    "taskmaster": ("taskmaster", "read"),
    "speckit": ("speckit", "read"),
    "kiro": ("kiro", "read"),
    "beads": ("beads", "read"),
    "ralph": ("ralph", "read_prd"),
    "ralphy": ("ralph", "read_ralphy"),
}
FORMATS = tuple(_READERS)


def load_plan(path: Path, *, format: str | None = None, only: Sequence[str] = (), known: Collection[str] = ()) -> Plan:
    """Reads a folder or a file. `known` ids exist outside it and may be depended on."""
    family = "taskmaster" if format and format.startswith("taskmaster:") else format  # a tag may follow
    if family is not None and family not in FORMATS:
        raise Refusal(f"unknown format {format!r}; choose one of {', '.join(FORMATS)}")
    if not os.path.exists(path):
        raise Refusal(f"{path}: no such file or folder; give the path of a task folder or a plan")
    path = path.resolve()
    try:
        draft = _read(path, locate(path, family), format)
    except OSError as error:
        raise Refusal(f"{error.filename or path}: cannot be read ({error.strerror}); fix or move it") from None
    if not draft.entries:
        draft.problems.refuse_if_any()
        ignored = f" (ignored: {some(draft.ignored)})" if draft.ignored else ""
        advice = "add a .md or .yaml task file" if draft.format == "native" else f"it was read as {draft.format}"
        if draft.format == "native" and os.path.exists(path / ".git"):
            advice = "in a repository's root a Markdown task needs a `status` or `depends_on`; add one"
        raise Refusal(f"{path}: no tasks found{ignored}; {advice}, or give another path or --format")
    return assemble(draft, only, known)


def _read(path: Path, source: Source, named: str | None) -> Draft:
    draft = Draft(path if path.is_dir() else path.parent, named or source.format)
    module, function = _READERS[source.format]
    with draft.problems.reading(draft.name(source.path)):
        getattr(import_module(f"tri.specs.formats.{module}"), function)(draft, source.path)
    if source.path.parent == path and source.path.is_file():
        beside = (file.name for file in sorted(path.iterdir()) if file != source.path and file.is_file())
        draft.ignored += [name for name in beside if not name.startswith(".")]
    elif source.path != path:
        draft.notes.insert(0, f"the plan is {draft.name(source.path)}")
    return draft


def load_files(paths: Sequence[Path], folder: Path, known: Collection[str]) -> tuple[TaskSpec, ...]:
    """Native specs that join a plan whose ids are `known`."""
    draft = Draft(folder.resolve())
    whole = [Path(os.path.realpath(path.parent), path.name) for path in paths]
    inside = (path.relative_to(draft.folder) if path.is_relative_to(draft.folder) else path for path in whole)
    native.add_files(draft, dict.fromkeys(map(str, inside)))
    for entry in draft.entries:  # the run's own specs are not read again, so nothing here can be said of them
        if entry.touches or entry.alone or set(entry.blocks).intersection(known):
            raise Refusal(
                f"{entry.spec.file}: `touches`, `parallel: false` and `blocks` cannot bind tasks that a live run "
                "already has; use `depends_on` or `conflicts_with`"
            )
    plan = assemble(draft, (), known)
    if not plan.tasks:
        raise Refusal(f"{some(map(str, paths))}: no task to add; {'; '.join(plan.notes) or 'the list is empty'}")
    return plan.tasks
