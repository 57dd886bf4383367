"""Reading files that another process is writing, in bounded memory."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

CHUNK = 1 << 20
LONGEST_LINE = 8 << 20


class Tail:
    """The complete lines of a file as they arrive. A line over `LONGEST_LINE` is left out."""

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self.offset = 0
        self._partial: bytearray | None = bytearray()  # the line so far, or None while skipping a long one
        self._held: int | None = None

    @contextlib.contextmanager
    def held_open(self) -> Iterator[None]:
        """Keep the file open, which saves looking up its path when it is polled several times a second."""
        self._held = os.open(self.path, os.O_RDONLY)
        try:
            yield
        finally:
            os.close(self._held)
            self._held = None

    def unread(self) -> int:
        """How many bytes have arrived since the last read."""
        size = size_of(self.path) if self._held is None else os.lseek(self._held, 0, os.SEEK_END)
        return max(0, size - self.offset)

    def read(self) -> list[bytes]:
        """The lines that the next chunk completes."""
        if self._held is None:
            with self.held_open():
                return self.read()
        chunk = os.pread(self._held, min(CHUNK, self.unread()), self.offset)  # a needlessly big buffer is slow
        self.offset += len(chunk)
        *lines, rest = chunk.split(b"\n")
        if lines:
            if self._partial is None:
                del lines[0]  # the end of the line that was too long
            else:
                lines[0] = bytes(self._partial) + lines[0]
            self._partial = bytearray()
        if self._partial is not None:
            self._partial += rest
            if len(self._partial) > LONGEST_LINE:
                self._partial = None
        return lines

    def lines(self) -> Iterator[bytes]:
        while self.unread():
            yield from self.read()

    def unterminated(self) -> bytes:
        """The last line of a finished file, if it has no newline."""
        return bytes(self._partial or b"")


def size_of(path: str | Path) -> int:
    """A file's size in bytes, or 0 if there is no such file."""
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
