"""Running a prepared run from the command line: its notices, its live display, and its last words."""

import contextlib
import os
import sys
import time
from pathlib import Path

from tri.cli.display import display_for
from tri.cli.options import has_desktop, show, tell
from tri.errors import Refusal
from tri.frozen import Frozen
from tri.operations import execute
from tri.operations.options import is_ci
from tri.operations.report import report_to_ci
from tri.operations.start import Prepared
from tri.runtime.dispatcher import Dispatcher, Program
from tri.views.digest import digest
from tri.views.signal import signal
from tri.views.summary import summary


class Output(Frozen):
    """The flags that shape what the user sees, and not what the run does."""

    as_json: bool = False
    detach: bool = False
    no_open: bool = False
    port: int | None = None
    junit: Path | None = None
    prints_ending: bool = True


def run_prepared(prepared: Prepared, output: Output, program: Program | None = None) -> int:
    """Run to the end, and return the exit code. With `detach`, only the background process returns."""
    run, state = prepared.run, prepared.run.state
    with contextlib.suppress(OSError):  # a closed pipe or terminal must not stop the run
        for notice in (*prepared.notices, *_start_dashboard(prepared, output)):
            tell(run.host.secrets.redact(notice))
    if output.detach and not execute.detach(prepared):
        with contextlib.suppress(OSError):
            show(state.run_id, {"runId": state.run_id, "dir": str(run.folder)}, as_json=output.as_json)
            sys.stdout.flush()
        os._exit(0)  # a normal exit would release the task folder, which the background process now holds
    report_warnings: list[str] = []

    def attach(dispatcher: Dispatcher) -> None:
        display.attach(dispatcher)
        if state.config.pull_request:
            from tri.operations.pr import propose_completed

            dispatcher.on_end.append(lambda: propose_completed(run))
        dispatcher.on_end.append(lambda: report_warnings.extend(report_to_ci(run, output.junit)))

    stdout_is_for_result = output.as_json or not output.prints_ending
    with display_for(sys.stderr if stdout_is_for_result else sys.stdout) as display:
        execute.execute(prepared, program, attach)
        prepared.claim.release()
    now = time.time()
    with contextlib.suppress(OSError):
        for warning in report_warnings:
            tell(warning)
        if output.prints_ending:
            sys.stdout.write(summary(state, now) if output.as_json else f"{signal(state, now)}\n{digest(state, now)}")
            sys.stdout.flush()
    return execute.exit_code(state)


def _start_dashboard(prepared: Prepared, output: Output) -> list[str]:
    """Start the dashboard if it is wanted, and return what to tell the user about it."""
    open_browser = has_desktop() and not (output.no_open or is_ci())
    if not open_browser and output.port is None:
        return []
    from tri.dashboard.launch import start

    try:
        return [f"dashboard: {start(prepared.run.folder, port=output.port, open_browser=open_browser)}"]
    except Refusal as refusal:
        return [f"warning: no dashboard: {refusal}"]
