"""`tri dispatch`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tri.cli import options as o
from tri.errors import Refusal
from tri.runs import layout
from tri.runs.claim import Claim

STDIN_FOLDER = Path(".tri-stdin")  # a plan from stdin is kept as a file, since a resume reads the plan again


def dispatch(
    plan: Annotated[str | None, typer.Argument(metavar="PATH", help="A folder of specs, a plan file, or -.")] = None,
    parallel: Annotated[bool, typer.Option("--parallel", help="Run several tasks at once: four by default.")] = False,
    concurrency: Annotated[
        int | None, typer.Option("-j", "--concurrency", metavar="N", min=1, help="Run N tasks at once.")
    ] = None,
    engine: o.Engine = None,
    approval_mode: o.ApprovalMode = None,
    cwd: o.Cwd = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the graph, and write nothing.")] = False,
    as_json: o.Json = False,
    format: o.Format = None,
    only: o.Only = None,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Run N items of each for_each spec.")] = None,
    resume: o.Resume = None,
    retry_failed: o.RetryFailed = False,
    retry: o.Retry = None,
    reload_settings: Annotated[bool, typer.Option("--reload-settings", help="Resume with today's tri.yaml.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Run everything afresh, whatever has landed.")] = False,
    in_place: Annotated[bool, typer.Option("--in-place", help="Work in the folder itself, with no commits.")] = False,
    allow_dirty: o.AllowDirty = False,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_time: o.MaxTime = None,
    max_quota: o.MaxQuota = None,
    fail_fast: o.FailFast = False,
    review: o.Review = False,
    detach: o.Detach = False,
    no_open: o.NoOpen = False,
    port: o.Port = None,
    gate: o.Gate = None,
    branch: o.Branch = None,
    pull_request: o.PullRequest = False,
    junit: o.Junit = None,
    cluster: o.Cluster = None,
    status: Annotated[str | None, typer.Option(metavar="[RUN-ID]", help="The same as `tri status`.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="The same as `tri list`.")] = False,
    clean: Annotated[int | None, typer.Option(metavar="[N]", min=0, help="The same as `tri clean`.")] = None,
) -> None:
    """Run a folder of task specs, or a plan, and land the work that passes its checks."""
    flags = dict(locals())
    if plan == "" or resume == "":  # as from an unset variable
        raise typer.BadParameter("it is empty", param_hint="PATH" if plan == "" else "--resume")
    path = Path(plan) if plan else None
    if status or listing or clean is not None:
        from tri.cli import housekeeping, inspect

        if clean is not None and dry_run:
            raise typer.BadParameter("it has no dry run; `tri list` shows the runs", param_hint="--clean")
        if clean is not None:
            return housekeeping.clean(clean, path, force, as_json)
        return housekeeping.list_(path, as_json) if listing else inspect.status(None, path, status, as_json)

    resumes = resume or retry or retry_failed or reload_settings
    if sample and resumes:
        raise typer.BadParameter("it starts a new run, and a resume keeps that run's tasks", param_hint="--sample")
    if not (path or resumes):
        raise typer.BadParameter("name a folder of task specs, as in `tri dispatch ./tasks`", param_hint="PATH")
    path = path or o.last_task_folder()
    if dry_run:
        return _preview(path, flags)
    if plan == "-":
        STDIN_FOLDER.mkdir(mode=0o700, exist_ok=True)
        layout.hide_from_git(STDIN_FOLDER)
        Claim.of(STDIN_FOLDER)  # first, so that a live run's plan is never replaced
        path = _save_stdin(STDIN_FOLDER)
    claim = Claim.of(path)

    from tri.cli.foreground import Output, run_prepared
    from tri.operations.report import reserve_junit
    from tri.operations.start import prepare

    options = o.run_options(flags, path=path)
    if junit:
        reserve_junit(junit)
    if resumes:
        from tri.operations.resume import prepare as prepare_resume

        prepared = prepare_resume(claim, options)
    else:
        prepared = prepare(claim, options)
    output = Output(as_json=as_json, detach=detach, no_open=no_open, port=port, junit=junit)
    raise typer.Exit(run_prepared(prepared, output))


def _preview(path: Path, flags: dict[str, Any]) -> None:
    from tempfile import TemporaryDirectory

    from tri.operations.preview import preview
    from tri.views.outline import outline, outline_data

    with TemporaryDirectory() as scratch:
        previewed = preview(o.run_options(flags, path=_save_stdin(Path(scratch)) if flags["plan"] == "-" else path))
    if flags["as_json"]:
        o.show("", outline_data(*previewed), as_json=True)
    else:
        o.show(outline(*previewed))


def _save_stdin(folder: Path) -> Path:
    from tri.specs.limits import PLAN_BYTES

    text = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(PLAN_BYTES + 1)  # one over, to be refused as too large
    if not text.strip():
        raise Refusal("stdin holds no plan; try `gh issue list --json number,title,body | tri dispatch -`")
    file = folder / "plan.json"
    file.write_bytes(text)
    return file
