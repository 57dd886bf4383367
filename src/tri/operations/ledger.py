"""What the earlier runs of a task folder did. It outlasts their journals, which `tri clean` removes."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_json

from tri.attempt.input import DEPENDENCY_MESSAGE
from tri.core.state import State
from tri.core.task import UNDER_WAY, Status
from tri.errors import Refusal
from tri.runs import layout
from tri.runtime.journal import Replay
from tri.text import clip

FILE, VERSION = "landed.json", 1


@dataclass
class Success:
    """A task that succeeded."""

    digest: str
    is_agent: bool
    committed: bool
    needs: tuple[str, ...]
    message: str
    undone: bool = False  # by `tri undo`; git has the last word on that


@dataclass
class Entry:
    """A run."""

    journal_size: int
    base: str
    tip: str
    in_place: bool
    branch: str | None  # where it delivered, if not to the branch that it started on
    unapplied: bool
    unfinished: bool  # it has paid-for work that a resume would finish
    successes: dict[str, Success]


@dataclass
class Ledger:
    version: int = VERSION
    runs: dict[str, Entry] = field(default_factory=dict)  # oldest first
    disowned: list[str] = field(default_factory=list)  # by --force: what these left unfinished or unclear is no concern

    @classmethod
    def read(cls, logs: str, *, disown: bool = False) -> "Ledger":
        """As stored, and brought up to date with the journals."""
        try:
            stored = layout.read(logs, FILE)
            ledger = TypeAdapter(cls).validate_json(stored) if stored else cls()
        except ValueError:
            raise Refusal(f"{logs}/{FILE} is damaged; delete it, and it is rebuilt from the runs that remain") from None
        if ledger.version > VERSION:
            raise Refusal(f"{logs}/{FILE} was written by a newer tri; upgrade tri to open it")
        run_ids = layout.run_ids(logs) if os.path.isdir(logs) else []
        if disown:
            ledger.disowned = list(dict.fromkeys([*ledger.runs, *run_ids]))
        for run_id in run_ids:
            size, known = os.path.getsize(os.path.join(logs, run_id, layout.JOURNAL)), ledger.runs.get(run_id)
            if not (known and known.journal_size == size):
                with contextlib.suppress(Refusal) if run_id in ledger.disowned else contextlib.nullcontext():
                    replay = Replay(Path(logs, run_id)).to_end()
                    if replay.has_begun and not replay.state.origin.protocol:
                        ledger.runs[run_id] = entry_for(replay.state, size)
        return ledger

    def write(self, logs: str) -> None:
        if self.runs or self.disowned or os.path.exists(os.path.join(logs, FILE)):
            layout.write(logs, FILE, to_json(self).decode())

    def successes(self) -> Iterator[tuple[str, str, Success]]:
        """(run, task, success), oldest first."""
        return (
            (run_id, task, success) for run_id, entry in self.runs.items() for task, success in entry.successes.items()
        )


def entry_for(state: State, journal_size: int = 0) -> Entry:
    successes = {
        task.id: Success(
            task.digest,
            task.spec.is_agent,
            task.commit is not None,
            task.spec.depends_on,
            clip(task.message, DEPENDENCY_MESSAGE),
            task.undone,
        )
        for task in state.having(Status.SUCCESS)
        if task.attempts
        and (task.commit or not task.undone)
        and not (task.spec.question or task.id in state.earlier_messages)
    }
    unfinished = any(task.work or task.status in UNDER_WAY for task in state.slots.values())
    elsewhere = state.applied_to if state.applied_to not in ("", state.origin.target) else None
    return Entry(
        journal_size,
        state.first_base,
        state.tip,
        state.config.in_place,
        elsewhere,
        state.has_unapplied_commits,
        unfinished,
        successes,
    )
