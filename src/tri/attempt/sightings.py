"""Which secrets a run must keep out of all that it makes.

A later command, such as `tri report` in another CI step, may not have a secret in its own environment. So the run notes
where in git it saw each one, and the later command reads it from there. The secret itself is stored nowhere new.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from tri.core.values import Work
from tri.process.environment import Environments
from tri.process.secret_signs import Sign, in_file, in_variable
from tri.process.secrets import Secrets
from tri.runs import layout
from tri.specs.settings import Settings
from tri.workspace.git import Git, GitError

_SIGHTINGS = ".sightings"


def secrets_in_reach(
    settings: Settings,
    envs: Environments,
    copied: Iterable[Path],
    recalled: Iterable[Sign] = (),
    other_environment: Mapping[str, str] | None = None,
) -> Secrets:
    environments = [os.environ, other_environment or {}, *(engine.env for engine in settings.engines.values())]
    signs = list(recalled)
    for environment in environments:
        for name, value in environment.items():
            signs += in_variable(name, value, is_key=name in envs.all_keys)
    for file in copied:
        signs += in_file(file)
    return Secrets(sign for sign in signs if sign.name not in settings.not_secret)


def changed_files(git: Git, base: str, commit: str) -> Iterator[tuple[str, bytes]]:
    """The path of each file that was added or changed, in git's order, and that path joined to the file's content."""
    fields = git.fields("diff-tree", "-r", "-z", "--diff-filter=d", base, commit)
    with git.blobs() as read:
        for record, path in zip(fields[::2], fields[1::2], strict=True):
            yield path, os.fsencode(path) + b"\0" + (read(record.split()[3]) or b"")


def note(run: Path, name: str, work: Work, number: int, span: tuple[int, int]) -> None:
    """The file is noted by its number among the changed ones, because the secret may be in its name."""
    with open(run / _SIGHTINGS, "a") as file:
        file.write("\n" + json.dumps([name, work.base, work.commit, number, *span]))


def recall(run: Path, git: Git) -> Iterator[Sign]:
    for line in dict.fromkeys(layout.read(run, _SIGHTINGS).splitlines()):
        # A line may be torn, or this clone may lack the commit. Then there is nothing here to leak.
        with contextlib.suppress(ValueError, GitError):
            name, base, commit, number, start, end = json.loads(line)
            for _, data in islice(changed_files(git, base, commit), number, number + 1):
                if value := data[start:end]:
                    yield Sign(name, os.fsdecode(value), is_sure=True)
