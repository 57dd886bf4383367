"""The journal: a version line, then one event a line, appended before the act that it records."""

import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from tri.core import events as e
from tri.core import reduce
from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Refusal
from tri.runs import layout, lock

VERSION = 1
DIED = Ending.of(Reason.DISPATCHER_DIED)
_encode = json.JSONEncoder(separators=(",", ":")).encode  # pydantic's refuses a file name that is not UTF-8
_EVENTS = {kind.__name__: kind for kind in get_args(e.Event)}


class Journal:
    def __init__(self, run: Path, sound_length: int = 0) -> None:
        """`sound_length` is how much of it was read. What follows can only be a torn write, and is cut off."""
        self._path = run / layout.JOURNAL
        self._descriptor = self._open()
        os.ftruncate(self._descriptor, sound_length)
        self._header = b"" if sound_length else b'{"tri_journal":%d}\n' % VERSION
        self.unsynced = False

    def append(self, event: e.Event, at: float) -> None:
        entry = {"at": round(at, 3), "event": type(event).__name__, "data": event}
        header, self._header = self._header, b""
        self._write(header + _encode(to_jsonable_python(entry, exclude_none=True)).encode() + b"\n")

    def is_deleted(self) -> bool:
        return os.fstat(self._descriptor).st_nlink == 0

    def has_moved(self) -> bool:
        return not self._path.exists() and not self.is_deleted()

    def location(self) -> Path:
        """Where the open file is now."""
        import psutil

        return next(Path(file.path) for file in psutil.Process().open_files() if file.fd == self._descriptor)

    def restore(self) -> None:
        """Copy a deleted journal back to its place."""
        with open(os.dup(self._descriptor), "rb") as deleted:
            deleted.seek(0)
            os.dup2(fresh := self._open(), self._descriptor, inheritable=False)
            os.close(fresh)
            self._write(deleted.read())

    def _open(self) -> int:
        return os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)

    def _write(self, data: bytes) -> None:
        self.unsynced = True
        while data:
            data = data[os.write(self._descriptor, data) :]

    def sync(self) -> None:
        self.unsynced = False
        os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class Replay:
    """A run's state as far as its journal has been read. `read` again to follow a live run."""

    def __init__(self, run: Path) -> None:
        self.run, self.offset, self._line = run, 0, 0
        self._state: State | None = None

    @property
    def state(self) -> State:
        if self._state is None:
            raise Refusal(f"run {self.run.name} was cut off before it began, so nothing ran; dispatch it afresh")
        return self._state

    @property
    def has_begun(self) -> bool:
        return self._state is not None

    def read(self) -> Iterator[tuple[float, e.Event]]:
        """Yields each new event, once it has been applied."""
        with open(self.run / layout.JOURNAL, "rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n") or b"\0" in line:  # a power cut can leave blocks of zeros
                    return
                self._line += 1
                timed = self._apply(line)
                self.offset += len(line)
                if timed:
                    yield timed

    def to_end(self) -> "Replay":
        for _ in self.read():
            pass
        return self

    def _apply(self, line: bytes) -> tuple[float, e.Event] | None:
        path = self.run / layout.JOURNAL
        too_new = Refusal(f"{path} was written by a newer tri; upgrade tri to open it")
        try:
            entry = json.loads(line)
            if self._line == 1:
                if entry["tri_journal"] > VERSION:
                    raise too_new
                return None
            if entry["event"].isidentifier() and entry["event"] not in _EVENTS:
                raise too_new
            at, event = entry["at"], _adapter(entry["event"]).validate_python(entry["data"])
            if self._state is None:
                self._state = reduce.begin(event, at)
            else:
                reduce.apply(self._state, event, at)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            if _names_unknown_values(error):
                raise too_new from None
            advice = "delete it and those after it, and git supplies the rest"
            raise Refusal(f"{path}:{self._line}: this line is damaged; {advice}") from None
        return at, event


def _names_unknown_values(error: Exception) -> bool:
    """Whether an event is sound but for a failure kind, an ending or a setting that this release does not have."""
    unknown = ("enum", "literal_error", "extra_forbidden")
    return isinstance(error, ValidationError) and all(problem["type"] in unknown for problem in error.errors())


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_EVENTS[name])


def read_state(run: Path) -> State:
    """For those who only look: a run whose dispatcher has vanished is shown as such."""
    was_live = lock.is_live(run)  # first, as the run may end while it is read
    state = Replay(run).to_end().state
    if state.ending is None and not (was_live or lock.is_live(run)):
        reduce.apply(state, e.RunEnded(DIED), state.now)
    look_around(run, state)
    return state


def look_around(run: Path, state: State) -> None:
    """Add what the journal cannot know: whether a later run has begun, and which builders outlive a dead dispatcher."""
    reduce.locate(state, state.config, state.origin, is_latest=layout.is_latest(run))
    left_running = state.having(Status.RUNNING) if state.ending else []
    locks = ((task.id, f"{task.current_name}.{suffix}") for task in left_running for suffix in ("exit", "worker"))
    alive = (task_id for task_id, file in locks if lock.is_held(run / layout.ATTEMPTS / file))
    reduce.note_orphans(state, frozenset(alive))
