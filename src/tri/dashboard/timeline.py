"""What happened when: attempts by slot, gates and pauses, on the run's own clock."""

from typing import Any, NamedTuple

from tri.core import events as e
from tri.core.failures import Failure
from tri.core.state import State
from tri.core.task import Status
from tri.text import one_line

Span = dict[str, Any]


class Remark(NamedTuple):
    """Something that a person or an agent did to a task."""

    at: float
    what: str
    by: str
    text: str = ""


class Timeline:
    """Times are seconds of elapsed time, so the night between a stop and its resume takes no room."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.touched: set[int] = set()  # the spans that changed since this was last emptied
        self.remarks: dict[str, list[Remark]] = {}
        self.gates: dict[str, list[tuple[float, int]]] = {}  # by task: (time, number) of the gate's runs on it
        self.early: dict[tuple[str, int], list[str]] = {}  # by task and attempt, what it needed that had yet to land
        self._latest: dict[tuple[str, str], int] = {}  # (kind, task or engine) -> its last span

    def note(self, state: State, event: e.Event, at: float) -> None:
        """`at` is the event's own time. The state's clock stands still once the run has ended."""
        now = round(state.elapsed(state.now), 2)
        match event:
            case e.AttemptStarted():
                self._end(("attempt", event.task), now, "interrupted")
                task = state.tasks[event.task]
                number = task.attempt.number
                self._begin(
                    "attempt", task.id, now, lane=event.slot, task=task.id, number=number, isReview=event.review
                )
                if unlanded := [need for need in task.needs if state.tasks[need].status is Status.LANDING]:
                    self.early[task.id, number] = unlanded
                    self._amend(("attempt", task.id), early=unlanded)
            case e.AttemptEnded():
                self._end(("attempt", event.task), now, _kind(event.outcome.failure))
            case e.LandingRefused():
                self._amend(("attempt", event.task), outcome=event.failure.kind)
            case e.Landed():
                for task_id in event.commits:
                    self._end(("attempt", task_id), now, "passed")
            case e.GateStarted():
                self._end(("gate", ""), now, "interrupted")
                self._begin("gate", "", now, number=state.gate_runs, tasks=event.tasks)
                for task_id in event.tasks:
                    self.gates.setdefault(task_id, []).append((at, state.gate_runs))
            case e.GateEnded():
                self._end(("gate", ""), now, _kind(event.failure), detail=one_line(str(event.failure or "")))
            case e.EnginePaused() | e.EngineThrottled() if event.until > state.now:
                self._cut_pause(event.engine, now)  # the new pause replaces what is left of an earlier one
                until = round(now + event.until - state.now, 2)
                self._begin("pause", event.engine, now, lane=event.engine, end=until, outcome=_limit(event))
            case e.RunResumed():
                for engine in state.engines:
                    self._cut_pause(engine, now)
                self._end(("gate", ""), now, "interrupted")
            case e.Steered():
                what = "revision asked" if isinstance(event, e.Revised) else "steered"
                self._remark(event.task, Remark(at, what, event.by, event.text))
            case e.Killed() | e.Skipped() | e.Approved():
                what = type(event).__name__.lower()
                self._remark(event.task, Remark(at, what, event.by))
                if state.tasks[event.task].status is not Status.RUNNING:
                    self._end(("attempt", event.task), now, what)
            case e.Reopened() | e.Undone():
                for task_id in event.tasks:
                    self._remark(task_id, Remark(at, type(event).__name__.lower(), event.by))

    def _begin(self, kind: str, subject: str, now: float, **fields: Any) -> None:
        self._latest[kind, subject] = len(self.spans)
        self.spans.append({"index": len(self.spans), "kind": kind, "start": now, "end": None})
        self._amend((kind, subject), **fields)

    def _end(self, key: tuple[str, str], now: float, outcome: str, **fields: Any) -> None:
        if key in self._latest and self.spans[self._latest[key]]["end"] is None:
            self._amend(key, end=now, outcome=outcome, **fields)

    def _cut_pause(self, engine: str, now: float) -> None:
        if (key := ("pause", engine)) in self._latest:
            self._amend(key, end=min(now, self.spans[self._latest[key]]["end"]))

    def _amend(self, key: tuple[str, str], **fields: Any) -> None:
        self.spans[self._latest[key]].update(fields)
        self.touched.add(self._latest[key])

    def _remark(self, task_id: str, remark: Remark) -> None:
        self.remarks.setdefault(task_id, []).append(remark)


def _limit(event: e.EnginePaused | e.EngineThrottled) -> str:
    if isinstance(event, e.EngineThrottled):
        return "rate limit"
    why = "max quota" if event.by_choice else "usage limit"
    return f"{why} of {event.model}" if event.model else why


def _kind(failure: Failure | None) -> str:
    return failure.kind if failure else "passed"
