"""`tri dashboard`."""

from pathlib import Path
from typing import Annotated

import typer

from tri.cli import options as o
from tri.dashboard import launch

FIRST_VISIT_TIMEOUT = 300  # seconds that the server waits for the user to copy its address into a browser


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
    run = o.run_folder(path or folder, run_id)
    address = launch.start(run, port=port, open_browser=o.has_desktop() and not no_open, patience=FIRST_VISIT_TIMEOUT)
    o.show(address, {"runId": run.name, "url": address}, as_json=as_json)
