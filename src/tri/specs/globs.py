"""The globs of `files` and `keep`, in gitignore syntax with braces."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import product
from math import prod

BRACES = re.compile(r"(?<!\\)\{([^{},]*+(?:,[^{},]*+)++)\}")
_MOST_CHOICES = 1000


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Brackets also stand for themselves, as in `app/[id]/page.tsx`. Raises ValueError for a malformed glob."""
    from pathspec import GitIgnoreSpec

    anchored = (re.sub(r"^\./", "/", pattern) for typed in patterns for pattern in _choices(typed))
    lines = (line for pattern in anchored for line in (pattern, re.sub(r"(?<!\\)([\[\]])", r"\\\1", pattern)))
    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except re.error as error:
        raise ValueError(str(error)) from None


def _choices(pattern: str) -> list[str]:
    """The pattern, and those that its braces stand for: `*.js` and `*.ts` for `*.{js,ts}`."""
    parts = [part.split(",") if place % 2 else [part] for place, part in enumerate(BRACES.split(pattern))]
    if prod(map(len, parts)) > _MOST_CHOICES:
        raise ValueError("too many braces")
    return list(dict.fromkeys([pattern, *map("".join, product(*parts))]))


def checked_glob(pattern: str) -> str:
    if re.search(r"[!\\\[{]", pattern):  # else it cannot be malformed, and the import is saved
        try:
            matcher([pattern])
        except ValueError:
            raise ValueError(f"{pattern!r} is not a glob; write one like src/api/**") from None
    return pattern


def from_root(pattern: str, folder: str) -> str:
    """A glob that is relative to `folder`, as one that is relative to the repository's root."""
    if not folder:
        return pattern
    if pattern.startswith("!"):
        return "!" + from_root(pattern[1:], folder)
    is_anchored = "/" in pattern.rstrip("/")  # otherwise it matches at any depth
    joined = os.path.normpath(f"{folder}/{pattern}" if is_anchored else f"{folder}/**/{pattern}")
    return f"/{joined}/" if pattern.endswith("/") else f"/{joined}"


def checked_folder(path: str) -> str:
    if path.startswith(("/", "~")) or "\0" in path:
        raise ValueError(f"{path!r} is not a relative path; write one like packages/api")
    return os.path.normpath(path) if path else ""
