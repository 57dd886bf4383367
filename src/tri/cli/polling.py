"""`tri status` and `tri wait` as pollers call them: from the run's small files, on the standard library alone."""

import os
import sys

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
        if word in ("--dir", "--run", "--timeout"):
            flag, value = word, next(rest, "")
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
    run, signal, has_news = poll.wait(folder, run_id, timeout)
    files = _files_of(run)
    if signal == poll.DIED:  # the signal rebuilt from the journal may know a better cause
        signal = files[layout.SIGNAL].strip()
    files[layout.SIGNAL] = signal
    _say(_as_json(run, files) if as_json else f"{signal}\n{files[layout.DIGEST]}")
    return poll.exit_code(signal) if has_news else poll.EXIT_CODES["RUNNING"]


def _files_of(run: str) -> dict[str, str]:
    """The run's status files. If they are out of date, they are rebuilt from the journal, which is slower."""
    if not poll.is_stale(run):
        return poll.stored_files(run)
    from tri.operations.status import files_of

    return files_of(run)


def _as_json(run: str, files: dict[str, str]) -> str:
    import json

    return json.dumps(poll.as_data(run, files), separators=(",", ":")) + "\n"


def _say(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
