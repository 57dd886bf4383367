"""`tri pr`."""

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tri.cli import options as o
from tri.errors import Refusal


def pr(
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Deliver to this branch first.")] = None,
    base: Annotated[
        str | None, typer.Option(metavar="NAME", help="Merge into this. Default: where the run started.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: the first commit's subject.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Open it as a draft.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the title and description.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Then answer its red checks and review comments.")] = False,
    rounds: Annotated[int, typer.Option(metavar="N", min=0, help="With --follow: the most rounds of revisions.")] = 3,
    timeout: Annotated[
        float | None, typer.Option(metavar="D", parser=o.duration, help="For each wait for the checks. Default: 2h.")
    ] = None,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_time: o.MaxTime = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Revise on this Dask cluster.")] = None,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Push the delivered branch, and open or update its pull request."""
    from tri.operations import pr as proposing
    from tri.runtime.journal import read_state

    run = o.run_folder(folder, run_id)
    request = proposing.Request(branch=branch, base=base, title=title, draft=draft)
    if follow and dry_run:
        raise Refusal("--dry-run only prints the description, so it cannot --follow; choose one")
    if follow:
        from tri.cli.foreground import Output, run_prepared
        from tri.operations.follow import Follower
        from tri.operations.options import Options

        options = Options(
            path=Path(os.path.relpath(run.parents[1])),
            allow_dirty=True,  # the forge's checks and reviewers see only what is committed
            max_tokens=max_tokens,
            max_cost=max_cost,
            max_time=max_time,
            cluster=cluster,
        )
        execute = partial(run_prepared, output=Output(no_open=True, prints_ending=False))
        result = Follower(options, rounds, 7200 if timeout is None else timeout, execute, o.tell).follow(run, request)
        o.show(result.message, {"ok": result.exit_code == 0, **asdict(result)}, as_json=as_json)
        raise typer.Exit(result.exit_code)
    if dry_run:
        title, body = proposing.preview(run, request)
        o.show(f"{title}\n\n{body}", {"title": title, "body": body}, as_json=as_json)
        return
    proposal = proposing.propose(run, request, o.tell)
    published = proposing.publish(proposal, run, read_state(run), request)
    proposing.remember(run, published.pull)
    data = {"ok": True, "outcome": published.outcome, "url": published.pull.url, "number": published.pull.number}
    o.show(str(published), data | {"branch": proposal.branch}, as_json=as_json)
