"""The five protocols' commands. Each parameter is named for a field of the protocol's Arguments, or of Options."""

from typing import Annotated, Any, Literal

import typer

from tri.cli import options as o
from tri.cli.protocol_command import protocol_command

Web = Annotated[bool, typer.Option("--web", help="Researchers search the web, and see no files.")]
Strategy = Annotated[
    Literal["vertical", "layered", "contract-first"] | None, typer.Option(help="Default: the planner chooses.")
]


def _text(metavar: str) -> Any:
    return typer.Argument(metavar=metavar, help="In any language; `-` reads it from standard input.")


def _print_templates(asked: bool) -> None:
    if asked:
        from tri.protocols.decide.perspectives import library

        for entry in library().values():
            names = [perspective.partition(":")[0] for perspective in entry.perspectives]
            o.show(f"{entry.code}  {entry.name}: {', '.join(names)}")
        raise typer.Exit


@protocol_command
def plan(
    subject: Annotated[str | None, _text("GOAL")] = None,
    out: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where the specs go. Default: tasks.")] = None,
    strategy: Strategy = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="RUN", help="Plan from a decision's or a debate's run, a case, or `latest`."),
    ] = None,
    dispatch: Annotated[
        bool, typer.Option("--dispatch", help="Build the specs too, batch after batch. The next flags are for this.")
    ] = False,
    approval_mode: o.ApprovalMode = None,
    gate: o.Gate = None,
    branch: o.Branch = None,
    pull_request: o.PullRequest = False,
    allow_dirty: o.AllowDirty = False,
    fail_fast: o.FailFast = False,
    review: o.Review = False,
    junit: o.Junit = None,
    cluster: o.Cluster = None,
    parallel: Annotated[bool, typer.Option("--parallel", hidden=True)] = False,  # It is parallel in any case.
) -> None:
    """Turn a goal into task specs, or with --dispatch into landed work.

    With no GOAL, it takes up what the folder's last plan left for later.

    Example: tri plan "Add password reset" --out tasks
    """


@protocol_command
def decide(
    subject: Annotated[str | None, _text("QUESTION")] = None,
    options: Annotated[
        list[str] | None, typer.Option("--option", metavar="TEXT", help="A choice to vote on; repeat it.")
    ] = None,
    tier: Annotated[
        Literal["full", "balanced", "light", "skills"] | None, typer.Option(help="Default: the deciders vote on it.")
    ] = None,
    importance: Annotated[int | None, typer.Option(metavar="1..5", min=1, max=5, help="Sets the tier.")] = None,
    perspectives: Annotated[
        list[str] | None, typer.Option("--perspective", metavar="NAME: FOCUS", help="A decider's; up to three times.")
    ] = None,
    template: Annotated[str | None, typer.Option(metavar="CODE", help="The perspectives. Default: by keyword.")] = None,
    templates: Annotated[bool, typer.Option("--templates", callback=_print_templates, help="List those.")] = False,
    skills: Annotated[
        list[str] | None, typer.Option("--skill", metavar="PATH", help="A SKILL.md for executors to follow.")
    ] = None,
    web: Web = False,
    force: Annotated[bool, typer.Option("--force", help="Ask again, even if it was just answered.")] = False,
) -> None:
    """Put a question to independent deciders, and count their votes.

    Example: tri decide "Which queue?" --option Redis --option Postgres
    """


@protocol_command
def debate(
    subject: Annotated[str | None, _text("PROBLEM")] = None,
    rounds: Annotated[int | None, typer.Option(metavar="1|2", min=1, max=2, help="Of critique. Default: 2.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Report each version's whole text; also on a resume.")] = False,
    web: Web = False,
) -> None:
    """Have experts propose, critics attack, and a judge fuse one answer.

    Example: tri debate "How should offline edits be merged?"
    """


@protocol_command
def investigate(
    case: Annotated[str | None, typer.Argument(metavar="CASE", help="One word that names the case.")] = None,
    subject: Annotated[str | None, _text("QUESTION")] = None,
    rounds: Annotated[int | None, typer.Option(metavar="N", min=1, max=20, help="At most. Default: 3.")] = None,
    no_commands: Annotated[bool, typer.Option("--no-commands", help="Members only read.")] = False,
    approval_mode: Annotated[
        Literal["auto-edit", "full-auto"] | None, typer.Option(help="In full-auto, Claude may run any command.")
    ] = None,
    web: Web = False,
) -> None:
    """Work on a lasting case with a team, and settle it by evidence.

    Run it again to go on.

    Example: tri investigate slow-login "Why is login slow?"
    """


@protocol_command
def govern(
    subject: Annotated[str | None, _text("REQUEST")] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", parser=o.count, help="Ask first if the estimate is over N tokens.")
    ] = None,
    strategy: Strategy = None,
    approval_mode: o.ApprovalMode = None,
    branch: o.Branch = None,
    pull_request: o.PullRequest = False,
    allow_dirty: o.AllowDirty = False,
) -> None:
    """Draft, audit, sign, build and verify a change, and report on it.

    Example: tri govern "Drop the legacy orders table" --budget 2M
    """
