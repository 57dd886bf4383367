"""Reviews, proofs and the ladder, as the core decides them."""

import pytest
from support.simulator import Simulator

from tri.core import actions as a
from tri.core import ladder
from tri.core.failures import Failure, Kind
from tri.core.task import Status
from tri.core.values import Proof
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings
from tri.views.signal import signal

LADDER = {"escalate": ["claude:sonnet", "claude:opus"]}


def simulated(*specs, blocks=lambda build: False, **options):
    world = Simulator(*specs, **options)
    world.blocks = blocks
    world.settle()
    return world


def finish(world, id, kind=None):
    world.finish_attempt(id, kind and Failure(kind, "why", "evidence"))
    world.settle()


def agents(world, id):
    return [
        f"{'review' if it.review else 'build'} {it.agent}" for it in world.state.tasks[id].attempts if not it.recheck
    ]


@pytest.mark.parametrize(
    ("spec", "rungs", "reviewer"),
    [
        (TaskSpec("a", model="haiku"), ["claude:haiku", "claude:sonnet", "claude:opus"], "claude:opus"),
        (TaskSpec("a", model="opus"), ["claude:opus"], "claude:opus"),
        (TaskSpec("a", engine="codex", escalate=()), ["codex"], "codex"),
        (TaskSpec("a", model="sonnet", reviewer="Codex"), ["claude:sonnet", "claude:opus"], "codex"),
    ],
)
def test_a_task_never_climbs_down_and_the_top_rung_reviews(spec, rungs, reviewer):
    settings = Settings(engine="claude", **LADDER)
    assert list(map(str, ladder.rungs(settings, spec))) == rungs
    assert str(ladder.reviewer(settings, spec)) == reviewer


def test_a_rung_hands_on_after_two_strikes_and_the_last_has_all_its_retries():
    world = simulated(TaskSpec("a", review="all"), settings=LADDER, blocks=lambda build: True)
    for kind in (Kind.CRASHED, Kind.VERIFY, None, None):
        finish(world, "a", kind)
    task = world.state.tasks["a"]
    assert agents(world, "a") == [*["build claude"] * 3, "review claude:opus", "build claude:sonnet"]
    assert task.thread is None and task.work and task.feedback.kind is Kind.REVIEW

    finish(world, "a", Kind.GAVE_UP)
    while task.status is Status.RUNNING:
        finish(world, "a", Kind.VERIFY)
    assert agents(world, "a")[5:] == ["build claude:opus"] * 4 and task.status is Status.FAILED


def test_nothing_builds_on_held_work_and_a_review_keeps_the_builders_conversation():
    specs = TaskSpec("a", review="all", reviewer="codex"), TaskSpec("b", depends_on=("a",))
    world = simulated(*specs, settings={"gate": ["gate"]}, concurrency=2, base_passed_before=True)
    first, second = world.state.tasks.values()
    finish(world, "a")
    assert first.attempt.review and second.status is Status.PENDING
    finish(world, "a")
    assert world.busy.gate and second.status is Status.RUNNING
    assert (first.engine, first.thread, first.retries) == ("claude", "thread-a", 0)


def test_approval_lands_the_version_that_was_blocked_and_not_what_the_builder_has_done_since():
    world = simulated(TaskSpec("a", review="all"), blocks=lambda build: True)
    finish(world, "a")
    finish(world, "a")
    assert world.state.tasks["a"].builds == 2
    world.ask("approve", "a")
    world.run()
    assert world.contents[world.users_commit] == {("a", 1)}


@pytest.mark.parametrize("kind", [Kind.AUTH, Kind.TIMEOUT, Kind.READONLY])
def test_a_reviewer_that_cannot_answer_leaves_the_task_waiting_until_a_resume_asks_again(kind):
    world = simulated(TaskSpec("a", review="all", reviewer="codex"), "b")
    finish(world, "a")
    finish(world, "a", kind)
    finish(world, "b")
    assert signal(world.state, world.now) == "ATTENTION a approval_needed active=0"
    world.resume()
    world.run()
    assert agents(world, "a") == ["build claude", "review codex", "review codex"]


def test_only_the_last_signal_waits_for_a_proof():
    specs = TaskSpec("a", verify=("check",)), TaskSpec("b", depends_on=("a",))
    world = simulated(*specs, gate_mode="off")
    finish(world, "a")
    assert world.busy.proofs == {"a"} and world.busy.attempts == {"b"}
    finish(world, "b")
    assert any(isinstance(action, a.Apply) for action in world.performed) and not world.is_over

    world.resume()  # after a kill
    world.settle()
    world.finish_proof("a", Proof.GREEN)
    world.settle()
    assert signal(world.state, world.now).endswith("unchecked=1 unproven=1")
