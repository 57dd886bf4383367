"""The globs of `files` and `keep`, in gitignore syntax."""

import re
from collections.abc import Callable, Sequence


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Brackets also stand for themselves, as in `app/[id]/page.tsx`. Raises ValueError for a malformed glob."""
    from pathspec import GitIgnoreSpec

    anchored = (re.sub(r"^\./", "/", pattern) for pattern in patterns)
    lines = (line for pattern in anchored for line in (pattern, re.sub(r"(?<!\\)([\[\]])", r"\\\1", pattern)))
    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except re.error as error:
        raise ValueError(str(error)) from None


def checked_glob(pattern: str) -> str:
    if re.search(r"[!\\\[]", pattern):  # else it cannot be malformed, and the import is saved
        try:
            matcher([pattern])
        except ValueError:
            raise ValueError(f"{pattern!r} is not a glob; write one like src/api/**") from None
    return pattern
