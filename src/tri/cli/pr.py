"""`tri pr`."""

from typing import Annotated

import typer

from tri.cli import options as o


def pr(
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Deliver to this branch first.")] = None,
    base: Annotated[
        str | None, typer.Option(metavar="NAME", help="Merge into this. Default: where the run started.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: the first commit's subject.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Open it as a draft.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the title and description.")] = False,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Push the delivered branch, and open or update its pull request."""
    from tri.operations import pr as proposing
    from tri.runtime.journal import read_state

    run = o.run_folder(folder, run_id)
    request = proposing.Request(branch=branch, base=base, title=title, draft=draft)
    if dry_run:
        title, body = proposing.preview(run, request)
        o.show(f"{title}\n\n{body}", {"title": title, "body": body}, as_json=as_json)
        return
    proposal = proposing.propose(run, request, o.tell)
    published = proposing.publish(proposal, run, read_state(run), request)
    proposing.remember(run, published.pull)
    data = {"ok": True, "outcome": published.outcome, "url": published.pull.url, "number": published.pull.number}
    o.show(str(published), data | {"branch": proposal.branch}, as_json=as_json)
