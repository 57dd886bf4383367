"""GitHub issues, as `gh issue list --json number,title,body` prints them."""

import re
from pathlib import Path

from tri.specs import markdown
from tri.specs.entry import Draft, Entry
from tri.specs.formats import records
from tri.specs.model import TaskSpec
from tri.specs.parsing import Fields
from tri.specs.problems import Flaw
from tri.specs.status import State, state_of

# `Depends on #3, #4`, a list under `Blocked by`, or a box for each part of a tracking issue
_WAITS = re.compile(
    r"(?im)(?<!not )(?:depends on|requires|blocked by|^[-*] \[.\])"
    r"((?:[ :,]|\n(?:[-*] (?=#))?|(?<!\n)\*|and\b|#\d++)++)"
)


def read(draft: Draft, path: Path) -> None:
    file = draft.name(path)
    issues = {_number(issue): issue for issue in records.listed(records.read_json(path), "the file", file)}
    for number, issue in sorted(issues.items(), key=lambda pair: int(pair[0])):
        if "pull_request" in issue:  # GitHub's own API lists these among the issues
            draft.note("pull requests, which are not tasks", number)
            continue
        title, body = records.text(issue, "title"), records.text(issue, "body").replace("\r\n", "\n")
        comments = records.field(issue, "comments")
        replies = [records.text(comment, "body") for comment in comments] if isinstance(comments, list) else []
        prompt = "\n\n## Comment\n\n".join([f"# {title}\n\n{body}".strip(), *replies])
        needs = [other for other in _needs(body) if other != number]
        for other in needs:
            if other not in issues:
                draft.note("dependencies that are not in the list, and so are taken as closed", f"{number} on {other}")
        spec = TaskSpec(number, title, file, records.storable(prompt), issue=number)
        status = records.text(issue, "state")
        entry = draft.add(Entry(spec, issue.line, state=state_of(status), status=status, tracked=True))
        entry.hints = tuple(other for other in needs if other in issues)
        if records.text(issue, "statereason").lower() in ("not_planned", "duplicate"):
            entry.state, entry.status = State.CANCELLED, "not planned"
    draft.in_turn(draft.entries)


def _number(issue: Fields) -> str:
    number = records.text(issue, "number")
    if not re.fullmatch(r"[0-9]{1,12}", number) or not {"title", "body"} <= issue.keys():
        raise Flaw("an issue lacks its number, title or body; list them with `--json number,title,body`", issue.line)
    return number


def _needs(body: str) -> list[str]:
    prose = "\n".join(" ".join(line.split()) for _, line in markdown.prose_lines(body))
    return re.findall(r"\d++", " ".join(_WAITS.findall(prose)))
