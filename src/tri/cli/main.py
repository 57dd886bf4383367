"""What surrounds every command: a dispatch locks its task folder early, and an error becomes a message."""

import contextlib
import gc
import os
import signal
import sys

from tri.cli.argv import dispatched_path, possible_paths
from tri.errors import Refusal
from tri.runs.claim import Claim
from tri.runs.layout import logs_of, state_home


def run_command(words: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(500_000)  # imports and plans make many objects and almost no garbage
    _claim_early(words)
    # If a dispatch ends before its run begins, this is the cause that pollers of its task folder are given.
    why = "the command line was not understood; see `tri dispatch --help`"
    try:
        from tri.cli.app import invoke

        code = invoke(words, on_usage_error=lambda: _claim_late(words))
        if code == 130:
            why = "it was interrupted"
        return code
    except (Refusal, BrokenPipeError) as error:
        why = str(error)
        raise
    except KeyboardInterrupt:
        why = "it was interrupted"
        raise
    except Exception as error:
        why = _explain(error)
        raise Breakdown(why) from None
    finally:
        if Claim.current:
            Claim.current.release(why)


class Breakdown(Refusal):
    """A failure of tri itself, of git or of the machine."""

    exit_code = 3


def _claim_early(words: list[str]) -> None:
    """Point `latest` at the new run before the slow imports, during which a poller would read the last run's signal."""
    if (path := dispatched_path(words)) and os.path.exists(path):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # like Ctrl-C, until the dispatcher takes over
        Claim.of(path)


def _claim_late(words: list[str]) -> None:
    """A mistyped flag can hide the PATH, whose last signal would then pass for this dispatch's."""
    if path := next((path for path in possible_paths(words) if os.path.isdir(logs_of(path))), None):
        with contextlib.suppress(Refusal):  # a live run has the folder, and its signal is true
            Claim.of(path)


def _explain(error: Exception) -> str:
    """A message for an unexpected error. The traceback of a bug goes to a log."""
    import traceback

    from tri.workspace.git import GitError, GitKilled

    if isinstance(error, PermissionError) and error.filename:
        return f"{error.filename}: {error.strerror}; give yourself access to it, and run the command again"
    if isinstance(error, OSError | GitError | GitKilled):
        return str(error)
    log = os.path.join(state_home(), "crash.log")
    with contextlib.suppress(OSError):
        os.makedirs(state_home(), exist_ok=True)
        with open(log, "a") as file:
            traceback.print_exception(error, file=file)
    return f"internal error ({type(error).__name__}: {error}); please report it with {log}"
