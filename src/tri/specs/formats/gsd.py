"""GSD's `.planning/phases/NN-name/NN-MM-PLAN.md`: a file is a task, and a summary beside it means finished."""

import re
from collections import defaultdict
from pathlib import Path

from tri.specs import limits, markdown
from tri.specs.entry import Draft, Entry
from tri.specs.files import natural, peek, read_text
from tri.specs.formats import records
from tri.specs.model import TaskSpec
from tri.specs.status import State
from tri.specs.task_keys import id_list

_PLAN = re.compile(r".*PLAN[-\d]*+\.md")
_OPEN_PHASE = re.compile(r"(?m)^[-*] \[ \] \W*+Phase (\d[\d.]*+)")


def read(draft: Draft, path: Path) -> None:
    """`path` is the folder of phases, one phase, or one plan."""
    found = [*path.glob("*PLAN*.md"), *path.glob("*/*PLAN*.md")] if path.is_dir() else [path]
    files = sorted((file for file in found if _PLAN.fullmatch(file.name)), key=lambda file: natural(str(file)))
    ids = {_id(file.stem) for file in files}
    stages: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for file in files:
        with draft.problems.reading(draft.name(file)):
            entry, wave = _add(draft, file, ids)
            stages[*natural(file.parent.name), *natural(wave)].append(entry)
    draft.orders.append([stages[key] for key in sorted(stages)])
    planning = next((folder for folder in path.parents if folder.name == ".planning"), path)
    draft.add_context([planning / "PROJECT.md", planning / "ROADMAP.md"])
    if path == planning / "phases":
        planned = [natural(file.parent.name.partition("-")[0]) for file in (*files, *path.glob("*/*SUMMARY*"))]
        for phase in _OPEN_PHASE.findall(peek(planning / "ROADMAP.md")):
            if natural(phase) not in planned:
                draft.left_out[f"phase {phase}"] = "in the roadmap, and not planned yet"


def _id(name: str) -> str:
    """`02-01` for `02-01-PLAN`, `02-PLAN-1` or `2-1-SUMMARY`."""
    return "-".join(number.zfill(2) for number in re.findall(r"\b\d++(?:\.\d++)?[a-z]?\b", name)[:2])


def _add(draft: Draft, file: Path, ids: set[str]) -> tuple[Entry, str]:
    """The entry and its wave. A dependency that is not among the `ids` of what was dispatched is not waited for."""
    front, body, _ = markdown.split_plan(read_text(file, limits.SPEC_BYTES))
    name = _id(file.stem) or file.parent.name
    phase = name.partition("-")[0]
    stated = (_id(str(need)) for need in id_list(records.field(front, "dependson") or []))
    needs = (need if "-" in need else f"{phase}-{need}" for need in stated)  # a bare `01` is of the same phase
    objective = re.search(r"<objective>\s*+([^\n<]++)", body)
    notes = sorted([*file.parent.glob("*CONTEXT.md"), *file.parent.glob("*RESEARCH.md")])
    spec = TaskSpec(
        id=draft.own_id(name),
        title=objective[1] if objective else markdown.first_heading(body),
        file=draft.name(file),
        prompt=body.strip(),
        depends_on=tuple(need for need in needs if need in ids and need != name),
        context=tuple(map(draft.name, notes)),
    )
    entry = draft.add(Entry(spec, tracked=True))
    entry.touches = tuple(map(str, id_list(records.field(front, "filesmodified") or [])))
    if any(_id(summary.stem) in (name, phase, "") for summary in file.parent.glob("*SUMMARY*.md")):
        entry.state = State.DONE
    return entry, records.text(front, "wave") or name
