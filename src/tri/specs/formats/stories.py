"""Plans whose tasks are documents that are numbered by phase or epic, with their progress kept apart: GSD and BMAD."""

import re
from collections import defaultdict
from pathlib import Path

from tri.specs import limits, markdown
from tri.specs.entry import Draft, Entry, State
from tri.specs.files import natural, peek, read_text, walk
from tri.specs.formats.task_file import read_markdown, stem_of
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields, field, read_yaml, text_field
from tri.specs.problems import Flaw
from tri.specs.values import fold, id_list

_STORY = re.compile(r"(?i)(?:story-)?(\d++)[.-](\d++[a-z]?)(?![^.-])(?!.*(?:review|validation|context|feedback)$)")
# BMAD's own words. A story in review has been built, and a draft has not been approved.
_STATES = {"approved": State.OPEN, "drafted": State.DEFERRED}
_BUILT = ("review", "readyforreview", "inreview", "readyfordone")


def read_gsd(draft: Draft, path: Path) -> None:
    """`path` is `.planning/phases`, one phase, or one `NN-MM-PLAN.md`."""
    found = [*path.glob("*PLAN*.md"), *path.glob("*/*PLAN*.md")] if path.is_dir() else [path]
    files = sorted((file for file in found if re.search(r"PLAN[-\d]*+$", file.stem)), key=lambda it: natural(str(it)))
    ids = {_plan_id(file.stem) for file in files}
    stages: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for file in files:
        with draft.problems.reading(draft.name(file)):
            entry, wave = _add_plan(draft, file, ids)
            stages[*natural(file.parent.name), *natural(wave)].append(entry)
    draft.orders.append([stages[key] for key in sorted(stages)])
    planning = next((folder for folder in path.parents if folder.name == ".planning"), path)
    draft.add_context([planning / "PROJECT.md", planning / "ROADMAP.md"])
    if path == planning / "phases":
        planned = [natural(file.parent.name.partition("-")[0]) for file in (*files, *path.glob("*/*SUMMARY*"))]
        for phase in re.findall(r"(?m)^[-*] \[ \] \W*+Phase (\d[\d.]*+)", peek(planning / "ROADMAP.md")):
            if natural(phase) not in planned:
                draft.left_out[f"phase {phase}"] = "in the roadmap, and not planned yet"


def _plan_id(name: str) -> str:
    """`02-01` for `02-01-PLAN`, `02-PLAN-1` or `2-1-SUMMARY`."""
    return "-".join(number.zfill(2) for number in re.findall(r"\b\d++(?:\.\d++)?[a-z]?\b", name)[:2])


def _add_plan(draft: Draft, file: Path, ids: set[str]) -> tuple[Entry, str]:
    """The entry and its wave. A dependency that is not among the `ids` of what was dispatched is not waited for."""
    front, body, _ = markdown.split_plan(read_text(file, limits.SPEC_BYTES))
    name = _plan_id(file.stem) or file.parent.name
    phase = name.partition("-")[0]
    stated = (_plan_id(str(need)) for need in id_list(field(front, "dependson")))
    needs = (need if "-" in need else f"{phase}-{need}" for need in stated)  # a bare `01` is of the same phase
    objective = re.search(r"<objective>\s*+([^\n<]++)", body)
    spec = TaskSpec(
        id=draft.own_id(name),
        title=objective[1] if objective else markdown.first_heading(body),
        file=draft.name(file),
        prompt=body.strip(),
        depends_on=tuple(need for need in needs if need in ids and need != name),
        context=tuple(map(draft.name, sorted([*file.parent.glob("*CONTEXT.md"), *file.parent.glob("*RESEARCH.md")]))),
    )
    has_summary = any(_plan_id(summary.stem) in (name, phase, "") for summary in file.parent.glob("*SUMMARY*.md"))
    entry = draft.add(Entry.tracked_as("done" if has_summary else "", spec))
    entry.touches = tuple(map(str, id_list(field(front, "filesmodified"))))
    return entry, text_field(front, "wave") or name


def read_bmad(draft: Draft, path: Path) -> None:
    """The stories run in turn. If there is a `sprint-status.yaml`, it lists them with their status."""
    home = path if path.is_dir() else path.parent
    files = {stem_of(name): draft.name(home / name) for name in walk(home)[0] if name.endswith(".md")}
    statuses = _sprint(home / "sprint-status.yaml") or dict.fromkeys(filter(_story_number, files), "")
    by_number = {
        number: files[name] for name in sorted(files, key=len, reverse=True) if (number := _story_number(name))
    }
    for name, status in statuses.items():
        file = files.get(name) or by_number.get(_story_number(name))
        with draft.problems.reading(file or draft.name(path)):
            _add_story(draft, name, file, status)
    draft.in_turn(draft.entries)
    draft.seen += files.values()


def _story_number(name: str) -> str:
    return f"{match[1]}.{match[2]}" if (match := _STORY.match(name)) else ""


def _sprint(file: Path) -> dict[str, str]:
    listed = field(read_yaml(file), "developmentstatus") if file.exists() else Fields()
    if not isinstance(listed, Fields):
        raise Flaw(f"{file.name} has no `development_status` of stories; correct it")
    stories = (name for name in listed if not re.search(r"(?i)^epic-|retrospective$", name))
    return {name: text_field(listed[name], "status") or str(listed[name] or "") for name in stories}


def _add_story(draft: Draft, name: str, file: str | None, status: str) -> None:
    spec = TaskSpec(name, name, "sprint-status.yaml")
    if file:
        front, body, _ = read_markdown(draft, file)
        status = status or text_field(front, "status") or markdown.header(body).get("status", "")
        spec = TaskSpec(name, markdown.first_heading(body), file, body.strip("\n").rstrip())
    entry = draft.add(Entry.tracked_as(status, spec))
    entry.state = _STATES.get(fold(status), entry.state)
    if fold(status) in _BUILT:
        entry.state = State.DONE
        draft.note("in review, and so taken as built", name)
    elif not file and entry.state not in (State.DONE, State.CANCELLED):
        entry.state, entry.status = State.DEFERRED, "its story is not written yet"
