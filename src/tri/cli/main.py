"""Around every command: the early claim of a dispatch, and what becomes of an error."""

import contextlib
import gc
import os
import signal
import sys

from tri.cli.argv import dispatched_path
from tri.errors import Refusal
from tri.runs.claim import Claim


def run_command(words: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(500_000)  # imports and plans make many objects and almost no garbage
    _claim_early(words)
    why = "the command line was not understood; see `tri dispatch --help`"
    try:
        from tri.cli.app import invoke

        code = invoke(words)
        why = "it was interrupted" if code == 130 else why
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
    exit_code = 3


def _claim_early(words: list[str]) -> None:
    """Imports take long enough for a poller to read the last batch's signal, so `latest` moves before them."""
    if (path := dispatched_path(words)) and os.path.exists(path):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the dispatcher listens, as for Ctrl-C
        Claim.of(path)


def _explain(error: Exception) -> str:
    import traceback

    from tri.runs.layout import state_home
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
