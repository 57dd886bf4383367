"""What pauses an engine or one of its models, and what stops it."""

from dataclasses import replace

from support.simulator import Simulator
from support.world import USED, World

from tri.core import events as e
from tri.core import policy
from tri.core.failures import Failure, Kind
from tri.core.quota import Window
from tri.core.values import Progress
from tri.specs.model import TaskSpec

UNKNOWN = Failure(Kind.EXIT, "odd", signature="odd")
FALLBACK = {"engines": {"claude": {"fallback": "codex"}}}


def running(world):
    return {task.id: task.engine for task in world.state.tasks.values() if task.status == "running"}


def report(world, id, used, seconds=3600):
    world.record(e.Progressed(id, Progress(usage=USED, quota=(Window("5h", used, world.now + seconds),))))


def test_a_limit_on_one_model_pauses_only_that_model():
    world = World(TaskSpec("big", model="opus"), TaskSpec("bigger", model="opus"), "small", concurrency=1)
    assert world.start() == ["big"]
    world.end("big", Failure(Kind.USAGE_LIMIT, retry_at=world.now + 86400, of_model=True))
    assert world.start() == ["small"]
    world.land("small")
    assert world.start() == []
    assert ("paused", "claude:opus") in world.state.attention
    world.now += 86400
    assert world.start() == ["big"]


def test_a_paused_models_tasks_move_to_the_fallback():
    world = World(TaskSpec("big", model="opus"), "small", concurrency=2, settings=FALLBACK)
    world.start()
    world.end("big", Failure(Kind.USAGE_LIMIT, retry_at=world.now + 86400, of_model=True))
    world.start()
    assert running(world) == {"big": "codex", "small": "claude"}
    assert not world.state.attention


def test_an_unknown_error_that_two_tasks_meet_and_no_retry_cures_stops_the_engine():
    world = World("a", "b", "c", concurrency=2)
    world.start()
    for id in "ab":
        world.end(id, UNKNOWN)
    assert world.start() == ["a", "b"], "it may have passed"
    assert world.state.tasks["a"].thread is None
    for id in "ab":
        world.end(id, UNKNOWN if id == "a" else "stopped")
    assert world.start() == []
    assert policy.unfinished(world.state).reason == "engine"


def test_one_tasks_unknown_error_or_one_between_successes_is_not_the_engines():
    world = World("a", "b", "c", concurrency=3)
    for _ in range(3):
        world.start()
        world.end("a", UNKNOWN)
    world.end("b")
    world.end("c", UNKNOWN)
    assert not world.state.engine("claude").retired


def test_no_builder_starts_beyond_the_quota_until_it_resets():
    world = Simulator(*"abcde", concurrency=3, max_quota=80)
    world.act()
    assert list(running(world)) == ["a"], "nothing is known of the quota yet"
    report(world, "a", 79)
    world.act()
    report(world, "b", 80)
    report(world, "c", 78)  # an older reading, heard later
    for id in "abc":
        world.finish_attempt(id)
    world.settle()
    assert (running(world), world.is_over) == ({}, False)
    world.now += 3600
    world.act()
    assert list(running(world)) == ["d", "e"]


def test_each_account_has_its_own_limit_and_the_flag_overrides_it():
    engines = {"claude": {"max_quota": "50%", "fallback": "work"}, "work": {"kind": "claude"}}
    world = Simulator("a", "b", settings={"engines": engines})
    world.record(e.QuotaRecalled("claude", (Window("7d", 60, world.now + 86400),)))
    world.act()
    assert running(world) == {"a": "work"}
    assert replace(world.state.config, max_quota=90).quota_limit("claude") == 90
