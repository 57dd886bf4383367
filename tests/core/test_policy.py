"""The response to each class of failure, and the signal that results."""

import time

import pytest
from support.world import World

from tri.core import events as e
from tri.core import policy
from tri.core.endings import Ending, Reason
from tri.core.failures import Failure, Kind
from tri.core.values import Progress, Usage
from tri.specs.model import TaskSpec
from tri.views.advice import next_command
from tri.views.signal import signal


def said(world):
    return signal(world.state, world.now)


def end_run(world, ending=None):
    world.record(e.RunEnded(ending or policy.unfinished(world.state) or Ending("COMPLETED")))
    return said(world)


def test_backoff_doubles_from_five_seconds_up_to_two_minutes():
    world, delays = World(TaskSpec("a", retries=7)), []
    for _ in range(7):
        assert world.start() == ["a"]
        world.end("a", "server")
        assert world.start() == []
        delays.append(world.state.tasks["a"].not_before - world.now)
        world.now += delays[-1]
    assert delays == [5, 10, 20, 40, 80, 120, 120]
    assert world.state.tasks["a"].thread == "thread-a"


def test_the_servers_own_delay_is_kept():
    world = World("a")
    world.start()
    world.end("a", Failure(Kind.RATE_LIMIT, retry_at=world.now + 300))
    assert world.state.tasks["a"].not_before == world.now + 300


@pytest.mark.parametrize(
    ("kind", "status", "retries"),
    [
        *((kind, "pending", 1) for kind in ("timeout", "stalled", "crashed", "exit", "verify", "scope", "context")),
        *((kind, "pending", 0) for kind in ("usage_limit", "steered", "interrupted")),
        *((kind, "failed", 0) for kind in ("auth", "billing", "model", "gave_up", "killed")),
    ],
)
def test_what_each_failure_costs(kind, status, retries):
    world = World("a")
    world.start()
    world.end("a", kind)
    assert (world.state.tasks["a"].status, world.state.tasks["a"].retries) == (status, retries)


def test_a_model_that_one_task_names_does_not_retire_the_engine():
    world = World(TaskSpec("a", model="no-such"), "b")
    world.start()
    world.end("a", "model")
    assert world.start() == ["b"]


def test_the_signals_of_a_live_run():
    approval = TaskSpec("T4", depends_on=("T3",), needs_approval=True)
    world = World("T1", "T2", "T3", approval, "T5", concurrency=5)
    world.start()
    world.land("T1")
    assert said(world) == "RUNNING 1/5 20% active=3"
    world.record(e.EnginePaused("codex", world.now + 600))
    until = time.strftime("%H:%M", time.localtime(world.now + 600))
    assert said(world) == f"RUNNING 1/5 20% active=3 paused=codex until={until}"
    world.end("T2", "verify", usage=Usage(1_000_001))
    world.start()
    assert said(world) == "ATTENTION T2 token_budget_exceeded active=3"
    for _ in range(3):
        world.end("T2", "verify")
        world.start()
    assert said(world) == "ATTENTION T2 failed:verify retry:3/3"
    world.land("T3")
    assert said(world) == "ATTENTION T4 approval_needed active=1"
    assert next_command(world.state, world.now) == "tri approve T4 --dir tasks"


def test_cache_reads_do_not_count_towards_the_token_warning():
    world = World("a")
    world.start()
    world.end("a", "verify", usage=Usage(5_000_000, 4_900_000))
    assert said(world).startswith("RUNNING")


def test_the_signals_of_an_ended_run():
    world = World(TaskSpec("a", verify=("true",)), "b", concurrency=2)
    world.start()
    world.land("a")
    world.end("b", "gave_up")
    world.now += 900
    assert end_run(world) == "FAILED 1/2 ok 1 failed elapsed=15m"
    assert next_command(world.state, world.now) == "tri dispatch tasks --retry-failed"

    world.now += 5000
    world.record(e.RunResumed(world.state.config, world.state.origin))
    world.ask("retry", "b")
    world.start()
    world.land("b")
    assert end_run(world) == "COMPLETED 2/2 100% elapsed=15m unchecked=1 unapplied"
    assert end_run(world, Ending.of(Reason.APPLY_BLOCKED)) == "FAILED 2/2 ok apply_blocked"


def test_skipping_the_middle_of_a_chain_keeps_its_order():
    world = World("a", TaskSpec("b", depends_on=("a",)), TaskSpec("c", depends_on=("b",)), concurrency=3)
    world.ask("skip", "b")
    assert world.start() == ["a"]
    world.land("a")
    assert world.start() == ["c"]


def test_a_task_goes_back_to_its_own_engine_when_its_fallback_is_out():
    world = World("a", settings={"engines": {"claude": {"fallback": "codex"}}})
    for hours in (1, 100):
        world.start()
        world.end("a", Failure(Kind.USAGE_LIMIT, retry_at=world.now + hours * 3600))
    assert world.start() == []
    world.now += 3600
    assert world.start() == ["a"]
    assert [attempt.engine for attempt in world.state.tasks["a"].attempts] == ["claude", "codex", "claude"]


def test_a_long_pause_wants_attention_only_when_no_fallback_is_left():
    world = World("a", settings={"engines": {"claude": {"fallback": "codex"}, "codex": {"fallback": "claude"}}})
    for word in ("RUNNING", "ATTENTION"):
        world.start()
        world.end("a", Failure(Kind.USAGE_LIMIT, retry_at=world.now + 86400))
        assert said(world).startswith(word)


def test_a_retry_gives_a_dropped_engine_another_chance():
    world = World("a")
    world.start()
    world.end("a", "billing")
    world.ask("retry", "a")
    assert world.start() == ["a"]


def test_a_builder_that_was_killed_before_it_named_its_cost_counts_against_the_budget():
    world = World("a", "b", max_cost=1.0)
    world.start()
    world.end("a", "crashed", usage=Usage(2000))
    world.start()
    world.record(e.Progressed("a", Progress(usage=Usage(1000), cost=0.4)))
    assert policy.reason_to_stop(world.state, world.now) == Ending.of(Reason.BUDGET, "--max-cost")


def test_time_with_no_dispatcher_is_not_a_tasks_duration():
    world = World("a")
    world.start()
    world.now += 30_000
    world.record(e.RunResumed(world.state.config, world.state.origin))
    assert world.state.tasks["a"].duration(world.now + 5) == 5


def test_a_short_pause_after_a_long_one_wants_no_attention():
    world = World("a")
    for seconds, word in ((86400, "ATTENTION"), (900, "RUNNING"), (86400, "ATTENTION")):
        world.start()
        world.end("a", Failure(Kind.USAGE_LIMIT, retry_at=world.now + seconds))
        assert said(world).startswith(word)
        world.now += seconds
    assert world.state.attention_count == 2


def test_one_engines_bad_key_does_not_count_as_a_failing_plan():
    world = World(*"abcd", TaskSpec("other", engine="codex", size="S"), concurrency=4)
    for id in world.start():
        world.end(id, "auth")
    assert world.start() == ["other"]
