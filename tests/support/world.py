"""The pure core, driven as the dispatcher drives it but with no process, repository or clock."""

from tri.core import controls, policy, reduce, schedule
from tri.core import events as e
from tri.core.failures import Failure, Kind
from tri.core.task import Status
from tri.core.values import Config, Origin, Outcome, Progress, Usage, Work
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings

USED = Usage(1000, 400, 50)


class World:
    def __init__(self, *specs, settings=(), base_passed_before=False, **config):
        config = Config(Settings(**{"engine": "claude", **dict(settings)}), **config)
        origin = Origin("/r/tasks", "/r/tasks", "/r", typed="tasks")
        started = e.RunStarted("20270101-000000", config, origin, "base", base_passed_before)
        self.now = 1_800_000_000.0
        self.history = [(self.now, started)]
        self.state = reduce.begin(started, self.now)
        self.record(controls.plan_change(tuple(TaskSpec(it) if isinstance(it, str) else it for it in specs)))

    def record(self, event):
        self.history.append((self.now, event))
        reduce.apply(self.state, event, self.now)

    def start(self):
        """Start all that may start, and return their ids."""
        ids = []
        while started := schedule.next_attempt(self.state, self.now):
            self.record(started)
            ids.append(started.task)
        return ids

    def end(self, id, failure=None, usage=USED, jitter=0):
        task = self.state.tasks[id]
        failure = Failure(Kind(failure)) if isinstance(failure, str) else failure
        progress = Progress(thread=f"thread-{id}", usage=usage, built=failure is None)
        outcome = Outcome(progress, failure, Work(f"work-{len(self.history)}", task.attempt.base))
        for event in policy.attempt_ended(self.state, task, outcome, self.now, jitter):
            self.record(event)

    def land(self, id):
        if self.state.tasks[id].status is Status.RUNNING:
            self.end(id)
        self.record(e.Landed({id: f"commit-{len(self.history)}"}, f"commit-{len(self.history)}"))

    def ask(self, verb, id="", **details):
        self.record(controls.event_for(self.state, controls.Request(verb, "someone", id, **details)))
