"""What the protocols' commands share: their common flags, and the way from a command line to a printed report."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from tri.cli import options as o
from tri.errors import Refusal
from tri.runs import layout
from tri.runs.claim import Claim

LONGEST_TEXT = 64 * 1024
# Flags of some protocols that shape the run, and not the question. Each is a field of `Options`.
_RUN_OPTIONS = (
    "force",
    "approval_mode",
    "branch",
    "allow_dirty",
    "gate",
    "fail_fast",
    "pull_request",
    "review",
    "cluster",
    "parallel",
)


@dataclass(frozen=True)
class Flags:
    """The flags that every protocol takes."""

    engine: Annotated[
        list[str] | None, typer.Option(metavar="E[:MODEL],...", help="The members. Default: tri.yaml, else all.")
    ] = None
    context: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A file or folder to show them.")] = None
    timeout: Annotated[
        float | None, typer.Option(metavar="D", parser=o.duration, help="For each answer. Default: 20m.")
    ] = None
    concurrency: Annotated[
        int | None, typer.Option("-j", "--concurrency", metavar="N", min=1, help="Agents at once. Default: 4.")
    ] = None
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="FOLDER", help="Where runs are kept. Default: here.")
    ] = None
    cwd: o.Cwd = None
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the roles, and the most calls.")] = False
    as_json: o.Json = False
    resume: o.Resume = None
    feedback: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Resume, and tell every later role this; `-` reads it.")
    ] = None
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Resume, and reopen every failure.")] = False
    retry: Annotated[list[str] | None, typer.Option(metavar="ID,ID", help="Resume, and reopen these.")] = None
    max_tokens: o.MaxTokens = None
    max_cost: o.MaxCost = None
    max_time: o.MaxTime = None
    max_quota: o.MaxQuota = None
    detach: o.Detach = False
    no_open: o.NoOpen = False
    port: o.Port = None


def subject(metavar: str) -> Any:
    return typer.Argument(metavar=metavar, help="In any language; `-` reads it from standard input.")


def protocol_command(own: Callable[..., dict[str, Any]]) -> Callable[..., None]:
    """Make a typer command that takes the parameters of `own`, followed by those of `Flags`."""
    common = inspect.signature(Flags).parameters

    def command(**given: Any) -> None:
        flags = Flags(**{name: given.pop(name) for name in common})
        raise typer.Exit(_run(own.__name__, own(**given), flags))

    parameters = [*inspect.signature(own).parameters.values(), *common.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = own.__doc__
    return command


def _run(name: str, own: dict[str, Any], flags: Flags) -> int:
    feedback = None if flags.feedback is None else _text(flags.feedback)
    if feedback == "":
        raise Refusal("--feedback is empty; say what the members should know, or drop it")
    resumes = bool(flags.resume or flags.retry or flags.retry_failed or feedback)
    if flags.dry_run and resumes:
        raise Refusal("--dry-run shows a new run; `tri status` shows how far the last one came")
    folder = _runs_folder(name, own, flags, resumes)
    claim = None if flags.dry_run else Claim.of(folder)

    from tri.cli import protocol_output
    from tri.cli.foreground import Output, run_prepared
    from tri.operations.options import Options
    from tri.operations.report import reserve_junit
    from tri.protocols import launch
    from tri.protocols.driver import Driver

    options = Options(
        path=folder,
        cwd=flags.cwd,
        concurrency=flags.concurrency,
        max_tokens=flags.max_tokens,
        max_cost=flags.max_cost,
        max_time=flags.max_time,
        max_quota=flags.max_quota,
        detach=flags.detach,
        resume=flags.resume,
        retry=o.split_ids(flags.retry),
        retry_failed=flags.retry_failed,
        **{key: own.pop(key) for key in _RUN_OPTIONS if key in own},
    )
    junit = own.pop("junit", None)
    given = _given_fields(own, flags)
    if claim is None:
        return protocol_output.show_roles(launch.dry_run(name, given, options), as_json=flags.as_json)
    if junit:
        reserve_junit(junit)
    if resumes:
        launched = launch.carry_on(name, given, options, claim, feedback)
    elif isinstance(started := launch.start(name, given, options, claim), Path):
        return protocol_output.show_stored(started, as_json=flags.as_json)  # An earlier run answered this question.
    else:
        launched = started
    output = Output(
        as_json=flags.as_json,
        detach=flags.detach,
        no_open=flags.no_open,
        port=flags.port,
        junit=junit,
        prints_ending=False,
    )
    code = run_prepared(launched.prepared, output, Driver(launched).program)
    protocol_output.show_ending(launched.prepared.run, as_json=flags.as_json)
    return code


def _runs_folder(name: str, own: dict[str, Any], flags: Flags, resumes: bool) -> Path:
    """Where the run is kept. A plan that is dispatched is kept in its task folder, as any dispatch is."""
    task_folder = Path(own.get("out") or "tasks")
    folder = flags.folder or Path()
    if resumes and name == "plan" and not flags.folder:
        from tri.protocols.launch import folder_to_resume

        folders = [folder, task_folder]
        with contextlib.suppress(Refusal):  # No run has been started from here.
            folders.append(Path(os.path.relpath(os.path.dirname(layout.find_logs(None)))))
        folder = folder_to_resume(name, flags.resume, folders)
    elif own.get("dispatch") and not resumes:
        if flags.folder and flags.folder.resolve() != task_folder.resolve():
            raise Refusal("--dispatch keeps its run in the task folder; drop --dir, or name that folder with --out")
        folder = task_folder
    if not (flags.dry_run or resumes):
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True)
    if not (flags.dry_run or folder.is_dir()):
        raise Refusal(f"{folder}: not a folder; name one to keep the runs in")
    return folder


def _given_fields(own: dict[str, Any], flags: Flags) -> dict[str, Any]:
    """What the user asked of the protocol, without the flags that were left out."""
    if flags.timeout == 0:
        raise Refusal("--timeout 0 leaves no time to answer; give one like 20m")
    common = {
        "subject": _text(own["subject"] or ""),
        "engine": o.split_ids(flags.engine),
        "context": flags.context,
        "timeout": flags.timeout,
    }
    return {key: value for key, value in (own | common).items() if value or type(value) is int}  # 0 is given


def _text(typed: str) -> str:
    """`-` stands for standard input."""
    from tri.protocols.snapshot import decoded

    data = sys.stdin.buffer.read(LONGEST_TEXT + 1) if typed == "-" else os.fsencode(typed)
    if len(data) > LONGEST_TEXT:
        raise Refusal("the text is over the limit of 64 KB; put the bulk in a file, and name that with --context")
    try:
        return decoded(data).strip()
    except UnicodeDecodeError:
        raise Refusal("the text is not UTF-8; save it as UTF-8") from None
