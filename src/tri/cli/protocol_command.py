"""What the protocols' commands share: their common flags, and the way from a command line to a printed report."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tri.cli import options as o
from tri.errors import Refusal
from tri.runs.claim import Claim

LONGEST_TEXT = 64 * 1024


def protocol_command(own: Callable[..., None]) -> Callable[..., None]:
    """Make a typer command of a function that only declares its own parameters. Those of `_run` follow them."""

    def command(**typed: Any) -> None:
        raise typer.Exit(_run(own.__name__, typed, **{it.name: typed[it.name] for it in common}))

    common = [it for it in inspect.signature(_run).parameters.values() if it.kind is it.KEYWORD_ONLY]
    parameters = [*inspect.signature(own).parameters.values(), *common]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = own.__doc__
    return command


def _run(
    name: str,
    typed: dict[str, Any],  # every parameter of the command
    *,
    engine: Annotated[
        list[str] | None, typer.Option(metavar="E[:MODEL],...", help="The members. Default: tri.yaml, else all.")
    ] = None,
    context: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A file or folder to show them.")] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="D", parser=o.duration, help="For each answer. Default: 20m.")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option("-j", "--concurrency", metavar="N", min=1, help="Agents at once. Default: 4.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="FOLDER", help="Where runs are kept. Default: here.")
    ] = None,
    cwd: o.Cwd = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the roles, and the most calls.")] = False,
    as_json: o.Json = False,
    resume: o.Resume = None,
    feedback: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Resume, and tell every later role this; `-` reads it.")
    ] = None,
    retry_failed: o.RetryFailed = False,
    retry: o.Retry = None,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_time: o.MaxTime = None,
    max_quota: o.MaxQuota = None,
    detach: o.Detach = False,
    no_open: o.NoOpen = False,
    port: o.Port = None,
) -> int:
    if feedback is not None and not (feedback := _text(feedback)):
        raise Refusal("--feedback is empty; say what the members should know, or drop it")
    if timeout == 0:
        raise Refusal("--timeout 0 leaves no time to answer; give one like 20m")
    resumes = bool(resume or retry or retry_failed or feedback)
    if dry_run and resumes:
        raise Refusal("--dry-run shows a new run; `tri status` shows how far the last one came")
    folder = _runs_folder(name, typed, resumes)
    claim = None if dry_run else Claim.of(folder)

    from tri.cli import protocol_output
    from tri.cli.foreground import Output, run_prepared
    from tri.operations.report import reserve_junit
    from tri.protocols import launch

    options = o.run_options(typed, path=folder, engine=None)
    typed |= {"subject": _text(typed["subject"] or ""), "engine": o.split_ids(engine), "feedback": feedback}
    if claim is None:
        return protocol_output.show_roles(launch.new_protocol(name, typed, options), as_json=as_json)
    if junit := typed.get("junit"):
        reserve_junit(junit)
    begin = launch.carry_on if resumes else launch.start
    driver = begin(name, typed, options, claim)
    if isinstance(driver, Path):  # An earlier run answered this question.
        return protocol_output.show_stored(driver, as_json=as_json)
    output = Output(as_json=as_json, detach=detach, no_open=no_open, port=port, junit=junit, prints_ending=False)
    code = run_prepared(driver.prepared, output, driver.program)
    protocol_output.show_ending(driver.run, as_json=as_json)
    return code


def _runs_folder(name: str, typed: dict[str, Any], resumes: bool) -> Path:
    """Where the run is kept. A plan that is dispatched is kept in its task folder, as any dispatch is."""
    folder, task_folder = typed["folder"] or Path(), Path(typed.get("out") or "tasks")
    if resumes and name == "plan" and not typed["folder"]:
        from tri.protocols.launch import find_run

        places = [folder, task_folder]
        with contextlib.suppress(Refusal):  # No run has been started from here.
            places.append(o.last_task_folder())
        found = {run[0]: place for place in places if (run := find_run(name, typed["resume"], place))}
        folder = found[max(found)] if found else folder
    elif typed.get("dispatch") and not resumes:
        if typed["folder"] and folder.resolve() != task_folder.resolve():
            raise Refusal("--dispatch keeps its run in the task folder; drop --dir, or name that folder with --out")
        folder = task_folder
    if not (typed["dry_run"] or resumes):
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True)
    if not (typed["dry_run"] or folder.is_dir()):
        raise Refusal(f"{folder}: not a folder; name one to keep the runs in")
    return folder


def _text(typed: str) -> str:
    """`-` stands for standard input."""
    data = sys.stdin.buffer.read(LONGEST_TEXT + 1) if typed == "-" else os.fsencode(typed)
    if len(data) > LONGEST_TEXT:
        raise Refusal("the text is over the limit of 64 KB; put the bulk in a file, and name that with --context")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise Refusal("the text is not UTF-8; save it as UTF-8") from None
