"""What a builder changed, as a working folder reports it."""

from collections.abc import Mapping, Sequence
from dataclasses import field

from tri.core.failures import Failure
from tri.core.values import Work
from tri.frozen import Frozen


class Changes(Frozen):
    paths: Mapping[str, str] = field(default_factory=dict)  # by path, A, M or D
    work: Work | None = None
    leak: Failure | None = None  # if the work holds a secret
    ignored_source: Sequence[str] = ()  # new files that look written, and that git ignores
    in_submodules: Sequence[str] = ()  # changed paths that belong to other repositories
    kept_in: str = ""  # the folder that has copies of those


class Unrecordable(Exception):
    """Git cannot take what a builder left. The message says where the files are now."""
