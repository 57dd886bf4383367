"""A run as the page shows it. Each part has a version, so that a viewer is sent only what changed."""

import copy
import time
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tri.core import events as e
from tri.core import graph, reduce
from tri.core.events import RunEnded
from tri.core.state import State
from tri.core.task import UNDER_WAY, Task
from tri.core.values import NO_USAGE, Progress
from tri.dashboard.timeline import Timeline
from tri.errors import Refusal
from tri.runs import lock
from tri.runtime.journal import DIED, Replay
from tri.text import one_line
from tri.views import advice, wording
from tri.views.summary import overview, task_row

Json = dict[str, Any]
TICK = 1.0  # seconds between updates while nothing happens but the clock


class Board:
    def __init__(self, run: Path) -> None:
        self.run, self.timeline, self.version = run, Timeline(), 0
        self.problem = ""
        self._replay = Replay(run)
        self._rounds: list[str] = []  # the phases in which a protocol added tasks
        self._round_of: dict[str, int] = {}
        self._died, self._drawn = False, 0.0
        self._head: Json = {}
        self._plan: Json = {}
        self._plan_version = 0
        self._rows: dict[str, tuple[int, object, Json]] = {}  # by id: its version, what it was made from, the row
        self._span_versions: dict[int, int] = {}

    @property
    def state(self) -> State:
        """A copy if its dispatcher has vanished, as a resume may yet add to the journal."""
        state = self._replay.state
        if self._died:
            state = copy.copy(state)
            reduce.apply(state, RunEnded(DIED), state.now)
        return state

    def refresh(self) -> "Board":
        """Catch up with the journal. Raises a Refusal if there is nothing to show at all."""
        was_live = lock.is_live(self.run)  # first, as the run may end while it is read
        before = self._replay.offset, self._died, self.problem
        replanned = self._read()
        if self.problem and not self._replay.has_begun:
            raise Refusal(self.problem)
        self._died = not (self._replay.state.ending or was_live or lock.is_live(self.run))
        state, now = self.state, time.time()
        ticks = not state.ending and abs(now - self._drawn) >= TICK
        if ticks or before != (self._replay.offset, self._died, self.problem):
            self.version, self._drawn = self.version + 1, now
            if replanned or not self._plan:
                self._replan(state)
            self._redraw(state, now)
        return self

    def since(self, version: int) -> Json:
        """What a viewer who has seen that version lacks. With `plan` it is everything, and replaces what they have."""
        whole = version < self._plan_version
        seen, spans = 0 if whole else version, self.timeline.spans
        return {
            "run": self._head,
            **({"plan": self._plan} if whole else {}),
            "tasks": [row for changed, _, row in self._rows.values() if changed > seen],
            "spans": [spans[index] for index, changed in self._span_versions.items() if changed > seen],
        }

    def row(self, task_id: str) -> Json:
        return self._rows[task_id][2]

    def _read(self) -> bool:
        """Whether the plan changed."""
        replanned = False
        try:
            for _, event in self._replay.read():
                self.timeline.note(self._replay.state, event)
                if isinstance(event, e.PlanChanged):
                    replanned = True
                    self._note_round(_stage(self._replay.state), event)
        except FileNotFoundError:
            self.problem = f"run {self.run.name} has no journal; it has not begun, or was cleaned away"
        except Refusal as refusal:
            self.problem = self.problem or str(refusal)
        else:
            self.problem = ""
        return replanned

    def _note_round(self, stage: str, event: e.PlanChanged) -> None:
        if stage and self._rounds[-1:] != [stage]:
            self._rounds.append(stage)
        for spec in event.tasks if stage else ():
            self._round_of.setdefault(spec.id, len(self._rounds) - 1)

    def _replan(self, state: State) -> None:
        path = [] if self._rounds else graph.critical_path(task.spec for task in state.tasks.values())
        self._plan = {"criticalPath": path, "rounds": list(self._rounds)}
        self._plan_version = self.version
        self._rows.clear()

    def _redraw(self, state: State, now: float) -> None:
        self._head = self._heading(state, now)
        for task in state.tasks.values():
            why = wording.why(state, task, now)
            source = (
                task.version,
                why,
                len(task.steering),
                task.approved,
                state.ending,
                task.status in UNDER_WAY and now,
            )
            if task.id not in self._rows or self._rows[task.id][1] != source:
                self._rows[task.id] = self.version, source, self._row(state, task, why, now)
        self._span_versions |= dict.fromkeys(sorted(self.timeline.touched), self.version)
        self.timeline.touched.clear()

    def _heading(self, state: State, now: float) -> Json:
        return overview(state, now) | {
            "project": Path(state.origin.root).name,
            "source": state.origin.protocol or Path(state.origin.source).name,
            "started": state.started,
            "stage": _stage(state),
            "detail": one_line(state.ending.detail, 600) if state.ending else "",
            "knownCost": round(state.cost, 6),
            "engines": _use_by_engine(state),
            "next": advice.next_command(state, now),
            "gates": state.gate_runs,
            "warnings": [one_line(warning, 600) for warning in state.warnings[-5:]],
            "problem": self.problem,
        }

    def _row(self, state: State, task: Task, why: str, now: float) -> Json:
        row = task_row(state, task, now)
        return row | {
            "title": one_line(task.spec.title),
            "why": one_line(why, 300),
            "error": row["error"] and one_line(row["error"], 300),
            "dependsOn": [need for need in task.spec.depends_on if need in state.tasks],
            "round": self._round_of.get(task.id),
            "attempts": len(task.attempts),
            "awaitsApproval": ("approval_needed", task.id) in state.attention,
        }


def _stage(state: State) -> str:
    return one_line(str(state.records.get("phase", "")), 60)


def _use_by_engine(state: State) -> dict[str, Json]:
    """By attempt, since a task may move to its engine's fallback."""
    engines = defaultdict[str, list[Progress]](list)
    for task in state.tasks.values():
        for attempt in task.attempts:
            if attempt.progress.usage.total or attempt.progress.cost:
                engines[attempt.engine].append(attempt.progress)
    return {
        name: asdict(sum((progress.usage for progress in spent), NO_USAGE))
        | {"cost": sum(progress.cost or 0 for progress in spent), "isWhole": all(p.cost is not None for p in spent)}
        for name, spent in engines.items()
    }
