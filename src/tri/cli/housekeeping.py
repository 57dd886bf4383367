"""The commands for setting up and tidying, and those that let an agent drive tri."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from tri.cli import options as o
from tri.cli.argv import KEEP_DEFAULT
from tri.errors import Refusal
from tri.runs import layout, poll
from tri.units import plural


def list_(folder: o.Dir = None, as_json: o.Json = False) -> None:
    """List a task folder's runs, newest first."""
    logs = layout.find_logs(folder)
    runs = {run_id: poll.signal_of(os.path.join(logs, run_id)) for run_id in reversed(layout.run_ids(logs))}
    data = {"runs": [{"runId": run_id, "signal": signal} for run_id, signal in runs.items()]}
    rows = [f"{run_id}  {signal}" for run_id, signal in runs.items()]
    o.show("\n".join(rows) or "no runs", data, as_json=as_json)


def clean(
    keep: Annotated[int, typer.Argument(metavar="[N]", min=0, help="How many runs to keep.")] = int(KEEP_DEFAULT),
    folder: o.Dir = None,
    force: Annotated[bool, typer.Option("--force", help="Also those with unapplied or unfinished work.")] = False,
    as_json: o.Json = False,
) -> None:
    """Remove all but the newest runs, with their refs, and the idle slots."""
    from tri.operations.clean import clean as clean_runs

    o.show("\n".join(clean_runs(layout.find_logs(folder), keep, force=force)), as_json=as_json)


def init(cwd: o.Cwd = None, as_json: o.Json = False) -> None:
    """Write a tri.yaml from the project's manifests and lock files."""
    from tri.operations import init as operation
    from tri.operations import preflight

    file, text = operation.init(preflight.working_folder(cwd), o.tell)
    o.show(f"{text}\nwrote {file}; `tri doctor --gate` tries it", {"file": file, "text": text}, as_json=as_json)


def doctor(
    folder: Annotated[Path | None, typer.Option("--dir", metavar="FOLDER", help="Default: tasks.")] = None,
    cwd: o.Cwd = None,
    live: Annotated[bool, typer.Option("--live", help="Spend one tiny conversation to prove each engine.")] = False,
    gate: Annotated[bool, typer.Option("--gate", help="Run the setup and the gate in a slot, on HEAD.")] = False,
    as_json: o.Json = False,
) -> None:
    """Check git, the repository, the settings and each engine."""
    from tri.operations import doctor as operation
    from tri.operations import preflight

    place = preflight.working_folder(cwd)
    findings = list(operation.doctor(place, folder or place / "tasks", live=live, gate=gate))
    rows, width = [], max(10, *(len(finding.name) for finding in findings))
    for finding in findings:
        mark = "ok" if finding.ok else "FAIL" if finding.needed else "--"
        rows.append(f"{mark:4} {finding.name:{width}} {finding.detail}")
    healthy = all(finding.ok or not finding.needed for finding in findings)
    o.show("\n".join(rows), {"ok": healthy, "checks": findings}, as_json=as_json)
    raise typer.Exit(0 if healthy else 2)


def import_(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="Another tool's plan.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the specs go.")],
    plan_format: o.Format = None,
    only: o.Only = None,
    as_json: o.Json = False,
) -> None:
    """Write another tool's plan as native specs."""
    from tri.specs.export import import_plan
    from tri.specs.load import load_plan

    plan = load_plan(path, format=plan_format, only=o.split_ids(only))
    files = import_plan(plan, out)
    text = "\n".join([*plan.notes, f"wrote {plural(len(files), 'spec')} to {out}, from the {plan.format} plan"])
    o.show(text, {"format": plan.format, "files": files, "notes": plan.notes}, as_json=as_json)


def schema(
    which: Annotated[Literal["task", "settings"] | None, typer.Argument(help="Default: both, by name.")] = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Print the JSON Schema of a task, or of tri.yaml, for editors."""
    import json

    from tri.specs.schema import settings_schema, task_schema

    schemas = {"task": task_schema(), "settings": settings_schema()}
    print(json.dumps(schemas[which] if which else schemas, indent=2))


skill = typer.Typer(help="Teach your coding agent to drive tri.", no_args_is_help=True, rich_markup_mode=None)


@skill.command()
def install(
    user: Annotated[bool, typer.Option("--user", help="For all your projects, not only this one.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that you have edited.")] = False,
    cwd: o.Cwd = None,
    as_json: o.Json = False,
) -> None:
    """Put tri's skill where each built-in engine looks for one."""
    from tri.operations.preflight import working_folder
    from tri.skill import installing

    folders = installing.user_folders() if user else installing.project_folders(working_folder(cwd))
    outcomes = installing.install(folders, force=force)
    data = {"skills": [{"folder": folder, "outcome": outcome} for folder, outcome in outcomes.items()]}
    o.show("\n".join(f"{outcome} {folder}" for folder, outcome in outcomes.items()), data, as_json=as_json)


def mcp(cwd: o.Cwd = None) -> None:
    """Serve tri's commands over the Model Context Protocol, on stdio."""
    from tri.cli.app import command_named
    from tri.operations.preflight import working_folder

    os.chdir(working_folder(cwd))
    try:
        from tri.mcp.server import serve
    except ModuleNotFoundError as missing:
        if (missing.name or "").partition(".")[0] != "mcp":
            raise
        raise Refusal(
            "`tri mcp` needs the MCP SDK; add tri's `mcp` extra, as by `pipx install --force '.[mcp]'` in its source"
        ) from None
    serve(command_named)
