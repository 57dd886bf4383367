"""A planner's answer: the checks that it must pass, and the specs that it becomes."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from tri.answers import Answer, Text, each_once
from tri.errors import Refusal
from tri.process.shell_syntax import syntax_errors
from tri.protocols.snapshot import Snapshot
from tri.specs import sizing
from tri.specs.export import write_specs
from tri.specs.globs import from_root, matcher
from tri.specs.load import load_plan
from tri.specs.model import TaskSpec
from tri.text import one_line, some

MOST_LINES, MOST_TASKS = 500, 30
LIMITS = {  # for prompts/plan/rules.j2
    "files": sizing.MOST_FILES,
    "lines": MOST_LINES,
    "points": sizing.MOST_ACCEPTANCE_POINTS,
    "levels": sizing.MOST_LEVELS,
    "words": sizing.MOST_WORDS,
}
Strategy = Literal["vertical", "layered", "contract-first"]


@dataclass(frozen=True)
class Reading:
    """What the builder of each spec is to read."""

    documents: tuple[str, ...] = ()  # relative to the task folder; they become the spec's `context`
    in_repository: tuple[str, ...] = ()  # paths that the builder has in its own worktree

    def __add__(self, other: "Reading") -> "Reading":
        documents, in_repository = self.documents + other.documents, self.in_repository + other.in_repository
        return Reading(tuple(dict.fromkeys(documents)), tuple(dict.fromkeys(in_repository)))

    @property
    def request(self) -> str:
        """For a spec's text. It is empty if there is nothing to read in the repository."""
        return f"Read for context: {', '.join(self.in_repository)}" if self.in_repository else ""


NO_READING = Reading()


class PlannedTask(Answer):
    id: Text = Field(description="Short, in lower-case ASCII letters, digits and hyphens, like `user-schema`.")
    title: Text = Field(description="What it delivers. Also the subject of its commit.")
    brief: Text = Field(description="All that a builder who has seen nothing else must know. Markdown.")
    acceptance: list[Text] = Field(min_length=1, description="Observable facts that hold once it is done.")
    files: list[Text] = Field(min_length=1, description="Each path that it may create or change, tests included.")
    verify: list[Text] = Field(min_length=1, description="Shell commands that fail before the task and pass after it.")
    run: str | None = Field(
        None, description="A shell command that does the whole task, as a generator does. Else null."
    )
    depends_on: list[Text]
    lines: int = Field(description="How many lines it will add or change, by your estimate.")


class Blueprint(Answer):
    summary: Text = Field(description="What you found in the repository, and how you cut the work. A few sentences.")
    assumptions: list[Text]
    tasks: list[PlannedTask] = Field(max_length=MOST_TASKS)
    later: list[Text] = Field([], description="Work that is left for a later batch, if the goal does not fit in one.")
    regression: str | None = Field(
        None, description="The command that runs the project's existing tests, if you are asked for it. Else null."
    )

    def specs(self, reading: Reading = NO_READING) -> list[TaskSpec]:
        return [self._spec(task, reading) for task in self.tasks]

    def _spec(self, task: PlannedTask, reading: Reading) -> TaskSpec:
        title = one_line(task.title)
        points = "\n".join(f"- {' '.join(point.split())}" for point in task.acceptance)
        parts = filter(None, [f"# {title}", task.brief, reading.request, "## Acceptance", points])
        sharing = (other.id for other in self.tasks if other is not task and set(other.files) & set(task.files))
        return TaskSpec(
            task.id,
            title,
            prompt="\n\n".join(parts),
            depends_on=tuple(task.depends_on),
            conflicts_with=tuple(sharing),
            run=(task.run or "").strip() or None,
            verify=tuple(task.verify),
            files=tuple(task.files),
            size="S" if task.lines <= MOST_LINES // 5 else "M",
            context=reading.documents,
        )

    def further_commands(self) -> list[str]:
        """Those that no spec holds."""
        return [self.regression] if self.regression else []

    def problems_in(
        self, snapshot: Snapshot, project: str = "", known: Collection[str] = (), taken: Collection[str] = ()
    ) -> list[str]:
        """`files` begin at the folder `project`. Tasks may depend on `known` ids, and may not have a `taken` one."""
        ids = [task.id for task in self.tasks]
        problems = list(each_once("the id", ids))
        for command, error in syntax_errors(self.further_commands()).items():
            problems.append(f"`{command}` is not valid shell, at {error}")
        for task in self.tasks:
            found = [*_task_problems(task, {*ids, *known}, taken), *_files_problems(task.files, snapshot, project)]
            problems += [f"{task.id}: {problem}" for problem in found]
        if ids:
            with tempfile.TemporaryDirectory() as scratch:
                try:  # Whatever `tri dispatch` would refuse, such as a cycle.
                    write_specs(self.specs(), Path(scratch))
                    load_plan(Path(scratch), format="native", known=known)
                    problems += sizing.oversized(self.specs())
                except Refusal as refusal:
                    return problems or str(refusal).splitlines()
        return problems

    def texts(self, reading: Reading) -> dict[str, str]:
        """By its file's name, each spec as it is written."""
        with tempfile.TemporaryDirectory() as scratch:
            return {path.name: path.read_text("utf-8") for path in write_specs(self.specs(reading), Path(scratch))}

    def write(self, out: Path, reading: Reading = NO_READING, *, skip: Collection[str] = ()) -> None:
        """Write the specs, but for the ids in `skip`. One that an interrupted run has written counts as done."""
        specs = zip(self.specs(reading), self.texts(reading).items(), strict=True)
        write_specs([spec for spec, (name, text) in specs if spec.id not in skip and text_of(out / name) != text], out)


def text_of(path: Path) -> str | None:
    return path.read_text("utf-8", errors="replace") if path.is_file() else None


def _task_problems(task: PlannedTask, ids: Collection[str], taken: Collection[str]) -> Iterator[str]:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", task.id):
        yield "an id is at most 40 ASCII letters, digits and hyphens"
    if task.id.casefold() in taken:
        yield "that id is taken; choose another"
    if unknown := [need for need in task.depends_on if need not in ids]:
        yield f"depends on {some(unknown)}, which is no task"
    if task.lines > MOST_LINES:
        yield f"{task.lines} lines (over {MOST_LINES}); split it"


def _files_problems(files: list[str], snapshot: Snapshot, project: str) -> Iterator[str]:
    globs = [from_root(glob, project) for glob in files]
    if outside := [typed for typed, glob in zip(files, globs, strict=True) if _is_outside(glob, snapshot)]:
        yield f"{some(outside)} must be relative to the project's folder, and inside it"
        return
    try:
        matches = matcher(globs)
    except ValueError:
        yield "files: one is not a valid gitignore pattern"
        return
    covered = sum(map(matches, snapshot.files))
    if covered > sizing.MOST_FILES and len(files) <= sizing.MOST_FILES:  # `sizing` reports too long a list.
        yield f"its files match {covered} of the repository's (over {sizing.MOST_FILES}); write a path as /path"


def _is_outside(pattern: str, snapshot: Snapshot) -> bool:
    """A leading slash anchors a pattern at the repository's root, unless it starts a path of this machine."""
    parts = Path(pattern).parts
    if pattern.startswith("~") or ".." in parts:
        return True
    is_absolute = pattern.startswith("/") and len(parts) > 2 and os.path.isdir(f"/{parts[1]}")
    return is_absolute and not snapshot.under(parts[1])
