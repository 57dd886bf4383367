"""The MCP server: a tool's arguments become a command line, and what the command prints is the answer."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from mcp import types
from mcp.server.mcpserver import MCPServer
from pydantic import Field, ValidationError, create_model
from typer.models import OptionInfo

from tri import __version__
from tri.errors import Refusal
from tri.mcp.tools import CHANGING, READ_ONLY, Tool
from tri.operations.subcommand import run_tri
from tri.runs.poll import EXIT_CODES
from tri.text import clip, printable, some

LONGEST = 20_000  # bytes of one answer, since the caller pays for each
INSTRUCTIONS = """\
tri runs a folder of task specs through coding agents, in parallel, and lands only checked work.
A spec is a Markdown file: the body is the prompt, and front matter may give depends_on, files, verify and engine.
Write the specs, call preview, then dispatch, then wait until the signal starts with COMPLETED, FAILED or FATAL.
On ATTENTION, decide (steer, retry, skip, approve or kill) and wait again.
plan, decide, debate, investigate and govern start a run too: wait, then read report. Each call is an agent's session.
An answer's `next:` line names a command; the tool of that name does the same."""

_SPELLINGS = {"options": "option"}  # of arguments on the command line
_TYPES = {"text": str, "resume": bool | None, "path": str, "case": str}  # where they differ from the command line's
_HELP = {  # the same; a tool has no standard input, and no exit code
    "path": "A folder of task specs, or a plan file.",
    "timeout": "Seconds.",
    "feedback": "Carry on with the latest such run, and tell every later role this.",
    **dict.fromkeys(("goal", "question", "problem", "request"), "In any language."),
}
_REQUIRED = "path", "case"  # the command line can do without them only in ways that a tool has no use for

Commands = Callable[[str], Callable[..., None]]  # gives the function of the command with a name


def serve(commands: Commands) -> None:
    _Server(commands).run("stdio")


class _Server(MCPServer[Any]):
    def __init__(self, commands: Commands) -> None:
        super().__init__("tri", instructions=INSTRUCTIONS, version=__version__, log_level="WARNING")
        self._offered = {name: _Offer(name, tool, commands) for name, tool in (READ_ONLY | CHANGING).items()}

    async def list_tools(self) -> list[types.Tool]:
        return [offer.listing for offer in self._offered.values()]

    async def call_tool(self, name: str, arguments: dict[str, Any], *_: Any, **__: Any) -> types.CallToolResult:
        try:
            if name not in self._offered:
                raise Refusal(f"there is no tool {name}")
            words = self._offered[name].command_line(arguments)
            ok = EXIT_CODES.values() if name == "wait" else [0]
            text = await run_tri(*words, ok=ok, only_reads=name in READ_ONLY)
        except Refusal as error:
            return _result(str(error), failed=True)
        except ValidationError as error:
            return _result("\n".join(f"{it['loc'][0]}: {it['msg']}" for it in error.errors()), failed=True)
        return _result(text, failed=False)


class _Argument(NamedTuple):
    flag: str | None  # None for one that goes by its position
    field: tuple[Any, Any]  # its type and its `Field`, for pydantic


class _Offer:
    """A tool, joined to its command."""

    def __init__(self, name: str, tool: Tool, commands: Commands) -> None:
        self._start = tool.command or name, *tool.flags
        command = commands(tool.command or name)
        self._arguments = {it: _argument(it, command, tool.defaults or {}) for it in tool.arguments.split()}
        fields: dict[str, Any] = {it: argument.field for it, argument in self._arguments.items()}
        self._model = create_model(name, **fields)
        schema = self._model.model_json_schema()
        for field in schema["properties"].values():
            del field["title"]  # it repeats the name, and the caller pays for each word
        self.listing = types.Tool(
            name=name,
            description=tool.description or command.__doc__,
            input_schema=schema,
            annotations=types.ToolAnnotations(read_only_hint=name in READ_ONLY),
        )

    def command_line(self, given: dict[str, Any]) -> list[str]:
        """A flag and its value make one word, and the rest follow `--`, so no value is taken for a flag."""
        if unknown := given.keys() - self._arguments.keys():  # else `undo(id="a")` would undo the whole run
            raise Refusal(f"{self.listing.name} has no argument {some(unknown)}; it takes {', '.join(self._arguments)}")
        if "-" in given.values():
            raise Refusal("`-` would read standard input, which a tool lacks; give the text or the path itself")
        # A model may leave a flag blank. A blank `task` is passed on and refused, or `undo` would take the whole run.
        blank = {name for name, value in given.items() if value in (None, "") and self._arguments[name].flag}
        flags, positional = [], []
        for name, value in self._model.model_validate({name: given[name] for name in given.keys() - blank}):
            flag = self._arguments[name].flag
            for item in value if isinstance(value, list) else [value]:
                if item is None or item is False:
                    continue
                if flag:
                    flags.append(flag if item is True else f"{flag}={item}")
                else:
                    positional.append(str(item))
        return [*self._start, *flags, *(["--", *positional] if positional else [])]


def _argument(name: str, command: Callable[..., None], defaults: dict[str, object]) -> _Argument:
    """From the command's parameter that has this name, or has it as its flag or its placeholder."""
    spelled = _SPELLINGS.get(name, name)
    for parameter in inspect.signature(command).parameters.values():
        kind, info = get_args(parameter.annotation)
        flag = None
        if isinstance(info, OptionInfo):
            declared = (word for word in (info.default, *(info.param_decls or ())) if str(word).startswith("--"))
            flag = next(declared, "--" + parameter.name.replace("_", "-"))
        if spelled in (parameter.name, flag.removeprefix("--") if flag else (info.metavar or "").lower()):
            kind = _TYPES.get(name, str | float | None if info.parser else kind)
            is_required = name in _REQUIRED or parameter.default is parameter.empty
            default = ... if is_required else defaults.get(name, parameter.default)
            return _Argument(flag, (kind, Field(default, description=_HELP.get(name, info.help))))
    raise LookupError(f"{command.__name__} has no parameter {name}")


def _result(text: str, *, failed: bool) -> types.CallToolResult:
    text = printable(text).rstrip() or "nothing to show"
    if (shown := clip(text, LONGEST)) != text:
        shown += f"\n(cut at {LONGEST} bytes; ask for less, or use the command line)"
    return types.CallToolResult(content=[types.TextContent(type="text", text=shown)], is_error=failed)
