"""How a run stands, from its small files alone."""

import os
import time

from tri.runs import layout, lock

EXIT_CODES = {"COMPLETED": 0, "FAILED": 1, "FATAL": 3, "ATTENTION": 4, "RUNNING": 5}
DIED = "FATAL dispatcher_died check:digest.txt"
DIED_IN_PREFLIGHT = "the dispatcher died in preflight, so nothing ran\nnext: run the command again"
INTERVAL = 0.05


def is_over(signal: str) -> bool:
    return signal.startswith(("COMPLETED", "FAILED", "FATAL"))


def signal_of(run: str) -> str:
    """The signal, unless it was left by a dispatcher that died with its watchdog, as in a reboot."""
    signal = layout.read(run, layout.SIGNAL).strip()
    if not is_over(signal) and not lock.is_live(run):
        signal = layout.read(run, layout.SIGNAL).strip()  # the run may have ended between the two looks
        return signal if is_over(signal) else DIED
    return signal


def is_stale(run: str) -> bool:
    """Whether an ended run's status files must be written again.

    After a reboot they may not say that it has ended. After a later run, the commands that they advise would go there.
    After the dispatcher's death, nobody notes each builder's end.
    """
    if not is_over(signal := signal_of(run)):
        return False
    is_superseded = not layout.is_latest(run) and os.path.exists(os.path.join(run, layout.JOURNAL))
    return is_superseded or signal == DIED or not layout.read(run, layout.STATUS).startswith(signal)


def begun_run(folder: str | os.PathLike[str] | None, run_id: str | None) -> str:
    """As `find_run`, but a dispatch in preflight is waited for, so that a command never goes to the run before it."""
    while True:
        logs = layout.find_logs(folder, refused=True)
        latest = os.path.realpath(os.path.join(logs, layout.LATEST))
        if run_id or not lock.is_live(latest) or os.path.exists(os.path.join(latest, layout.INBOX)):
            return layout.find_run(folder, run_id)
        time.sleep(INTERVAL)


def stored_files(run: str) -> dict[str, str]:
    return {name: layout.read(run, name) for name in (layout.SIGNAL, layout.DIGEST, layout.STATUS)}
