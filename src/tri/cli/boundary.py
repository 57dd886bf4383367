"""Around every command: the early claim of a dispatch, and what becomes of an error."""

import contextlib
import gc
import os
import sys

from tri.errors import Refusal
from tri.runs.claim import Claim

_NO_RUN = ("--dry-run", "--status", "--list", "--clean", "--help", "-h")


def run_command(words: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # imports and plans make many objects and almost no garbage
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
    is_dispatch = words[:1] == ["dispatch"] and len(words) > 1 and os.path.exists(words[1])
    if is_dispatch and not any(word.partition("=")[0] in _NO_RUN for word in words):
        Claim.of(words[1])


def _explain(error: Exception) -> str:
    import traceback

    from tri.runs.layout import state_home
    from tri.workspace.git import GitError

    if isinstance(error, OSError | GitError):
        return str(error)
    log = os.path.join(state_home(), "crash.log")
    with contextlib.suppress(OSError):
        os.makedirs(state_home(), exist_ok=True)
        with open(log, "a") as file:
            traceback.print_exception(error, file=file)
    return f"internal error ({type(error).__name__}: {error}); please report it with {log}"
