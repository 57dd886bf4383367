"""Knowing the secrets that a run can see, and keeping them out of what it stores."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tri.core import events as e
from tri.core.failures import Failure
from tri.process.secret_signs import in_file, in_variable
from tri.specs.settings import Settings

MASK = "[redacted]"
SHORTEST = 8  # anything shorter is too likely to be an ordinary word
_CHUNK = 1 << 20
_COMMAND_SETTINGS = ("setup", "allow", "gate", "on_signal", "engines")


class Secrets:
    def __init__(self, variables: Iterable[tuple[str, str]], files: Iterable[Path] = ()) -> None:
        known = {secret for name, value in variables for secret in in_variable(name, value)}
        suspected = set[str]()
        for file in files:
            for value, is_sure in in_file(file):
                (known if is_sure else suspected).add(value)
        self.values = sorted((it for it in known | suspected if len(it) >= SHORTEST), key=len, reverse=True)
        self.known = known.intersection(self.values)  # the rest are hidden, but may be ordinary settings
        spellings = [form for secret in self.values for form in (secret, json.dumps(secret)[1:-1])]
        self._spellings = list(dict.fromkeys(spellings))

    def redact(self, text: str) -> str:
        for secret in self._spellings:
            text = _without_clipped(text.replace(secret, MASK), secret)
        return text

    def redact_failure(self, failure: Failure) -> Failure:
        return replace(failure, detail=self.redact(failure.detail), evidence=self.redact(failure.evidence))

    def mask(self, data: bytes) -> bytes:
        """Keeps the length."""
        for needle in map(os.fsencode, self._spellings):
            data = data.replace(needle, b"*" * len(needle))
        return data

    def redact_file(self, path: Path) -> None:
        """Overwrites in place and to the same length, so whoever follows the file keeps their position."""
        for offset, masked in self._masked_parts(path):
            with open(path, "r+b", buffering=0) as file:
                os.pwrite(file.fileno(), masked, offset)

    def may_be_in(self, path: Path) -> bool:
        return bool(self.values) and (
            path.is_symlink() or MASK in self.redact(str(path)) or any(self._masked_parts(path))
        )

    def _masked_parts(self, path: Path) -> Iterator[tuple[int, bytes]]:
        """Each part of a file that holds a secret, as it should be, and where it starts."""
        if not self.values or not os.path.isfile(path) or not (size := os.path.getsize(path)):
            return
        longest = max(len(os.fsencode(secret)) for secret in self._spellings)
        with open(path, "rb", buffering=0) as file:
            for offset in range(0, size, _CHUNK):
                window = os.pread(file.fileno(), min(size, _CHUNK) + longest, offset)
                if (masked := self.mask(window)) != window:
                    yield offset, masked

    def for_journal(self, event: e.Event) -> e.Event:
        """Users' own text reaches builders as it was typed, but is stored without secrets."""
        if isinstance(event, e.RunStarted | e.RunResumed):
            values = event.config.settings.model_dump(exclude={"engines": {"__all__": {"env"}}})
            values |= {key: self.redact_within(values[key]) for key in _COMMAND_SETTINGS}
            config = replace(event.config, settings=Settings.model_validate(values))
            return replace(
                event, config=config, origin=replace(event.origin, arguments=self.redact_within(event.origin.arguments))
            )
        if isinstance(event, e.PlanChanged) and self.values:
            texts = ("title", "prompt", "run", "verify")
            specs = (
                replace(spec, **{key: self.redact_within(getattr(spec, key)) for key in texts}) for spec in event.tasks
            )
            return replace(event, tasks=tuple(specs))
        if isinstance(event, e.Recorded):
            return replace(event, value=self.redact_within(event.value))
        return replace(event, text=self.redact(event.text)) if isinstance(event, e.Steered | e.Noted) else event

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
