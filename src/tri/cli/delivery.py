"""The commands that take a run's work further: revising, applying, proposing and undoing it."""

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tri.cli import options as o
from tri.errors import Refusal
from tri.runs import layout
from tri.runs.claim import Claim


def revise(
    task: o.TaskId,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to change.")],
    folder: o.Dir = None,
    run_id: o.RunId = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Revise the work on this branch.")] = None,
    engine: o.Engine = None,
    allow_dirty: o.AllowDirty = False,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_time: o.MaxTime = None,
    max_quota: o.MaxQuota = None,
    cluster: o.Cluster = None,
    detach: o.Detach = False,
    no_open: o.NoOpen = False,
    port: o.Port = None,
    as_json: o.Json = False,
) -> None:
    """Ask for a change to a task that has succeeded, as a further commit."""
    from tri.cli.foreground import Output, run_prepared
    from tri.operations import revise as revising

    path = folder or o.last_task_folder()
    revision = revising.Revision(task, " ".join(text).encode(errors="replace").decode())
    if live := revising.live_run(layout.logs_of(path)):
        if any(flag is not None for flag in (branch, engine, cluster, max_tokens, max_cost, max_time, max_quota)):
            raise Refusal("the run is live, and keeps its own branch, engine and budgets; drop those flags, or wait")
        if confirmation := revising.send(live, revision):
            o.show(confirmation, as_json=as_json)
            return
    options = o.run_options(locals(), resume=run_id)
    revising.check(options, [revision])
    prepared = revising.prepare(Claim.of(path), options, [revision])
    raise typer.Exit(run_prepared(prepared, Output(as_json=as_json, detach=detach, no_open=no_open, port=port)))


def apply(
    branch: o.Branch = None,
    no_gate: Annotated[bool, typer.Option("--no-gate", help="Apply even what has not passed the gate.")] = False,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Bring the work that waits on a run's branch to yours."""
    from tri.operations.apply import apply as apply_run

    o.show(apply_run(o.run_folder(folder, run_id), branch, gated=not no_gate), as_json=as_json)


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
    cluster: o.Cluster = None,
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

        # Local edits do no harm, as the forge's checks and reviewers see only what is committed.
        options = o.run_options(locals(), path=Path(os.path.relpath(run.parents[1])), branch=None, allow_dirty=True)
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


def undo(
    task: Annotated[str | None, typer.Argument(metavar="[ID]", help="One task. Default: the whole run.")] = None,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Revert a run, or a task and its dependants, with new commits."""
    from tri.operations.undo import undo as undo_run

    o.show(undo_run(o.run_folder(folder, run_id), task), as_json=as_json)
