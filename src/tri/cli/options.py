"""The options that several commands share, and how commands print."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from tri.runs import layout, poll
from tri.text import printable
from tri.units import parse_count, parse_duration, parse_percent

if TYPE_CHECKING:
    from tri.operations.options import Options

Number = TypeVar("Number", int, float)


def _parser(parse: Callable[[str], Number]) -> Callable[[str], Number]:
    """Wrap a parser so that typer reports its error as bad usage."""

    def parsed(text: str) -> Number:
        try:
            return parse(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return parsed


def _dollars(text: str) -> float:
    if not text.removeprefix("$").replace(".", "", 1).isdecimal():
        raise ValueError(f"{text!r} is not an amount; write it like 5 or 0.50")
    return float(text.removeprefix("$"))


duration = _parser(parse_duration)
count = _parser(parse_count)
dollars = _parser(_dollars)
percent = _parser(parse_percent)

Dir = Annotated[
    Path | None, typer.Option("--dir", metavar="FOLDER", help="The task folder. Default: the last one run from here.")
]
RunId = Annotated[str | None, typer.Option("--run", metavar="RUN-ID", help="Default: the latest.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TaskId = Annotated[str, typer.Argument(metavar="ID", help="The task.")]
Cwd = Annotated[Path | None, typer.Option("--cwd", metavar="DIR", help="The repository. Default: the current folder.")]
Format = Annotated[str | None, typer.Option("--format", metavar="NAME", help="The plan's format, if misread.")]
Only = Annotated[list[str] | None, typer.Option("--only", metavar="ID...", help="These tasks, and what they need.")]

Resume = Annotated[str | None, typer.Option("--resume", metavar="[RUN-ID]", help="Carry on with a run.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the run's id, and go on in the background.")]
NoOpen = Annotated[bool, typer.Option("--no-open", help="Do not open the dashboard.")]
Port = Annotated[int | None, typer.Option("--port", metavar="N", min=0, max=65535, help="Serve the dashboard here.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit report at the end.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Resume, and reopen every failure.")]
Retry = Annotated[list[str] | None, typer.Option(metavar="ID,ID", help="Resume, and reopen these.")]
Engine = Annotated[str | None, typer.Option(metavar="E", help="For tasks that name none.")]
ApprovalMode = Annotated[Literal["suggest", "auto-edit", "full-auto"] | None, typer.Option(help="Default: auto-edit.")]
Gate = Annotated[Literal["each", "end", "off"] | None, typer.Option(help="When the gate runs.")]
Branch = Annotated[str | None, typer.Option(metavar="NAME", help="Deliver to this branch.")]
PullRequest = Annotated[bool, typer.Option("--pr", help="Then push it, and open a pull request.")]
AllowDirty = Annotated[bool, typer.Option("--allow-dirty", help="Start from HEAD despite local edits.")]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failed task.")]
Review = Annotated[bool, typer.Option("--review", help="Have every agent's work reviewed.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Build on this Dask cluster.")]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", parser=count, help="Stop at this many, like 2M.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", parser=dollars, help="Stop at this many dollars.")]
MaxQuota = Annotated[float | None, typer.Option(metavar="N%", parser=percent, help="Pause at this share of a plan.")]
MaxTime = Annotated[float | None, typer.Option(metavar="D", parser=duration, help="Stop after this long, like 2h.")]


def run_options(given: Mapping[str, Any], **others: Any) -> "Options":
    """The options of a run, from those of a command's parameters that have their names."""
    from dataclasses import fields

    from tri.operations.options import Options

    named = {field.name: given[field.name] for field in fields(Options) if field.name in given}
    ids: dict[str, Any] = {name: split_ids(given.get(name)) for name in ("only", "retry")}
    return Options(**(named | ids | others))


def last_task_folder() -> Path:
    """The one that was last run from here."""
    return Path(os.path.relpath(os.path.dirname(layout.find_logs(None))))


def run_folder(folder: Path | None, run_id: str | None) -> Path:
    return Path(poll.begun_run(folder, run_id))


def has_desktop() -> bool:
    has_screen = sys.platform == "darwin" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return has_screen and "SSH_CONNECTION" not in os.environ


def split_ids(given: list[str] | None) -> tuple[str, ...]:
    """The ids in a flag that may be repeated, and may hold several with commas between them."""
    names = ",".join(given or ()).split(",")
    ids = tuple(name.strip() for name in names if name.strip())
    if given and not ids:  # `--only "$UNSET"` must not come to mean every task
        raise typer.BadParameter("the list of ids is empty")
    return ids


def show(text: str, data: Any = None, *, as_json: bool = False) -> None:
    """Print a command's result on stdout: the text, or with `--json` the data."""
    if as_json:
        text = _as_json({"ok": True, "message": text} if data is None else data)
    if text:
        print(printable(text).removesuffix("\n"))


def _as_json(data: Any) -> str:
    """JSON in ASCII. A file name's bytes that are not UTF-8 become `?`, as in the run's own files."""
    import json

    from pydantic_core import to_jsonable_python

    def plain(value: Any) -> Any:
        return str(value) if isinstance(value, Path) else to_jsonable_python(value)

    valid = json.dumps(data, default=plain, ensure_ascii=False).encode(errors="replace")
    return json.dumps(json.loads(valid), separators=(",", ":"))


def tell(text: str) -> None:
    """Print a notice or a warning, on stderr."""
    print(printable(text), file=sys.stderr)
