"""Running a `tri` command on behalf of a server: the MCP server, or the dashboard."""

import subprocess
import sys
from collections.abc import Collection

import anyio

from tri.errors import Refusal


async def run_tri(*words: str, ok: Collection[int] = (0,)) -> str:
    """What it printed. It gets a session of its own, as a run that it starts must outlive the server."""
    command = sys.executable, "-P", "-m", "tri", *words
    try:
        done = await anyio.run_process(command, stdin=subprocess.DEVNULL, check=False, start_new_session=True)
    except (OSError, ValueError) as error:  # as for a text that is too long, or holds a NUL
        raise Refusal(f"cannot pass that to `tri {words[0]}`: {error}") from None
    printed = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode not in ok:
        raise Refusal(printed.removeprefix("tri: "))
    return printed
