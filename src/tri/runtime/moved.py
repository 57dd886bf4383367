"""A repository that is moved during a run. Every path that the dispatcher holds is then wrong, so it cannot go on."""

import contextlib
import os
import sys
import time
from typing import NoReturn

from tri.attempt.host import Host
from tri.core import events as e
from tri.core import reduce
from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.runtime.journal import Journal
from tri.runtime.orphans import stop_jobs
from tri.runtime.publisher import Publisher


def leave(state: State, journal: Journal, host: Host) -> NoReturn:
    """Stop the builders where they are, say why in the run's new folder, and exit before anything else is recorded."""
    folder = journal.location().parent
    has_moved_along = folder != host.attempts.parent
    advice = "resume it in its new place" if has_moved_along else "resume with --cwd and its new path"
    ending = Ending.of(Reason.MOVED, f"the repository or its task folder was moved; nothing is lost, so {advice}")
    stop_jobs(folder)
    host.descendants.end_all_but()  # their marks are named after the old path
    with contextlib.suppress(OSError):
        reduce.apply(state, e.RunEnded(ending), time.time())
        journal.append(e.RunEnded(ending), time.time())
        Publisher(folder, host.envs.for_checks).publish_last(state)
        print(f"tri: {ending.detail}", file=sys.stderr, flush=True)
    os._exit(ending.meaning.exit_code)
