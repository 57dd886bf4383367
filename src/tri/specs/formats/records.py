"""Plans that are one list of records, in JSON or YAML: Task Master, beads, Ralph, ralphy, GitHub and Cursor."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import groupby
from pathlib import Path
from typing import Any

from tri.specs import limits, markdown
from tri.specs.entry import DONE_KEYS, Draft, Entry, State, is_true, rank_of, state_of
from tri.specs.files import read_text
from tri.specs.keys import near_miss
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields, field, parse_json, read_yaml, text_field
from tri.specs.problems import Flaw, quoted
from tri.specs.task_keys import EDGE_KEYS, GUARDED_EDGES
from tri.specs.values import fold, id_list
from tri.text import some

_BOOKKEEPING = re.compile(
    r"id|title|name|status|state|previousstatus|priority|parallelgroup|subtasks|blocks|labels|tags|owner"
    r"|assignee|issuetype|type|closereason|contenthash|sourcerepo|complexity|expansionprompt|recommendedsubtasks"
    r"|\w+count|compactionlevel|originalsize|originaltype"
    r"|parent(?:task)?(?:id)?|(?:created|updated|closed|deleted|completed|started|compacted)(?:at|by|date)?"
)
_BEADS_NOT_WORK = {"message", "agent", "role", "rig", "event", "convoy"}
# `Depends on #3, #4`, a list under `Blocked by`, or a box for each part of a tracking issue
_ISSUE_WAITS = re.compile(
    r"(?im)(?<!not )(?:depends on|requires|blocked by|^[-*] \[.\])"
    r"((?:[ :,]|\n(?:[-*] (?=#))?|(?<!\n)\*|and\b|#\d++)++)"
)


def read_taskmaster(draft: Draft, path: Path) -> None:
    data, home = _read_json(path), path.parent.parent
    named, state = draft.format.partition(":")[2], home / "state.json"
    if isinstance(data, list) or isinstance(field(data, "tasks"), list):
        if named not in ("", "master"):
            raise Flaw("has no tags; give --format taskmaster, or none")
        data, named = {"master": data}, "master"  # Task Master gives an untagged list this tag when it upgrades it
    elif not isinstance(data, Fields) or not (data := {tag: it for tag, it in data.items() if _has_tasks(it)}):
        raise Flaw("holds no `tasks` list, so it is no plan that tri knows; check the path, or name a --format")
    if not named and state.exists():
        with draft.problems.reading(draft.name(state)):
            named = text_field(_read_json(state), "currenttag")
    in_use = [tag for tag in data if field(data[tag], "tasks")]
    draft.tag = named or (in_use[0] if len(in_use) == 1 else "master")
    if draft.tag not in data:
        raise Flaw(f"has no tag {quoted(draft.tag)}, only {some(data)}; choose one with --format taskmaster:TAG")
    if others := [tag for tag in in_use if tag != draft.tag]:
        draft.note(f"read the tag {draft.tag}, not {some(others)}; --format taskmaster:TAG chooses")
    _add_level(draft, draft.name(path), _listed(data[draft.tag], "tasks"), None)
    draft.add_context([*sorted(home.glob("docs/*[pP][rR][dD]*")), home / "scripts/prd.txt", home / "scripts/PRD.txt"])


def _has_tasks(record: Any) -> bool:
    return field(record, "tasks") is not None


def _add_level(draft: Draft, file: str, level: list[tuple[str, Fields]], parent: Entry | None) -> None:
    """Task Master's tasks, or the subtasks of one."""
    prefix = f"{parent.id}." if parent else ""
    records = {draft.own_id(prefix + typed.removeprefix(prefix)): record for typed, record in level}
    entries = []
    for name, record in records.items():
        # A bare id means a sibling if there is one, and otherwise a task of the top level.
        readings = ((prefix + other, other) for other in _ids(record, EDGE_KEYS))
        waits = tuple(sibling if sibling in records and sibling != name else top for sibling, top in readings)
        entries.append(entry := _add(draft, file, record, name, waits))
        entry.parent = parent.id if parent else None
        if parent and parent.state is State.DONE and entry.state in (State.OPEN, State.STARTED):
            entry.state = State.DONE
            draft.note("open under a finished task, so taken as finished", name)
        if field(record, "subtasks"):
            _add_level(draft, file, _listed(record, "subtasks"), entry)
    is_linked = any(other in records or not parent for entry in entries for other in entry.spec.depends_on)
    if not is_linked or len(dict(level)) < len(level):
        draft.in_turn(entries)  # nothing says that they are independent


def read_beads(draft: Draft, path: Path) -> None:
    file = draft.name(path)
    issues = _beads_issues(draft, file, read_text(path, limits.PLAN_BYTES))
    # The file is sorted by id, which is a hash. Only the time of filing tells what was thought of first.
    ages = {time: age for age, time in enumerate(sorted({str(issue.get("created_at")) for issue in issues.values()}))}
    for name, issue in issues.items():
        entry = _add(draft, file, issue, name, _linked(issue, "blocks", "waitsfor", ""))
        entry.rank += (ages[str(issue.get("created_at"))],)
        entry.parent, *further_parents = _linked(issue, "parentchild") or (None,)
        for parent in issues.keys() & further_parents:  # as with the first, it shares their blockers and precedes them
            entry.hints += _linked(issues[parent], "blocks")[:100]
            entry.blocks += (parent,)
        kind = text_field(issue, "issuetype").lower()
        entry.epic = kind in ("epic", "milestone", "molecule")
        if entry.state is State.DONE:
            continue
        if kind in _BEADS_NOT_WORK or is_true(issue.get("is_template")):
            entry.state, entry.status = State.CANCELLED, f"of type {kind}" if kind in _BEADS_NOT_WORK else "a template"
        elif kind == "gate":
            entry.state, entry.status = State.DEFERRED, "a gate that is still shut"
        elif _linked(issue, "conditionalblocks"):
            entry.state, entry.status = State.DEFERRED, "runs only if another fails"
    draft.in_turn_if_unlinked()


def _beads_issues(draft: Draft, file: str, text: str) -> dict[str, Fields]:
    """A merge in git can leave several versions of an issue, of which the newest counts."""
    if text.lstrip().startswith("["):  # what `bd list --json` prints
        return dict(_listed(parse_json(text)))
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    limits.check_task_count(len(lines), file)
    issues: dict[str, Fields] = {}
    for number, line in lines.items():
        with draft.problems.reading(file):
            issue = parse_json(line, number)
            if isinstance(issue, Fields) and issue.get("_type", "issue") != "issue":
                continue  # a memory, or the file's own header
            if not (name := text_field(issue, "id")):
                raise Flaw("not an issue with an `id`; fix or remove the line", number)
            if name in issues:
                draft.note("listed more than once, so the newest version was read", name)
                issue = max(issue, issues[name], key=lambda version: text_field(version, "updatedat"))
            issues[name] = issue
    return issues


def _linked(issue: Fields, *kinds: str) -> tuple[str, ...]:
    """The ids that a beads issue has links of these kinds to. A bare id is a link whose kind is empty."""
    links = _each(issue.get("dependencies"))
    chosen = (link for link in links if fold(text_field(link, "type", "dependencytype")) in kinds)
    ids = tuple(text_field(link, "dependsonid", "id") or link for link in chosen)
    if not all(isinstance(name, str) for name in ids):
        raise Flaw("a dependency has no `depends_on_id`; export the issues again", issue.line)
    return ids


def read_ralph(draft: Draft, path: Path) -> None:
    """The order of priority carries the dependencies."""
    data, file = _read_json(path), draft.name(path)
    about = "\n\n".join(filter(None, (text_field(data, "project", "name"), text_field(data, "description"))))
    for name, story in _listed(data, "userStories", "stories", "tasks", "features", "items"):
        _add(draft, file, story, name, _ids(story, EDGE_KEYS)).background = about
    ranked = sorted(draft.entries, key=lambda entry: entry.rank)
    if any(entry.spec.depends_on for entry in ranked):  # the plan can state a dependency, so equals may run together
        draft.orders.append([list(equals) for _, equals in groupby(ranked, lambda entry: entry.rank)])
    else:
        draft.in_turn(ranked)
    draft.add_context([path.with_name("progress.txt"), *sorted(path.parent.glob("[pP][rR][dD]*.md"))[:5]])


def read_ralphy(draft: Draft, path: Path) -> None:
    data = _read_json(path) if path.suffix.lower() == ".json" else read_yaml(path, limits.PLAN_BYTES)
    file, groups = draft.name(path), defaultdict(list)
    for name, task in _listed(data, "tasks"):
        if not re.fullmatch(r"[0-9]{1,9}", group := text_field(task, "parallelgroup") or "0"):
            raise Flaw(f"parallel_group is {quoted(group)}; write a whole number", task.line)
        groups[int(group)].append(_add(draft, file, task, name, _ids(task, EDGE_KEYS)))
    ungrouped = [[entry] for entry in groups.pop(0, [])]
    draft.orders.append(ungrouped + [groups[number] for number in sorted(groups)])
    draft.add_context([path.with_name("PRD.md")])


def read_github(draft: Draft, path: Path) -> None:
    file, issues = draft.name(path), {_issue_number(issue): issue for _, issue in _listed(_read_json(path))}
    for number in sorted(issues, key=int):
        if "pull_request" in (issue := issues[number]):  # GitHub's own API lists these among the issues
            draft.note("pull requests, which are not tasks", number)
            continue
        title, body = text_field(issue, "title"), text_field(issue, "body").replace("\r\n", "\n")
        comments = issue["comments"] if isinstance(issue.get("comments"), list) else []
        texts = [f"# {title}\n\n{body}".strip(), *(text_field(comment, "body") for comment in comments)]
        spec = TaskSpec(number, title, file, "\n\n## Comment\n\n".join(texts), issue=number)
        is_dropped = text_field(issue, "statereason").lower() in ("not_planned", "duplicate")
        entry = draft.add(Entry.tracked_as("won't do" if is_dropped else _status(issue), spec, issue.line))
        prose = "\n".join(" ".join(line.split()) for _, line in markdown.prose_lines(body))
        entry.hints = tuple(re.findall(r"\d++", " ".join(_ISSUE_WAITS.findall(prose))))
        for other in (other for other in entry.hints if other not in issues):
            draft.note("dependencies that are not in the list, and so are taken as closed", f"{number} on {other}")
    draft.in_turn(draft.entries)


def _issue_number(issue: Fields) -> str:
    number = text_field(issue, "number")
    if not re.fullmatch(r"[0-9]{1,12}", number) or not {"title", "body"} <= issue.keys():
        raise Flaw("an issue lacks its number, title or body; list them with `--json number,title,body`", issue.line)
    return number


def read_cursor(draft: Draft, path: Path) -> None:
    """The tasks are the `todos` of the front matter, and the body explains them."""
    front, body, _ = markdown.split_front_matter(read_text(path, limits.SPEC_BYTES))
    for name, todo in _listed(front, "todos"):
        text = text_field(todo, "content")
        spec = TaskSpec(draft.own_id(name), text, draft.name(path), text, _ids(todo, EDGE_KEYS))
        entry = draft.add(Entry.tracked_as(_status(todo), spec, todo.line))
        entry.preamble = text_field(front, "overview"), body.strip()
    draft.in_turn(draft.entries)
    draft.add_context([path])


def _read_json(path: Path) -> Any:
    return parse_json(read_text(path, limits.PLAN_BYTES))


def _listed(data: Any, *keys: str) -> list[tuple[str, Fields]]:
    """The records in a list, or in the list under one of the keys. Each comes with its id, or else its number."""
    records = data if isinstance(data, list) else field(data, *map(fold, keys))
    if not isinstance(records, list) or not all(isinstance(record, Fields) for record in records):
        what = f"`{keys[0]}` list" if keys else "list"
        raise Flaw(f"holds no {what} of tasks with their own keys; correct it, or --format", getattr(data, "line", 1))
    return [(text_field(record, "id") or str(number), record) for number, record in enumerate(records, 1)]


def _ids(record: Fields, keys: Collection[str]) -> tuple[str, ...]:
    ids = [name for key, value in record.items() if fold(key) in keys for name in _each(value)]
    ids = [text_field(name, "id") or name for name in ids]
    if not all(isinstance(name, str) for name in ids):
        raise Flaw("a task's dependencies should be a list of ids; correct them", record.line)
    return tuple(name.strip() for name in ids)


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else id_list(value or [])


def _add(draft: Draft, file: str, record: Fields, name: str, depends_on: tuple[str, ...]) -> Entry:
    """A record's prompt is its fields that hold text."""
    title, sections = text_field(record, "title", "name"), []
    for key, value in record.items():
        if fold(key) in EDGE_KEYS or fold(key) in DONE_KEYS or _BOOKKEEPING.fullmatch(fold(key)):
            continue
        if meant := near_miss(key, GUARDED_EDGES):
            draft.problems.add(file, record.line_of(key), f"unknown key {quoted(key)}; did you mean '{meant}'?")
        if body := _render(value):
            label = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key).capitalize()
            sections.append(body if fold(key) in ("description", "prompt") else f"## {label}\n\n{body}")
    prompt = "\n\n".join([f"# {title}", *sections] if title else sections)
    spec = TaskSpec(name, title or text_field(record, "description"), file, prompt, depends_on)
    entry = Entry.tracked_as(_status(record), spec, record.line)
    entry.rank, entry.blocks = (rank_of(text_field(record, "priority")),), _ids(record, ["blocks"])
    return draft.add(entry)


def _status(record: Fields) -> str:
    """A word, or a flag such as `passes`. Where the word says finished and the flag does not, neither is believed."""
    word, flag = text_field(record, "status", "state"), field(record, *DONE_KEYS)
    if is_true(flag):
        return "done"
    if str(flag).lower() == "false" and state_of(word) is State.DONE:
        return f"{word}, yet flagged unfinished"
    if isinstance(flag, str) and flag.lower() not in ("", "false", "no", "0"):  # as in `"passes": "cancelled"`
        return word if word and state_of(flag) is State.UNKNOWN else flag
    return next((key for key in ("skipped", "cancelled", "deferred", "blocked") if is_true(record.get(key))), word)


def _render(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join("- " + body.replace("\n", "\n  ") for body in map(_render, value) if body)
    if isinstance(value, dict):
        return "\n".join(f"{key}: {body}" for key, item in value.items() if (body := _render(item)))
    return value.strip() if isinstance(value, str) else ""
