"""`tri report`."""

from pathlib import Path
from typing import Annotated

import typer

from tri.cli import options as o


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
