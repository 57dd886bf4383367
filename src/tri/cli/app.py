"""The table of commands. Only the one that is asked for is imported."""

from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tri import __version__
from tri.cli.argv import spelled_out
from tri.errors import refusal_as_json

# Under each heading of `tri --help`: a command, and the module of this package that has a function of that name.
SECTIONS = {
    "Set up": {
        "init": "housekeeping",
        "doctor": "housekeeping",
        "plan": "protocols",
        "import": "housekeeping",
        "schema": "housekeeping",
    },
    "Run tasks and watch them": {
        "dispatch": "dispatch",
        "status": "inspect",
        "wait": "inspect",
        "logs": "inspect",
        "dashboard": "dashboard",
    },
    "Step in": {
        "steer": "controls",
        "approve": "controls",
        "retry": "controls",
        "skip": "controls",
        "kill": "controls",
        "add": "controls",
        "stop": "controls",
    },
    "Review the work and deliver it": {
        "report": "report",
        "diff": "inspect",
        "revise": "revise",
        "apply": "controls",
        "pr": "pr",
        "undo": "controls",
    },
    "Ask a panel of agents": {
        "decide": "protocols",
        "debate": "protocols",
        "investigate": "protocols",
        "govern": "protocols",
    },
    "Let an agent drive tri": {"skill": "skill", "mcp": "mcp"},
    "Tidy up": {"list": "housekeeping", "clean": "housekeeping"},
}
COMMANDS = {name: module for section in SECTIONS.values() for name, module in section.items()}


class _GroupedHelp(TyperGroup):
    """Lists the commands by what the user is doing. Typer does that only through rich, which is slow to import."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self._summary(name)) for name in names])

    def _summary(self, name: str) -> str:
        return (self.commands[name].help or "").partition("\n")[0]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tri {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Run a folder of task specs through coding agents, in parallel, and land only checked work."""


def invoke(words: list[str], on_usage_error: Callable[[], None]) -> int:
    """Run a command line, and return its exit code."""
    app = typer.Typer(
        cls=_GroupedHelp,
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    needed = [words[0]] if words and words[0] in COMMANDS else list(COMMANDS)
    for name in needed:
        module = import_module(f"tri.cli.{COMMANDS[name]}")
        command = getattr(module, name, None) or getattr(module, f"{name}_")  # `list_` and `import_`
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    try:
        app(spelled_out(words), prog_name="tri")
    except SystemExit as end:
        usage_error = end.__context__  # typer exits while it handles one
        if format_message := getattr(usage_error, "format_message", None):
            on_usage_error()
            if "--json" in words:
                print(refusal_as_json(format_message()), end="")
        return end.code if isinstance(end.code, int) else 0
    return 0
