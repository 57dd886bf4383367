"""The files outside a slot that builders are told to read: the task folder, a plan's documents, and skills."""

import os
from collections.abc import Iterator
from pathlib import Path

from tri.cluster.messages import File
from tri.errors import Refusal
from tri.specs.model import TaskSpec
from tri.specs.settings import FILE_NAMES
from tri.workspace.git import Git

LARGEST_FOLDER = 64 << 20  # bytes


class TaskFiles:
    def __init__(self, source: Path, root: Path, copied: list[str]) -> None:
        """`source` is the path that was dispatched."""
        self._source = source
        self._root = root
        self._copied = {root / name for name in copied}
        self._listings: dict[Path, list[Path]] = {}

    def folders_for(self, spec: TaskSpec) -> list[Path]:
        """The folders to send whole. A plan file's is not one: it could be anything, such as the user's home."""
        folders = [self._source, Path(spec.skill).parent] if spec.skill else [self._source]
        return [folder for folder in folders if folder.is_dir() and not self._root.is_relative_to(folder)]

    def listing(self, folder: Path) -> list[Path]:
        if folder not in self._listings:
            files = _without_ignored(folder, list(_visible(folder)))
            if sum(path.stat().st_size for path in files) > LARGEST_FOLDER:
                raise Refusal(
                    f"{folder}: over {LARGEST_FOLDER >> 20} MB, the most that is sent to workers; "
                    "move its large files out, or have git ignore them"
                )
            self._listings[folder] = files
        return self._listings[folder]

    def read(self, spec: TaskSpec, plan: Path, sent: dict[Path, int]) -> tuple[dict[Path, File], dict[Path, int]]:
        """The files that a worker lacks, and their modification times, which the caller adds to `sent`.

        A folder is sent once. A task's own files are sent again if they have been edited.
        """
        folders = {folder: 0 for folder in self.folders_for(spec) if folder not in sent}
        named = [Path(os.path.normpath(plan / name)) for name in (spec.file, *spec.context, spec.skill) if name]
        paths = [*named, *(path for folder in folders for path in self.listing(folder))]
        stats = {path: path.stat() for path in paths if path.is_file() and path not in self._copied}
        stamps = {path: stat.st_mtime_ns for path, stat in stats.items() if sent.get(path) != stat.st_mtime_ns}
        return {path: File(path.read_bytes(), stats[path].st_mode) for path in stamps}, folders | stamps


def _visible(folder: Path) -> Iterator[Path]:
    """A folder's files, without hidden ones, links and `tri.yaml`, any of which may hold a secret."""
    for place, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths = (Path(place, name) for name in names if not name.startswith(".") and name not in FILE_NAMES)
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _without_ignored(folder: Path, files: list[Path]) -> list[Path]:
    """The files that git does not ignore; or all of them if it ignores the whole folder, as for a private plan."""
    asked = "\0".join(map(str, (folder, *files)))
    answer = Git(folder).run("check-ignore", "-z", "--stdin", stdin=asked, ok=None).stdout
    ignored = set(map(Path, os.fsdecode(answer).split("\0")))
    return files if folder in ignored else [path for path in files if path not in ignored]
