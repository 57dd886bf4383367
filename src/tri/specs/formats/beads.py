"""beads' `issues.jsonl`: an issue a line, with typed links."""

from collections.abc import Collection
from dataclasses import replace
from io import StringIO
from itertools import islice
from pathlib import Path

from tri.specs import limits
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.formats import records
from tri.specs.keys import fold
from tri.specs.parsing import Fields, parse_json
from tri.specs.problems import Flaw
from tri.specs.status import State, is_true

_WAITS = {"blocks", "waitsfor", ""}
_MOST_LINES = limits.TASKS + 1
_NOT_WORK = {"message", "agent", "role", "rig", "event", "convoy"}


def read(draft: Draft, path: Path) -> None:
    file = draft.name(path)
    further_parents: list[tuple[Entry, str]] = []
    issues = _issues(draft, file, read_text(path, limits.PLAN_BYTES))
    # The file is sorted by id, which is a hash. Only the time of filing tells what was thought of first.
    ages = {time: age for age, time in enumerate(sorted({str(issue.get("created_at")) for issue in issues}))}
    for issue in issues:
        with draft.problems.reading(file):
            links = _links(issue)
            entry = _add(draft, file, issue, links)
            entry.rank += (ages[str(issue.get("created_at"))],)
            further_parents += [
                (entry, other) for kind, other in links if kind == "parentchild" and other != entry.parent
            ]
    by_id = {entry.id: entry for entry in draft.entries}
    for entry, name in further_parents:
        if parent := by_id.get(name):  # as with the first: the child shares its blockers, and it ends after the child
            entry.hints += parent.spec.depends_on[:100]
            entry.blocks += (name,)
    draft.in_turn_if_unlinked()


def _issues(draft: Draft, file: str, text: str) -> Collection[Fields]:
    """A merge in git can leave several versions of an issue, of which the newest counts."""
    if text.lstrip().startswith("["):  # what `bd list --json` prints
        return records.listed(parse_json(text), "the file", file)
    lines = list(islice(((number, line) for number, line in enumerate(StringIO(text), 1) if line.strip()), _MOST_LINES))
    limits.check_task_count(len(lines), file)
    issues: dict[str, Fields] = {}
    for number, line in lines:
        with draft.problems.reading(file):
            issue = parse_json(line.rstrip(), number)
            if isinstance(issue, Fields) and issue.get("_type", "issue") != "issue":
                continue  # a memory, or the file's own header
            if not (name := records.text(issue, "id")):
                raise Flaw("not an issue with an `id`; fix or remove the line", number)
            if name in issues:
                draft.notes.append("some issues are listed more than once; the newest of each was read")
                issue = max(issue, issues[name], key=lambda version: records.text(version, "updatedat"))
            issues[name] = issue
    return issues.values()


def _links(issue: Fields) -> list[tuple[str, str]]:
    links = issue.get("dependencies") or []
    pairs = [
        (fold(records.text(link, "type", "dependencytype")), records.text(link, "dependsonid", "id") or link)
        for link in (links if isinstance(links, list) else [links])
    ]
    if not all(isinstance(other, str) for _, other in pairs):
        raise Flaw("a dependency has no `depends_on_id`; export the issues again", issue.line)
    return pairs


def _add(draft: Draft, file: str, issue: Fields, links: list[tuple[str, str]]) -> Entry:
    entry = records.add(draft, file, issue, records.text(issue, "id"), ())
    entry.spec = replace(entry.spec, depends_on=tuple(other for kind, other in links if kind in _WAITS))
    entry.parent = next((other for kind, other in links if kind == "parentchild"), None)
    kind = records.text(issue, "issuetype").lower()
    entry.epic = kind in ("epic", "milestone", "molecule")
    if entry.state is not State.DONE:
        if kind in _NOT_WORK or is_true(issue.get("is_template")):
            entry.state, entry.status = State.CANCELLED, f"of type {kind}" if kind in _NOT_WORK else "a template"
        elif kind == "gate":
            entry.state, entry.status = State.DEFERRED, "a gate that is still shut"
        elif any(kind == "conditionalblocks" for kind, _ in links):
            entry.state, entry.status = State.DEFERRED, "runs only if another fails"
    return entry
