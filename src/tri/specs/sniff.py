"""Telling one file's format from its name and text."""

import re
from pathlib import Path

from tri.errors import Refusal
from tri.specs import limits, markdown
from tri.specs.entry import Entry
from tri.specs.files import read_text
from tri.specs.formats import companions, trinity
from tri.specs.formats.task_file import MARKDOWN, YAML
from tri.specs.problems import Flaw

# The first that matches tells whose JSON it is. Anything else is read as Task Master's.
_JSON_SIGNS = {
    r'"(?:userStories|passes)"\s*+:': "ralph",
    r'\A\s*+\[(?=[\s\S]*"issue_type")': "beads",
    r'"parallel_group"': "ralphy",
    r"\A\s*+\[\s*+\]": "github",
    r'\A\s*+\[\s*+\{(?![\s\S]*"(?:run|prompt|subtasks)"\s*+:)(?=[\s\S]*"(?:number|body)"\s*+:)': "github",
    r'\A(?![\s\S]*"subtasks")[\s\S]*"(?:run|prompt)"\s*+:': "native",
}


def format_of_file(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return "beads"
    if suffix not in (".json", *YAML, *MARKDOWN):
        raise Refusal(f"{path}: not a kind of plan that tri knows; give a .md, .yaml or .json file, or --format")
    try:
        text = read_text(path, limits.PLAN_BYTES)
        if suffix in MARKDOWN:
            return _format_of_markdown(path, text)
    except Flaw as flaw:
        raise Refusal(f"{path}:{flaw.line}: {flaw}") from None
    if suffix == ".json":
        found = (format for sign, format in _JSON_SIGNS.items() if re.search(sign, text))
        return "ralph" if path.name.lower() == "prd.json" else next(found, "taskmaster")
    if path.name == "sprint-status.yaml":
        return "bmad"
    return "ralphy" if _is_ralphy(text) else "native"


def _is_ralphy(text: str) -> bool:
    # A task's keys stand in one column. Further in, `Files:` is part of a prompt.
    title = re.search(r"(?im)^([ -]{0,80}+)title *+:", text)
    start = rf"^[ -]{{{len(title[1])}}}" if title else "(?:^[ -]*+|[{,] *+)"

    def has(keys: str, start: str = start) -> bool:
        return re.search(rf"""(?im){start}["']?(?:{keys})["']? *+:""", text) is not None

    if has("run|for_each") or not has("tasks", "(?:^ *+|[{,] *+)") or not has("title"):
        return False
    if has("verify|engine|files"):
        return has("parallel[_-]?group") and not has("prompt")
    return has("parallel[_-]?group|completed") or not has("id|prompt")


def _format_of_markdown(path: Path, text: str) -> str:
    front, body, first_line = markdown.split_plan(text)
    if ".planning" in path.parts and "PLAN" in path.name and "<task" in body:
        return "gsd"
    if companions.has_task_keys(front) or trinity.task_id(path.stem):
        return "native"
    if re.search(r"(?m)^todos: *+\n *+- ", text[: len(text) - len(body)] or text[:4000]):
        return "cursor"
    from tri.specs.formats import marks, outline

    finder = marks.guess(outline.Outline("\n" * (first_line - 1) + body), path)
    if path.name.lower() == "tasks.md":
        if _beside(path, "proposal.md") or "openspec" in path.parts[-4:]:
            return "openspec"
        if finder is None and _beside(path, "spec.md", "plan.md"):
            return "speckit"
        if finder is None and (".kiro" in path.parts[-4:] or _beside(path, "requirements.md", "design.md")):
            return "kiro"
    return next((format for format, finders in marks.FINDERS.items() if finder in finders), "native")


def _beside(path: Path, *names: str) -> bool:
    return all(path.with_name(name).exists() for name in names)


def doubt_about(folder: Path, entry: Entry, alone: bool) -> str | None:
    """Why a Markdown spec with no task keys seems to be a plan of several tasks. `alone`: it is among no specs."""
    path, body = folder / entry.spec.file, entry.spec.prompt
    if not alone:
        has_tasks = not entry.status and len(re.findall(r"(?im)^#++ \W*+task \d", body)) > 1
        if not (has_tasks or companions.is_named_plan(path)):
            return None
    if format_of_file(path) != "native":
        return "give its own path to run them, or start its name with _ to leave it out"
    if not alone:
        return None
    lines = [line for _, line in markdown.prose_lines(body)]
    parts = sum(bool(re.match(r"(?i)\W*+(?:task|phase|stage) [\dA-Z]\b|#++ task:", line)) for line in lines)
    boxes = sum(bool(re.match(r"[-*+] \[ \]", line)) for line in lines)
    sections = sum(bool(re.match(r" *+(?:#{2,} |[-*+] |\d++\. |\|)", line)) for line in lines)
    if boxes > 12 and not entry.status:
        return f"it has {boxes} open boxes; --format checklist makes tasks of them, --format headings of its phases"
    if parts > 1:
        return f"{parts} of its lines start with Task or Phase; list them in order as headings, like `## Task 1: ...`"
    if companions.may_be_plan(path) and sections > 2:
        return "it is named as one, and has no boxes or `## Task 1` headings that mark its tasks"
    return None
