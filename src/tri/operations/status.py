"""What `tri status` shows."""

import os
import time
from pathlib import Path
from typing import Any

from tri.core import reduce
from tri.core.controls import find_task
from tri.core.endings import Ending, Reason
from tri.core.events import RunEnded
from tri.runs import layout, poll
from tri.runtime.journal import DIED, Replay, read_state
from tri.views.digest import digest
from tri.views.signal import signal
from tri.views.status import status
from tri.views.task_page import task_data, task_page


def files_of(run: str) -> dict[str, str]:
    """The signal, digest and status: as stored, or from the journal if nobody was left to write the truth."""
    if not poll.is_stale(run):
        return poll.stored_files(run)
    if not _has_begun(run):
        news = f"{poll.DIED_IN_PREFLIGHT}\n"
        return {layout.SIGNAL: poll.DIED, layout.DIGEST: news, layout.STATUS: f"{poll.DIED}\n{news}"}
    state, now = read_state(Path(run)), time.time()
    stored = poll.signal_of(run)
    if state.ending is DIED and stored.startswith("FATAL"):  # on a full disk, only the signal could tell of the end
        reduce.apply(state, RunEnded(Ending.of(Reason(stored.split()[1]))), state.now)
    return {layout.SIGNAL: signal(state, now), layout.DIGEST: digest(state, now), layout.STATUS: status(state, now)}


def _has_begun(run: str) -> bool:
    return os.path.exists(os.path.join(run, layout.JOURNAL)) and next(Replay(Path(run)).read(), None) is not None


def explain(run: Path, task_id: str) -> tuple[str, dict[str, Any]]:
    """Why a task is where it is, as text and as data."""
    state, now = read_state(run), time.time()
    task = find_task(state, task_id)
    return task_page(state, task, now), task_data(state, task, now)
