"""A prepared run, seen through in the foreground or the background."""

import contextlib
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tri.cli.display import display_for
from tri.cli.options import has_desktop, show, tell
from tri.operations import execute
from tri.operations.options import is_ci
from tri.operations.report import report_to_ci
from tri.operations.start import Prepared
from tri.runtime.dispatcher import Dispatcher, Program
from tri.views.digest import digest
from tri.views.signal import signal
from tri.views.summary import summary


@dataclass(frozen=True, kw_only=True)
class Front:
    """The flags that shape what the user sees, and not what the run does."""

    as_json: bool = False
    detach: bool = False
    no_open: bool = False
    port: int | None = None
    junit: Path | None = None
    prints_ending: bool = True


def see_through(prepared: Prepared, front: Front, program: Program | None = None) -> int:
    """Returns the exit code. With `detach`, only the background process returns."""
    run, state = prepared.run, prepared.run.state
    with contextlib.suppress(OSError):  # a closed pipe or terminal must not cost the run
        for notice in (*prepared.notices, *_start_dashboard(prepared, front)):
            tell(run.host.secrets.redact(notice))
    if front.detach and not execute.detach(prepared):
        with contextlib.suppress(OSError):
            show(state.run_id, {"runId": state.run_id, "dir": str(run.folder)}, as_json=front.as_json)
            sys.stdout.flush()
        os._exit(0)  # the claim is the other process's now
    unwritten: list[str] = []

    def attach(dispatcher: Dispatcher) -> None:
        display.attach(dispatcher)
        dispatcher.on_end.append(lambda: unwritten.extend(report_to_ci(run, front.junit)))

    with display_for(sys.stderr if front.as_json or not front.prints_ending else sys.stdout) as display:
        execute.execute(prepared, program, attach)
        prepared.claim.release()
    now = time.time()
    with contextlib.suppress(OSError):
        for warning in unwritten:
            tell(warning)
        if front.prints_ending:
            sys.stdout.write(summary(state, now) if front.as_json else f"{signal(state, now)}\n{digest(state, now)}")
            sys.stdout.flush()
    return execute.exit_code(state)


def _start_dashboard(prepared: Prepared, front: Front) -> list[str]:
    opens = has_desktop() and not (front.no_open or is_ci())
    if not opens and front.port is None:
        return []
    from tri.dashboard.launch import start
    from tri.errors import Refusal

    try:
        return [f"dashboard: {start(prepared.run.folder, port=front.port, open_browser=opens)}"]
    except Refusal as refusal:
        return [f"warning: no dashboard: {refusal}"]
