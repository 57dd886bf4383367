"""`tri dispatch`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from tri.cli import options as o
from tri.cli import stdin_plan
from tri.runs import layout
from tri.runs.claim import Claim


def dispatch(
    path: Annotated[Path | None, typer.Argument(metavar="PATH", help="A folder of specs, a plan, or -.")] = None,
    parallel: Annotated[bool, typer.Option("--parallel", help="Run several tasks at once: four by default.")] = False,
    concurrency: Annotated[
        int | None, typer.Option("-j", "--concurrency", metavar="N", min=1, help="Run N tasks at once.")
    ] = None,
    engine: Annotated[str | None, typer.Option(metavar="E", help="For tasks that name none.")] = None,
    approval_mode: Annotated[
        Literal["suggest", "auto-edit", "full-auto"] | None, typer.Option(help="Default: auto-edit.")
    ] = None,
    cwd: o.Cwd = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the graph, and write nothing.")] = False,
    as_json: o.Json = False,
    plan_format: o.Format = None,
    only: o.Only = None,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Run N items of each for_each spec.")] = None,
    resume: o.Resume = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Resume, and reopen every failure.")] = False,
    retry: Annotated[list[str] | None, typer.Option(metavar="ID,ID", help="Resume, and reopen these.")] = None,
    reload_settings: Annotated[bool, typer.Option("--reload-settings", help="Resume with today's tri.yaml.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Run everything afresh, whatever has landed.")] = False,
    in_place: Annotated[bool, typer.Option("--in-place", help="Work in the folder itself, with no commits.")] = False,
    allow_dirty: Annotated[bool, typer.Option("--allow-dirty", help="Start from HEAD despite local edits.")] = False,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_time: o.MaxTime = None,
    max_quota: o.MaxQuota = None,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failed task.")] = False,
    review: Annotated[bool, typer.Option("--review", help="Have every agent's work reviewed.")] = False,
    detach: o.Detach = False,
    no_open: o.NoOpen = False,
    port: o.Port = None,
    gate: Annotated[Literal["each", "end", "off"] | None, typer.Option(help="When the gate runs.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Deliver to this branch.")] = None,
    pull_request: Annotated[bool, typer.Option("--pr", help="Then push it, and open a pull request.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit report at the end.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Build on this Dask cluster.")] = None,
    status: Annotated[str | None, typer.Option(metavar="[RUN-ID]", help="The same as `tri status`.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="The same as `tri list`.")] = False,
    clean: Annotated[int | None, typer.Option(metavar="[N]", min=0, help="The same as `tri clean`.")] = None,
) -> None:
    """Run a folder of task specs, or a plan, and land the work that passes its checks."""
    if status or listing or clean is not None:
        from tri.cli import housekeeping, inspect

        if clean is not None:
            if dry_run:
                raise typer.BadParameter("it has no dry run; `tri list` shows the runs", param_hint="--clean")
            housekeeping.clean(clean, path, force, as_json)
        elif listing:
            housekeeping.list_(path, as_json)
        else:
            inspect.status(None, path, status, as_json)
        return

    if resume == "":
        raise typer.BadParameter("the run's id is empty", param_hint="--resume")
    if sample and (resume or retry or retry_failed or reload_settings):
        raise typer.BadParameter("it starts a new run, and a resume keeps that run's tasks", param_hint="--sample")
    if path is None and not (resume or retry or retry_failed or reload_settings):
        raise typer.BadParameter("name a folder of task specs, as in `tri dispatch ./tasks`", param_hint="PATH")
    if path is None:  # resume the task folder that was last run from here
        path = Path(os.path.relpath(os.path.dirname(layout.find_logs(None))))
    if str(path) == "-" and not dry_run:
        path = stdin_plan.keep()
    claim = None if dry_run else Claim.of(path)

    from tri.operations.options import Options

    options = Options(
        path=path,
        cwd=cwd,
        format=plan_format,
        only=o.split_ids(only),
        sample=sample,
        parallel=parallel,
        concurrency=concurrency,
        engine=engine,
        approval_mode=approval_mode,
        gate=gate,
        branch=branch,
        in_place=in_place,
        allow_dirty=allow_dirty,
        force=force,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_time=max_time,
        max_quota=max_quota,
        fail_fast=fail_fast,
        review=review,
        cluster=cluster,
        pull_request=pull_request,
        detach=detach,
        resume=resume,
        retry=o.split_ids(retry),
        retry_failed=retry_failed,
        reload_settings=reload_settings,
    )
    if claim is None:
        from dataclasses import replace
        from tempfile import TemporaryDirectory

        from tri.operations.preview import preview
        from tri.views.outline import outline, outline_data

        if str(path) == "-":
            with TemporaryDirectory() as scratch:
                previewed = preview(replace(options, path=stdin_plan.save_in(Path(scratch))))
        else:
            previewed = preview(options)
        if as_json:
            o.show("", outline_data(*previewed), as_json=True)
        else:
            o.show(outline(*previewed))
        return

    from tri.cli.foreground import Output, run_prepared
    from tri.operations.report import reserve_junit

    if junit:
        reserve_junit(junit)
    output = Output(as_json=as_json, detach=detach, no_open=no_open, port=port, junit=junit)
    if options.resumes:
        from tri.operations.resume import prepare as prepare_resume

        raise typer.Exit(run_prepared(prepare_resume(claim, options), output))

    from tri.operations.start import prepare

    raise typer.Exit(run_prepared(prepare(claim, options), output))
