"""The process that `launch.start` leaves behind."""

import socket
import sys
import threading
import webbrowser
from pathlib import Path

from tri.dashboard.launch import address


def main(run: str, listening: str, told: str, patience: str, open_browser: str) -> None:
    listener = socket.socket(fileno=int(listening))
    listener.set_inheritable(False)
    with open(int(told)) as pipe:
        token = pipe.read()
    if int(open_browser):  # it starts while the server loads, and its request waits in the socket's queue
        url = address(listener.getsockname()[1], token)
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    from tri.dashboard.server import serve

    serve(Path(run), listener, token, float(patience))


if __name__ == "__main__":
    main(*sys.argv[1:])
