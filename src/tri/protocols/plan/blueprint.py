"""A planner's answer: the checks that it must pass, and the specs that it becomes."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from graphlib import CycleError
from pathlib import Path
from typing import Any, Literal

from pathspec import GitIgnoreSpec
from pydantic import Field

from tri.core import graph
from tri.errors import Refusal
from tri.protocols.answers import Answer, Text, each_once
from tri.protocols.snapshot import View
from tri.specs import sizing
from tri.specs.export import write_specs
from tri.specs.load import load_plan
from tri.specs.model import Size, TaskSpec
from tri.text import clip, one_line, some

MOST_LINES, MOST_TASKS = 500, 30
LONGEST_GUIDE, MOST_GUIDES = 16_000, 4
Strategy = Literal["vertical", "layered", "contract-first"]


class PlannedTask(Answer):
    id: Text = Field(description="Short, in lower-case ASCII letters, digits and hyphens, like `user-schema`.")
    title: Text = Field(description="What it delivers. Also the subject of its commit.")
    brief: Text = Field(description="All that a builder who has seen nothing else must know. Markdown.")
    acceptance: list[Text] = Field(min_length=1, description="Observable facts that hold once it is done.")
    files: list[Text] = Field(min_length=1, description="Each path that it may create or change, tests included.")
    verify: list[Text] = Field(min_length=1, description="Shell commands that fail before the task and pass after it.")
    run: str | None = Field(description="A shell command that does the whole task, such as a generator. Else null.")
    depends_on: list[Text]
    lines: int = Field(description="How many lines it will add or change, by your estimate.")

    @property
    def size(self) -> Size:
        return "S" if self.lines <= MOST_LINES // 5 else "M"


class Blueprint(Answer):
    summary: Text = Field(description="What you found in the repository, and how you cut the work. A few sentences.")
    assumptions: list[Text]
    tasks: list[PlannedTask] = Field(min_length=1, max_length=MOST_TASKS)
    later: list[Text] = Field(description="Work that is left for a later batch, if the goal does not fit in one.")

    def specs(self) -> list[TaskSpec]:
        return [self._spec(task) for task in self.tasks]

    def _spec(self, task: PlannedTask) -> TaskSpec:
        points = "".join(f"- {' '.join(point.split())}\n" for point in task.acceptance)
        sharing = (other.id for other in self.tasks if other is not task and set(other.files) & set(task.files))
        return TaskSpec(
            task.id,
            one_line(task.title),
            prompt=f"# {one_line(task.title)}\n\n{task.brief}\n\n## Acceptance\n\n{points}".strip(),
            depends_on=tuple(task.depends_on),
            conflicts_with=tuple(sharing),
            run=(task.run or "").strip() or None,
            verify=tuple(task.verify),
            files=tuple(task.files),
            size=task.size,
        )

    def problems(self, view: View, known: Collection[str] = (), taken: Collection[str] = ()) -> Iterator[str]:
        """Tasks may depend on the `known` ids, and may not have a `taken` one."""
        ids = [task.id for task in self.tasks]
        faults = [*each_once("the id", ids)]
        for task in self.tasks:
            faults += [f"{task.id}: {fault}" for fault in _faults(task, view, {*ids, *known}, taken)]
        try:
            graph.in_order(self.specs())
        except CycleError as error:
            faults.append("a dependency cycle: " + " -> ".join(error.args[1]))
        else:
            faults += sizing.oversized(self.specs())
        yield from faults or self._as_dispatch_reads_it(known)

    def _as_dispatch_reads_it(self, known: Collection[str]) -> list[str]:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                write_specs(self.specs(), Path(scratch))
                load_plan(Path(scratch), format="native", known=known)
            except Refusal as refusal:
                return str(refusal).splitlines()
        return []

    def write(self, out: Path) -> list[str]:
        """Never over another file. Those that an interrupted run had already written count as done."""
        with tempfile.TemporaryDirectory() as scratch:
            drafts = write_specs(self.specs(), Path(scratch))
            there = {
                d.name for d in drafts if (out / d.name).is_file() and (out / d.name).read_bytes() == d.read_bytes()
            }
        write_specs([spec for spec, draft in zip(self.specs(), drafts, strict=True) if draft.name not in there], out)
        return [draft.name for draft in drafts]


def _faults(task: PlannedTask, view: View, ids: Collection[str], taken: Collection[str]) -> Iterator[str]:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", task.id):
        yield "an id is at most 40 ASCII letters, digits and hyphens"
    if task.id.casefold() in taken:
        yield "that id is taken; choose another"
    if unknown := [need for need in task.depends_on if need not in ids]:
        yield f"depends on {some(unknown)}, which is no task"
    if task.lines > MOST_LINES:
        yield f"{task.lines} lines (over {MOST_LINES}); split it"
    if outside := [path for path in task.files if _is_outside(path, view)]:
        yield f"{some(outside)} must be relative to the repository's root, and inside it"
        return
    try:
        covered = sum(1 for _ in GitIgnoreSpec.from_lines(task.files).match_files(view.files))
    except (ValueError, re.error):
        yield "files: one is not a valid gitignore pattern"
    else:
        if covered > sizing.MOST_FILES >= len(task.files):
            yield f"its files match {covered} of the repository's (over {sizing.MOST_FILES}); write a path as /path"


def _is_outside(pattern: str, view: View) -> bool:
    """A leading slash anchors a pattern at the root, unless it starts a path of this machine."""
    parts = Path(pattern).parts
    if pattern.startswith("~") or ".." in parts:
        return True
    is_absolute = pattern.startswith("/") and len(parts) > 2 and os.path.isdir(f"/{parts[1]}")
    return is_absolute and not any(path.startswith(f"{parts[1]}/") for path in view.files)


def guides_in(view: View) -> dict[str, str]:
    paths = [*view.named("AGENTS.md")[:1], *view.named("domain.md")][:MOST_GUIDES]
    return {path: clip(view.read(path), LONGEST_GUIDE) for path in paths}


def planning_facts(view: View, strategy: Strategy | None, gate: tuple[str, ...]) -> dict[str, Any]:
    """What the prompt of anyone who writes a blueprint needs."""
    return {
        "guides": guides_in(view),
        "strategy": strategy,
        "gate": gate,
        "most": {
            "files": sizing.MOST_FILES,
            "lines": MOST_LINES,
            "points": sizing.MOST_ACCEPTANCE_POINTS,
            "levels": sizing.MOST_LEVELS,
            "words": sizing.MOST_WORDS,
        },
    }
