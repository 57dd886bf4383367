"""The seam between the dispatcher and whatever runs an attempt: this machine, or a cluster."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Literal, NamedTuple, Protocol

from tri.core.failures import Failure
from tri.core.state import State
from tri.core.task import Status, Task
from tri.core.values import NO_USAGE, Outcome, Progress, Usage, Work
from tri.frozen import Frozen
from tri.process.interrupter import Interrupter
from tri.specs.model import TaskSpec
from tri.text import clip, one_line

DEPENDENCY_MESSAGE = 8 * 1024
MOST_MESSAGES = 50  # a task that waits for thousands of `for_each` items must still fit in a model's context

_MOST_NEWER, _GIST = 100, 400


class NewerTask(NamedTuple):
    """A task that has landed, or is about to, and that another's work may conflict with."""

    id: str
    commit: str
    gist: str


class AttemptInput(Frozen):
    """All that an attempt needs to know of the run's state."""

    name: str  # of its files, and the mark on its processes
    spec: TaskSpec
    number: int  # among the task's attempts that ran a builder
    engine: str
    model: str | None
    slot: int
    base: str
    work: Work | None = None
    thread: str | None = None
    thread_usage: Usage = NO_USAGE
    allowance: float | None = None
    needs: tuple[tuple[str, str], ...] = ()  # each dependency's id and final message
    landed: str = ""  # an account of the task's work that has already landed
    summary: str = ""  # what its builders have said of the work that this attempt repairs or revises
    steering: tuple[str, ...] = ()  # from `tri steer`, oldest first
    steering_heard: int = 0  # by this thread
    feedback: Failure | None = None
    last_failure: Failure | None = None
    adopted: Progress | None = None  # how far it had come, if an earlier dispatcher began it
    newer: tuple[NewerTask, ...] = ()  # given only if its work may conflict
    recheck: bool = False  # no builder runs: the work so far is moved onto `base`, and checked
    is_proof: bool = False  # no builder runs: only `verify` does, on `base` itself, where it is expected to fail
    role: Literal["builder", "reviewer"] = "builder"
    predecessor: tuple[str, str] | None = None  # who had the task on the rung below, and their last message
    takes_gate_fixes: bool = False  # the gate runs after `verify`, so that what it fixes joins the work

    @property
    def variables(self) -> dict[str, str]:
        """What the task's builder and its checks are told in their environment."""
        variables = {
            "TRI_TASK": self.spec.id,
            "TRI_ATTEMPT": str(self.number),
            "TRI_SLOT": str(self.slot),
            "TRI_ROLE": self.role,
        }
        return variables if self.spec.item is None else variables | {"TRI_ITEM": self.spec.item}


class Channel(Interrupter):
    """Between the dispatcher and one attempt: the dispatcher may interrupt, and the attempt reports its progress."""

    def __init__(self, report: Callable[[Progress], None] = lambda progress: None) -> None:
        super().__init__()
        self.report = report


class Runner(Protocol):
    async def run(self, attempt: AttemptInput, channel: Channel) -> Outcome | None:
        """Returns when none of the attempt's processes is left, and its work is a commit in the user's repository.

        None means that the run's stop caught it after the builder had finished: a resume adopts it at its checks.
        """


def input_for(state: State, task: Task, *, adopt: bool = False) -> AttemptInput:
    attempt, spec = task.attempt, task.spec
    if task.is_repair and spec.verify:  # it is the gate, which the journal holds without its secrets
        spec = replace(spec, verify=state.config.gate)
    # A command starts again from the top, so it sees its own leftovers only on a retry that its spec asked for.
    retried = task.retries > task.retries_forgiven and task.failure and task.failure.handling.keeps_leftovers
    needs = spec.depends_on[:MOST_MESSAGES] if spec.is_agent else ()
    return AttemptInput(
        name=task.attempt_name(attempt.number),
        spec=spec,
        number=task.builds,
        engine=attempt.engine,
        model=attempt.agent.model,
        slot=attempt.slot,
        base=attempt.base,
        work=task.work if not spec.readonly and (spec.is_agent or retried or attempt.recheck) else None,
        thread=task.thread,
        thread_usage=task.thread_usage,
        allowance=attempt.allowance,
        needs=tuple((need, clip(_final_message(state, need), DEPENDENCY_MESSAGE)) for need in needs),
        landed=task.landed,
        summary=task.message if spec.is_agent and ((task.work and task.feedback) or spec.revisions) else "",
        steering=tuple(task.steering[: attempt.steering]),
        steering_heard=task.steering_heard,
        feedback=task.feedback,
        last_failure=task.failure,
        newer=_newer_tasks(state, task),
        recheck=attempt.recheck,
        predecessor=task.predecessor,
        takes_gate_fixes=task.takes_gate_fixes,
        adopted=attempt.progress if adopt else None,
    )


def _newer_tasks(state: State, task: Task) -> tuple[NewerTask, ...]:
    if task.work is None or (task.work.base == task.attempt.base and task.work.conflict is None):
        return ()
    latest = islice(reversed(state.by_status[Status.SUCCESS].values()), _MOST_NEWER)
    commits = state.queue | {other.id: other.commit for other in latest if other.commit}
    return tuple(NewerTask(task_id, commit, _gist(state.tasks[task_id].spec)) for task_id, commit in commits.items())


def _gist(spec: TaskSpec) -> str:
    return one_line(spec.prompt[: 4 * _GIST].lstrip("# ") or spec.title or spec.run or "", _GIST)


def _final_message(state: State, task_id: str) -> str:
    return state.tasks[task_id].message if task_id in state.tasks else state.earlier_messages.get(task_id, "")
