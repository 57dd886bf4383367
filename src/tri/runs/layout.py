"""The files of a run folder, and how to find one."""

import contextlib
import os
import zlib

from tri.errors import Refusal

LOGS, LATEST = ".dispatch-logs", "latest"
SIGNAL, DIGEST, STATUS, SUMMARY = "signal", "digest.txt", "status.txt", "summary.json"
JOURNAL, BUNDLE, REPORT = "journal.jsonl", "work.bundle", "report.md"
ATTEMPTS, INBOX = "attempts", "inbox"
ATTENTION = ".attention"  # one id for each thing that needs the user's attention
ATTENTION_SEEN = ".attention-seen"  # the ids that `tri wait` has already returned for
DASHBOARD = ".dashboard"  # the dashboard's address, without its token
_BEGUN = ".begun"


def state_home() -> str:
    base = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(os.path.realpath(base), "tri")


def private_home() -> str:
    """For files that may hold a credential of the user's. No confined command sees it."""
    folder = os.path.join(state_home(), "private")
    with contextlib.suppress(OSError):  # a run in place works with a read-only home
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder


def name_for(path: str) -> str:
    """A short file name that stands for a path."""
    data = os.fsencode(path)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def read(run: str | os.PathLike[str], name: str) -> str:
    """A small file of a run folder, or nothing if it is missing."""
    try:
        with open(os.path.join(run, name), encoding="utf-8") as file:
            return file.read()
    except FileNotFoundError:
        return ""


def write(run: str | os.PathLike[str], name: str, text: str) -> None:
    """Replace a file, so that a reader sees either the old one or the new one."""
    draft = os.path.join(run, f".{name}.{os.getpid()}")
    with open(draft, "w", encoding="utf-8", errors="replace") as file:
        file.write(text)
    os.replace(draft, os.path.join(run, name))


def link(target: str, path: str) -> None:
    """Point a symbolic link at `target`, with no moment in which the link is missing."""
    draft = f"{path}.{os.getpid()}"
    os.symlink(target, draft)
    os.replace(draft, path)


def hide_from_git(logs: str | os.PathLike[str]) -> None:
    write(logs, ".gitignore", "*\n")


def logs_of(path: str | os.PathLike[str]) -> str:
    """Where the runs of a task folder, or of a plan file, are kept."""
    real = os.path.realpath(path)
    return os.path.join(real if os.path.isdir(real) else os.path.dirname(real), LOGS)


def remember(logs: str, place: str, *, begun: bool) -> None:
    """Let commands typed in `place` find these runs. Only `status` and `wait` want a dispatch that has not begun."""
    recent = os.path.join(state_home(), "recent")
    os.makedirs(recent, mode=0o700, exist_ok=True)
    pointer = os.path.join(recent, name_for(os.path.realpath(place)))
    link(logs, pointer)
    if begun:
        link(logs, pointer + _BEGUN)


def find_logs(folder: str | os.PathLike[str] | None, *, refused: bool = False) -> str:
    """Where the runs of `folder` are kept; or, with no folder, those last dispatched from here or from a parent."""
    if folder is not None:
        if os.path.exists(folder) and os.path.isdir(logs := logs_of(folder)):
            return logs
        raise Refusal(f"{os.fspath(folder)} has no runs; start one with `tri dispatch {os.fspath(folder)}`")
    place = os.getcwd()
    while True:
        recent = os.path.join(state_home(), "recent", name_for(place))
        for logs in (
            recent if refused else recent + _BEGUN,
            recent,
            os.path.join(place, LOGS),
            os.path.join(place, "tasks", LOGS),
        ):
            if os.path.isdir(logs):
                return os.path.realpath(logs)
        if place == os.path.dirname(place) or os.path.exists(os.path.join(place, ".git")):
            raise Refusal(
                "no run was started from here; start one with `tri dispatch FOLDER`, or name its folder with --dir"
            )
        place = os.path.dirname(place)


def is_latest(run: str | os.PathLike[str]) -> bool:
    """Whether no later run has been dispatched from the same folder. It is assumed if there is no `latest` link."""
    latest = os.path.join(os.path.dirname(run), LATEST)
    return not os.path.islink(latest) or os.readlink(latest) == os.path.basename(run)


def run_ids(logs: str) -> list[str]:
    """The runs that got past preflight, oldest first."""
    if not os.path.isdir(logs):
        return []
    begun = {name: _began(os.path.join(logs, name)) for name in os.listdir(logs) if name[0].isdigit()}
    return sorted(filter(begun.get, begun), key=lambda name: (begun[name], len(name), name))


def _began(run: str) -> bytes:
    """The time of the journal's first event, to sort by. Ids will not do: they are in local time, which can go back."""
    try:
        with open(os.path.join(run, JOURNAL), "rb", buffering=0) as journal:
            return journal.read(64).partition(b",")[0]
    except (FileNotFoundError, NotADirectoryError):
        return b""


def find_run(folder: str | os.PathLike[str] | None, run_id: str | None = None, *, refused: bool = False) -> str:
    """The folder of the named run, or of the latest. A dispatch that was refused counts only if `refused`."""
    logs = find_logs(folder, refused=refused and run_id is None)
    if run_id in (None, LATEST):
        if refused and os.path.islink(pointer := os.path.join(logs, LATEST)) and not os.path.exists(pointer):
            raise Refusal(f"the latest run's folder in {logs} was deleted; `tri list` shows the others, for --run")
        latest = os.path.realpath(os.path.join(logs, LATEST))
        if os.path.exists(os.path.join(latest, SIGNAL if refused else JOURNAL)):
            return latest
    known = run_ids(logs)
    if not known:
        raise Refusal(f"{os.path.dirname(logs)} has no runs; start one with `tri dispatch`")
    if run_id in (None, LATEST):
        return os.path.join(logs, known[-1])
    if run_id in known:
        return os.path.join(logs, run_id)
    raise Refusal(f"{os.path.dirname(logs)} has no run {run_id!r}; `tri list` shows them")
