"""The five protocols. Each function takes its command's own arguments, and returns them by field name."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tri.cli import options as o
from tri.cli.protocol_command import protocol_command, subject

Web = Annotated[bool, typer.Option("--web", help="Researchers search the web, and see no files.")]
Strategy = Annotated[
    Literal["vertical", "layered", "contract-first"] | None, typer.Option(help="Default: the planner chooses.")
]
ApprovalMode = Annotated[Literal["suggest", "auto-edit", "full-auto"] | None, typer.Option(help="Default: auto-edit.")]
Branch = Annotated[str | None, typer.Option(metavar="NAME", help="Deliver to this branch.")]
PullRequest = Annotated[bool, typer.Option("--pr", help="Then push it, and open a pull request.")]
AllowDirty = Annotated[bool, typer.Option("--allow-dirty", help="Start from HEAD despite local edits.")]


def _print_templates(asked: bool) -> None:
    if asked:
        from tri.protocols.decide.perspectives import library

        for entry in library().values():
            names = [perspective.partition(":")[0] for perspective in entry.perspectives]
            o.show(f"{entry.code}  {entry.name}: {', '.join(names)}")
        raise typer.Exit


@protocol_command
def plan(
    goal: Annotated[str | None, subject("GOAL")] = None,
    out: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where the specs go. Default: tasks.")] = None,
    strategy: Strategy = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="RUN", help="Plan from a decision's or a debate's run, a case, or `latest`."),
    ] = None,
    dispatch: Annotated[
        bool, typer.Option("--dispatch", help="Build the specs too, batch after batch. The next flags are for this.")
    ] = False,
    approval_mode: ApprovalMode = None,
    gate: Annotated[Literal["each", "end", "off"] | None, typer.Option(help="When the gate runs.")] = None,
    branch: Branch = None,
    pull_request: PullRequest = False,
    allow_dirty: AllowDirty = False,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failed task.")] = False,
    review: Annotated[bool, typer.Option("--review", help="Have every agent's work reviewed.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit report at the end.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Plan and build on this Dask cluster.")] = None,
    parallel: Annotated[bool, typer.Option("--parallel", hidden=True)] = False,  # It is parallel in any case.
) -> dict[str, Any]:
    """Turn a goal into task specs, or with --dispatch into landed work.

    With no GOAL, it takes up what the folder's last plan left for later.

    Example: tri plan "Add password reset" --out tasks
    """
    own = {"subject": goal, "out": out, "strategy": strategy, "source": source, "dispatch": dispatch}
    return own | {
        "approval_mode": approval_mode,
        "gate": gate,
        "branch": branch,
        "pull_request": pull_request,
        "allow_dirty": allow_dirty,
        "fail_fast": fail_fast,
        "review": review,
        "junit": junit,
        "cluster": cluster,
        "parallel": parallel,
    }


@protocol_command
def decide(
    question: Annotated[str | None, subject("QUESTION")] = None,
    option: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A choice to vote on; repeat it.")] = None,
    tier: Annotated[
        Literal["full", "balanced", "light", "skills"] | None, typer.Option(help="Default: the deciders vote on it.")
    ] = None,
    importance: Annotated[int | None, typer.Option(metavar="1..5", min=1, max=5, help="Sets the tier.")] = None,
    perspective: Annotated[
        list[str] | None, typer.Option(metavar="NAME: FOCUS", help="A decider's perspective; up to three times.")
    ] = None,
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
        "perspectives": [" ".join(text.split()) for text in perspective or ()],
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
    full: Annotated[bool, typer.Option("--full", help="Report each version's whole text; also on a resume.")] = False,
    web: Web = False,
) -> dict[str, Any]:
    """Have experts propose, critics attack, and a judge fuse one answer.

    Example: tri debate "How should offline edits be merged?"
    """
    return {"subject": problem, "rounds": rounds, "full": full, "web": web}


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
    branch: Branch = None,
    pull_request: PullRequest = False,
    allow_dirty: AllowDirty = False,
) -> dict[str, Any]:
    """Draft, audit, sign, build and verify a change, and report on it.

    Example: tri govern "Drop the legacy orders table" --budget 2M
    """
    own = {"subject": request, "budget": budget, "strategy": strategy}
    delivery = {"branch": branch, "pull_request": pull_request, "allow_dirty": allow_dirty}
    return own | delivery | {"approval_mode": approval_mode}
