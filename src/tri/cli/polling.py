"""`tri status` and `tri wait` as pollers call them: from the run's small files, on the standard library alone."""

import os
import sys

from tri.runs import layout, poll


def answer(words: list[str]) -> int | None:
    """The exit code; or None for anything else, which the full command line then handles."""
    if not words or words[0] not in ("status", "wait"):
        return None
    given: dict[str, str] = {}
    rest, as_json = (word for word in words[1:] if word != "--json"), "--json" in words
    for word in rest:
        flag, value = (word, next(rest, "")) if word.startswith("-") else ("--dir", word)
        is_understood = word in ("--dir", "--run", "--timeout") or (flag != word and names_a_folder(word))
        if flag in given or not (value and is_understood):
            return None
        given[flag] = value
    if words[0] == "status":
        return None if "--timeout" in given else status(given.get("--dir"), given.get("--run"), as_json=as_json)
    from tri.units import parse_duration

    try:
        timeout = parse_duration(given["--timeout"]) if "--timeout" in given else None
    except ValueError:
        return None
    return wait(given.get("--dir"), given.get("--run"), timeout, as_json=as_json)


def names_a_folder(word: str) -> bool:
    """Rather than a task, whose id may also be the name of one of the project's folders."""
    return os.path.exists(word) and (os.sep in word or os.path.isdir(layout.logs_of(word)))


def status(folder: str | None, run_id: str | None, *, as_json: bool) -> int:
    run = layout.find_run(folder, run_id, refused=True)
    files = _files_of(run)
    _say(_as_json(run, files) if as_json else files[layout.STATUS])
    return 0


def wait(folder: str | None, run_id: str | None, timeout: float | None, *, as_json: bool) -> int:
    run, signal, has_news = poll.wait(folder, run_id, timeout)
    files = _files_of(run)
    signal = files[layout.SIGNAL].strip() if signal == poll.DIED else signal  # the journal may know the cause
    files[layout.SIGNAL] = signal
    _say(_as_json(run, files) if as_json else f"{signal}\n{files[layout.DIGEST]}")
    return poll.exit_code(signal) if has_news else poll.EXIT_CODES["RUNNING"]


def _files_of(run: str) -> dict[str, str]:
    if not poll.is_stale(run):
        return poll.stored_files(run)
    from tri.operations.status import files_of

    return files_of(run)


def _as_json(run: str, files: dict[str, str]) -> str:
    import json

    return json.dumps(poll.as_data(run, files), separators=(",", ":")) + "\n"


def _say(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
