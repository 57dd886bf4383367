"""Whatever happens, in whatever order, `decide` keeps tri's promises and the status files keep their bounds."""

import json
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.simulator import Simulator

from tri.core import actions as a
from tri.core import events as e
from tri.core import reduce, schedule
from tri.core.failures import Failure, Kind
from tri.core.task import SETTLED, UNDER_WAY, Status
from tri.core.values import NO_USAGE, Proof, Verdict
from tri.errors import Refusal
from tri.specs.model import TaskSpec
from tri.views.digest import digest
from tri.views.signal import signal
from tri.views.status import status
from tri.views.summary import summary

FAILURES = [Kind(name) for name in ("rate_limit", "server", "auth", "verify", "verify", "usage_limit", "gave_up")]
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
        verify=draw(st.sampled_from([(), ("true",)])),
        readonly=draw(st.integers(0, 4)) == 4,
        retries=draw(st.integers(0, 2)),
        needs_approval=draw(st.integers(0, 5)) == 5,
        review=draw(st.sampled_from([None, None, None, "all", "off"])),
        reviewer=draw(st.sampled_from([None, "codex"])),
        escalate=draw(st.sampled_from([(), (), ("claude:opus",), ("codex:big", "claude:opus")])),
    )


class Checked(Simulator):
    """Holds each action against the promises, at the moment when it is asked for."""

    def __init__(self, *specs, **options):
        self.shown, self.accepted = {}, set()  # by task, its builds that were held; and builds that may land
        super().__init__(*specs, **options)

    def record(self, event):
        match event:
            case e.AttemptEnded() if self.state.tasks[event.task].attempt.review:
                if event.outcome.findings and not event.outcome.findings[0].blocking:
                    self.accepted.add(self.shown[event.task][-1])
            case e.AttemptEnded(verdict=Verdict(next="review")):
                builds = self.contents[event.outcome.work.commit] - self.contents[event.outcome.work.base]
                self.shown.setdefault(event.task, []).extend(builds)
            case e.Approved():
                self.accepted.update(self.shown.get(event.task, ()))
        super().record(event)

    def perform(self, action):
        state = self.state
        match action:
            case a.MergeBatch():
                for task in (state.tasks[arrival.task] for arrival in action.arrivals):
                    build, mode = self.build_of(task), task.spec.review if task.spec.is_agent else "off"
                    if mode == "all" or (mode is None and self.touches_judge(build)):
                        assert build in self.accepted, "it was neither reviewed nor approved"
                    built = [attempt for attempt in task.attempts if not (attempt.recheck or attempt.review)]
                    assert built[-1].steering == len(task.steering) or task.review.approved_by, "a message was lost"
            case e.ProofStarted():
                assert not (state.stopping or action.slot in state.slots)
                assert state.tasks[action.task].status is Status.SUCCESS
            case e.AttemptStarted() as started:
                task = state.tasks[started.task]
                assert not (state.stopping or state.ending)
                if task.unmet:
                    assert task.spec.is_agent and not task.spec.needs_approval, "it may act on the world"
                    self.assert_holds_its_needs(task, started.base)
            case e.LandingRefused() as refused:
                assert self.red_gates() >= 2, "one red gate is no cause for blame"
                assert state.tip in state.green or state.has_repaired, f"{refused.task} is blamed for the branch"
            case a.LandBatch():
                assert list(action.commits.values())[-1] in state.green or not state.gates_landings
            case a.Apply() if state.config.gate and (state.apply_request is None or state.apply_request.gated):
                assert state.green[state.tip]
            case a.RunGate():
                assert not state.stopping
                assert action.alone or state.count(Status.RUNNING) or not self.busy.proofs
            case e.RunEnded() if not (state.stopping or state.apply_request):
                self.assert_nothing_could_go_on()
        super().perform(action)

    def assert_nothing_could_go_on(self):
        state = self.state
        assert not (state.count(Status.RUNNING, Status.LANDING) or state.proofs_due)
        for task in state.having(Status.PENDING):
            retired = all(state.engine(name).retired for name in schedule.fallbacks(state, task.engine))
            kept_apart = any(other.id in state.conflicts.get(task.id, ()) for other in state.slots.values())
            assert task.unmet or retired or kept_apart or schedule.too_many_failures(state)

    def assert_holds_its_needs(self, task, commit):
        present = {id for id, _ in self.contents[commit]}
        assert present.issuperset(need for need in task.needs if not self.state.tasks[need].spec.readonly)

    def red_gates(self):
        return sum(isinstance(event, e.GateEnded) and event.failure is not None for _, event in self.history)


class Runs(RuleBasedStateMachine):
    @initialize(
        data=st.data(),
        width=st.integers(1, 4),
        count=st.integers(1, 7),
        gate=st.sampled_from(["each", "each", "each", "end", None]),
    )
    def plan(self, data, width, count, gate):
        tasks = []
        for _ in range(count):
            tasks.append(data.draw(specs([task.id for task in tasks])))
        some_ids = st.sets(st.sampled_from([task.id for task in tasks]), max_size=3)
        broken_at_first, incompatible, sharing = data.draw(some_ids), data.draw(some_ids), data.draw(some_ids)

        def is_red(builds):
            is_broken = any((id, 1) in builds for id in broken_at_first) and ("gate-repair", 1) not in builds
            return is_broken or sum(id in incompatible for id, _ in builds) > 1

        def conflict(build, unseen):
            return ("shared.txt",) if build[0] in sharing and any(id in sharing for id, _ in unseen) else ()

        engines = {"claude": {"concurrency": 2, "fallback": "codex"}}
        keys = {"engines": engines, "gate": ["gate"] if gate else []}
        options = {"concurrency": width, "gate_mode": gate or "each", "settings": keys}
        self.world = Checked(*tasks, is_red=is_red, conflict=conflict, **options)
        touching, cheating = data.draw(some_ids), data.draw(some_ids)
        self.world.touches_judge = lambda build: build[0] in touching and build[1] != 2
        self.world.blocks = lambda build: build[0] in cheating and build[1] < 4
        self.state = self.world.state
        self.world.act()

    def needs(self, task):
        direct = map(self.state.tasks.get, task.spec.depends_on)
        return {found for need in direct for found in (self.needs(need) if need.status is Status.SKIPPED else [need])}

    @precondition(lambda self: self.world.busy.attempts or self.world.effects or self.world.busy.proofs)
    @rule(steps=st.lists(st.tuples(picks, st.integers(0, 24)), min_size=1, max_size=12))
    def work_ends(self, steps):
        """Mostly well. A rule of several steps lets runs get far between the rarer events."""
        world = self.world
        for pick, luck in steps:
            in_flight = [*sorted(world.busy.attempts), *world.effects]
            if world.busy.proofs and (luck % 3 == 0 or not in_flight):
                world.finish_proof(min(world.busy.proofs), list(Proof)[pick % len(Proof)])
            elif in_flight and (chosen := in_flight[pick % len(in_flight)]) in world.effects:
                world.finish(chosen, obstacle="in the way" if luck >= 22 else None)
            elif in_flight:
                kinds = [None] * (25 - len(FAILURES)) + FAILURES
                world.finish_attempt(chosen, kinds[luck] and Failure(kinds[luck], "\x1b[2J" + "é" * 300))
            world.act()

    @precondition(lambda self: not self.state.ending)
    @rule(pick=picks, verb=st.sampled_from(["steer", "kill", "skip", "retry", "approve", "approve"]))
    def user_acts(self, pick, verb):
        id = list(self.state.tasks)[pick % len(self.state.tasks)]
        with suppress(Refusal):
            self.world.ask(verb, id, text="Use tabs.")
        if self.state.tasks[id].status is not Status.RUNNING:  # a dispatcher ends the attempt in the same step
            self.world.busy.attempts.discard(id)
            self.world.busy.interrupted.discard(id)
            self.world.interruptions.pop(id, None)
        self.world.act()

    @precondition(lambda self: not self.state.ending and not self.state.stopping)
    @rule(data=st.data())
    def graph_grows(self, data):
        self.world.ask("add", specs=(data.draw(specs(list(self.state.tasks))),))
        self.world.act()

    @rule(seconds=st.sampled_from([1, 200, 1000]), commits=st.booleans())
    def time_passes(self, seconds, commits):
        world = self.world
        world.now += seconds
        if commits:
            world.users_commit = world.commit(world.contents[world.users_commit] | {("the user", world.now)})
        world.act()

    @rule(act=st.sampled_from(["stop", "resume", "apply", "apply"]))
    def user_stops_or_returns(self, act):
        if act == "resume":  # also after a kill, with attempts still running
            self.world.resume()
        elif act == "apply" and self.world.is_over:
            self.world.request_apply()
        elif act == "stop" and not self.state.ending:
            self.world.ask("stop")
        self.world.act()

    @invariant()
    def indexes_agree_with_the_tasks(self):
        state, tasks = self.state, self.state.tasks.values()
        assert sorted(task.id for task in state.having(*Status)) == sorted(state.tasks)
        assert state.slots == {task.slot: task for task in tasks if task.slot is not None}
        assert len(state.slots) == sum(task.slot is not None for task in tasks)
        assert state.slots.keys().isdisjoint(state.proving.values())
        assert state.usage == sum((task.usage for task in tasks), NO_USAGE)
        for task in tasks:
            assert state.by_status[task.status][task.id] is task
            assert task.unmet == sum(need.status not in SETTLED for need in self.needs(task))
            assert task.unmet_in_queue == sum(need.id in state.queue for need in self.needs(task))
        assert state.queue.keys() <= state.by_status[Status.LANDING].keys()
        assert all(task.slot is not None for task in state.contenders.values())

    @invariant()
    def the_branch_holds_exactly_the_successes(self):
        state = self.state
        landed = [id for id, _ in self.world.contents[state.tip] if id in state.tasks]
        assert sorted(landed) == sorted(task.id for task in state.having(Status.SUCCESS) if not task.spec.readonly)
        if state.ending and state.ending.phase == "COMPLETED":
            assert {id for id, _ in self.world.contents[self.world.users_commit]}.issuperset(landed)

    @invariant()
    def limits_are_kept(self):
        state = self.state
        assert state.count(Status.RUNNING) <= state.config.concurrency
        assert schedule.running_on(state, "claude") <= 2
        under_way = {task.id for task in state.having(*UNDER_WAY)}
        for task in state.tasks.values():
            assert task.retries_spent <= task.spec.retry_limit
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
    def a_run_is_never_stuck(self):
        world = self.world
        assert world.is_over or world.busy.has_work or world.busy.proofs or schedule.is_waiting(self.state, world.now)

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
            for id in event.commits if isinstance(event, e.Landed) else ():
                landings[id] += 1
                waiting = [need for need in replayed.tasks[id].needs if replayed.tasks[need].status is Status.LANDING]
                waiting = [need for need in waiting if not replayed.tasks[need].spec.readonly]
                assert all(landings[need] for need in waiting), "it landed before what it needs"
            reduce.apply(replayed, event, at)
        assert summary(replayed, self.world.now) == summary(self.state, self.world.now)
        assert set(landings.values()) <= {1}


test_the_cores_invariants_hold_after_every_event = Runs.TestCase
test_the_cores_invariants_hold_after_every_event.settings = settings(
    max_examples=150, stateful_step_count=40, derandomize=True, database=None, deadline=None,
    suppress_health_check=list(HealthCheck), phases=[Phase.generate],
)  # fmt: skip
