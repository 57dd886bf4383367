"""What a builder changed, as a working folder reports it."""

from collections.abc import Mapping, Sequence
from dataclasses import field

from tri.core.values import Work
from tri.frozen import Frozen


class Changes(Frozen):
    paths: Mapping[str, str] = field(default_factory=dict)  # by path, A, M or D
    work: Work | None = None
    may_leak: bool = True  # unless a look at the files has shown that no secret is in them
    ignored_source: Sequence[str] = ()  # new files that look written, and that git ignores
    in_submodules: Sequence[str] = ()  # changed paths that belong to other repositories
    kept_in: str = ""  # the folder that has copies of those


class Unrecordable(Exception):
    """Git cannot take what a builder left. The message says where the files are now."""
