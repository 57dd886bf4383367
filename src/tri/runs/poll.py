"""What `tri status` and `tri wait` say of a run, from its small files alone."""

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


def signals_of(folder: str | os.PathLike[str] | None) -> dict[str, str]:
    """By run id, newest first."""
    logs = layout.find_logs(folder)
    return {run_id: signal_of(os.path.join(logs, run_id)) for run_id in reversed(layout.run_ids(logs))}


def exit_code(signal: str) -> int:
    return EXIT_CODES.get(signal.partition(" ")[0], 3)


def wait(folder: str | None, run_id: str | None, timeout: float | None) -> tuple[str, str, bool]:
    """Wait until the run ends or newly needs attention.

    Returns the run's folder, its signal, and False if it was the timeout that ended the wait.
    """
    deadline = None if timeout is None else time.monotonic() + timeout
    run = layout.find_run(folder, run_id, refused=True)
    while True:
        news = set(layout.read(run, layout.ATTENTION).split())  # read before the signal, as it is written after it
        signal = signal_of(run)
        if not os.path.exists(run):  # a dispatch in preflight has become the run that it resumes
            run = layout.find_run(folder, run_id, refused=True)
            continue
        if is_over(signal):
            return run, signal, True
        if signal.startswith("ATTENTION"):
            seen = set(layout.read(run, layout.ATTENTION_SEEN).split())
            if news - seen:
                layout.write(run, layout.ATTENTION_SEEN, " ".join(seen | news))
                return run, signal, True
        if deadline is not None and time.monotonic() >= deadline:
            return run, signal, False
        time.sleep(INTERVAL)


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


def as_data(run: str, files: dict[str, str]) -> dict[str, object]:
    *news, last = files[layout.DIGEST].splitlines() or [""]
    signal = files[layout.SIGNAL].strip()
    return {
        "runId": os.path.basename(run),
        "phase": signal.partition(" ")[0],
        "signal": signal,
        "digest": news,
        "next": last.removeprefix("next: "),
        "counts": _counts(files[layout.STATUS]),
    }


def _counts(status: str) -> dict[str, int]:
    """The number of tasks in each status, from a line of status.txt such as `3 running, 5 success`."""
    for line in reversed(status.splitlines()):
        pairs = [part.partition(" ") for part in line.split(", ")]
        if all(count.isdecimal() and name.isalpha() for count, _, name in pairs):
            return {name: int(count) for count, _, name in pairs}
    return {}
