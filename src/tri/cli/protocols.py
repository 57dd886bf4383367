"""The five protocols. Each function takes its command's own arguments, and returns them by field name."""

from typing import Annotated, Any, Literal

import typer

from tri.cli import options as o
from tri.cli.protocol_command import protocol_command, subject

Web = Annotated[bool, typer.Option("--web", help="Researchers search the web, and see no files.")]
Strategy = Annotated[
    Literal["vertical", "layered", "contract-first"] | None, typer.Option(help="Default: the planner chooses.")
]
ApprovalMode = Annotated[Literal["suggest", "auto-edit", "full-auto"] | None, typer.Option(help="Default: auto-edit.")]


def _print_templates(asked: bool) -> None:
    if asked:
        from tri.protocols.decide.perspectives import library

        for entry in library().values():
            view_names = [view.partition(":")[0] for view in entry.views]
            o.show(f"{entry.code}  {entry.name}: {', '.join(view_names)}")
        raise typer.Exit


@protocol_command
def plan(
    goal: Annotated[str | None, subject("GOAL")] = None,
    out: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where the specs go. Default: tasks.")] = None,
    strategy: Strategy = None,
) -> dict[str, Any]:
    """Turn a goal into task specs that `tri dispatch` accepts.

    Example: tri plan "Add password reset" --out tasks
    """
    return {"subject": goal, "out": out, "strategy": strategy}


@protocol_command
def decide(
    question: Annotated[str | None, subject("QUESTION")] = None,
    option: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A choice to vote on; repeat it.")] = None,
    tier: Annotated[
        Literal["full", "balanced", "light", "skills"] | None, typer.Option(help="Default: the deciders vote on it.")
    ] = None,
    importance: Annotated[int | None, typer.Option(metavar="1..5", min=1, max=5, help="Sets the tier.")] = None,
    template: Annotated[str | None, typer.Option(metavar="CODE", help="The perspectives. Default: by keyword.")] = None,
    templates: Annotated[
        bool, typer.Option("--templates", callback=_print_templates, help="List the templates.")
    ] = False,
    skill: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A SKILL.md for executors to follow.")] = None,
    web: Web = False,
    force: Annotated[bool, typer.Option("--force", help="Ask again, even if it was just answered.")] = False,
) -> dict[str, Any]:
    """Put a question to independent deciders, and count their votes.

    Example: tri decide "Which queue?" --option Redis --option Postgres
    """
    return {
        "subject": question,
        "options": [" ".join(text.split()) for text in option or ()],
        "tier": tier,
        "importance": importance,
        "template": template,
        "skills": skill,
        "web": web,
        "force": force,
    }


@protocol_command
def debate(
    problem: Annotated[str | None, subject("PROBLEM")] = None,
    rounds: Annotated[int | None, typer.Option(metavar="1|2", min=1, max=2, help="Of critique. Default: 2.")] = None,
    web: Web = False,
) -> dict[str, Any]:
    """Have experts propose, critics attack, and a judge fuse one answer.

    Example: tri debate "How should offline edits be merged?"
    """
    return {"subject": problem, "rounds": rounds, "web": web}


@protocol_command
def investigate(
    case: Annotated[str | None, typer.Argument(metavar="CASE", help="One word that names the case.")] = None,
    question: Annotated[str | None, subject("QUESTION")] = None,
    rounds: Annotated[int | None, typer.Option(metavar="N", min=1, max=20, help="At most. Default: 3.")] = None,
    no_commands: Annotated[bool, typer.Option("--no-commands", help="Members only read.")] = False,
    approval_mode: Annotated[
        Literal["auto-edit", "full-auto"] | None, typer.Option(help="In full-auto, Claude may run any command.")
    ] = None,
    web: Web = False,
) -> dict[str, Any]:
    """Work on a lasting case with a team, and settle it by evidence.

    Run it again to go on.

    Example: tri investigate slow-login "Why is login slow?"
    """
    own = {"case": case, "subject": question, "rounds": rounds, "no_commands": no_commands, "web": web}
    return own | {"approval_mode": approval_mode}


@protocol_command
def govern(
    request: Annotated[str | None, subject("REQUEST")] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", parser=o.count, help="Ask first if the estimate is over N tokens.")
    ] = None,
    strategy: Strategy = None,
    approval_mode: ApprovalMode = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Deliver to this branch.")] = None,
    allow_dirty: Annotated[bool, typer.Option("--allow-dirty", help="Start from HEAD despite local edits.")] = False,
) -> dict[str, Any]:
    """Draft, audit, sign, build and verify a change, and report on it.

    Example: tri govern "Drop the legacy orders table" --budget 2M
    """
    own = {"subject": request, "budget": budget, "strategy": strategy}
    return own | {"approval_mode": approval_mode, "branch": branch, "allow_dirty": allow_dirty}
