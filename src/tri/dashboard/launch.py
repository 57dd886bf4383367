"""Starting a dashboard in a process of its own. Standard library only, so that it costs a dispatch no time."""

import errno
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from tri.errors import Refusal
from tri.runs import layout

HOST = "127.0.0.1"
FOR_BROWSER = 30.0  # seconds that a dashboard waits for the browser that it opened
_HANDOVER = 3.0  # seconds for an earlier dashboard to give up its port


def start(run: Path, *, port: int | None, open_browser: bool, patience: float = 0) -> str:
    """Start a server, and return its address with its token. It waits `patience` seconds for its first visitor."""
    token = os.urandom(16).hex()
    with _listen(run, port or 0) as listener:
        port = listener.getsockname()[1]
        try:
            lease(run, port).touch(0o600)
            layout.write(run, layout.DASHBOARD, address(port))
        except OSError as error:
            raise Refusal(f"cannot write to {run}: {error.strerror}; try `tri report --html FILE`") from None
        token_fd, writer = os.pipe()  # the token goes through a pipe, as any user can read a command line
        os.write(writer, token.encode())
        os.close(writer)
        if open_browser:
            patience = max(patience, FOR_BROWSER)
        arguments = os.path.abspath(run), listener.fileno(), token_fd, patience, int(open_browser)
        # The shell exits at once, so the server is not the dispatcher's child, nor taken for a builder's leftover.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "tri", sys.executable, "-P", "-m", "tri.dashboard", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=(listener.fileno(), token_fd),
            start_new_session=True,
        )
        os.close(token_fd)
    return address(port, token)


def address(port: int, token: str = "") -> str:
    query = f"?token={token}" if token else ""
    return f"http://{HOST}:{port}/{query}"


def lease(run: Path, port: int) -> Path:
    """A dashboard serves only while this file exists."""
    return run.parent / f".port-{port}"


def _listen(run: Path, port: int) -> socket.socket:
    """Listen on the port. If an earlier dashboard of the same task folder has it, that one is asked to give it up."""
    deadline = 0.0
    while True:
        try:
            return socket.create_server((HOST, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE and lease(run, port).exists():
                lease(run, port).unlink(missing_ok=True)
                deadline = time.monotonic() + _HANDOVER
            if time.monotonic() > deadline:
                reason = os.strerror(error.errno or 0).lower()
                raise Refusal(f"the dashboard cannot use port {port}: {reason}; choose another with --port") from None
            time.sleep(0.02)
