"""Keeping secrets out of text and files."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tri.core.failures import Failure
from tri.process.secret_signs import SHORT, Sign

MASK = "[redacted]"
_CHUNK = 1 << 20


class Secrets:
    """Masks the values that are surely secret. Doubtful ones stay, because builders and shells need text as it is."""

    def __init__(self, signs: Iterable[Sign]) -> None:
        self.signs = sorted(signs, key=lambda sign: len(sign.value), reverse=True)  # one may be part of another
        self.known = {sign.value: sign.name for sign in self.signs if sign.is_sure}
        self.sighted: set[str] = set()  # those that this process has found in a commit
        spellings = [form for secret in self.known for form in (secret, json.dumps(secret)[1:-1])]
        self._spellings = list(dict.fromkeys(spellings))

    def and_doubtful(self) -> "Secrets":
        """For text that only people will read, where masking too much does little harm."""
        return Secrets(sign._replace(is_sure=True) for sign in self.signs)

    def redact(self, text: str) -> str:
        for secret in self._spellings:
            text = _without_clipped(text.replace(secret, MASK), secret)
        return text

    def redact_failure(self, failure: Failure) -> Failure:
        return replace(failure, detail=self.redact(failure.detail), evidence=self.redact(failure.evidence))

    def mask(self, data: bytes) -> bytes:
        """Overwrite each secret with as many asterisks."""
        for needle in map(os.fsencode, self._spellings):
            data = data.replace(needle, b"*" * len(needle))
        return data

    def redact_file(self, path: Path) -> None:
        """Overwrites in place and to the same length, so whoever follows the file keeps their position."""
        for offset, masked in self._masked_parts(path):
            with open(path, "r+b", buffering=0) as file:
                os.pwrite(file.fileno(), masked, offset)

    def found_in(self, data: bytes) -> Iterator[tuple[str, tuple[int, int]]]:
        """Each secret, and where it first stands. One of several lines is found by those, as each is known too."""
        for secret in self.known:
            if "\n" not in secret and (needle := os.fsencode(secret)) in data:
                pattern = rb"(?<!\w)%b(?!\w)" if len(secret) < SHORT else b"%b"
                if found := re.search(pattern % re.escape(needle), data):
                    yield secret, found.span()

    def may_be_in(self, path: Path) -> bool:
        """False if neither a file's name nor its content holds a secret. A link's target is not looked at."""
        if not self.known:
            return False
        return path.is_symlink() or MASK in self.redact(str(path)) or any(self._masked_parts(path))

    def _masked_parts(self, path: Path) -> Iterator[tuple[int, bytes]]:
        """Each part of a file that holds a secret, as it should be, and where it starts."""
        if not self.known or not os.path.isfile(path) or not (size := os.path.getsize(path)):
            return
        longest = max(len(os.fsencode(secret)) for secret in self._spellings)
        with open(path, "rb", buffering=0) as file:
            for offset in range(0, size, _CHUNK):
                window = os.pread(file.fileno(), min(size, _CHUNK) + longest, offset)
                if (masked := self.mask(window)) != window:
                    yield offset, masked

    def redact_within(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self.redact_within(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.redact_within, value))
        return self.redact(value) if isinstance(value, str) else value


def _without_clipped(text: str, secret: str) -> str:
    """Text that was shortened to fit may end part of the way through a secret."""

    def masked(match: re.Match[str]) -> str:
        return f"{MASK}.." if secret.startswith(match[1]) else match[0]

    start = secret[:6]
    unrepeated = rf"(?:(?!{re.escape(start)}).){{0,{len(secret)}}}?"
    return re.sub(rf"({re.escape(start)}{unrepeated})\.\.", masked, text) if start in text else text
