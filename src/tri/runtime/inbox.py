"""How other processes ask things of a live dispatcher: a file in, a file back."""

import os
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tri.core.controls import Request
from tri.errors import Refusal
from tri.runs import layout, lock

_ASKED, _ANSWERED = ".request", ".reply"
_GRANTED = "ok"
PATIENCE = 30.0


class Gone(Exception):
    """The dispatcher ended without granting the request."""


def send(run: Path, request: Request) -> None:
    """Returns once the request has taken effect, and raises the dispatcher's Refusal if it will not."""
    inbox, name = run / layout.INBOX, f"{time.time_ns()}-{os.getpid()}"
    inbox.mkdir(mode=0o700, exist_ok=True)
    layout.write(inbox, name + _ASKED, TypeAdapter(Request).dump_json(request).decode())
    deadline = time.monotonic() + PATIENCE
    try:
        while True:
            live = lock.is_live(run)  # first, as a dispatcher answers before it leaves
            if reply := layout.read(inbox, name + _ANSWERED):
                break
            if not live:
                raise Gone
            if time.monotonic() > deadline and (inbox / (name + _ASKED)).exists():
                raise Refusal("the dispatcher does not answer, so nothing was done; is it suspended?")
            time.sleep(0.02)
    finally:
        for suffix in (_ASKED, _ANSWERED):
            (inbox / (name + suffix)).unlink(missing_ok=True)
    if reply != _GRANTED:
        raise Refusal(reply)


class Inbox:
    def __init__(self, run: Path) -> None:
        self.folder = run / layout.INBOX
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for stale in self.folder.iterdir():  # whoever sent these was told that no dispatcher was there
            if time.time() - stale.stat().st_mtime > PATIENCE:
                stale.unlink(missing_ok=True)

    def take(self) -> dict[str, str]:
        """By name, the text of each new request, oldest first."""
        requests = {}
        for name in sorted(name for name in os.listdir(self.folder) if name.endswith(_ASKED)):
            requests[name.removesuffix(_ASKED)] = layout.read(self.folder, name)
            (self.folder / name).unlink(missing_ok=True)
        return requests

    async def answer(self, requests: dict[str, str], grant: Callable[[Request], Awaitable[None]]) -> None:
        """Each is judged on the state that the last one left, and confirmed only once it has taken effect."""
        for name, text in requests.items():
            reply = _GRANTED
            try:
                await grant(TypeAdapter(Request).validate_json(text))
            except ValidationError:
                reply = "the dispatcher could not read the request; is it another version?"
            except Refusal as refusal:
                reply = str(refusal)
            layout.write(self.folder, name + _ANSWERED, reply)
