"""How other processes ask things of a live dispatcher: a file in, a file back."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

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

    def take(self) -> Iterator[tuple[str, Request]]:
        for name in sorted(name for name in os.listdir(self.folder) if name.endswith(_ASKED)):
            text = layout.read(self.folder, name)
            (self.folder / name).unlink(missing_ok=True)
            try:
                yield name.removesuffix(_ASKED), TypeAdapter(Request).validate_json(text)
            except ValueError:
                self.answer(
                    name.removesuffix(_ASKED), "the dispatcher could not read the request; is it another version?"
                )

    def answer(self, name: str, refusal: str | None = None) -> None:
        layout.write(self.folder, name + _ANSWERED, refusal or _GRANTED)
