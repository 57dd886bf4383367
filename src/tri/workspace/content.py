"""Whether some version of a file has a task's edit, judged by its lines and not by any commit message."""

import string
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from functools import cache, lru_cache
from itertools import pairwise

from tri.frozen import Frozen
from tri.workspace.history import ABSENT, Edit

_PUNCTUATION = (string.punctuation + string.whitespace).encode()


class _Text(Frozen):
    written: Sequence[bytes]  # all lines but the blank ones
    lines: frozenset[bytes]  # without the spaces around them; one such as `}` says nothing, and is left out
    joints: frozenset[Hashable]  # each pair of neighbouring lines as they are written, and the file's mode


class _Traces(Frozen):
    """How the text after an edit differs from the text before it."""

    new_lines: frozenset[bytes]
    old_lines: frozenset[bytes]
    new_joints: frozenset[Hashable]
    old_joints: frozenset[Hashable]


class Content:
    """`read_blob` gives None for a blob that git no longer has, and then only its id can tell."""

    def __init__(self, read_blob: Callable[[str], bytes | None]) -> None:
        self._read_blob = read_blob
        self._text = lru_cache(64)(self._read_text)
        self._traces = cache(self._find_traces)
        self._deleted_by = cache(self._find_deleted)

    def shows(self, edit: Edit, version: str) -> bool | None:
        """True if the version has the edit. False if that part of the file is as before it. None if it is neither."""
        if version in (edit.new, edit.old):
            return version == edit.new
        traces, text = self._traces(edit), self._text(version)
        if traces is None or text is None:
            return None
        if _mostly_in(traces.new_lines, text.lines):
            return True
        if not traces.new_lines and _mostly_in(traces.new_joints, text.joints):  # it only moves or removes lines
            return True
        if traces.old_joints and traces.old_joints <= text.joints:
            return False
        return None

    def shows_all(self, edit: Edit, version: str) -> bool:
        """Whether the version adds and removes every line that the edit does, as many times."""
        old, new, text = map(self._text, (edit.old, edit.new, version))
        if not (old and new and text and self.shows(edit, version)):
            return version == edit.new
        before, after, found = Counter(old.written), Counter(new.written), Counter(text.written)
        return after - before <= found - before and before - after <= before - found

    def is_lost(self, edit: Edit) -> bool:
        """Whether git no longer has its files, so that only an exact copy can be recognised."""
        return self._traces(edit) is None

    def footprint(self, edit: Edit) -> set[Hashable] | None:
        """All that the edit adds or removes. Edits whose footprints are disjoint have nothing to do with each other."""
        traces = self._traces(edit)
        if traces is None:
            return None
        return {edit.old, edit.new, *traces.new_lines, *traces.old_lines, *traces.new_joints, *traces.old_joints}

    def reverses(self, step: Edit, edit: Edit) -> bool:
        """Whether a later step, on the same file, takes the edit out. To reword its lines is not to take it out."""
        before, after = self.shows(edit, step.old), self.shows(edit, step.new)
        if before is False or after is not None:
            return before is not False and after is False
        # The lines around the edit have changed since, so only the step itself can tell.
        ours, theirs = self._traces(edit), self._traces(step)
        if ours is None or theirs is None or step.new == ABSENT:
            return False
        drops_new_lines = _mostly_in(ours.new_lines, theirs.old_lines)
        if drops_new_lines and _mostly_in(ours.new_lines, self._deleted_by(step)):
            return True
        return _mostly_in(ours.old_lines, theirs.new_lines) and (drops_new_lines or not ours.new_lines)

    def takes_back(self, step: Edit, edit: Edit) -> bool:
        """Whether all that a later step does to the file is to take back some of the edit."""
        ours, theirs = self._traces(edit), self._traces(step)
        if ours is None or theirs is None or not theirs.new_lines <= ours.old_lines:
            return step.new == edit.old
        return step.new == edit.old or bool(theirs.new_lines) or _mostly_in(theirs.old_lines, ours.new_lines)

    def moves(self, steps: Sequence[Edit], edit: Edit) -> bool:
        """Whether a later commit's steps put the edit's lines in another file, as a rename does."""
        ours = self._traces(edit)
        for step in steps:
            if step.new == ABSENT or step.path == edit.path:
                continue
            if step.old == ABSENT and step.new == edit.new:
                return True
            if ours and (theirs := self._traces(step)) and _mostly_in(ours.new_lines, theirs.new_lines):
                return True
        return False

    def carries(self, steps: Sequence[Edit], edits: Sequence[Edit]) -> bool:
        """Whether a commit's steps make any of the edits."""
        versions = {step.path: step.new for step in steps}
        return steps == edits or any(self.shows(edit, versions[edit.path]) for edit in edits if edit.path in versions)

    def _find_traces(self, edit: Edit) -> _Traces | None:
        old, new = self._text(edit.old), self._text(edit.new)
        if old is None or new is None:
            return None
        return _Traces(new.lines - old.lines, old.lines - new.lines, new.joints - old.joints, old.joints - new.joints)

    def _find_deleted(self, step: Edit) -> set[bytes]:
        """The lines that it removes with nothing in their place. A place is after a line that each side has once."""
        old, new = self._text(step.old), self._text(step.new)
        assert old
        assert new
        anchors = _unique_lines(old) & _unique_lines(new)
        filled = {place for place, _ in _placed(new, anchors, new.lines - old.lines)}
        return {line for place, line in _placed(old, anchors, old.lines - new.lines) if place not in filled}

    def _read_text(self, version: str) -> _Text | None:
        if version == ABSENT:
            return _Text((), frozenset(), frozenset([ABSENT]))
        mode, blob = version.split()
        data = self._read_blob(blob)
        if data is None:
            return None
        lines = list(filter(bytes.strip, data.splitlines()))
        telling = (line.strip() for line in lines if line.strip(_PUNCTUATION))
        return _Text(lines, frozenset(telling), frozenset([mode, *pairwise([None, *lines, None])]))


def _unique_lines(text: _Text) -> set[bytes]:
    return {line for line, count in Counter(map(bytes.strip, text.written)).items() if count == 1}


def _placed(text: _Text, anchors: Set[bytes], wanted: Set[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each of the wanted lines, after the last anchor above it."""
    place = b""
    for line in map(bytes.strip, text.written):
        if line in anchors:
            place = line
        elif line in wanted:
            yield place, line


def _mostly_in(part: Set[Hashable], whole: Set[Hashable]) -> bool:
    """More than half, which is also git's own measure of a renamed file."""
    return 2 * len(part & whole) > len(part)
