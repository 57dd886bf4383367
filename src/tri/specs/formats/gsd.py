"""GSD's `.planning/phases/NN-name/NN-MM-PLAN.md`: a file is a task, and a summary beside it means finished."""

import re
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from tri.specs import limits, markdown
from tri.specs.entry import Draft, Entry
from tri.specs.files import natural, peek, read_text
from tri.specs.formats import records
from tri.specs.model import TaskSpec
from tri.specs.status import State
from tri.specs.task_keys import id_list

_OPEN_PHASE = re.compile(r"(?m)^[-*] \[ \] \W*+Phase (\d[\d.]*+)")


def read(draft: Draft, path: Path) -> None:
    """`path` is the folder of phases, one phase, or one plan."""
    files = [*path.glob("*PLAN.md"), *path.glob("*/*PLAN.md")] if path.is_dir() else [path]
    staged = []
    for file in sorted(files, key=lambda file: natural(str(file))):
        with draft.problems.reading(draft.name(file)):
            staged.append(_add(draft, file))
    staged.sort(key=lambda pair: pair[0])
    draft.orders.append([[entry for _, entry in wave] for _, wave in groupby(staged, lambda pair: pair[0])])
    planning = next((folder for folder in path.parents if folder.name == ".planning"), path)
    draft.add_context([planning / "PROJECT.md", planning / "ROADMAP.md"])
    if path == planning / "phases":
        planned = [natural(file.parent.name.partition("-")[0]) for file in files]
        for phase in _OPEN_PHASE.findall(peek(planning / "ROADMAP.md")):
            if natural(phase) not in planned:
                draft.left_out[f"phase {phase}"] = "in the roadmap, and not planned yet"


def _add(draft: Draft, file: Path) -> tuple[tuple[list[str], ...], Entry]:
    """The entry, and its stage: phases run in turn, and so do the waves of a phase."""
    front, body, _ = markdown.split_plan(read_text(file, limits.SPEC_BYTES))
    name = file.name.removesuffix("PLAN.md").rstrip("-") or file.parent.name
    objective = re.search(r"<objective>\s*+([^\n<]++)", body)
    title = objective[1] if objective else markdown.first_heading(body)
    spec = TaskSpec(draft.own_id(name), title, draft.name(file), body.strip())
    entry = draft.add(Entry(spec, tracked=True))
    summaries = file.name.replace("PLAN", "SUMMARY"), "SUMMARY.md", f"{name.rpartition('-')[0]}-SUMMARY.md"
    if any(file.with_name(summary).exists() for summary in summaries):
        entry.state = State.DONE
    # A bare `01` is a plan of the same phase. One that is outside what was dispatched is not waited for.
    stated = id_list(records.field(front, "dependson") or [])
    needs = [re.sub(r"-PLAN(\.md)?$", "", str(need)) for need in stated]
    entry.hints = tuple(f"{name.rpartition('-')[0]}-{need}" if need.isdecimal() else need for need in needs)
    entry.touches = tuple(map(str, id_list(records.field(front, "filesmodified") or [])))
    notes = [*file.parent.glob("*CONTEXT.md"), *file.parent.glob("*RESEARCH.md")]
    entry.spec = replace(spec, context=tuple(map(draft.name, sorted(notes))))
    return (natural(file.parent.name), natural(records.text(front, "wave") or name)), entry
