"""What a confined command may reach. Each engine renders this for its own sandbox, and bubblewrap for the rest."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from tri.frozen import Frozen

Right = Literal["write", "read", "hidden"]


class Policy(Frozen):
    # Outer paths come before the paths inside them, and the innermost decides. What is not listed may be read.
    rights: Mapping[Path, Right]
    fixed: tuple[Path, ...]  # the folders that no setting makes writable
    hidden_variables: tuple[str, ...]
    network: bool
    home: Path

    def having(self, right: Right) -> list[Path]:
        return [path for path, given in self.rights.items() if given == right]

    def right_at(self, path: Path) -> Right:
        place = str(path)
        while place not in self._by_text and place != (parent := os.path.dirname(place)):
            place = parent
        return self._by_text.get(place, "read")

    def boundaries(self) -> dict[Path, Right]:
        """The rights that differ from those of the folder around them."""
        return {path: right for path, right in self.rights.items() if right != self.right_at(path.parent)}

    @cached_property
    def _by_text(self) -> dict[str, Right]:
        """Walking up a `Path` is slow enough to show in the start of every builder."""
        return {str(path): right for path, right in self.rights.items()}


def is_pattern(path: Path) -> bool:
    """Whether the engines' sandboxes would take this path for a glob."""
    return not set("*?[]").isdisjoint(str(path))
