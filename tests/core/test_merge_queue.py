"""The merge queue starves nobody, keeps nobody waiting, and blames nobody without cause."""

import random

import pytest
from support.simulator import Simulator
from support.world import USED

from tri.core import actions as a
from tri.core import events as e
from tri.core.failures import Failure, Kind
from tri.core.values import Outcome, Progress, Verdict
from tri.specs.model import TaskSpec
from tri.views.signal import signal

GATED = {"gate": ["gate"]}


def gated(*specs, concurrency=4, **options):
    world = Simulator(*specs, concurrency=concurrency, settings=GATED, **options)
    world.settle()
    world.finish("gate")
    world.settle()
    return world


def build(world, *ids):
    for id in ids:
        world.finish_attempt(id)
    world.settle()


def pass_gates(world):
    """Until no gate is running."""
    while world.busy.gate:
        world.finish("gate")
        world.settle()


def after(id, *needs, **keys):
    return TaskSpec(id, depends_on=needs, **keys)


def builds(world):
    return {task.id: task.builds for task in world.state.tasks.values()}


def said(world):
    return signal(world.state, world.now)


def test_only_agents_that_need_no_approval_start_while_the_gate_runs():
    world = gated("a", after("agent", "a"), after("command", "a", run="x"), after("asks", "a", needs_approval=True))
    build(world, "a")
    assert world.busy.gate
    assert world.busy.attempts == {"agent"}
    assert world.contents[world.state.tasks["agent"].attempt.base] == {("a", 1)}
    assert not world.state.attention
    pass_gates(world)
    assert world.busy.attempts == {"agent", "command"}


@pytest.mark.parametrize("has_finished", [False, True])
def test_work_on_a_task_that_is_sent_back_is_moved_and_checked_with_no_builder(has_finished):
    world = gated("a", after("b", "a"), is_red=lambda builds: ("a", 1) in builds)
    build(world, "a")
    build(world, *["b"] * has_finished)
    pass_gates(world)
    world.run()
    assert builds(world) == {"a": 2, "b": 1}
    assert world.state.tasks["b"].attempt.recheck
    assert world.contents[world.users_commit] == {("a", 2), ("b", 1)}


def test_a_task_that_started_early_is_stopped_and_blocked_if_its_dependency_fails():
    world = gated(TaskSpec("a", retries=0), after("b", "a"), after("c", "b"), is_red=bool)
    build(world, "a")
    pass_gates(world)
    assert world.interruptions["b"].kind is Kind.BLOCKED
    world.run()
    assert [task.status for task in world.state.tasks.values()] == ["failed", "blocked", "blocked"]
    assert world.state.tasks["b"].work


def test_a_red_verify_on_ungated_work_is_checked_again_before_a_builder_is_paid():
    world = gated("a", after("b", "a"))
    build(world, "a")
    world.finish_attempt("b", Failure(Kind.VERIFY, evidence="red"))
    world.settle()
    assert not world.busy.attempts
    world.run()
    assert (builds(world)["b"], world.state.tasks["b"].retries) == (1, 0)


@pytest.mark.parametrize("kind", [Kind.GAVE_UP, Kind.SETUP])
@pytest.mark.parametrize(("is_sent_back", "status", "starts"), [(True, "success", 2), (False, "failed", 1)])
def test_a_failure_on_ungated_work_counts_only_if_that_work_lands(kind, is_sent_back, status, starts):
    world = gated("a", after("b", "a", retries=0), is_red=lambda builds: is_sent_back and ("a", 1) in builds)
    build(world, "a")
    world.finish_attempt("b", Failure(kind))
    world.settle()
    assert not world.state.attention
    world.run()
    assert (world.state.tasks["b"].status, builds(world)["b"]) == (status, starts)
    assert ("b", 1) not in world.contents[world.state.tip]


@pytest.mark.parametrize("cause", ["stop", "failed dependency"])
def test_built_work_whose_checks_are_cut_short_pays_no_builder(cause):
    retries = int(cause == "stop")
    world = gated(TaskSpec("a", retries=retries), after("b", "a"), is_red=lambda builds: ("a", 1) in builds)
    build(world, "a")
    if cause == "stop":
        build(world, "b")
        pass_gates(world)
        build(world, "a")
        assert world.state.tasks["b"].attempt.recheck
        world.ask("stop")
        world.run()
        world.resume()
    else:
        pass_gates(world)
        world.finish_attempt("b", is_built=True)
        world.ask("retry", "a")
    world.run()
    assert said(world).startswith("COMPLETED")
    assert builds(world) == {"a": 2, "b": 1}


def test_a_message_is_heard_though_the_conflict_that_sent_its_task_back_has_gone():
    world = gated("a", "b", conflict=lambda _, unseen: ("f",) * bool(unseen))
    build(world, "a", "b")
    world.ask("steer", "b", text="Use tabs.")
    world.ask("skip", "a")
    world.run()
    assert (builds(world)["b"], world.state.tasks["b"].steering_heard) == (2, 1)


def test_a_message_is_heard_though_it_comes_as_a_verify_fails_on_ungated_work():
    world = gated("a", after("b", "a"))
    build(world, "a")
    world.ask("steer", "b", text="Use tabs.")
    world.finish_attempt("b", Failure(Kind.VERIFY, evidence="red"))
    world.run()
    assert (builds(world)["b"], world.state.tasks["b"].steering_heard) == (2, 1)


def test_a_report_is_asked_for_once_on_work_that_has_landed():
    world = gated("a", after("reader", "a", readonly=True), is_red=lambda builds: ("a", 1) in builds)
    world.run()
    assert builds(world) == {"a": 2, "reader": 1}
    assert world.contents[world.state.tasks["reader"].attempt.base] == {("a", 2)}


@pytest.mark.parametrize("cause", ["sent back", "resume"])
def test_a_task_with_nothing_to_change_is_only_checked_when_the_commit_under_it_leaves_the_queue(cause):
    def end_with_no_work(note=""):
        world._conclude(world.state.tasks["b"], Outcome(Progress("its thread", built=bool(note)), note=note))
        world.settle()

    world = gated("a", after("b", "a"), is_red=lambda builds: cause == "sent back" and ("a", 1) in builds)
    build(world, "a")
    end_with_no_work("nothing_to_change: it is there")
    if cause == "resume":
        world.resume()
        world.settle()
    else:
        pass_gates(world)
        build(world, "a")
    assert world.state.tasks["b"].attempt.recheck
    end_with_no_work()
    world.run()
    assert said(world).startswith("COMPLETED")
    assert (builds(world)["b"], world.state.tasks["b"].note) == (1, "nothing_to_change: it is there")


def test_work_at_the_gate_waits_for_a_revision_of_what_it_needs():
    world = gated("a", after("b", "a"))
    build(world, "a")
    pass_gates(world)
    build(world, "b")
    world.ask("revise", "a", text="Use tabs.")
    pass_gates(world)
    assert world.state.tasks["b"].status == "pending"
    world.run()
    assert builds(world) == {"a": 2, "b": 1}
    assert world.state.tasks["b"].attempt.recheck


def test_a_spent_budget_does_not_stop_a_run_that_has_only_checks_left():
    world = gated("a", after("b", "a"), is_red=lambda builds: ("a", 1) in builds, max_tokens=3 * USED.total)
    build(world, "a")
    build(world, "b")
    world.run()
    assert said(world).startswith("COMPLETED")


def test_a_flake_is_not_confirmed_by_a_base_that_was_red_until_the_user_mended_it():
    world = Simulator("a", settings=GATED, base_passed_before=True, is_red=lambda builds: ("fix", 1) not in builds)
    world.run()
    world.users_commit = world.commit({("fix", 1)})
    world.record(e.BranchRewritten(world.users_commit, world.users_commit, {}))
    world.resume()
    world.settle()
    world.finish("gate", "red")
    world.run()
    assert said(world).startswith("COMPLETED")
    assert builds(world) == {"a": 1}


def test_one_culprit_among_sixteen_is_found_by_halves():
    ids = [f"t{number}" for number in range(16)]
    world = gated(*ids, concurrency=16, is_red=lambda builds: ("t11", 1) in builds)
    build(world, *ids)
    world.run()
    assert {id for id, count in builds(world).items() if count > 1} == {"t11"}
    assert world.state.tasks["t11"].retries == 1
    assert world.state.gate_runs <= 9


def test_a_gate_that_is_red_once_blames_nobody_and_is_reported_as_a_flake():
    world = gated("a")
    build(world, "a")
    world.finish("gate", "red")
    world.settle()
    assert world.effects["gate"].alone
    world.run()
    assert builds(world) == {"a": 1}
    assert world.state.flakes == {"gate": 1}


def test_a_gate_that_is_red_one_time_in_ten_sends_back_under_two_in_a_hundred():
    dice = random.Random(1)
    world = gated(*map(str, range(1000)), is_red=lambda builds: bool(builds) and dice.random() < 0.1)
    world.run(lambda task: dice.lognormvariate(0, 0.5), gate_seconds=0.67)
    assert said(world).startswith("COMPLETED 1000/1000")
    assert sum(builds(world).values()) < 1020


@pytest.mark.parametrize("gate", [[], ["gate"]])
def test_tasks_on_one_file_all_land_with_one_resolution_each_and_no_retry(gate):
    dice = random.Random(2)
    specs = [TaskSpec(str(number), retries=0) for number in range(120)]
    world = Simulator(*specs, concurrency=6, settings={"gate": gate}, conflict=lambda _, unseen: ("f",) * bool(unseen))
    world.run(lambda task: dice.uniform(0.2, 2))
    assert said(world).startswith("COMPLETED 120/120")
    assert max(builds(world).values()) == 2
    assert world.busy.highest_slot <= 6 + 16


def test_a_contender_holds_up_nobody_who_keeps_off_its_file():
    def conflict(build, unseen):
        return ("f",) if build[0] != "other" and any(id != "other" for id, _ in unseen) else ()

    world = gated("a", "b", "other", conflict=conflict)
    build(world, "a", "b")
    pass_gates(world)
    build(world, "other")
    pass_gates(world)
    assert [task.status for task in world.state.tasks.values()] == ["success", "running", "success"]


def test_a_contender_whose_model_is_paused_lets_the_next_take_its_turn():
    specs = "a", TaskSpec("big", model="opus"), "small"
    world = Simulator(*specs, concurrency=3, conflict=lambda _, unseen: ("f",) * bool(unseen))
    world.settle()
    for id in ("a", "big", "small"):
        build(world, id)
    assert world.busy.attempts == {"big"}
    world.finish_attempt("big", Failure(Kind.USAGE_LIMIT, retry_at=world.now + 3600, of_model=True))
    world.settle()
    assert world.busy.attempts == {"small"}


def test_numbered_migrations_all_land_and_spend_no_retry():
    """Each builder takes the next free number in its own tree, and the gate refuses a number that is taken twice."""

    def number(build):
        attempts = [attempt for attempt in world.state.tasks[build[0]].attempts if not attempt.recheck]
        return len(world.contents[attempts[build[1] - 1].base])

    dice = random.Random(3)
    specs = [TaskSpec(str(index), retries=0) for index in range(12)]
    world = gated(*specs, is_red=lambda builds: len(set(map(number, builds))) < len(builds))
    world.run(lambda task: dice.uniform(0.2, 2))
    assert said(world).startswith("COMPLETED 12/12")
    assert max(builds(world).values()) <= 3


def test_the_last_gate_runs_again_if_a_builder_was_beside_it():
    world = gated("a", TaskSpec("reader", readonly=True))
    build(world, "a")
    pass_gates(world)
    world.busy.attempts.remove("reader")
    world.record(e.AttemptEnded("reader", Outcome(Progress()), Verdict("succeed")))
    world.settle()
    assert world.effects["gate"] == a.RunGate(world.state.tip, alone=True)


def test_a_first_gate_that_is_put_off_runs_before_anyone_is_blamed():
    world = Simulator("a", settings=GATED, base_passed_before=True, is_red=lambda builds: True)
    world.settle()
    assert world.busy.attempts == {"a"}
    world.run()
    assert said(world).startswith("FATAL preflight")
    assert (builds(world), world.state.tasks["a"].status) == ({"a": 1}, "landing")


def test_slots_are_prepared_while_the_first_gate_runs_and_no_builder_starts():
    world = Simulator("a", "b", after("c", "a"), concurrency=4, settings=GATED)
    world.settle()
    assert (world.prepared, world.busy.attempts, world.busy.gate) == ([1, 2], set(), True)


def test_with_no_gate_the_agents_checks_are_the_last_one_and_gate_the_repair():
    def is_red(builds):
        return ("b", 1) in builds and ("gate-repair", 2) not in builds

    world = Simulator(TaskSpec("a", verify=("x",)), TaskSpec("b", verify=("y",)), is_red=is_red)
    world.run()
    runs = [action.verifying for action in world.performed if isinstance(action, a.RunGate)]
    assert runs[0] == ("a",), "b's own check ran on that very commit, with nothing beside it"
    assert runs[-1] == ("a", "b")
    assert builds(world) == {"a": 1, "b": 1, "gate-repair": 2}
    assert said(world).startswith("COMPLETED 3/3")


@pytest.mark.parametrize(
    ("last", "gates", "took"),
    [(5, [("a", "b")], 2 + 5 + 2), (50, [("a",), ("b",)], 2 + 50 + 2)],
    ids=["ends soon", "goes on"],
)
def test_the_gate_waits_a_little_for_the_last_task(last, gates, took):
    world = Simulator("a", "b", concurrency=2, settings=GATED)
    assert world.run(lambda task: {"a": 4, "b": last}[task.id], gate_seconds=2) == took
    assert [action.tasks for action in world.performed if isinstance(action, a.RunGate)] == [(), *gates]


@pytest.mark.parametrize("cause", ["kill", "stop", "sleep"])
def test_the_gate_does_not_wait_for_a_task_that_is_gone_nor_for_as_long_as_the_machine_slept(cause):
    world = Simulator("a", "b", concurrency=2, settings=GATED)
    world.settle()
    world.now += 2
    if cause == "sleep":
        world.now += 3600
        world.record(e.Slept(3600))
    pass_gates(world)
    build(world, "a")
    assert not world.busy.gate
    if cause == "stop":
        world.ask("stop")
        world.run()
        world.resume()
    if cause == "kill":
        world.finish_attempt("b", Failure(Kind.KILLED))
    else:
        world.now += 4
    world.settle()
    assert world.effects["gate"].tasks == ("a",)


def test_a_slot_is_kept_ready_however_many_tasks_wait_for_the_gate():
    world = Simulator(*"abcdefghij", concurrency=2, settings=GATED | {"setup": ["install"]})
    world.settle()
    world.finish("gate")
    world.settle()
    for id in "abcdef":
        build(world, id)
    assert sorted(world.state.slots) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert world.prepared == [1, 2, 3, 4, 5, 6, 7, 8, 9]
