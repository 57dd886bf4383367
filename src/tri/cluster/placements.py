"""Where each attempt's builder ran. It is stored beside its logs, as a conversation can go on only there."""

import json
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from tri.attempt.input import AttemptInput
from tri.core.task import Task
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
        self._checking: dict[str, Place] = {}  # by task, where its checks moved to after its builder had finished

    def of(self, attempt: str) -> Place | None:
        if attempt not in self._known:
            try:
                stored = json.loads(layout.read(self._folder, f"{attempt}.worker"))
                self._known[attempt] = Place(stored["worker"], stored["tree"])
            except ValueError:  # it ran on no worker
                self._known[attempt] = None
        return self._known[attempt]

    def preferred(self, given: AttemptInput) -> str | None:
        """An agent's retry goes back to the worker that has its conversation, or that judged its work so far."""
        task = self._state.tasks[given.spec.id]
        place = None if given.is_proof else self._home(task)
        if place is None and given.work:
            place = self.of(task.attempt_name(task.attempt.number - 1))
        return place.worker if place and given.spec.is_agent else None

    def settle(self, given: AttemptInput, worker: str) -> tuple[AttemptInput, int]:
        """Give an attempt a slot of that worker. If its conversation is elsewhere, it starts a new one."""
        task_id = given.spec.id
        if given.is_proof:  # its task has landed, and the slot that it had may be another's by now
            self._known[given.name] = None
            place = self._known[given.name] = Place(worker, self._free_tree(worker))
            return given, place.tree
        home = self._home(self._state.tasks[task_id])
        self._checking.pop(task_id, None)
        place = home if home and home.worker == worker else Place(worker, self._free_tree(worker, task_id))
        if given.adopted:
            self._checking[task_id] = place
        else:
            self._known[given.name] = place
            layout.write(self._folder, f"{given.name}.worker", json.dumps({"version": 1, **place._asdict()}) + "\n")
        if self.of(given.name) != home:
            given = replace(given, thread=None, thread_usage=NO_USAGE, steering_heard=0)
        return given, place.tree

    def _home(self, task: Task) -> Place | None:
        """Where the task's conversation is."""
        for attempt in task.attempts:
            if task.thread and attempt.progress.thread == task.thread:
                return self.of(task.attempt_name(attempt.number))
        return None

    def _free_tree(self, worker: str, task_id: str = "") -> int:
        """The worker's first free slot. With the run's own numbers, each worker would set up as many as the run has."""
        held = {place for task in self._state.slots.values() if task.id != task_id for place in self._held_by(task)}
        held.update(self._known.get(self._state.tasks[proved].proof_name) for proved in self._state.proving)
        return next(tree for tree in count(1) if (worker, tree) not in held)

    def _held_by(self, task: Task) -> tuple[Place | None, ...]:
        return self.of(task.current_name), self._home(task), self._checking.get(task.id)
