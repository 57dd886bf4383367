"""Whatever happens, in whatever order, the state holds together and the status files keep their bounds."""

import json
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.world import World

from tri.core import events as e
from tri.core import policy, reduce, schedule
from tri.core.endings import Ending
from tri.core.failures import Failure, Kind
from tri.core.task import SETTLED, UNDER_WAY, Status
from tri.core.values import NO_USAGE
from tri.errors import Refusal
from tri.specs.model import TaskSpec
from tri.views.digest import digest
from tri.views.signal import signal
from tri.views.status import status
from tri.views.summary import summary

KINDS = [
    *("rate_limit", "server", "network", "setup", "auth", "billing", "model"),
    "verify",
    "usage_limit",
    "context",
    "gave_up",
    "steered",
]
picks = st.integers(0, 1000)


@st.composite
def specs(draw, earlier):
    others = st.lists(st.sampled_from(earlier), max_size=2, unique=True).map(tuple) if earlier else st.just(())
    return TaskSpec(
        f"{len(earlier)}{draw(st.sampled_from(['', ' 很长的名字' * 12]))}",
        depends_on=draw(others),
        conflicts_with=draw(others),
        engine=draw(st.sampled_from([None, "codex"])),
        run=draw(st.sampled_from([None, None, "true"])),
        retries=draw(st.integers(0, 2)),
        needs_approval=draw(st.integers(0, 5)) == 5,
    )


class Runs(RuleBasedStateMachine):
    @initialize(data=st.data(), width=st.integers(1, 4), count=st.integers(1, 7), gated=st.booleans())
    def plan(self, data, width, count, gated):
        tasks = []
        for _ in range(count):
            tasks.append(data.draw(specs([task.id for task in tasks])))
        engines = {"claude": {"concurrency": 2, "fallback": "codex"}}
        self.world = World(*tasks, concurrency=width, settings={"engines": engines, "gate": ["true"] * gated})
        self.state = self.world.state
        self.world.start()

    def needs(self, task):
        direct = map(self.state.tasks.get, task.spec.depends_on)
        return {found for need in direct for found in (self.needs(need) if need.status is Status.SKIPPED else [need])}

    def some(self, status, pick):
        tasks = self.state.having(status)
        return tasks[pick % len(tasks)]

    @precondition(lambda self: self.state.count(Status.RUNNING) and not self.state.ending)
    @rule(pick=picks, kind=st.sampled_from([None] * 8 + KINDS))
    def attempt_ends(self, pick, kind):
        self.world.end(self.some(Status.RUNNING, pick).id, kind and Failure(Kind(kind), "\x1b[2J" + "é" * 300))
        self.world.start()

    @precondition(lambda self: self.state.count(Status.LANDING) and not self.state.ending)
    @rule(pick=picks, refusal=st.sampled_from([None, None, None, "conflict", "gate"]))
    def queue_decides(self, pick, refusal):
        task, world = self.some(Status.LANDING, pick), self.world
        if refusal:
            failure = Failure(Kind(refusal))
            world.record(e.LandingRefused(task.id, failure, policy.judge(self.state, task, failure, world.now)))
        else:
            world.land(task.id)
        world.start()

    @precondition(lambda self: not self.state.ending)
    @rule(pick=picks, verb=st.sampled_from(["steer", "kill", "skip", "retry", "approve"]))
    def user_acts(self, pick, verb):
        with suppress(Refusal):
            self.world.ask(verb, list(self.state.tasks)[pick % len(self.state.tasks)], text="Use tabs.")
        self.world.start()

    @precondition(lambda self: not self.state.ending and not self.state.stopping)
    @rule(data=st.data())
    def graph_grows(self, data):
        self.world.ask("add", specs=(data.draw(specs(list(self.state.tasks))),))
        self.world.start()

    @rule(seconds=st.sampled_from([1, 200, 1000]))
    def time_passes(self, seconds):
        self.world.now += seconds
        if not self.state.ending:
            self.world.start()

    @precondition(lambda self: not self.state.ending)
    @rule()
    def user_stops(self):
        self.world.ask("stop")
        for task in self.state.having(Status.RUNNING):
            self.world.end(task.id, "stopped")
        self.world.record(e.RunEnded(policy.unfinished(self.state) or Ending("COMPLETED")))

    @rule()
    def dispatcher_returns(self):
        self.world.record(e.RunResumed(self.state.config, self.state.origin))
        self.world.start()

    @invariant()
    def indexes_agree_with_the_tasks(self):
        state, tasks = self.state, self.state.tasks.values()
        assert sorted(task.id for task in state.having(*Status)) == sorted(state.tasks)
        assert state.slots == {task.slot: task for task in tasks if task.slot is not None}
        assert len(state.slots) == sum(task.slot is not None for task in tasks)
        assert state.usage == sum((task.usage for task in tasks), NO_USAGE)
        for task in tasks:
            assert state.by_status[task.status][task.id] is task
            assert task.unmet == sum(need.status not in SETTLED for need in self.needs(task))

    @invariant()
    def limits_are_kept(self):
        state = self.state
        assert state.count(Status.RUNNING) <= state.config.concurrency
        assert schedule.running_on(state, "claude") <= 2
        under_way = {task.id for task in state.having(*UNDER_WAY)}
        for task in state.tasks.values():
            assert task.retries_left >= 0
            assert sum(attempt.ended is None for attempt in task.attempts) == (task.status is Status.RUNNING)
            if task.id in under_way:
                assert task.approved or not task.spec.needs_approval
                assert under_way.isdisjoint(task.spec.conflicts_with)

    @invariant()
    def a_failure_blocks_what_is_downstream_and_nothing_else(self):
        for task in self.state.having(Status.PENDING, Status.BLOCKED):
            needs = {need.status for need in self.needs(task)}
            assert (task.status is Status.BLOCKED) == bool(needs & {Status.FAILED, Status.BLOCKED})

    @invariant()
    def a_run_never_ends_with_work_that_could_start(self):
        state, now = self.state, self.world.now
        if state.ending or state.count(*UNDER_WAY) or schedule.is_waiting(state, now):
            return
        for task in state.having(Status.PENDING):
            retired = all(state.engine(name).retired for name in schedule.fallbacks(state, task.engine))
            held = any(
                other is not task and other.id in state.conflicts.get(task.id, ()) for other in state.slots.values()
            )
            assert task.unmet or retired or held or schedule.too_many_failures(state)

    @invariant()
    def the_files_keep_their_bounds_and_agree(self):
        state, now = self.state, self.world.now
        line, news, table = signal(state, now), digest(state, now), status(state, now)
        assert len(line.encode()) < 80
        assert len(news.encode()) <= 400 and news.count("\n") <= 5
        assert len(table.encode()) <= 2000
        assert "\x1b" not in line + news + table
        if line.startswith("COMPLETED"):
            assert {row["status"] for row in json.loads(summary(state, now))["tasks"]} <= {"success", "skipped"}

    def teardown(self):
        if not hasattr(self, "world"):
            return
        (at, started), *rest = self.world.history
        replayed, landings = reduce.begin(started, at), Counter()
        for at, event in rest:
            if isinstance(event, e.AttemptStarted) and replayed.tasks[event.task].slot is None:
                assert not replayed.tasks[event.task].unmet, "it started before what it needs"
            landings.update(event.commits.keys() if isinstance(event, e.Landed) else ())
            reduce.apply(replayed, event, at)
        assert summary(replayed, self.world.now) == summary(self.state, self.world.now)
        assert set(landings.values()) <= {1}


test_the_cores_invariants_hold_after_every_event = Runs.TestCase
test_the_cores_invariants_hold_after_every_event.settings = settings(
    max_examples=150, stateful_step_count=40, derandomize=True, database=None, deadline=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
