"""What a dispatcher and a worker tell each other. Both run the same version of tri, so these may change freely."""

from pathlib import Path
from typing import NamedTuple

from tri.attempt.input import AttemptInput
from tri.cluster.logs import LogChunk
from tri.core.values import Outcome, Progress
from tri.specs.settings import Settings

Files = dict[Path, tuple[bytes, int]]  # each one's content and mode


class Requirements(NamedTuple):
    """What a worker must have of its own, because it is never sent."""

    settings: Settings  # without the secrets in an engine's `env`
    engines: tuple[str, ...]
    withheld: dict[str, list[str]]  # the names of those secrets, by engine
    copied: list[str]


class RunInfo(NamedTuple):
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


class Assignment(NamedTuple):
    """An attempt to start, with all that the worker lacks for it."""

    input: AttemptInput
    tree: int  # the number of the worker's own slot that stands for the attempt's
    pack: bytes
    task_files: Files
    plan_files: set[str]
    builder_logs: list[LogChunk]  # the files of a builder that has finished, if only the checks are left


class Report(NamedTuple):
    """What is new about one attempt. The commits that it names are in its pack, or in an earlier one."""

    chunks: list[LogChunk]
    progress: Progress | None = None
    pack: bytes = b""
    ended: bool = False
    outcome: Outcome | None = None
    worker_error: str = ""  # why the worker could not see it through
