"""Which task a commit or a record belongs to. A moved spec is the same task, and a copy of it is a new one."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from tri.operations.places import file_of, tag_of
from tri.specs.model import TaskSpec
from tri.workspace.history import Mark

Name = tuple[str, str]  # a task's place and id


class Lineage:
    """`marks` are of all that was ever done. A plan `is_partial` if it has other specs too, which --only left out."""

    def __init__(self, marks: Collection[Mark], specs: Sequence[TaskSpec], root: Path, *, is_partial: bool) -> None:
        self._root, self._is_partial = root, is_partial
        self._places = {spec.place for spec in specs}
        self._by_id = {spec.id: spec for spec in specs}
        self._by_digest = defaultdict(list)
        for spec in specs:
            self._by_digest[spec.digest].append(spec)
        self._done = {(mark.task, mark.digest) for mark in marks}
        self._moved = {mark: (heir.place, heir.id) for mark in marks if (heir := self._moved_to(mark))}
        self._new_names = {(mark.place, mark.task): name for mark, name in self._moved.items()}

    def names_for(self, mark: Mark, *, is_from_here: bool) -> set[Name]:
        """The name that its task has today; and the one that it had, unless another task has taken that."""
        old = mark.place, mark.task
        if self._spec_at(mark):
            return {self._moved.get(mark, old)}
        # Once a spec is known to have moved, its other versions at the old place have moved with it.
        if new := self._moved.get(mark) or self._new_names.get(old):
            return {old, new}
        # Within one task folder, a spec that was both moved and edited is still known by its id.
        namesake = self._by_id.get(mark.task)
        if namesake and is_from_here and mark.place and self._has_left(mark, namesake):
            return {old, (namesake.place, namesake.id)}
        return {old}

    def _spec_at(self, mark: Mark) -> TaskSpec | None:
        spec = self._by_id.get(mark.task)
        return spec if spec and spec.place == mark.place else None

    def _moved_to(self, mark: Mark) -> TaskSpec | None:
        """The spec that the mark carried out, if that now has another place or id."""
        namesake, alike = self._by_id.get(mark.task), self._by_digest.get(mark.digest, [])
        if namesake and namesake.digest == mark.digest:
            return namesake if namesake.place != mark.place and self._has_left(mark, namesake) else None
        # If two tasks have each landed the same words, and one is then edited, the other is still no more than a copy.
        is_copy = len(alike) != 1 or (namesake and (alike[0].id, mark.digest) in self._done)
        if not is_copy and self._has_left(mark, alike[0]):
            return alike[0]
        return namesake if namesake and not mark.place and not tag_of(namesake.place) else None

    def _has_left(self, mark: Mark, heir: TaskSpec) -> bool:
        """Whether the spec is known to be gone from where the mark names it. Format 1 names no place."""
        if not mark.place:
            return mark.task in self._by_id or not self._is_partial
        if tag_of(mark.place) != tag_of(heir.place):
            return False
        if self._spec_at(mark) or (mark.place in self._places and not self._is_partial):
            return True
        return not os.path.lexists(self._root / file_of(mark.place))
