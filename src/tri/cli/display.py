"""What a dispatch shows as it goes. A thread of its own writes it, so a stuck pipe or terminal holds up no work."""

import contextlib
import os
import threading
from queue import SimpleQueue
from typing import Self, TextIO

from tri.core.events import Event
from tri.core.state import State
from tri.runtime.dispatcher import Dispatcher
from tri.views.lines import lines_for


class Display:
    """Prints a plain line for each event, as suits a pipe or a CI log."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._lines: list[str] = []
        self._batches = SimpleQueue[list[str] | None]()
        self._writer = threading.Thread(target=self._write_until_closed, daemon=True)

    def attach(self, dispatcher: Dispatcher) -> None:
        self._lines.append(f"run {dispatcher.state.run_id}")
        dispatcher.run.observers.append(self._observe)
        dispatcher.on_tick.append(lambda: self.tick(dispatcher.state))

    def _observe(self, state: State, event: Event) -> None:
        self._lines.extend(lines_for(state, event))

    def tick(self, state: State) -> None:
        if self._lines:
            self.flush()

    def flush(self) -> None:
        """Hand the new lines to the writer. An empty batch redraws a live view, so those must not pile up."""
        if self._lines or self._batches.empty():
            self._batches.put(self._lines)
            self._lines = []

    def write(self, lines: list[str]) -> None:
        self.stream.write("".join(f"{line}\n" for line in lines))
        self.stream.flush()

    def finish(self) -> None:
        """Leave the stream as it was found."""

    def _write_until_closed(self) -> None:
        with contextlib.suppress(OSError, SystemExit):  # rich exits on a broken pipe
            while (lines := self._batches.get()) is not None:
                self.write(lines)
            self.finish()

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()
        self._batches.put(None)
        self._writer.join()


def display_for(stream: TextIO) -> Display:
    if stream.isatty() and os.environ.get("TERM") != "dumb":
        from tri.cli.live_view import LiveView

        return LiveView(stream)
    return Display(stream)
