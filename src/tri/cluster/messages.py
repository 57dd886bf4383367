"""What a dispatcher and a worker tell each other. Both run the same version of tri, so these may change freely."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tri.attempt.input import AttemptInput
from tri.core.values import Outcome, Progress
from tri.frozen import Frozen
from tri.specs.settings import Settings


class Unfit(Exception):
    """A worker answers, but cannot build for this run. The message says why."""


class File(NamedTuple):
    data: bytes
    mode: int


class LogChunk(NamedTuple):
    """A stretch of one of an attempt's files."""

    file: str
    offset: int
    data: bytes


class Requirements(Frozen):
    """What a worker must have of its own, because it is never sent."""

    settings: Settings  # without the secrets in an engine's `env`
    engines: tuple[str, ...]
    withheld: dict[str, list[str]]  # the names of those secrets, by engine
    copied: list[str]


class RunInfo(Frozen):
    """What a worker needs to know of a run."""

    run_id: str
    required: Requirements
    plan: Path
    identity: dict[str, str]  # git's variables for the user's name and address
    object_format: str
    git_config: dict[str, str]
    tags: dict[str, str]  # by ref, for builds that ask `git describe`
    git_files: dict[str, bytes]  # by their path in a git folder
    import_roots: list[str]


class Opened(NamedTuple):
    """What a worker has of a run already."""

    tickets: dict[str, str]  # of the attempts that it kept, by name
    base: str | None  # a commit, with all its history


class Assignment(Frozen):
    """An attempt to start, with all that the worker lacks for it."""

    input: AttemptInput
    tree: int  # the number of the worker's own slot that stands for the attempt's
    pack: bytes
    task_files: dict[Path, File]
    plan_files: set[str]
    builder_logs: list[LogChunk]  # the files of a builder that has finished, if only the checks are left


@dataclass
class Report:
    """What is new about one attempt. The commits that it names are in its pack, or in an earlier one."""

    chunks: list[LogChunk]
    progress: Progress | None = None
    pack: bytes = b""
    ended: bool = False
    outcome: Outcome | None = None
    worker_error: str = ""  # why the worker could not see it through


class News(Frozen):
    """What has happened on a worker since the dispatcher last asked."""

    offers: list[str] = field(default_factory=list)  # the tickets for which Dask has reserved a thread here
    reports: dict[str, Report] = field(default_factory=dict)  # by attempt
