"""On a terminal: finished tasks scroll by, above a progress bar and a row for each builder at work."""

import time
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tri.cli.display import Display
from tri.core.state import State
from tri.core.task import SETTLED, UNDER_WAY, Status
from tri.text import one_line, short_id
from tri.units import format_duration
from tri.views import wording
from tri.views.signal import signal

_STYLES = {"done": "green", "applied": "green", "failed": "red", "dropped": "red", "run": "dim", "gate": "dim"}


class LiveView(Display):
    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._console = Console(file=stream, highlight=False)
        self._frame: RenderableType = ""
        self._live = Live(
            console=self._console,
            get_renderable=lambda: self._frame,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def tick(self, state: State) -> None:
        now = time.time()
        builders = _builders(state, now, most_rows=self._console.height - 5)
        self._frame = Group(builders, _progress(state, now), *_alert(state, now))
        self.flush()

    def write(self, lines: list[str]) -> None:
        if not self._live.is_started:
            self._live.start()
            self._console.show_cursor()  # rich hides the cursor, and `kill -9` would leave it hidden
        for line in lines:
            word, _, rest = line.partition(" ")
            if word != "start":  # a task that has started is shown by its row
                self._console.print(Text.assemble((word, _STYLES.get(word, "yellow")), " ", rest))
        self._live.refresh()

    def finish(self) -> None:
        self._live.stop()


def _builders(state: State, now: float, most_rows: int) -> Table:
    rows = Table.grid(padding=(0, 2), expand=True)
    for style in ("bold", "dim", "dim", "dim"):
        rows.add_column(style=style, no_wrap=True)
    rows.add_column(no_wrap=True, ratio=1)
    active = [*state.having(*UNDER_WAY), *state.delayed.values()]
    for task in active[: max(1, most_rows)]:
        spent = wording.spending(task.usage, task.cost) if task.usage.total else ""
        doing = one_line(wording.why(state, task, now))
        cells = short_id(task.id, 24), task.engine, format_duration(task.duration(now)), spent, doing
        rows.add_row(*map(Text, cells))
    return rows


def _progress(state: State, now: float) -> Table:
    facts = [wording.progress(state), format_duration(state.elapsed(now))]
    if failed := state.count(Status.FAILED):
        facts.append(f"{failed} failed")
    if state.usage.total:
        facts.append(wording.spending(state.usage, wording.run_cost(state)))
    if phase := state.records.get("phase"):
        facts.append(one_line(str(phase), 40))
    if state.gating:
        facts.append("gate running")
    line = Table.grid(padding=(0, 2))
    bar = ProgressBar(total=max(1, len(state.tasks)), completed=state.count(*SETTLED), width=24)
    line.add_row(bar, Text("  ".join(facts), no_wrap=True, overflow="ellipsis"))
    return line


def _alert(state: State, now: float) -> list[Text]:
    """The signal line, if it reports something that waits for the user, or a paused engine."""
    if wording.concern(state, now) or wording.pauses(state, now):
        return [Text(signal(state, now), "yellow")]
    return []
