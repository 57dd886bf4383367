"""Which secrets a run must keep out of all that it makes.

A later command, such as `tri report` in another CI step, may not have a secret in its own environment. So the run notes
where in git it saw each one, and the later command reads it from there. The secret itself is stored nowhere new.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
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


def changed_files(git: Git, base: str, commit: str) -> dict[str, tuple[str, str]]:
    """The mode and blob of each file that was added or changed, in git's order."""
    fields = git.fields("diff-tree", "-r", "-z", "--diff-filter=d", base, commit)
    records = zip(fields[1::2], map(str.split, fields[::2]), strict=True)
    return {path: (record[1], record[3]) for path, record in records}


def _name_and_content(git: Git, path: str, blob: str) -> bytes:
    return os.fsencode(path) + b"\0" + git.run("cat-file", "blob", blob, ok=None).stdout


def note(run: Path, git: Git, work: Work, path: str, secret: Sign) -> None:
    """The file is noted by its number, because the secret may be in its name."""
    files, needle = changed_files(git, work.base, work.commit), os.fsencode(secret.value)
    start = _name_and_content(git, path, files[path][1]).index(needle)
    line = json.dumps([secret.name, work.base, work.commit, list(files).index(path), start, start + len(needle)])
    if line not in layout.read(run, _SIGHTINGS):
        with open(run / _SIGHTINGS, "a") as file:
            file.write(f"\n{line}")


def recall(run: Path, git: Git) -> Iterator[Sign]:
    for line in layout.read(run, _SIGHTINGS).splitlines():
        # A line may be torn, or this clone may lack the commit. Then there is nothing here to leak.
        with contextlib.suppress(ValueError, GitError):
            name, base, commit, number, start, end = json.loads(line)
            path, (_, blob) = list(changed_files(git, base, commit).items())[number]
            if value := _name_and_content(git, path, blob)[start:end]:
                yield Sign(name, os.fsdecode(value), is_sure=True)
