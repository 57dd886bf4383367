"""`tri mcp`."""

import os

from tri.cli import options as o
from tri.errors import Refusal


def mcp(cwd: o.Cwd = None) -> None:
    """Serve tri's commands over the Model Context Protocol, on stdio."""
    from tri.operations.preflight import working_folder

    os.chdir(working_folder(cwd))
    try:
        from tri.mcp.server import build
    except ModuleNotFoundError as missing:
        if (missing.name or "").partition(".")[0] != "mcp":
            raise
        raise Refusal(
            "`tri mcp` needs the MCP SDK; install tri with its `mcp` extra, as in `pip install '.[mcp]'` in its source"
        ) from None
    build().run("stdio")
