"""Running a `tri` command on behalf of a server: the MCP server, or the dashboard."""

import sys
from collections.abc import Collection
from subprocess import DEVNULL, PIPE, Popen

from anyio import to_thread

from tri.errors import Refusal


async def run_tri(*words: str, ok: Collection[int] = (0,), only_reads: bool = False) -> str:
    """What the command printed. Unless it only reads, it goes on if its caller gives up or the server ends."""
    command = sys.executable, "-P", "-m", "tri", *words
    try:
        process = Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, errors="replace", start_new_session=True)
    except (OSError, ValueError) as error:  # as for a text that is too long, or holds a NUL
        raise Refusal(f"cannot pass that to `tri {words[0]}`: {error}") from None
    try:
        printed = "".join(await to_thread.run_sync(process.communicate, abandon_on_cancel=True)).rstrip()
    finally:
        if only_reads:  # a `wait` that went on would take the next one's news
            process.kill()
    if process.returncode not in ok:
        raise Refusal(printed.removeprefix("tri: "))
    return printed
