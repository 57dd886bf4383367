"""An attempt's files, copied from a worker to the run folder as they grow."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tri.process.job import JobFiles
from tri.process.secrets import Secrets
from tri.runs import lock

CHUNK = 1 << 20
_MARGIN = 1 << 14  # read on both sides of a chunk, so that a secret across its edge is still known
_SUFFIXES = ("prompt.md", "schema.json", "command", "out", "err", "stopped", "exit")


class LogChunk(NamedTuple):
    file: str
    offset: int
    data: bytes


class Reader:
    """Reads what is new in an attempt's files on a worker, masking the secrets that only that worker knows."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._offsets: dict[Path, int] = {}
        self.is_behind = False  # a file had more than one chunk to send

    def read(self, jobs: Iterable[JobFiles]) -> list[LogChunk]:
        self.is_behind = False
        chunks = []
        for files in jobs:
            if files("exit").exists():
                is_growing = lock.is_held(files("exit"))
                chunks += [chunk for suffix in _SUFFIXES if (chunk := self._next(files(suffix), is_growing))]
        return chunks

    def _next(self, path: Path, is_growing: bool) -> LogChunk | None:
        offset = self._offsets.get(path, 0)
        if not path.exists() or (path in self._offsets and path.stat().st_size <= offset):
            return None
        start = max(0, offset - _MARGIN)
        with open(path, "rb") as file:
            window = os.pread(file.fileno(), CHUNK + 2 * _MARGIN, start)
        data = self._secrets.mask(window)[offset - start :]
        if len(data) >= CHUNK + _MARGIN:
            data = data[:CHUNK]
            self.is_behind = True
        elif is_growing:  # the last line may stop half way through a secret
            data = data[: data.rfind(b"\n") + 1]
        is_news = data or path not in self._offsets
        self._offsets[path] = offset + len(data)
        return LogChunk(path.name, offset, data) if is_news else None


def write(folder: Path, chunks: Iterable[LogChunk]) -> None:
    for chunk in chunks:
        with open(folder / os.path.basename(chunk.file), "ab") as file:
            file.truncate(chunk.offset)  # a new dispatcher is sent each file from its start
            file.write(chunk.data)


def reclaim(folder: Path, attempt: str) -> list[LogChunk]:
    """A finished builder's files, for another worker to go on from. Its checks run again, so theirs are deleted."""
    for check in folder.glob(f"{attempt}.[0-9]*-*"):
        check.unlink()
    paths = map(JobFiles(folder / attempt), _SUFFIXES)
    return [LogChunk(path.name, 0, path.read_bytes()) for path in paths if path.exists()]
