"""Why a task's work can be trusted, in a line; and what each rung of the ladder landed and cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from tri.core import proofs
from tri.core.state import State
from tri.core.task import Status, Task
from tri.core.values import NO_USAGE, Progress, Proof, total_cost
from tri.units import plural

_PROOFS = {Proof.RED: "red before", Proof.GREEN: "green before too", Proof.UNKNOWN: "could not be run before"}


def line(state: State, task: Task) -> str:
    """Empty for a task that has no checked work."""
    has_succeeded = task.status is Status.SUCCESS and task.attempts and not task.spec.question
    if not (has_succeeded or task.examination):
        return ""
    return "; ".join(filter(None, [", ".join(_checks(state, task)), _review(task), _tests(task)]))


def doubt(state: State, task: Task) -> str | None:
    """Why an agent's landed work deserves a second look: `unchecked` or `unproven`."""
    spec = task.spec
    if task.status is not Status.SUCCESS or task.undone or not (task.attempts and spec.is_agent):
        return None
    if not (spec.verify or state.config.gate or spec.readonly or task.note or task.is_repair):
        return "unchecked"
    awaits_proof = task.id in state.proofs_due and not state.ending
    is_vouched_for = task.proof is Proof.RED or task.review.has_accepted
    return "unproven" if proofs.is_wanted(task) and not (awaits_proof or is_vouched_for) else None


def _checks(state: State, task: Task) -> Iterator[str]:
    yield f"{plural(len(task.spec.verify), 'check')} passed" if task.spec.verify else "no check of its own"
    if task.proof:
        yield _PROOFS[task.proof]
    elif task.id in state.proofs_due:
        yield "not yet run on the code before"
    if task.commit and state.config.gates_each and state.tip in state.green:  # the gate may be newer than the task
        yield "gate passed"


def _review(task: Task) -> str:
    review = task.review
    if review.approved_by:
        overruled = f", overruling {plural(len(review.overruled), 'finding')}" if review.overruled else ""
        return f"approved by {review.approved_by}{overruled}"
    if review.passed_by:
        remarks = f", with {plural(len(review.findings), 'remark')}" if review.findings else ""
        return f"reviewed by {review.passed_by}{remarks}"
    if review.is_due:
        return "held for review"
    if task.examination is None:
        return ""
    if review.blocked:
        return "blocked by its reviewer"
    return "not reviewed, though it touches its checks" if task.examination.concerns else "not reviewed"


def _tests(task: Task) -> str:
    found = task.examination
    return f"tests: {found.added} added, {found.changed} changed, {found.removed} removed" if found else ""


def by_rung(state: State) -> list[dict[str, Any]]:
    """A row for each engine and model that built, then for each that reviewed. A task counts where it ended."""
    spent: dict[tuple[bool, str], list[Progress]] = defaultdict(list)
    tried: dict[tuple[bool, str], set[str]] = defaultdict(set)
    landed = Counter[tuple[bool, str]]()
    for task in state.tasks.values():
        paid = [attempt for attempt in task.attempts if task.spec.is_agent and not attempt.recheck]
        if task.spec.question or not paid:
            continue
        for attempt in paid:
            spent[attempt.review, str(attempt.agent)].append(attempt.progress)
            tried[attempt.review, str(attempt.agent)].add(task.id)
        last_builder = next(attempt.agent for attempt in reversed(paid) if not attempt.review)
        landed[False, str(last_builder)] += task.status is Status.SUCCESS and not task.undone
    return [
        {
            "agent": agent,
            "role": "reviewer" if is_review else "builder",
            "tasks": len(tried[is_review, agent]),
            "landed": None if is_review else landed[is_review, agent],
            "tokens": sum((progress.usage for progress in spent[is_review, agent]), NO_USAGE).total,
            "cost": total_cost(spent[is_review, agent]),
        }
        for is_review, agent in sorted(spent, key=lambda key: key[0])
    ]
