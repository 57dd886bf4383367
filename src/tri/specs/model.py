"""What every plan format is read into."""

import hashlib
import os
from dataclasses import field
from pathlib import Path
from typing import Any, Literal

from tri.frozen import Frozen
from tri.specs.globs import from_root

Size = Literal["S", "M", "L"]
ReviewMode = Literal["auto", "all", "off"]


class Question(Frozen):
    """Makes a task a protocol's question, whose deliverable is a JSON answer."""

    schema: dict[str, Any]
    tree: str  # the commit that the member sees
    access: Literal["read", "measure", "web"] = "read"


class TaskSpec(Frozen):
    id: str
    title: str = ""
    file: str = ""  # relative to the plan's folder
    prompt: str = ""
    depends_on: tuple[str, ...] = ()
    conflicts_with: tuple[str, ...] = ()
    engine: str | None = None
    model: str | None = None
    run: str | None = None
    verify: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    readonly: bool = False
    size: Size = "M"
    timeout: float | None = None  # seconds
    retries: int | None = None
    needs_approval: bool = False
    skill: str | None = None  # an absolute path
    context: tuple[str, ...] = ()  # companion documents, relative to the plan's folder
    done: bool = False  # the source marks it finished
    question: Question | None = None
    preamble: str = ""  # what the plan says before its tasks
    item: str | None = None  # the one of its spec's `for_each` items that this task is for
    issue: str = ""  # the number of the GitHub issue that it came from
    dir: str = ""  # where its commands run and its `files` begin, relative to the project's folder
    protect: tuple[str, ...] = ()  # beside those of the settings
    # Where these three are None, the settings decide.
    review: ReviewMode | None = None
    reviewer: str | None = None
    escalate: tuple[str, ...] | None = None
    place: str = ""  # of its file in the repository, with any tag; the commits of the task carry it
    revisions: tuple[str, ...] = ()  # the changes that `tri revise` has asked for, oldest first

    def folder(self, project: str) -> str:
        """Where it works, relative to the repository's root, which is the empty string. `project` is `Settings.dir`."""
        folder = os.path.normpath(os.path.join(project, self.dir))
        return "" if folder == "." else folder

    def globs(self, project: str) -> tuple[str, ...]:
        """Its `files`, relative to the repository's root."""
        return tuple(from_root(pattern, self.folder(project)) for pattern in self.files)

    @property
    def is_agent(self) -> bool:
        return self.run is None

    @property
    def is_judged_by_changes(self) -> bool:
        return self.is_agent or self.readonly or bool(self.files or self.protect)

    @property
    def quoted_preamble(self) -> str:
        lead = "The task is one part of a plan, which starts as follows. Do only that part."
        return self.preamble and f"{lead}\n<plan>\n{self.preamble}\n</plan>"

    @property
    def weight(self) -> int:
        return {"S": 1, "M": 2, "L": 4}[self.size]

    @property
    def time_limit(self) -> float:
        return self.timeout or self.weight * 1800

    @property
    def token_warning(self) -> int:
        return self.weight * 500_000

    @property
    def retry_limit(self) -> int:
        if self.retries is not None:
            return self.retries
        return 3 if self.is_agent else 0

    @property
    def digest(self) -> str:
        """Changes when the work that is asked for does, but not with how it is scheduled."""
        asked: tuple[object, ...] = self.prompt, self.run, self.verify, self.files, self.readonly
        if self.item is not None:
            asked += (self.item,)
        if self.dir:
            asked += (self.dir,)
        return hashlib.sha256(ascii(asked).encode()).hexdigest()[:16]


class Plan(Frozen):
    """Tasks whose ids are unique and whose edges all resolve, with no cycle."""

    folder: Path  # holds the run folders
    tasks: tuple[TaskSpec, ...]  # in the source's order
    format: str = "native"
    ignored: tuple[str, ...] = ()  # files that are not tasks
    notes: tuple[str, ...] = ()  # what a user should hear about how the plan was read
    unknown_keys: dict[str, int] = field(default_factory=dict)  # key -> tasks that have it
    tag: str = ""  # which list was read, of a Task Master file that holds several
    left_out: dict[str, str] = field(default_factory=dict)  # open work that will not run -> why
    only: tuple[str, ...] = ()  # what --only or --sample chose
