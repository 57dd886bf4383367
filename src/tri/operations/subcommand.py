"""Running a `tri` command on behalf of a server: the MCP server, or the dashboard."""

import subprocess
import sys

from tri.errors import Refusal


def run_tri(*words: str) -> subprocess.CompletedProcess[str]:
    """A command that forks, handles signals or must outlive the server needs a process of its own."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "tri", *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    if done.returncode:
        raise Refusal(done.stderr + done.stdout)
    return done
