"""The table of commands. Only the one that is asked for is imported."""

from importlib import import_module
from typing import Annotated

import typer

from tri import __version__
from tri.cli.argv import spelled_out
from tri.errors import refusal_as_json

# command -> the module of this package that has a function of that name
COMMANDS = {
    "dispatch": "dispatch",
    "dashboard": "dashboard",
    "report": "report",
    **dict.fromkeys(("status", "wait", "logs", "diff"), "inspect"),
    **dict.fromkeys(("steer", "kill", "skip", "retry", "approve", "add", "stop", "apply", "undo"), "controls"),
    **dict.fromkeys(("list", "clean", "init", "doctor", "import", "schema"), "housekeeping"),
    **dict.fromkeys(("plan", "decide", "debate", "investigate", "govern"), "protocols"),
    "skill": "skill",
    "mcp": "mcp",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tri {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Run a folder of task specs through coding agents, in parallel, and land only checked work."""


def invoke(words: list[str]) -> int:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in words[:1] if words and words[0] in COMMANDS else COMMANDS:
        module = import_module(f"tri.cli.{COMMANDS[name]}")
        command = getattr(module, name, None) or getattr(module, f"{name}_")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)  # else it is cut short
    try:
        app(spelled_out(words), prog_name="tri")
    except SystemExit as end:
        if "--json" in words and (misuse := getattr(end.__context__, "format_message", None)):
            print(refusal_as_json(misuse()), end="")
        return end.code if isinstance(end.code, int) else 0
    return 0
