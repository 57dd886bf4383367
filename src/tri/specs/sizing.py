"""Warning of tasks that are too large for one builder, as far as a spec shows it."""

import re
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

from tri.specs import markdown
from tri.specs.model import TaskSpec

MOST_FILES = 8
MOST_ACCEPTANCE_POINTS = 3
MOST_LEVELS = 2
MOST_WORDS = 200

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w[^\s\u3040-\u30ff\u3400-\u9fff]*+")  # a CJK character is a word
_ACCEPTANCE = re.compile(r"acceptance|done when|success criteria|验收", re.IGNORECASE)
_POINT = re.compile(r"(\s*+)(?:[-*+]|\d++[.)])\s")


def oversized(tasks: Sequence[TaskSpec]) -> list[str]:
    """A line for each open agent task that is over a threshold."""
    levels = levels_of(tasks)
    warnings = []
    for task in tasks:
        if task.is_agent and not task.done and (excesses := list(_excesses(task, levels[task.id]))):
            is_only_deep = len(excesses) == 1 and levels[task.id] > MOST_LEVELS
            advice = "deliver the lower levels first" if is_only_deep else "split it"
            warnings.append(f"{task.id}: {', '.join(excesses)}; {advice}")
    return warnings


def _excesses(task: TaskSpec, level: int) -> Iterator[str]:
    for count, most, what in (
        (len(task.files), MOST_FILES, "files"),
        (_acceptance_points(task.prompt), MOST_ACCEPTANCE_POINTS, "acceptance points"),
        (level, MOST_LEVELS, "levels of dependency"),
        (len(_WORD.findall(task.prompt)), MOST_WORDS, "words"),
    ):
        if count > most:
            yield f"{count} {what} (over {most})"


def levels_of(tasks: Sequence[TaskSpec]) -> dict[str, int]:
    """The length of the longest chain of open tasks below each task."""
    waits = {task.id: task.depends_on for task in tasks if not task.done}
    levels: dict[str, int] = {}
    for name in TopologicalSorter(waits).static_order():
        if name in waits:
            levels[name] = 1 + max((levels.get(other, -1) for other in waits[name]), default=-1)
    return levels


def _acceptance_points(prompt: str) -> int:
    """The outermost list items under a heading or label that speaks of acceptance."""
    if not _ACCEPTANCE.search(prompt):
        return 0
    indents: list[int] = []
    label_indent = None
    for _, line in markdown.prose_lines(prompt):
        point, is_heading = _POINT.match(line), markdown.HEADING.match(line)
        if _ACCEPTANCE.search(line[:60]) and (is_heading or line.rstrip(" *").endswith((":", "：")) or not point):
            label_indent = len(point[1]) if point else -1
        elif is_heading or (point and label_indent is not None and len(point[1]) <= label_indent):
            label_indent = None
        elif point and label_indent is not None:
            indents.append(len(point[1]))
    return indents.count(min(indents, default=0))
