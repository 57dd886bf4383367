"""Runs only if a dispatcher dies: says so in the signal, then stops the builders that nobody adopts."""

import os
import sys
import time

from tri.runs import layout, lock, poll


def main(logs: str, settling: int) -> None:
    """Until it closes `settling`, no new dispatcher writes a status file, so this cannot overwrite newer news."""
    run = os.path.realpath(os.path.join(logs, layout.LATEST))
    journal = os.path.join(run, layout.JOURNAL)
    if not poll.is_over(layout.read(run, layout.SIGNAL)) and not _has_ended(journal):
        tokens = layout.read(run, layout.DIGEST).splitlines(keepends=True)[-2:-1]
        layout.write(run, layout.DIGEST, "".join(["the dispatcher died\n", *tokens, "next: tri dispatch --resume\n"]))
        layout.write(run, layout.SIGNAL, poll.DIED + "\n")  # before the slow imports

    from dataclasses import replace
    from pathlib import Path

    import anyio

    from tri.core import reduce
    from tri.core.events import RunEnded
    from tri.process.environment import Environments
    from tri.runs.claim import SETTLING, say
    from tri.runtime.journal import DIED, Replay, look_around, read_state
    from tri.runtime.orphans import has_live_jobs, stop_orphans
    from tri.runtime.publisher import Publisher
    from tri.runtime.stored_settings import settings_of

    replay = Replay(Path(run))
    if not (os.path.exists(journal) and replay.to_end().has_begun):
        return say(run, poll.DIED, poll.DIED_IN_PREFLIGHT)
    state = replay.state
    reduce.locate(state, replace(state.config, settings=settings_of(state)), state.origin)
    if state.ending is None:
        reduce.apply(state, RunEnded(DIED), state.now)
    remote = {}
    if state.config.cluster:
        from tri.cluster import orphans as on_workers

        remote = on_workers.lock_for_builders(Path(run), state)
    look_around(Path(run), state)
    Publisher(Path(run), Environments(state.config.settings).for_checks).publish_last(state)
    os.close(settling)

    deadline = time.monotonic() + state.config.settings.orphan_timeout
    if remote:
        anyio.run(on_workers.follow, Path(run), state, remote)
    with open(os.path.join(logs, SETTLING), "rb") as door:
        while not lock.is_live(run):
            orphaned = has_live_jobs(Path(run))
            if (not orphaned or time.monotonic() > deadline) and lock.acquire(door.fileno(), 0):
                stop_orphans(Path(run), state)
                if state.orphans:  # the status files say that they are at work
                    Publisher(Path(run)).publish_last(read_state(Path(run)))
                return None
            if not orphaned:
                break
            time.sleep(0.5)
    return None


def _has_ended(journal: str) -> bool:
    if not (os.path.exists(journal) and (size := os.path.getsize(journal))):
        return False
    with open(journal, "rb") as file:
        file.seek(max(0, size - 4096))
        return b'"event":"RunEnded"' in file.read().rstrip().rpartition(b"\n")[2]


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
