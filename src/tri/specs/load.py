"""The way in: a path becomes a valid plan, or one refusal that lists all that is wrong."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from tri.errors import Refusal
from tri.specs import detect, for_each, sniff
from tri.specs.assemble import assemble
from tri.specs.detect import Source
from tri.specs.entry import Draft
from tri.specs.formats import companions, native
from tri.specs.model import Plan, TaskSpec
from tri.text import some

# The module and function that read each format. A module is imported only when its format is met.
_READERS = {
    "native": ("native", "read"),
    "ccpm": ("trackers", "read_ccpm"),
    "taskmd": ("trackers", "read_taskmd"),
    "backlog": ("trackers", "read_backlog"),
    "ralph": ("ralph", "read_prd"),
    "ralphy": ("ralph", "read_ralphy"),
    **dict.fromkeys(("speckit", "kiro", "openspec", "headings", "checklist"), ("checklist", "read")),
    **{name: (name, "read") for name in ("taskmaster", "beads", "cursor", "gsd", "bmad", "github")},
}
FORMATS = tuple(_READERS)
TrackedFiles = Callable[[], list[str] | None]  # for the globs of `for_each`; None where there is no repository


def load_plan(
    path: Path,
    *,
    format: str | None = None,
    only: Sequence[str] = (),
    sample: int | None = None,
    known: Collection[str] = (),
    tracked_files: TrackedFiles = lambda: None,
) -> Plan:
    """Reads a folder or a file. `known` ids exist outside it and may be depended on."""
    family = "taskmaster" if format and format.startswith("taskmaster:") else format  # a tag may follow
    if family is not None and family not in FORMATS:
        raise Refusal(f"unknown format {format!r}; choose one of {', '.join(FORMATS)}")
    if not os.path.exists(path):
        raise Refusal(f"{path}: no such file or folder; give the path of a task folder or a plan")
    path = path.resolve()
    try:
        draft = _read(path, detect.locate(path, family), format)
        if format is None and draft.format == "native":
            draft = _unless_a_plan(draft, path)
    except OSError as error:
        raise Refusal(f"{error.filename or path}: cannot be read ({error.strerror}); fix or move it") from None
    if not draft.entries:
        draft.problems.refuse_if_any()
        ignored = f" (ignored: {some(draft.ignored)})" if draft.ignored else ""
        advice = "add a .md or .yaml task file" if draft.format == "native" else f"it was read as {draft.format}"
        if draft.format == "native" and os.path.exists(path / ".git"):
            advice = "in a repository's root a Markdown task needs a `status` or `depends_on`; add one"
        raise Refusal(f"{path}: no tasks found{ignored}; {advice}, or give another path or --format")
    draft.known, draft.tracked_files = known, cache(tracked_files)
    for_each.expand(draft)
    return assemble(draft, only, sample)


def _read(path: Path, source: Source, named: str | None) -> Draft:
    draft = Draft(path if path.is_dir() else path.parent, named or source.format)
    module, function = _READERS[source.format]
    with draft.problems.reading(draft.name(source.path)):
        getattr(import_module(f"tri.specs.formats.{module}"), function)(draft, source.path)
    if source.path.parent == path and source.path.is_file():
        beside = (file.name for file in sorted(path.iterdir()) if file != source.path and file.is_file())
        draft.ignored += [name for name in beside if not name.startswith(".") and name not in draft.context]
    if source.path != path:
        draft.notes.insert(0, f"the plan is {draft.name(source.path)}")
    return draft


def _unless_a_plan(draft: Draft, path: Path) -> Draft:
    """A whole plan must not pass for one spec. It is read as a plan if the folder has no specs, and else refused."""
    has_specs = any(
        entry.keyed or not companions.is_document(f"{draft.folder}/{entry.spec.file}") for entry in draft.entries
    )
    is_sound = not draft.problems.count or detect.is_root(path)
    if path.is_dir() and is_sound and not has_specs and (plans := detect.loose_plans(path)):
        return _read(path, detect.the_one(plans, path), None)
    for entry in draft.entries:
        if not entry.keyed and (doubt := sniff.doubt_about(draft.folder, entry, path.is_file() or not has_specs)):
            advice = "Or --format native takes it as one task, and `tri plan - < FILE` can split it"
            draft.problems.add(entry.spec.file, 1, f"looks like a plan of several tasks: {doubt}. {advice}")
    return draft


def load_files(
    paths: Sequence[Path], folder: Path, known: Collection[str], tracked_files: TrackedFiles = lambda: None
) -> tuple[TaskSpec, ...]:
    """Native specs that join a plan whose ids are `known`."""
    draft = Draft(folder.resolve(), known=known, tracked_files=tracked_files)
    whole = [Path(os.path.realpath(path.parent), path.name) for path in paths]
    inside = (path.relative_to(draft.folder) if path.is_relative_to(draft.folder) else path for path in whole)
    native.add_files(draft, dict.fromkeys(map(str, inside)))
    for entry in draft.entries:  # the run's own specs are not read again, so nothing here can be said of them
        if entry.touches or entry.alone or set(entry.blocks).intersection(known):
            raise Refusal(
                f"{entry.spec.file}: `touches`, `parallel: false` and `blocks` cannot bind tasks that a live run "
                "already has; use `depends_on` or `conflicts_with`"
            )
    for_each.expand(draft)
    plan = assemble(draft)
    if not plan.tasks:
        raise Refusal(f"{some(map(str, paths))}: no task to add; {'; '.join(plan.notes) or 'the list is empty'}")
    return plan.tasks
