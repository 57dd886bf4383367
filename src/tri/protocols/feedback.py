"""`--resume --feedback TEXT`: what the user says to a run that has ended.

Every later question carries the text. If the protocol has no question left to put, it makes another pass.
"""

from dataclasses import dataclass

from pydantic import TypeAdapter

from tri.core import events as e
from tri.core.state import State
from tri.core.task import Status, Task
from tri.operations.control import whoami
from tri.runtime.run import Run

_FEEDBACK, _LAST_PASS = "feedback", "last pass"  # the names of records in the journal


@dataclass(frozen=True)
class Feedback:
    """It is journalled, so it may only gain fields, with defaults."""

    text: str
    snapshot: str  # the user's files at the time, which later members see
    shown: dict[str, str]  # by each path as it was typed, its path in that snapshot
    settled: tuple[str, ...]  # the questions that were over by then, and are not put again


def feedback_in(state: State) -> list[Feedback]:
    return TypeAdapter(list[Feedback]).validate_python(state.records[_FEEDBACK]) if _FEEDBACK in state.records else []


def questions_in(state: State) -> list[Task]:
    """Those that the protocol put. A reviewer's are not among them."""
    return [task for task in state.tasks.values() if task.spec.question and task.added_by == state.origin.protocol]


def settled_questions(state: State) -> tuple[str, ...]:
    """Those that have an answer, and those whose member was absent while the protocol went on."""
    asked_again = state.records.get("missed", ())
    over = (task for task in questions_in(state) if task.status in (Status.SUCCESS, Status.FAILED, Status.SKIPPED))
    return tuple(task.id for task in over if task.id not in asked_again)


def give(run: Run, text: str, snapshot: str, shown: dict[str, str]) -> None:
    """Journal the feedback. A run with builders begins a new pass at once, and sets aside what has not landed."""
    state = run.state
    given = [*feedback_in(state), Feedback(text, snapshot, shown, settled_questions(state))]
    run.record(e.Recorded(_FEEDBACK, TypeAdapter(list[Feedback]).dump_python(given, mode="json")))
    if all(task.spec.question for task in state.tasks.values()):
        return
    begin_pass(run)
    unanswered = tuple(task.id for task in questions_in(state) if task.status is Status.PENDING)
    run.record(e.PlanChanged((), (), dropped=unanswered, by=state.origin.protocol))
    run.record(e.Recorded("missed", []))
    for task in state.having(Status.PENDING, Status.BLOCKED, Status.FAILED):
        if not task.spec.question:
            run.record(e.Skipped(task.id, whoami()))


def is_unheard(state: State) -> bool:
    """Whether the protocol has put no new question since the latest feedback."""
    given, questions = feedback_in(state), questions_in(state)
    if not given or not questions:
        return False
    return max(questions, key=lambda task: task.index).id in given[-1].settled


def last_pass(state: State) -> int:
    """Passes are numbered from 0."""
    return int(state.records.get(_LAST_PASS, 0))


def begin_pass(run: Run) -> None:
    run.record(e.Recorded(_LAST_PASS, last_pass(run.state) + 1))
