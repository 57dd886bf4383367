"""The table of tools, and what becomes of their answers and errors."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any

from anyio import to_thread
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from tri import __version__
from tri.errors import Refusal
from tri.mcp import tools as t
from tri.text import clip, printable, some
from tri.workspace.git import GitError

LONGEST = 20_000  # bytes of one answer, since the caller pays for each
INSTRUCTIONS = """\
tri runs a folder of task specs through coding agents, in parallel, and lands only checked work.
A spec is a Markdown file: the body is the prompt, and front matter may give depends_on, files, verify and engine.
Write the specs, call preview, then dispatch, then wait until the signal starts with COMPLETED, FAILED or FATAL.
On ATTENTION, decide (steer, retry, skip, approve or kill) and wait again.
An answer's `next:` line names a command; the tool of that name does the same."""

_LOOKING = t.preview, t.wait, t.status, t.logs, t.diff, t.report, t.runs
_CHANGING = t.dispatch, t.steer, t.kill, t.skip, t.retry, t.approve, t.add, t.stop, t.apply, t.undo


class _Server(MCPServer[Any]):
    async def call_tool(self, name: str, arguments: dict[str, Any], *rest: Any, **named: Any) -> Any:
        """The SDK drops an unknown argument, and `undo` without its task means the whole run."""
        known = next(
            (inspect.signature(it).parameters for it in (*_LOOKING, *_CHANGING) if it.__name__ == name), arguments
        )
        if unknown := [key for key in arguments if key not in known]:
            return _result(f"{name} has no argument {some(unknown)}; it takes {', '.join(known)}", failed=True)
        return await super().call_tool(name, arguments, *rest, **named)


def build() -> MCPServer[Any]:
    server = _Server("tri", instructions=INSTRUCTIONS, version=__version__, log_level="WARNING")
    for tool in (*_LOOKING, *_CHANGING):
        hints = ToolAnnotations(read_only_hint=tool in _LOOKING)
        server.add_tool(_answering(tool), annotations=hints, structured_output=False)
    return server


def _answering(tool: Callable[..., Any]) -> Callable[..., Awaitable[CallToolResult]]:
    """A plain function gets a thread, so that no call holds up another."""

    @wraps(tool)
    async def call(**arguments: Any) -> CallToolResult:
        work = partial(tool, **arguments)
        try:
            text, failed = await (work() if inspect.iscoroutinefunction(tool) else to_thread.run_sync(work)), False
        except (Refusal, OSError, GitError) as error:
            text, failed = str(error), True
        return _result(text, failed=failed)

    return call


def _result(text: str, *, failed: bool) -> CallToolResult:
    text = printable(text).rstrip()
    if (shown := clip(text, LONGEST)) != text:
        shown += f"\n(cut at {LONGEST} bytes; ask for less, or use the command line)"
    return CallToolResult(content=[TextContent(type="text", text=shown)], is_error=failed)
