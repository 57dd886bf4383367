"""The MCP server: which tools it offers, and how their answers and errors are returned."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any

from anyio import to_thread
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from tri import __version__
from tri.errors import Refusal
from tri.mcp import protocols as p
from tri.mcp import tools as t
from tri.text import clip, printable, some
from tri.workspace.git import GitError

LONGEST = 20_000  # bytes of one answer, since the caller pays for each
INSTRUCTIONS = """\
tri runs a folder of task specs through coding agents, in parallel, and lands only checked work.
A spec is a Markdown file: the body is the prompt, and front matter may give depends_on, files, verify and engine.
Write the specs, call preview, then dispatch, then wait until the signal starts with COMPLETED, FAILED or FATAL.
On ATTENTION, decide (steer, retry, skip, approve or kill) and wait again.
plan, decide, debate, investigate and govern start a run too: wait, then read report. Each call is an agent's session.
An answer's `next:` line names a command; the tool of that name does the same."""

_READ_ONLY = t.preview, t.wait, t.status, t.logs, t.diff, t.report, t.runs
_CHANGING = t.dispatch, t.steer, t.kill, t.skip, t.retry, t.approve, t.add, t.stop, t.revise, t.apply, t.pr, t.undo
_PROTOCOLS = p.plan, p.decide, p.debate, p.investigate, p.govern
_TOOLS: dict[str, Callable[..., Any]] = {tool.__name__: tool for tool in (*_READ_ONLY, *_CHANGING, *_PROTOCOLS)}


class _Server(MCPServer[Any]):
    async def call_tool(self, name: str, arguments: dict[str, Any], *rest: Any, **named: Any) -> Any:
        """Refuse an unknown argument. The SDK would drop it, so `undo(id="a")` would undo the whole run."""
        if name in _TOOLS:
            known = inspect.signature(_TOOLS[name]).parameters
            if unknown := [key for key in arguments if key not in known]:
                return _result(f"{name} has no argument {some(unknown)}; it takes {', '.join(known)}", failed=True)
        return await super().call_tool(name, arguments, *rest, **named)


def build() -> MCPServer[Any]:
    server = _Server("tri", instructions=INSTRUCTIONS, version=__version__, log_level="WARNING")
    for tool in _TOOLS.values():
        hints = ToolAnnotations(read_only_hint=tool in _READ_ONLY)
        server.add_tool(_answering(tool), annotations=hints, structured_output=False)
    return server


def _answering(tool: Callable[..., Any]) -> Callable[..., Awaitable[CallToolResult]]:
    """Wrap a tool so that a refusal becomes an error result. A blocking tool gets a thread, to hold up no other."""

    @wraps(tool)
    async def call(**arguments: Any) -> CallToolResult:
        work = partial(tool, **arguments)
        try:
            text = await (work() if inspect.iscoroutinefunction(tool) else to_thread.run_sync(work))
        except (Refusal, OSError, GitError) as error:
            return _result(str(error), failed=True)
        return _result(text, failed=False)

    return call


def _result(text: str, *, failed: bool) -> CallToolResult:
    text = printable(text).rstrip()
    if (shown := clip(text, LONGEST)) != text:
        shown += f"\n(cut at {LONGEST} bytes; ask for less, or use the command line)"
    return CallToolResult(content=[TextContent(type="text", text=shown)], is_error=failed)
