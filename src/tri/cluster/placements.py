"""Where each attempt's builder ran. A file beside its logs says so, as a conversation can go on only there."""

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
    tree: int


class Placements:
    def __init__(self, run: Run) -> None:
        self._state, self._folder = run.state, run.host.attempts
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

    def preferred(self, order: AttemptInput) -> str | None:
        """An agent's retry goes back to the worker that has its conversation, or that judged its work so far."""
        task = self._state.tasks[order.spec.id]
        place = self._home(task) or (self.of(task.attempt_name(order.number - 1)) if order.work else None)
        return place.worker if place and order.spec.is_agent else None

    def settle(self, order: AttemptInput, worker: str) -> tuple[AttemptInput, int]:
        """Give an attempt a worktree of that worker. Away from home, its order starts a fresh conversation."""
        task_id, home = order.spec.id, self._home(self._state.tasks[order.spec.id])
        self._checking.pop(task_id, None)
        place = home if home and home.worker == worker else Place(worker, self._free_tree(worker, task_id))
        if order.adopted:
            self._checking[task_id] = place
        else:
            self._known[order.name] = place
            layout.write(self._folder, f"{order.name}.worker", json.dumps({"version": 1, **place._asdict()}) + "\n")
        if self.of(order.name) != home:
            order = replace(order, thread=None, thread_usage=NO_USAGE, steering_heard=0)
        return order, place.tree

    def _home(self, task: Task) -> Place | None:
        """Where the task's conversation is."""
        spoke = (attempt for attempt in task.attempts if task.thread and attempt.progress.thread == task.thread)
        return next((self.of(task.attempt_name(attempt.number)) for attempt in spoke), None)

    def _free_tree(self, worker: str, task_id: str) -> int:
        """Not the slot's own number: each worker would then set up as many worktrees as the whole run has."""
        held = {place for task in self._state.slots.values() if task.id != task_id for place in self._held_by(task)}
        return next(tree for tree in count(1) if (worker, tree) not in held)

    def _held_by(self, task: Task) -> tuple[Place | None, ...]:
        return self.of(task.current_name), self._home(task), self._checking.get(task.id)
