"""Which files a `setup` command depends on: the manifests, and whatever it was seen to read.

A file's time of last access shows that it was read, whichever program read it, so no tool needs to be known by name.
"""

import contextlib
import filecmp
import hashlib
import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import translate
from functools import cache
from pathlib import Path

from tri.workspace.checkout import is_gitlink

_MANIFESTS = (
    "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lock*",
    "pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile*", "*.lock", "Cargo.toml", "go.mod",
    "go.sum", "go.work", "Gemfile", "composer.json", "pom.xml", "*.gradle*", "mix.exs", "*.csproj", ".npmrc",
    ".yarnrc*", ".pnpmfile.cjs", "uv.toml", "tox.ini", ".nvmrc", ".node-version", ".python-version", ".tool-versions",
)  # fmt: skip
_RUNTIMES = ("node", "python3", "ruby")
_MANIFEST = "|".join(map(translate, _MANIFESTS))
# By path, what identifies a file's content. A folder has a closing slash, and stands for the names in it.
Contents = Mapping[str, str]


def with_folders(contents: Contents) -> dict[str, str]:
    names: defaultdict[str, set[str]] = defaultdict(set)
    for path in contents:
        while path and not path.endswith("/"):
            path, _, name = path.rpartition("/")
            names[f"{path or '.'}/"].add(name)
    return {**contents, **{folder: "/".join(sorted(own)) for folder, own in names.items()}}


@cache
def is_manifest(path: str) -> bool:
    return bool(re.match(_MANIFEST, path.rpartition("/")[2]))


def manifests(contents: Contents) -> list[str]:
    return [path for path, content in contents.items() if is_manifest(path) or is_gitlink(content)]


def digest(contents: Contents, paths: Iterable[str]) -> str:
    lines = (f"{path}\0{contents.get(path, '')}\0" for path in sorted(paths))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


@cache
def toolchain(commands: tuple[str, ...]) -> list[tuple[str, int]]:
    """Where the programs that setup may use are, and their times. What it installed may not suit an upgraded one."""
    first_words = {word for command in commands for word in re.findall(r"(?:^|[;&|\n])\s*([\w.-]+)\s", f"{command} ")}
    found = filter(None, map(shutil.which, sorted({*first_words, *_RUNTIMES}))) if commands else ()
    return [(os.path.realpath(program), os.stat(program).st_mtime_ns) for program in found]


def records_reads(folder: Path) -> bool:
    """False on a disk that is mounted with `noatime`."""
    probe = folder / "probe"
    probe.write_bytes(b"x")
    forget_reads(folder, [probe.name])
    probe.read_bytes()
    return bool(was_read(folder, [probe.name]))


def forget_reads(root: Path, paths: Iterable[str]) -> None:
    for path, about in _stats(root, paths):
        if about.st_atime_ns:
            os.utime(f"{root}/{path}", ns=(0, about.st_mtime_ns), follow_symlinks=False)


def was_read(root: Path, paths: Iterable[str]) -> set[str]:
    """Those that were read, or listed, since `forget_reads`."""
    return {path for path, about in _stats(root, paths) if about.st_atime_ns}


def copied_to(root: Path, paths: Iterable[str], outputs: Iterable[str]) -> set[str]:
    """Those that an output is a copy of. A copy that is a clone or a hard link reads nothing."""
    by_size = defaultdict(list)
    for output, about in _stats(root, outputs):
        by_size[about.st_size].append(output)
    return {
        path
        for path, about in _stats(root, paths)
        if about.st_size and stat.S_ISREG(about.st_mode)
        for output in by_size.get(about.st_size, ())
        if (root / output).is_file() and filecmp.cmp(root / path, root / output, shallow=False)
    }


def _stats(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    for path in paths:
        with contextlib.suppress(OSError):  # a sparse checkout lacks it
            yield path, os.lstat(f"{root}/{path}")
