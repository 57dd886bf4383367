"""`tri skill`."""

from typing import Annotated

import typer

from tri.cli import options as o

skill = typer.Typer(help="Teach Claude Code and Codex to drive tri.", no_args_is_help=True, rich_markup_mode=None)


@skill.command()
def install(
    user: Annotated[bool, typer.Option("--user", help="For all your projects, not only this one.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that you have edited.")] = False,
    cwd: o.Cwd = None,
    as_json: o.Json = False,
) -> None:
    """Put tri's skill where Claude Code and Codex look for one."""
    from tri.operations.preflight import working_folder
    from tri.skill import installing

    folders = installing.user_folders() if user else installing.project_folders(working_folder(cwd))
    outcomes = installing.install(folders, force=force)
    data = {"skills": [{"folder": folder, "outcome": outcome} for folder, outcome in outcomes.items()]}
    o.show("\n".join(f"{outcome} {folder}" for folder, outcome in outcomes.items()), data, as_json=as_json)
