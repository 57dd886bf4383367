"""Collecting everything that is wrong with a plan, so that one refusal can say it all."""

from collections.abc import Iterator
from contextlib import contextmanager

from tri.errors import Refusal
from tri.text import one_line
from tri.units import plural

MOST_SHOWN = 25


class Flaw(Exception):
    """Something wrong at a line of the file that is being read."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class Problems:
    def __init__(self) -> None:
        self._shown: list[str] = []
        self.count = 0
        self.files: set[str] = set()  # those that have a problem

    def add(self, file: str, line: int, message: str) -> None:
        self.count += 1
        self.files.add(file)
        if self.count <= MOST_SHOWN:
            self._shown.append(one_line(f"{file}:{line}: {message}", 900))

    @contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Records a Flaw in this file and carries on after the block."""
        try:
            yield
        except Flaw as flaw:
            self.add(file, flaw.line, str(flaw))

    def refuse_if_any(self) -> None:
        if self.count:
            rest = f"\nand {plural(self.count - MOST_SHOWN, 'more error')}" if self.count > MOST_SHOWN else ""
            raise Refusal("\n".join(self._shown) + rest)


def quoted(text: object) -> str:
    return f"'{one_line(str(text), 80)}'"
