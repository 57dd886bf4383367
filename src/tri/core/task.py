"""One task's place in a run."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from tri.core.failures import Failure
from tri.core.values import (
    NO_USAGE,
    Conversation,
    Denial,
    Examination,
    Finding,
    Progress,
    Proof,
    Usage,
    Work,
    total_cost,
)
from tri.frozen import Frozen
from tri.specs.agents import Agent
from tri.specs.model import TaskSpec

RUN_ENGINE = "run"  # stands for the shell, wherever a task needs an engine's name
REPAIRER = "tri"  # adds the task that mends a red gate


class Status(StrEnum):
    PENDING = "pending"  # waits for dependencies, approval, a free slot or its next attempt
    RUNNING = "running"  # an attempt is under way, or was when the dispatcher left
    LANDING = "landing"  # in the merge queue: checked, or with a failure that counts once what it needs has landed
    SUCCESS = "success"
    FAILED = "failed"
    BLOCKED = "blocked"  # something that it needs failed
    SKIPPED = "skipped"  # dependants go ahead without it
    CANCELLED = "cancelled"  # stopped with the run; a resume continues it


SETTLED = (Status.SUCCESS, Status.SKIPPED)
UNDER_WAY = (Status.RUNNING, Status.LANDING)


@dataclass(slots=True, eq=False, repr=False)
class Attempt:
    number: int
    engine: str
    slot: int
    base: str
    started: float
    steering: int  # how many steering messages the task had when it started
    allowance: float | None
    agent: Agent  # the engine that ran it, with the model that was asked for
    recheck: bool = False  # it only ran the checks
    review: bool = False  # it was a reviewer's
    progress: Progress = field(default_factory=Progress)
    ended: float | None = None
    failure: Failure | None = None
    command_started: float = 0  # when `progress.command` began
    idle: float = 0  # seconds of it with no dispatcher awake


class Snapshot(Frozen):
    """A task's work as it was at one review."""

    work: Work
    examination: Examination | None
    message: str


@dataclass(slots=True, eq=False, repr=False)
class Review:
    """Where a task stands with its reviewer."""

    is_due: bool = False  # its work is held, and its next attempt is a reviewer's
    retries: int = 0  # that the reviewer has spent on this version
    rejected_answer: str = ""  # what was wrong with the reviewer's last answer
    has_failed: bool = False  # no verdict is to be had, so the work waits for the user
    findings: tuple[Finding, ...] = ()  # of the latest review
    blocked: Snapshot | None = None  # until a review passes a later version
    overruled: tuple[Finding, ...] = ()  # by the user
    approved: Snapshot | None = None  # by `approver`; it becomes the task's work once the running attempt has stopped
    approver: str = ""
    # These two hold until a builder changes the work again.
    passed_by: str = ""
    approved_by: str = ""

    @property
    def has_accepted(self) -> bool:
        return bool(self.passed_by or self.approved_by)


@dataclass(slots=True, eq=False, repr=False)
class Task:
    spec: TaskSpec
    digest: str
    index: int  # unique in the run, in order of arrival
    engine: str  # that it waits for, runs on, or was last built by
    added_by: str = ""
    status: Status = Status.PENDING

    rank: int = 0  # the weight of the longest path from here to the end
    needs: tuple[str, ...] = ()  # its dependencies, with each skipped one replaced by what that one needs
    unmet: int = 0  # how many of those have not succeeded
    unmet_in_queue: int = 0  # how many of the unmet ones are in the merge queue
    may_start_early: bool = False  # it need not wait for what it needs to pass the gate
    version: int = 0  # rises with each change of place, so that an older entry in a queue is known to be void
    not_before: float = 0
    approved: bool = False
    slot: int | None = None  # held from first attempt to last, as a conversation remembers its paths
    is_behind: bool = False  # its next attempt must start from the tip, even in mid-conversation
    is_displaced: bool = False  # it started early, on a commit that has since left the merge queue
    needs_recheck: bool = False  # its work is built, and its next attempt only checks it on a new base
    takes_gate_fixes: bool = False  # the gate changed files of its work, so its attempts run the gate too
    is_outdated: bool = False  # its work has landed, and no builder is paid unless its `verify` now fails

    contested: frozenset[str] = frozenset()  # the files in which it has conflicted
    lost_gates: int = 0  # how often newer work turned its gate red
    lost_to: tuple[str, ...] = ()  # the tasks that were in the merge queue when it last conflicted
    has_turn: bool = False  # among the contenders for those files

    attempts: list[Attempt] = field(default_factory=list)
    retries: int = 0
    retries_forgiven: int = 0  # the retries that it had spent before it was last reopened
    thread: str | None = None
    thread_usage: Usage = NO_USAGE
    steering: list[str] = field(default_factory=list)  # from `tri steer`
    steering_heard: int = 0
    work: Work | None = None
    failure: Failure | None = None
    feedback: Failure | None = None  # a failed check that the builder has yet to hear of

    rung: int = 0  # of its ladder, on which 0 is its own engine and model
    strikes: int = 0  # on this rung
    predecessor: tuple[str, str] | None = None  # who had the rung below, and their last message
    examination: Examination | None = None
    review: Review = field(default_factory=Review)
    proof: Proof | None = None

    landed: str = ""  # what a new builder is told of the task's work that has already landed
    message: str = ""  # the builder's last
    note: str = ""  # why it succeeded without a commit
    commit: str | None = None
    verified_alone: str | None = None  # the commit on which its `verify` passed with nothing else running
    undone: bool = False

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def is_repair(self) -> bool:
        return self.added_by == REPAIRER

    @property
    def is_ready(self) -> bool:
        """Whether its dependencies allow it to start."""
        return self.unmet == (self.unmet_in_queue if self.may_start_early else 0)

    @property
    def may_start(self) -> bool:
        """A report cannot be moved to another commit, so it is asked for only on one that has landed."""
        return not self.unmet if self.spec.readonly else self.is_ready

    @property
    def only_checks_next(self) -> bool:
        """Whether its next attempt runs no agent."""
        return (self.needs_recheck or self.is_outdated) and not self.review.is_due

    @property
    def has_new_steering(self) -> bool:
        """Whether a message has come since its latest attempt started."""
        return len(self.steering) > self.attempt.steering

    @property
    def builds(self) -> int:
        """How many of its attempts ran a builder, or its command."""
        return sum(not (attempt.recheck or attempt.review) for attempt in self.attempts)

    @property
    def last_build(self) -> Attempt:
        """Its latest attempt that was not a reviewer's."""
        return next(attempt for attempt in reversed(self.attempts) if not attempt.review)

    @property
    def moved_from(self) -> Attempt | None:
        """Its builder's last attempt, if tri has since put that work on another base."""
        built = next((it for it in reversed(self.attempts) if not (it.recheck or it.review)), None)
        return built if built and built.base != self.last_build.base else None

    @property
    def file_name(self) -> str:
        """Unique in the run, and safe in a path or a ref."""
        return f"{self.index}-{re.sub(r'[^A-Za-z0-9_-]+', '_', self.id)[:40]}"

    def attempt_name(self, number: int) -> str:
        """The stem of an attempt's files, which also marks its processes."""
        return f"{self.file_name}.{number}"

    @property
    def proof_name(self) -> str:
        return f"{self.file_name}.proof"

    @property
    def current_name(self) -> str:
        return self.attempt_name(self.attempt.number)

    @property
    def attempt(self) -> Attempt:
        return self.attempts[-1]

    @property
    def retries_spent(self) -> int:
        return self.retries - self.retries_forgiven

    @property
    def snapshot(self) -> Snapshot:
        assert self.work is not None
        return Snapshot(self.work, self.examination, self.message)

    @property
    def conversation(self) -> Conversation | None:
        return Conversation(self.engine, self.thread, self.thread_usage) if self.thread else None

    @property
    def usage(self) -> Usage:
        return sum((attempt.progress.usage for attempt in self.attempts), NO_USAGE)

    @property
    def cost(self) -> float | None:
        return total_cost([attempt.progress for attempt in self.attempts])

    @property
    def denials(self) -> list[Denial]:
        """What its builders were not allowed to do, in all attempts."""
        return list(dict.fromkeys(denial for attempt in self.attempts for denial in attempt.progress.denials))

    def duration(self, now: float) -> float:
        return sum(max(0.0, (attempt.ended or now) - attempt.started - attempt.idle) for attempt in self.attempts)

    def forget_conversation(self) -> None:
        self.thread, self.thread_usage, self.steering_heard = None, NO_USAGE, 0
