"""Keeping a run's status files up to date, and telling `on_signal`."""

import contextlib
import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from tri.core.state import State
from tri.process.shell import shell
from tri.runs import layout
from tri.views.digest import digest
from tri.views.signal import signal
from tri.views.status import status
from tri.views.summary import summary
from tri.views.wording import concern

CLOCK_TICK = 2  # seconds between writes while nothing happens but time passing
SUMMARY_SHARE = 0.02  # of the dispatcher's time: the summary grows with the run, so a large one is written less often


class Publisher:
    def __init__(self, run: Path, hook_env: Mapping[str, str] | None = None, was: str = "") -> None:
        """`on_signal` runs only if it is given an environment. `was` is the signal that it last heard of."""
        self.run, self._hook_env = run, hook_env
        self._written: dict[str, str] = {}
        self._summary_due, self._summarised = 0.0, -1.0
        self._word, self._shown = was.partition(" ")[0], (0.0, 0)

    def publish(self, state: State) -> None:
        """The signal comes after the files that it points to."""
        now = time.time()
        if self._shown == (shown := (state.now, int(now / CLOCK_TICK))) and not state.ending:
            return
        self._shown = shown
        if state.ending or (now >= self._summary_due and state.now != self._summarised):
            layout.write(self.run, layout.SUMMARY, summary(state, now))
            self._summarised, self._summary_due = state.now, now + (time.time() - now) / SUMMARY_SHARE
        line = signal(state, now)
        self._write(layout.DIGEST, digest(state, now))
        self._write(layout.STATUS, status(state, now, layout.read(self.run, layout.DASHBOARD).strip()))
        self._write(layout.SIGNAL, line + "\n")
        if shown_concern := concern(state, now):
            self._write(layout.ATTENTION, f"raised:{state.attention_count} shown:{state.attention[shown_concern]}")
        word, self._word = self._word, line.partition(" ")[0]
        if word != self._word:
            self._call_hook(state, line)

    def publish_last(self, state: State) -> None:
        """On a full disk no file can be replaced, but the signal can still be written over."""
        try:
            self.publish(state)
        except OSError:
            with contextlib.suppress(OSError), open(self.run / layout.SIGNAL, "r+") as file:
                file.write(signal(state, time.time()) + "\n")
                file.truncate()

    def forget(self) -> None:
        """The files have gone, so write them all again."""
        self._written.clear()

    def _write(self, name: str, text: str) -> None:
        if self._written.get(name) != text:
            layout.write(self.run, name, text)
            self._written[name] = text

    def _call_hook(self, state: State, line: str) -> None:
        """It is not waited for, and may outlive the run: a slow notifier must not hold up work."""
        if (command := state.config.settings.on_signal) and self._hook_env is not None:
            env = {**self._hook_env, "TRI_SIGNAL": line, "TRI_RUN": state.run_id, "TRI_RUN_DIR": str(self.run)}
            os.makedirs(layout.state_home(), exist_ok=True)
            with open(Path(layout.state_home(), "on-signal.log"), "ab") as log:  # it cannot be redacted, so no run file
                subprocess.run(
                    ["/bin/sh", "-c", '"$0" -c "$1" &', shell(), command],
                    cwd=state.origin.root if os.path.isdir(state.origin.root) else self.run,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
