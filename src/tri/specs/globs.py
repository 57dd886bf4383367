"""The globs of `files` and `keep`, in gitignore syntax."""

import os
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
