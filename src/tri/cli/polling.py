"""`tri status` and `tri wait` as pollers call them: from the run's small files, on the standard library alone."""

import os
import sys

from tri.runs import layout, poll


def answer(words: list[str]) -> int | None:
    """The exit code; or None for anything else, which the full command line then handles."""
    if not words or words[0] not in ("status", "wait"):
        return None
    given: dict[str, str] = {}
    rest = iter(words[1:])
    for word in rest:
        flag, value = (word, next(rest, "")) if word.startswith("-") else ("--dir", word)
        is_understood = word in ("--dir", "--run", "--timeout") or (flag != word and names_a_folder(word))
        if flag in given or not (value and is_understood):
            return None
        given[flag] = value
    if words[0] == "status":
        return None if "--timeout" in given else _status(given.get("--dir"), given.get("--run"))
    from tri.units import parse_duration

    try:
        timeout = parse_duration(given["--timeout"]) if "--timeout" in given else None
    except ValueError:
        return None
    return wait(given.get("--dir"), given.get("--run"), timeout)


def names_a_folder(word: str) -> bool:
    """Rather than a task, whose id may also be the name of one of the project's folders."""
    return os.path.exists(word) and (os.sep in word or os.path.isdir(layout.logs_of(word)))


def _status(folder: str | None, run_id: str | None) -> int | None:
    run = layout.find_run(folder, run_id, refused=True)
    if poll.is_stale(run):
        return None
    _say(layout.read(run, layout.STATUS))
    return 0


def wait(folder: str | None, run_id: str | None, timeout: float | None, *, as_json: bool = False) -> int:
    try:
        run, signal = poll.wait(folder, run_id, timeout)
        code = poll.exit_code(signal)
    except TimeoutError as late:
        (run, signal), code = late.args, poll.EXIT_CODES["RUNNING"]
    digest = layout.read(run, layout.DIGEST)
    if poll.is_stale(run):
        from tri.operations.reading import files_of

        digest = files_of(run)[layout.DIGEST]
    if as_json:
        import json

        _say(json.dumps(poll.as_data(run, signal, digest), ensure_ascii=False) + "\n")
    else:
        _say(f"{signal}\n{digest}")
    return code


def _say(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
