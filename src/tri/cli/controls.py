"""The commands that change a run."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tri.cli import options as o


def _request(
    verb: Literal["steer", "kill", "skip", "retry", "approve", "stop"],
    folder: Path | None,
    run_id: str | None,
    as_json: bool,
    task: str = "",
    text: str = "",
) -> None:
    from tri.operations.control import request

    o.show(request(o.run_folder(folder, run_id), verb, task, text), as_json=as_json)


def steer(
    task: o.TaskId,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to tell its builder.")],
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Tell a task's builder something, now or at its next attempt."""
    _request("steer", folder, run_id, as_json, task, " ".join(text))


def kill(task: o.TaskId, folder: o.Dir = None, run_id: o.RunId = None, as_json: o.Json = False) -> None:
    """Stop a task and fail it."""
    _request("kill", folder, run_id, as_json, task)


def skip(task: o.TaskId, folder: o.Dir = None, run_id: o.RunId = None, as_json: o.Json = False) -> None:
    """Leave a task out, and let its dependants go ahead."""
    _request("skip", folder, run_id, as_json, task)


def retry(task: o.TaskId, folder: o.Dir = None, run_id: o.RunId = None, as_json: o.Json = False) -> None:
    """Reopen a failed task of a live run, and what it blocked."""
    _request("retry", folder, run_id, as_json, task)


def approve(task: o.TaskId, folder: o.Dir = None, run_id: o.RunId = None, as_json: o.Json = False) -> None:
    """Let a task start that needs approval, or accept work that is held or blocked in review."""
    _request("approve", folder, run_id, as_json, task)


def stop(folder: o.Dir = None, run_id: o.RunId = None, as_json: o.Json = False) -> None:
    """End a run and its builders, resumably."""
    _request("stop", folder, run_id, as_json)


def add(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Task specs.")],
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Add tasks to a live run."""
    from tri.operations import control

    o.show(control.add(o.run_folder(folder, run_id), files), as_json=as_json)


def apply(
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Deliver to this branch.")] = None,
    no_gate: Annotated[bool, typer.Option("--no-gate", help="Apply even what has not passed the gate.")] = False,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Bring the work that waits on a run's branch to yours."""
    from tri.operations.apply import apply as apply_run

    o.show(apply_run(o.run_folder(folder, run_id), branch, gated=not no_gate), as_json=as_json)


def undo(
    task: Annotated[str | None, typer.Argument(metavar="[ID]", help="One task. Default: the whole run.")] = None,
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
) -> None:
    """Revert a run, or a task and its dependants, with new commits."""
    from tri.operations.undo import undo as undo_run

    o.show(undo_run(o.run_folder(folder, run_id), task), as_json=as_json)
