"""Giving each slot on this machine ten ports of its own, for as long as the slot exists."""

import errno
import os
import socket
import zlib
from itertools import chain
from pathlib import Path

from tri.runs import layout

PORTS_A_SLOT = 10
# Above the ports that development servers like, and below those that Linux hands to outgoing connections.
_FIRST_PORTS = range(10_000, 32_760, PORTS_A_SLOT)
_PORT = "port"


def _claims() -> Path:
    """Holds a link for each block that is taken, named by its first port, to the home of its slot."""
    return Path(layout.state_home(), "ports")


def first_port(home: Path) -> int:
    if stored := layout.read(home, _PORT):
        return int(stored)
    _claims().mkdir(mode=0o700, exist_ok=True)
    # Each slot starts its search elsewhere, so that two users of one machine are unlikely to choose alike.
    start = zlib.crc32(os.fsencode(home)) % len(_FIRST_PORTS)
    for port in chain(_FIRST_PORTS[start:], _FIRST_PORTS[:start]):
        if _claim(port, home):
            layout.write(home, _PORT, str(port))
            return port
    raise OSError(errno.EADDRINUSE, "every block of ports is taken by a slot; `tri clean` removes the idle ones")


def _claim(first: int, home: Path) -> bool:
    if not all(map(_is_free, range(first, first + PORTS_A_SLOT))):
        return False
    try:
        (_claims() / str(first)).symlink_to(home)
    except FileExistsError:
        return False
    return True


def _is_free(port: int) -> bool:
    try:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError as error:
        return error.errno != errno.EADDRINUSE  # tri may itself be in a sandbox that forbids sockets
    return True


def give_up(home: Path) -> None:
    if stored := layout.read(home, _PORT):
        (home / _PORT).unlink()
        (_claims() / stored).unlink(missing_ok=True)
