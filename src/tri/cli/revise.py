"""`tri revise`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from tri.cli import options as o
from tri.runs import layout
from tri.runs.claim import Claim


def revise(
    task: o.TaskId,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to change.")],
    folder: o.Dir = None,
    run_id: o.RunId = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Revise the work on this branch.")] = None,
    engine: Annotated[str | None, typer.Option(metavar="E", help="If the task names none.")] = None,
    allow_dirty: Annotated[bool, typer.Option("--allow-dirty", help="Start from HEAD despite local edits.")] = False,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_time: o.MaxTime = None,
    max_quota: o.MaxQuota = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Build on this Dask cluster.")] = None,
    detach: o.Detach = False,
    no_open: o.NoOpen = False,
    port: o.Port = None,
    as_json: o.Json = False,
) -> None:
    """Ask for a change to a task that has succeeded, as a further commit."""
    from tri.cli.foreground import Output, run_prepared
    from tri.errors import Refusal
    from tri.operations import revise as revising
    from tri.operations.options import Options

    path = folder or Path(os.path.relpath(os.path.dirname(layout.find_logs(None))))
    revision = revising.Revision(task, " ".join(text).encode(errors="replace").decode())
    if live := revising.live_run(layout.logs_of(path)):
        if any(flag is not None for flag in (branch, engine, cluster, max_tokens, max_cost, max_time, max_quota)):
            raise Refusal("the run is live, and keeps its own branch, engine and budgets; drop those flags, or wait")
        if confirmation := revising.send(live, revision):
            o.show(confirmation, as_json=as_json)
            return
    options = Options(
        path=path,
        resume=run_id,
        branch=branch,
        engine=engine,
        allow_dirty=allow_dirty,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_time=max_time,
        max_quota=max_quota,
        cluster=cluster,
        detach=detach,
    )
    revising.check(options, [revision])
    prepared = revising.prepare(Claim.of(path), options, [revision])
    raise typer.Exit(run_prepared(prepared, Output(as_json=as_json, detach=detach, no_open=no_open, port=port)))
