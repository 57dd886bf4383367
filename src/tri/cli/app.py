"""The table of commands. Only the one that is asked for is imported."""

from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tri import __version__
from tri.cli.argv import spelled_out
from tri.errors import refusal_as_json

# The commands under each heading of `tri --help`.
SECTIONS = {
    "Set up": ("init", "doctor", "plan", "import", "schema"),
    "Run tasks and watch them": ("dispatch", "status", "wait", "logs", "dashboard"),
    "Step in": ("steer", "approve", "retry", "skip", "kill", "add", "stop"),
    "Review the work and deliver it": ("report", "diff", "revise", "apply", "pr", "undo"),
    "Ask a panel of agents": ("decide", "debate", "investigate", "govern"),
    "Let an agent drive tri": ("skill", "mcp"),
    "Tidy up": ("list", "clean"),
}
# The modules of this package, each with a function for each of its commands.
MODULES = {
    "dispatch": ("dispatch",),
    "inspect": ("status", "wait", "logs", "diff", "report", "dashboard"),
    "controls": ("steer", "approve", "retry", "skip", "kill", "add", "stop"),
    "delivery": ("revise", "apply", "pr", "undo"),
    "protocols": ("plan", "decide", "debate", "investigate", "govern"),
    "housekeeping": ("init", "doctor", "import", "schema", "skill", "mcp", "list", "clean"),
}
COMMANDS = {name: module for module, names in MODULES.items() for name in names}


def command_named(name: str) -> Any:
    module = import_module(f"tri.cli.{COMMANDS[name]}")
    return getattr(module, name, None) or getattr(module, f"{name}_")  # `list_` and `import_`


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
        command = command_named(name)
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
