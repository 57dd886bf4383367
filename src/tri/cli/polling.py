"""`tri status` and `tri wait` as pollers call them: from the run's small files, on the standard library alone."""

import os
import sys
import time

from tri.runs import layout, poll


def answer(words: list[str]) -> int | None:
    """Answer a plain `status` or `wait`, and return its exit code. None leaves the command line to typer."""
    if not words or words[0] not in ("status", "wait"):
        return None
    as_json = "--json" in words
    given = _flags([word for word in words[1:] if word != "--json"])
    if given is None:
        return None
    if words[0] == "status":
        return None if "--timeout" in given else status(given.get("--dir"), given.get("--run"), as_json=as_json)
    from tri.units import parse_duration

    try:
        timeout = parse_duration(given["--timeout"]) if "--timeout" in given else None
    except ValueError:
        return None
    return wait(given.get("--dir"), given.get("--run"), timeout, as_json=as_json)


def _flags(words: list[str]) -> dict[str, str] | None:
    """Each flag's value, or None if a word is anything but a folder or one of the flags that pollers use."""
    given: dict[str, str] = {}
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if flag in ("--dir", "--run", "--timeout"):
            value = value if equals else next(rest, "")
        elif not word.startswith("-") and names_a_folder(word):
            flag, value = "--dir", word
        else:
            return None
        if flag in given or not value:
            return None
        given[flag] = value
    return given


def names_a_folder(word: str) -> bool:
    """Whether a word means a task folder. A task's id, like `docs`, may also be the name of an ordinary folder."""
    return os.path.exists(word) and (os.sep in word or os.path.isdir(layout.logs_of(word)))


def status(folder: str | None, run_id: str | None, *, as_json: bool) -> int:
    run = layout.find_run(folder, run_id, refused=True)
    files = _files_of(run)
    _say(_as_json(run, files) if as_json else files[layout.STATUS])
    return 0


def wait(folder: str | None, run_id: str | None, timeout: float | None, *, as_json: bool) -> int:
    """Wait until the run ends or newly needs attention."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    run = layout.find_run(folder, run_id, refused=True)
    while True:
        raised = set(layout.read(run, layout.ATTENTION).split())  # read before the signal, as it is written after it
        seen = set(layout.read(run, layout.ATTENTION_SEEN).split())
        signal = poll.signal_of(run)
        is_news = signal.startswith("ATTENTION") and not raised <= seen
        if not os.path.exists(run):  # a dispatch in preflight has become the run that it resumes
            run = layout.find_run(folder, run_id, refused=True)
        elif is_news or poll.is_over(signal) or time.monotonic() >= deadline:
            break
        time.sleep(poll.INTERVAL)
    files = _files_of(run)
    if signal == poll.DIED:  # the signal rebuilt from the journal may know a better cause
        signal = files[layout.SIGNAL].strip()
    was_heard = _say(_as_json(run, files | {layout.SIGNAL: signal}) if as_json else f"{signal}\n{files[layout.DIGEST]}")
    if is_news and was_heard:  # a `wait` whose caller has gone must not take the next one's news
        layout.write(run, layout.ATTENTION_SEEN, " ".join(seen | raised))
    return poll.EXIT_CODES[signal.partition(" ")[0] if is_news or poll.is_over(signal) else "RUNNING"]


def _files_of(run: str) -> dict[str, str]:
    """The run's status files. If they are out of date, they are rebuilt from the journal, which is slower."""
    if not poll.is_stale(run):
        return poll.stored_files(run)
    from tri.operations.status import files_of

    return files_of(run)


def _as_json(run: str, files: dict[str, str]) -> str:
    import json

    *news, last = files[layout.DIGEST].splitlines() or [""]
    signal = files[layout.SIGNAL].strip()
    data = {
        "runId": os.path.basename(run),
        "phase": signal.partition(" ")[0],
        "signal": signal,
        "digest": news,
        "next": last.removeprefix("next: "),
        "counts": _counts(files[layout.STATUS]),
    }
    return json.dumps(data, separators=(",", ":")) + "\n"


def _counts(status: str) -> dict[str, int]:
    """The number of tasks in each status, from a line of status.txt such as `3 running, 5 success`."""
    for line in reversed(status.splitlines()):
        pairs = [part.partition(" ") for part in line.split(", ")]
        if all(count.isdecimal() and name.isalpha() for count, _, name in pairs):
            return {name: int(count) for count, _, name in pairs}
    return {}


def _say(text: str) -> bool:
    """Returns whether anyone was there to read it."""
    try:
        os.write(sys.stdout.fileno(), text.encode(errors="replace"))
    except OSError:
        return False
    return True
