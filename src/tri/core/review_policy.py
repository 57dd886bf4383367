"""Which work is held for a reviewer, and what a review means for its task.

A review is one more attempt of the task, so it has the same slot, budgets, adoption and cluster as a build. Meanwhile
the task is pending or running, and nothing builds on its work.
"""

from collections.abc import Sequence

from tri.core import ladder
from tri.core.failures import Failure, Kind
from tri.core.schedule import fallbacks
from tri.core.state import State
from tri.core.task import Task
from tri.core.values import Finding, Outcome
from tri.specs.model import ReviewMode, TaskSpec
from tri.specs.settings import Settings
from tri.text import one_line

RETRIES = 2  # for a reviewer that crashes or gives no proper answer; they are not the builder's


def mode(settings: Settings, spec: TaskSpec) -> ReviewMode:
    """Only what an agent has changed is reviewed. A command is the user's own."""
    return (spec.review or settings.review) if spec.is_agent and not spec.readonly else "off"


def engines_for(settings: Settings, spec: TaskSpec) -> dict[str, str]:
    """Every engine that may build or review an agent's task, fallbacks aside, with the key that asks for it."""
    own, *above = ladder.rungs(settings, spec)
    wanted = [(own, "engine"), *((rung, "escalate") for rung in above)]
    if mode(settings, spec) != "off":
        wanted.append((ladder.reviewer(settings, spec), "reviewer"))
    engines: dict[str, str] = {}
    for agent, key in wanted:
        engines.setdefault(agent.engine, key)
    return engines


def needs_review(state: State, task: Task, outcome: Outcome) -> bool:
    """For work that has passed its checks. Once a review has blocked a task, only a review can pass it."""
    concerns = set(outcome.examination.concerns if outcome.examination else ())
    # Checking accepted work again needs no second review, unless a check's fixes have touched the judge anew.
    is_accepted = task.review.has_accepted and task.examination and concerns.issubset(task.examination.concerns)
    if outcome.work is None or is_accepted:
        return False
    match mode(state.config.settings, task.spec):
        case "all":
            return True
        case "auto":
            return bool(concerns) or task.review.blocked is not None
        case "off":
            return False


def objection(findings: Sequence[Finding]) -> Failure | None:
    """What goes back to the builder, if anything blocks."""
    blocking = [finding for finding in findings if finding.blocking]
    if not blocking:
        return None
    more = f" (and {len(blocking) - 1} more)" if len(blocking) > 1 else ""
    evidence = "\n".join(f"- {finding}" for finding in blocking)
    return Failure(Kind.REVIEW, one_line(str(blocking[0]), 160) + more, evidence)


def has_no_reviewer(state: State, task: Task) -> bool:
    """Whether held work can go on only with the user's approval."""
    if not task.review.is_due:
        return False
    engine = ladder.reviewer(state.config.settings, task.spec).engine
    return task.review.has_failed or all(state.engine(name).retired for name in fallbacks(state, engine))


def can_be_approved(task: Task) -> bool:
    return task.review.is_due or task.review.blocked is not None
