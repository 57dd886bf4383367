"""What the state forgets: when attempts, gates and pauses ran, who stepped in, and a protocol's rounds."""

from collections import defaultdict
from typing import Any

from tri.core import events as e
from tri.core.failures import Failure
from tri.core.state import State
from tri.core.task import Status
from tri.text import one_line

Json = dict[str, Any]


class Timeline:
    """A span's times are seconds of elapsed time, so the night between a stop and its resume takes no room."""

    def __init__(self) -> None:
        self.version = 0  # which marks each span that changes
        self.spans: list[Json] = []
        self.spans_of = defaultdict[str, list[Json]](list)  # by task: its attempts, and the gate's runs on its work
        self.remarks = defaultdict[str, list[Json]](list)  # by task: what a person or an agent did to it
        self.rounds: list[str] = []  # the stages in which a protocol added tasks
        self.round_of: dict[str, int] = {}
        self._latest: dict[tuple[str, str], Json] = {}  # by kind, and task or engine

    def note(self, state: State, event: e.Event, at: float) -> None:
        """`at` is the event's own time. The state's clock stands still once the run has ended."""
        now = round(state.elapsed(state.now), 2)
        match event:
            case e.PlanChanged() if stage := stage_of(state):
                if stage not in self.rounds[-1:]:
                    self.rounds.append(stage)
                for spec in event.tasks:
                    self.round_of.setdefault(spec.id, len(self.rounds) - 1)
            case e.AttemptStarted():
                task = state.tasks[event.task]
                early = [need for need in task.needs if state.tasks[need].status is Status.LANDING]
                about = {"task": task.id, "number": task.attempt.number, "isReview": event.review}
                span = self._begin(("attempt", task.id), now, lane=event.slot, early=early or None, **about)
                self.spans_of[task.id].append(span)
            case e.AttemptEnded():
                self._end(("attempt", event.task), now, _kind(event.outcome.failure))
            case e.LandingRefused():
                self._amend(("attempt", event.task), outcome=event.failure.kind)
            case e.Landed():
                for task_id in event.commits:
                    self._end(("attempt", task_id), now, "passed")
            case e.GateStarted():
                span = self._begin(("gate", ""), now, number=state.gate_runs, tasks=event.tasks)
                for task_id in event.tasks:
                    self.spans_of[task_id].append(span)
            case e.GateEnded():
                self._end(("gate", ""), now, _kind(event.failure), detail=one_line(str(event.failure or "")))
            case e.EnginePaused() | e.EngineThrottled() if event.until > state.now:
                until = round(now + event.until - state.now, 2)
                self._begin(("pause", event.engine), now, lane=event.engine, end=until, outcome=_limit(event))
            case e.RunResumed():
                for engine in state.engines:
                    self._end(("pause", engine), now)
                self._end(("gate", ""), now)
            case e.Steered():
                what = "revision asked" if isinstance(event, e.Revised) else "steered"
                self.remarks[event.task].append({"at": at, "what": what, "by": event.by, "text": event.text})
            case e.Killed() | e.Skipped() | e.Approved():
                what = type(event).__name__.lower()
                self.remarks[event.task].append({"at": at, "what": what, "by": event.by})
                if state.tasks[event.task].status is not Status.RUNNING:
                    self._end(("attempt", event.task), now, what)
            case e.Reopened() | e.Undone():
                for task_id in event.tasks:
                    self.remarks[task_id].append({"at": at, "what": type(event).__name__.lower(), "by": event.by})

    def _begin(self, key: tuple[str, str], now: float, **fields: Any) -> Json:
        self._end(key, now)
        self._latest[key] = span = {"index": len(self.spans), "kind": key[0], "start": now, "end": None}
        self.spans.append(span)
        self._amend(key, **fields)
        return span

    def _end(self, key: tuple[str, str], now: float, outcome: str = "interrupted", **fields: Any) -> None:
        """End a span that is open, or cut a pause short."""
        if span := self._latest.get(key):
            if span["end"] is None:
                self._amend(key, end=now, outcome=outcome, **fields)
            elif span["end"] > now:
                self._amend(key, end=now)

    def _amend(self, key: tuple[str, str], **fields: Any) -> None:
        self._latest[key].update(fields, version=self.version)


def stage_of(state: State) -> str:
    return one_line(str(state.records.get("phase", "")), 60)


def _limit(event: e.EnginePaused | e.EngineThrottled) -> str:
    if isinstance(event, e.EngineThrottled):
        return "rate limit"
    why = "max quota" if event.by_choice else "usage limit"
    return f"{why} of {event.model}" if event.model else why


def _kind(failure: Failure | None) -> str:
    return failure.kind if failure else "passed"
