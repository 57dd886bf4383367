"""The process that serves a run for as long as it is live or watched. `launch` hands it a listening socket."""

import contextlib
import socket
import sys
import threading
import time
import webbrowser
from pathlib import Path

import uvicorn

from tri.dashboard import launch
from tri.dashboard.api import Api
from tri.dashboard.guard import Guard
from tri.runs import layout, lock

LINGER = 4.0  # seconds that it stays after the run's end, if no page has shown it
LINGER_FOR_PAGE = 300.0  # and if one has, so that Back and then Forward finds it again


class _Server(uvicorn.Server):
    def __init__(self, run: Path, port: int, token: str, patience: float) -> None:
        self.folder = run
        self.lease = launch.lease(run, port)
        self.api = Api(run)
        self._address = launch.address(port)
        self._wanted = time.monotonic()  # when there was last a reason to stay
        self._first_visit_due = self._wanted + patience
        app = Guard(self.api.app, token)
        super().__init__(
            uvicorn.Config(
                app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=1
            )
        )

    async def on_tick(self, counter: int) -> bool:
        """Uvicorn calls this ten times a second, and exits when it returns True."""
        now = time.monotonic()
        awaited = now < self._first_visit_due and not self.api.was_watched
        if awaited or self.api.streams or lock.is_live(self.api.run):
            self._wanted = now
        idle = now - max(self._wanted, self.api.last_request)
        is_unwanted = idle > (LINGER_FOR_PAGE if self.api.had_page else LINGER)
        if not (await super().on_tick(counter) or is_unwanted or not self.lease.exists()):
            return False
        self.api.closing = True
        with contextlib.suppress(OSError):  # tidy up while the port is held, so these are no later server's files
            self.lease.unlink(missing_ok=True)
            if layout.read(self.folder, layout.DASHBOARD) == self._address:
                (self.folder / layout.DASHBOARD).unlink()
        return True


def main(run: str, socket_fd: str, token_fd: str, patience: str, open_browser: str) -> None:
    listener = socket.socket(fileno=int(socket_fd))
    listener.set_inheritable(False)
    port = listener.getsockname()[1]
    with open(int(token_fd)) as pipe:
        token = pipe.read()
    if int(open_browser):
        threading.Thread(target=webbrowser.open, args=[launch.address(port, token)], daemon=True).start()
    _Server(Path(run), port, token, float(patience)).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
