"""Where each attempt's builder ran. It is stored beside its logs, as a conversation can go on only there."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from tri.attempt.input import AttemptInput
from tri.core.task import Status, Task
from tri.core.values import NO_USAGE
from tri.runs import layout
from tri.runtime.run import Run


class Place(NamedTuple):
    worker: str
    tree: int  # the number of a slot on that worker


class Placements:
    def __init__(self, run: Run) -> None:
        self._state = run.state
        self._folder = run.host.attempts
        self._known: dict[str, Place | None] = {}
        self._in_use: list[Place] = []

    def of(self, attempt: str) -> Place | None:
        if attempt not in self._known:
            try:
                stored = json.loads(layout.read(self._folder, f"{attempt}.worker"))
                self._known[attempt] = Place(stored["worker"], stored["tree"])
            except ValueError:  # it ran on no worker
                self._known[attempt] = None
        return self._known[attempt]

    def running_on(self, worker: str) -> list[str]:
        names = (task.current_name for task in self._state.having(Status.RUNNING))
        return [name for name in names if (place := self.of(name)) and place.worker == worker]

    def preferred(self, given: AttemptInput) -> str | None:
        """An agent's retry goes back to the worker that has its conversation, or that judged its work so far."""
        task = self._state.tasks[given.spec.id]
        place = None if given.is_proof else self._home(task)
        if place is None and given.work:
            place = self.of(task.attempt_name(task.attempt.number - 1))
        return place.worker if place and given.spec.is_agent else None

    @contextlib.contextmanager
    def settled(self, given: AttemptInput, worker: str) -> Iterator[tuple[AttemptInput, int]]:
        """Give an attempt a slot of that worker. If its conversation is elsewhere, it starts a new one."""
        home = None if given.is_proof else self._home(self._state.tasks[given.spec.id])
        place = home if home and home.worker == worker else self._free_place(worker, given.slot)
        if not (given.adopted or given.is_proof):  # those run no builder
            self._known[given.name] = place
            layout.write(self._folder, f"{given.name}.worker", json.dumps({"version": 1, **place._asdict()}) + "\n")
        if self.of(given.name) != home:
            given = replace(given, thread=None, thread_usage=NO_USAGE, steering_heard=0)
        self._in_use.append(place)
        try:
            yield given, place.tree
        finally:
            self._in_use.remove(place)

    def _home(self, task: Task) -> Place | None:
        """Where the task's conversation is."""
        for attempt in task.attempts:
            if task.thread and attempt.progress.thread == task.thread:
                return self.of(task.attempt_name(attempt.number))
        return None

    def _free_place(self, worker: str, own_slot: int) -> Place:
        """The worker's first free slot. With the run's own numbers, each worker would set up as many as the run has."""
        others = [task for slot, task in self._state.slots.items() if slot != own_slot]
        held = {*self._in_use, *map(self._home, others), *(self.of(task.current_name) for task in others)}
        return next(Place(worker, tree) for tree in count(1) if (worker, tree) not in held)
