"""The dashboard's server process, which `launch.start` starts and hands a listening socket."""

import socket
import sys
import threading
import webbrowser
from pathlib import Path

from tri.dashboard.launch import address


def main(run: str, socket_fd: str, token_fd: str, patience: str, open_browser: str) -> None:
    listener = socket.socket(fileno=int(socket_fd))
    listener.set_inheritable(False)
    with open(int(token_fd)) as pipe:
        token = pipe.read()
    if int(open_browser):  # the browser starts while the server loads, and its request waits in the socket's queue
        url = address(listener.getsockname()[1], token)
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    from tri.dashboard.server import serve

    serve(Path(run), listener, token, float(patience))


if __name__ == "__main__":
    main(*sys.argv[1:])
