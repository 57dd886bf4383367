"""The commands that only look at a run."""

import os
import sys
from collections import deque
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from tri.cli import options as o
from tri.cli import polling

FIRST_VISIT_TIMEOUT = 300  # seconds that a dashboard waits for the user to copy its address into a browser
_OTHER_RUNS = "`tri list` names the other runs, and --run picks one"


def status(
    task: Annotated[str | None, typer.Argument(metavar="[ID|FOLDER]", help="A task, or a task folder.")] = None,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Show a run, or why one task is where it is."""
    if task and not folder and polling.names_a_folder(task):
        folder, task = Path(task), None
    if not task:
        raise typer.Exit(polling.status(os.fspath(folder) if folder else None, run_id, as_json=as_json))
    from tri.operations import status

    o.show(*status.explain(o.run_folder(folder, run_id), task), as_json=as_json)


def wait(
    path: Annotated[Path | None, typer.Argument(metavar="[FOLDER]", help="The task folder.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="D", parser=o.duration, help="Exit 5 after this.")] = None,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Block until the run ends or needs a decision, then say which."""
    place = path or folder
    raise typer.Exit(polling.wait(os.fspath(place) if place else None, run_id, timeout, as_json=as_json))


def logs(
    task: Annotated[str, typer.Argument(metavar="ID", help="The task; or `gate`, for the gate's last run.")],
    follow: Annotated[
        bool, typer.Option("-f", "--follow", help="Go on until the task ends. Not for the gate.")
    ] = False,
    last: Annotated[int, typer.Option("-n", "--lines", metavar="N", min=0, help="The last N; 0 is all.")] = 40,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Show what a task's builder and checks said."""
    from tri.operations.logs import log_lines

    run = o.run_folder(folder, run_id)
    lines = log_lines(run, task, follow=follow)
    written_so_far = takewhile(lambda line: line is not None, lines)  # None comes before the lines that -f waits for
    numbered = deque(enumerate(written_so_far), maxlen=last or None)
    left_out = numbered[0][0] if numbered else 0
    shown = [str(line) for _, line in numbered]
    if left_out and not as_json:
        o.tell(f"({left_out} earlier lines; -n 0 shows all)")
    if not (shown or follow or as_json):
        o.tell(f"(run {run.name} has no log of {task}; {_OTHER_RUNS})")
    o.show("\n".join(shown), {"id": task, "leftOut": left_out, "lines": shown}, as_json=as_json)
    sys.stdout.flush()
    for line in lines:
        o.show(line or "", {"id": task, "lines": [line]}, as_json=as_json)
        sys.stdout.flush()


def diff(
    task: Annotated[str | None, typer.Argument(metavar="[ID]", help="One task. Default: the whole run.")] = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only the files, and how much each changed.")] = False,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Show what a run, or one task, has changed."""
    from tri.operations.diff import diff
    from tri.runtime.journal import read_state

    run = o.run_folder(folder, run_id)
    patch = os.fsencode(diff(read_state(run), task, stat=stat))
    if not (patch or as_json):
        o.tell(f"(run {run.name} has no change by {task or 'any task'}; {_OTHER_RUNS})")
    if as_json or sys.stdout.isatty():
        text = patch.decode(errors="replace")
        o.show(text, {"id": task, "diff": text}, as_json=as_json)
    else:
        sys.stdout.buffer.write(patch)  # byte for byte, for `git apply`


def report(
    everything: Annotated[bool, typer.Option("--all", help="List every task, not only the most urgent.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the dashboard as one file.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Print a run's report as Markdown, failures first."""
    from tri.operations.report import Reports

    run = o.run_folder(folder, run_id)
    if html:
        from tri.dashboard.export import write_html

        write_html(run, html)
    if junit:
        Reports.of(run).write_junit(junit)
    files = [str(file) for file in (html, junit) if file]
    if files:
        o.show(f"wrote {' and '.join(files)}", {"files": files}, as_json=as_json)
    elif as_json:
        o.show("", Reports.of(run).data(everything=everything), as_json=True)
    else:
        o.show(Reports.of(run).markdown(everything=everything))


def dashboard(
    path: Annotated[Path | None, typer.Argument(metavar="[FOLDER]", help="The task folder.")] = None,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    port: o.Port = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the address.")] = False,
    as_json: o.Json = False,
) -> None:
    """Show a run, live or past, in the browser.

    The server closes once the run is over and nobody is watching.
    """
    from tri.dashboard import launch

    run = o.run_folder(path or folder, run_id)
    address = launch.start(run, port=port, open_browser=o.has_desktop() and not no_open, patience=FIRST_VISIT_TIMEOUT)
    o.show(address, {"runId": run.name, "url": address}, as_json=as_json)
