"""BMAD's stories: a file each, run in turn. If there is a `sprint-status.yaml`, it lists them with their status."""

import re
from dataclasses import replace
from pathlib import Path

from tri.specs import limits
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text, walk
from tri.specs.formats import records, task_file
from tri.specs.keys import fold
from tri.specs.markdown import first_heading, header
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields, parse_yaml
from tri.specs.problems import Flaw
from tri.specs.status import State, state_of

_STORY = re.compile(r"(?i)(?:story-)?(\d++)[.-](\d++[a-z]?)(?![^.-])(?!.*(?:review|validation|context|feedback)$)")
_NO_STORY = re.compile(r"(?i)^epic-|retrospective$")
# Its own words. A story in review has been built, and a draft has not been approved.
_STATES = {"approved": State.OPEN, "drafted": State.DEFERRED}
_BUILT = ("review", "readyforreview", "inreview", "readyfordone")


def read(draft: Draft, path: Path) -> None:
    home = path if path.is_dir() else path.parent
    files = {task_file.stem_of(name): home / name for name in walk(home)[0] if name.endswith(".md")}
    statuses = _sprint(home / "sprint-status.yaml") or dict.fromkeys(filter(_number, files), "")
    by_number = {_number(name): files[name] for name in sorted(files, key=len, reverse=True) if _number(name)}
    for name, status in statuses.items():
        file = files.get(name) or by_number.get(_number(name))
        with draft.problems.reading(draft.name(file or path)):
            _add(draft, name, file, status)
    draft.in_turn(draft.entries)
    used = {entry.spec.file for entry in draft.entries}
    draft.ignored += [draft.name(file) for file in files.values() if draft.name(file) not in used]


def _number(name: str) -> str:
    match = _STORY.match(name)
    return f"{match[1]}.{match[2]}" if match else ""


def _sprint(file: Path) -> dict[str, str]:
    if not file.exists():
        return {}
    listed = records.field(parse_yaml(read_text(file, limits.SPEC_BYTES), limits.SPEC_BYTES), "developmentstatus")
    if not isinstance(listed, Fields):
        raise Flaw(f"{file.name} has no `development_status` of stories; correct it")
    statuses = {name: records.text(value, "status") or str(value or "") for name, value in listed.items()}
    return {name: status for name, status in statuses.items() if not _NO_STORY.search(name)}


def _add(draft: Draft, name: str, file: Path | None, status: str) -> None:
    spec = TaskSpec(name, name, "sprint-status.yaml")
    if file:
        front, body, _ = task_file.read_markdown(draft, draft.name(file))
        status = status or records.text(front, "status") or header(body).get("status", "")
        spec = replace(spec, title=first_heading(body), file=draft.name(file), prompt=body.strip("\n").rstrip())
    entry = draft.add(Entry(spec, state=_STATES.get(fold(status)) or state_of(status), status=status, tracked=True))
    if fold(status) in _BUILT:
        entry.state = State.DONE
        draft.note("in review, and so taken as built", name)
    elif not file and entry.state not in (State.DONE, State.CANCELLED):
        entry.state, entry.status = State.DEFERRED, "its story is not written yet"
