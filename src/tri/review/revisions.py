"""The files of a commit, read straight from git with no checkout."""

import io
import os
from collections.abc import Callable, Collection, Mapping

from tri.workspace.git import Git

# Given some paths, the text of those that are files. Each call to a commit's reader costs one process.
Reader = Callable[[Collection[str]], Mapping[str, str]]


def reader(git: Git, commit: str) -> Reader:
    def read(paths: Collection[str]) -> dict[str, str]:
        inside = [path for path in paths if ".." not in path.split("/") and "\0" not in path]  # git refuses others
        names = {path: os.fsencode(f"{commit}:{path}") for path in inside}
        if not names:
            return {}
        asked = git.run("cat-file", "--batch=%(objecttype) %(objectsize)", "-z", stdin=b"\0".join(names.values()))
        output = io.BytesIO(asked.stdout)
        texts = {}
        for path, name in names.items():
            missing = name + b" missing\n"
            if asked.stdout.startswith(missing, output.tell()):
                output.read(len(missing))
                continue
            kind, size = output.readline().split()
            content = output.read(int(size) + 1).removesuffix(b"\n")
            if kind == b"blob":
                texts[path] = content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        return texts

    return read
