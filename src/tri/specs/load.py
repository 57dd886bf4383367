"""The way in: a path becomes a valid plan, or one refusal that lists all that is wrong."""

import os
import re
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path

from tri.errors import Refusal
from tri.specs import detect, for_each, markdown
from tri.specs.assemble import assemble
from tri.specs.detect import FORMATS
from tri.specs.entry import Draft, Entry
from tri.specs.for_each import TrackedFiles
from tri.specs.formats import file_names, folders
from tri.specs.model import Plan, TaskSpec
from tri.text import some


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
    draft.known = known
    for_each.expand(draft, tracked_files)
    return assemble(draft, only, sample)


def _read(path: Path, found: detect.Found, named: str | None) -> Draft:
    if len(found) > 1:
        names = some((f"{os.path.relpath(source, path)} ({format})" for source, format in found.items()), 12)
        raise Refusal(f"{path}: holds {len(found)} plans: {names}; give the path of one, or its --format")
    [(source, format)] = found.items()
    draft = Draft(path if path.is_dir() else path.parent, named or format)
    if source != path:
        draft.note(f"the plan is {draft.name(source)}")
    module, function = FORMATS[format].reader.split(".")
    with draft.problems.reading(draft.name(source)):
        getattr(import_module(f"tri.specs.formats.{module}"), function)(draft, source)
    if source.parent == path and source.is_file():
        beside = (file.name for file in sorted(path.iterdir()) if file != source and file.is_file())
        draft.seen += [name for name in beside if not name.startswith(".") and name not in draft.context]
    return draft


def _unless_a_plan(draft: Draft, path: Path) -> Draft:
    """A whole plan must not pass for one spec. It is read as a plan if the folder has no specs, and else refused."""
    has_specs = path.is_dir() and any(
        entry.keyed or not file_names.is_document(draft.folder / entry.spec.file) for entry in draft.entries
    )
    is_sound = not draft.problems.count or detect.is_root(path)
    if path.is_dir() and is_sound and not has_specs and (plans := detect.loose_plans(path)):
        return _read(path, plans, None)
    for entry in draft.entries:
        if not entry.keyed and (doubt := _doubt_about(entry, draft.folder / entry.spec.file, has_specs)):
            advice = "Or --format native takes it as one task, and `tri plan - < FILE` can split it"
            draft.refuse(entry, f"looks like a plan of several tasks: {doubt}. {advice}", line=1)
    return draft


def _doubt_about(entry: Entry, path: Path, among_specs: bool) -> str | None:
    """Why a Markdown spec with no task keys seems to be a plan of several tasks."""
    has_tasks = not entry.status and len(re.findall(r"(?im)^#++ \W*+task \d", entry.spec.prompt)) > 1
    if (has_tasks or not among_specs or file_names.is_named_plan(path)) and detect.format_of_file(path) != "native":
        return "give its own path to run them, or start its name with _ to leave it out"
    if among_specs:
        return None
    lines = [line for _, line in markdown.prose_lines(entry.spec.prompt)]

    def count(start: str) -> int:
        return sum(bool(re.match(start, line, re.IGNORECASE)) for line in lines)

    if (parts := count(r"#++ \W*+part \w")) > 1:
        return f"its {parts} Parts may be chapters or work; call those that are work `Task 1`, `Task 2` and so on"
    if (boxes := count(r"[-*+] \[ \]")) > 12 and not entry.status:
        return f"it has {boxes} open boxes; --format checklist makes tasks of them, --format headings of its phases"
    if (labels := count(r"\W*+(?:task|phase|stage) [\dA-Z]\b|#++ task:")) > 1:
        return f"{labels} of its lines start with Task or Phase; list them in order as headings, like `## Task 1: ...`"
    if file_names.may_be_plan(path) and count(r" *+(?:##|[-*+] |\d++\. |\|)") > 2:
        return "it is named as one, and has no boxes, `## Task 1` headings or steps that plainly mark its tasks"
    return None


def load_files(
    paths: Sequence[Path], folder: Path, known: Collection[str], tracked_files: TrackedFiles = lambda: None
) -> tuple[TaskSpec, ...]:
    """Native specs that join a plan whose ids are `known`."""
    draft = Draft(folder.resolve(), known=known)
    whole = [Path(os.path.realpath(path.parent), path.name) for path in paths]
    inside = (path.relative_to(draft.folder) if path.is_relative_to(draft.folder) else path for path in whole)
    folders.add_files(draft, dict.fromkeys(map(str, inside)))
    for entry in draft.entries:  # the run's own specs are not read again, so nothing here can be said of them
        if entry.touches or entry.alone or set(entry.blocks).intersection(known):
            raise Refusal(
                f"{entry.spec.file}: `touches`, `parallel: false` and `blocks` cannot bind tasks that a live run "
                "already has; use `depends_on` or `conflicts_with`"
            )
    for_each.expand(draft, tracked_files)
    plan = assemble(draft)
    if not plan.tasks:
        raise Refusal(f"{some(map(str, paths))}: no task to add; {'; '.join(plan.notes) or 'the list is empty'}")
    return plan.tasks
