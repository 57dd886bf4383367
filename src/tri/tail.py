"""Reading files that another process is writing, in bounded memory."""

import os
from collections.abc import Iterator
from pathlib import Path

CHUNK = 1 << 20
LONGEST_LINE = 8 << 20


class Tail:
    """The complete lines of a file as they arrive. A line over `LONGEST_LINE` is left out."""

    def __init__(self, path: Path, longest: int = LONGEST_LINE) -> None:
        self.path, self.longest = str(path), longest
        self.offset = 0
        self._partial: bytearray | None = bytearray()  # None within a line that is too long

    def behind(self) -> bool:
        return size_of(self.path) > self.offset

    def read(self) -> list[bytes]:
        """The lines that the next chunk completes."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            chunk = os.pread(descriptor, CHUNK, self.offset)
        finally:
            os.close(descriptor)
        self.offset += len(chunk)
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[:1] = [] if self._partial is None else [bytes(self._partial) + lines[0]]
            self._partial = bytearray()
        if self._partial is not None:
            self._partial += rest
            if len(self._partial) > self.longest:
                self._partial = None
        return lines

    def lines(self) -> Iterator[bytes]:
        while self.behind():
            yield from self.read()

    def unterminated(self) -> bytes:
        """The last line of a finished file, if it has no newline."""
        return bytes(self._partial or b"")


def size_of(path: str | Path) -> int:
    """0 if there is no such file."""
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return 0


def last_text(path: Path, size: int) -> str:
    """The end of a file, or nothing if there is none."""
    try:
        with open(path, "rb", buffering=0) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - size))
            return file.read(size).decode(errors="replace")
    except FileNotFoundError:
        return ""
