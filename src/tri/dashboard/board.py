"""A run as the page shows it. Each part has a version, so that a viewer is sent only what changed."""

import copy
import time
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from tri.core import events as e
from tri.core import graph, reduce, review_policy
from tri.core.state import State
from tri.core.task import UNDER_WAY, Task
from tri.core.values import NO_USAGE, Progress
from tri.dashboard import actions
from tri.dashboard.timeline import Json, Timeline, stage_of
from tri.errors import Refusal
from tri.runs import layout, lock
from tri.runtime.journal import DIED, Replay, look_around
from tri.text import one_line
from tri.views import advice, evidence, wording
from tri.views.summary import overview, task_row
from tri.views.task_page import effort

TICK = 1.0  # seconds between updates while nothing happens but the clock


class Board:
    state: State  # as of the last refresh

    def __init__(self, run: Path, version: int = 0) -> None:
        self.run = run
        self.timeline = Timeline()
        self.version = version
        self.problem = ""  # why the journal cannot be read to its end
        self._replay = Replay(run)
        self._drawn = 0.0
        self._drawn_from: object = None
        self._head: Json = {}
        self._plan: Json = {}
        self._plan_version = 0
        self._rows: dict[str, tuple[int, object, Json]] = {}  # by id: its version, what it was made from, the row

    def refresh(self) -> "Board":
        """Catch up with the journal. Raises a Refusal if there is nothing to show at all."""
        was_live = lock.is_live(self.run)  # first, as the run may end while it is read
        self.timeline.version = self.version + 1
        replanned = self._read()
        if self.problem and not self._replay.has_begun:
            raise Refusal(self.problem)
        state, now = self._replay.state, time.time()
        if not (state.ending or was_live or lock.is_live(self.run)):
            state = copy.copy(state)  # only a copy is ended, as a resume may yet add to the journal
            reduce.apply(state, e.RunEnded(DIED), state.now)
        look_around(self.run, state)
        self.state = state
        report = self._report_stamp(state)
        facts = self._replay.offset, state.ending, self.problem, state.is_latest, state.orphans, report
        clock_has_moved = not state.ending and abs(now - self._drawn) >= TICK
        if clock_has_moved or facts != self._drawn_from:
            self.version += 1
            self._drawn, self._drawn_from = now, facts
            if replanned or not self._plan:
                self._replan(state)
            self._redraw(state, now)
        return self

    def since(self, version: int) -> Json:
        """What a viewer who has seen that version lacks. With `plan` it is everything, and replaces what they have."""
        is_whole = version < self._plan_version
        seen = 0 if is_whole else version
        update = {
            "version": self.version,
            "run": self._head,
            "tasks": [row for changed, _, row in self._rows.values() if changed > seen],
            "spans": [span for span in self.timeline.spans if span["version"] > seen],
        }
        return update | {"plan": self._plan} if is_whole else update

    def row(self, task_id: str) -> Json:
        return self._rows[task_id][2]

    def _read(self) -> bool:
        """Read the new events, and return whether the plan changed."""
        replanned = False
        try:
            for at, event in self._replay.read():
                self.timeline.note(self._replay.state, event, at)
                replanned |= isinstance(event, e.PlanChanged)
        except FileNotFoundError:
            self.problem = f"run {self.run.name} has no journal; it has not begun, or was cleaned away"
        except Refusal as refusal:
            self.problem = self.problem or str(refusal)
        else:
            self.problem = ""
        return replanned

    def _replan(self, state: State) -> None:
        path = [] if self.timeline.rounds else graph.critical_path(task.spec for task in state.tasks.values())
        self._plan = {"criticalPath": path, "rounds": list(self.timeline.rounds)}
        self._plan_version = self.version
        self._rows.clear()

    def _redraw(self, state: State, now: float) -> None:
        self._head = self._heading(state, now)
        shared = state.ending, state.tip in state.green
        for task in state.tasks.values():
            why = wording.why(state, task, now)
            # Making a row is slow, so it is made again only if one of these has changed.
            clock = now if task.status in UNDER_WAY else None
            source = task.version, why, len(task.steering), task.approved, task.undone, task.proof, shared, clock
            if task.id not in self._rows or self._rows[task.id][1] != source:
                self._rows[task.id] = self.version, source, self._row(state, task, why, now)

    def _heading(self, state: State, now: float) -> Json:
        return overview(state, now) | {
            "project": Path(state.origin.root).name,
            "source": state.origin.protocol or Path(state.origin.source).name,
            "started": state.started,
            "stage": stage_of(state),
            "detail": one_line(wording.cause(state), 600),
            "knownCost": round(state.cost, 6),
            "engines": _use_by_engine(state),
            "quotaLeft": {
                name: left for name, engine in state.engines.items() if (left := wording.quota_left(engine.quota, now))
            },
            "next": advice.next_command(state, now),
            "gateDoing": one_line(wording.gate_doing(state, now)) if state.gating else "",
            "gates": state.gate_runs,
            "warnings": [one_line(warning, 600) for warning in state.warnings[-20:]],
            "problem": self.problem,
            "hasNoFailureLeft": wording.has_no_failure_left(state),
            "actions": actions.for_run(state),
            "question": _question(state),
            "reportStamp": self._report_stamp(state),
        }

    def _report_stamp(self, state: State) -> float | None:
        """When an ended protocol wrote its report, which tells the page to fetch it."""
        report = self.run / layout.REPORT
        return report.stat().st_mtime if state.origin.protocol and state.ending and report.exists() else None

    def _row(self, state: State, task: Task, why: str, now: float) -> Json:
        row = task_row(state, task, now)
        return row | {
            "title": one_line(task.spec.title),
            "why": one_line(why, 300),
            "error": row["error"] and one_line(row["error"], 300),
            "dependsOn": [need for need in task.spec.depends_on if need in state.tasks],
            "round": self.timeline.round_of.get(task.id),
            "attempts": len(task.attempts),
            "effort": effort(task),
            "undone": task.undone,
            "doubt": evidence.doubt(state, task),
            "climbedTo": row["builtBy"] if task.rung else None,
            "isHeld": review_policy.can_be_approved(task),
            "awaitsApproval": ("approval_needed", task.id) in state.attention,
        }


def _question(state: State) -> str | None:
    """What a protocol was asked. A dispatch has none."""
    if not state.origin.protocol:
        return None
    return one_line(str(state.origin.arguments.get("brief", {}).get("subject") or state.origin.protocol), 2000)


def _use_by_engine(state: State) -> dict[str, Json]:
    """Tokens and cost by engine. They are summed by attempt, since a task may move to another engine."""
    engines = defaultdict[str, list[Progress]](list)
    for task in state.tasks.values():
        for attempt in task.attempts:
            if attempt.progress.usage.total or attempt.progress.cost:
                engines[attempt.engine].append(attempt.progress)
    return {name: _total(spent) for name, spent in engines.items()}


def _total(spent: list[Progress]) -> Json:
    usage = sum((progress.usage for progress in spent), NO_USAGE)
    costs = [progress.cost for progress in spent if progress.cost is not None]
    return asdict(usage) | {"cost": sum(costs), "isWhole": len(costs) == len(spent)}
