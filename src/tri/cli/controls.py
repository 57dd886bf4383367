"""The commands that step in on a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tri.cli import options as o

Through = Annotated[str, typer.Option(hidden=True)]  # for the journal: `mcp` or `dashboard`


def _request(verb: Any, run: Path, through: str, task: str = "", text: str = "") -> str:
    from tri.operations import control

    return control.request(run, verb, task, text, control.whoami(through))


def _about_a_task(verb: str, description: str) -> Callable[..., None]:
    def command(
        task: o.TaskId, folder: o.Dir = None, run_id: o.RunId = None, as_json: o.Json = False, through: Through = ""
    ) -> None:
        o.show(_request(verb, o.run_folder(folder, run_id), through, task), as_json=as_json)

    command.__doc__ = description
    return command


kill = _about_a_task("kill", "Stop a task and fail it.")
skip = _about_a_task("skip", "Leave a task out, and let its dependants go ahead.")
retry = _about_a_task("retry", "Reopen a failed task of a live run, and what it blocked.")
approve = _about_a_task("approve", "Let a task start that needs approval, or accept work that its review holds back.")


def steer(
    task: o.TaskId,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to tell its builder.")],
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
    through: Through = "",
) -> None:
    """Tell a task's builder something, now or at its next attempt."""
    o.show(_request("steer", o.run_folder(folder, run_id), through, task, " ".join(text)), as_json=as_json)


def stop(folder: o.Dir = None, run_id: o.RunId = None, as_json: o.Json = False, through: Through = "") -> None:
    """End a run and its builders, resumably."""
    o.show(_request("stop", o.run_folder(folder, run_id), through), as_json=as_json)


def add(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Task specs.")],
    folder: o.Dir = None,
    run_id: o.RunId = None,
    as_json: o.Json = False,
    through: Through = "",
) -> None:
    """Add tasks to a live run."""
    from tri.operations import control

    o.show(control.add(o.run_folder(folder, run_id), files, control.whoami(through)), as_json=as_json)
