"""The ways in which a run can end, and what each means for whoever started it."""

from enum import Enum, StrEnum, auto
from typing import Literal

from tri.core.failures import Kind
from tri.frozen import Frozen

Phase = Literal["COMPLETED", "FAILED", "FATAL"]


class Next(Enum):
    """What tri advises."""

    RESUME = auto()
    RETRY_FAILED = auto()
    RAISE_BUDGET = auto()
    APPROVE = auto()
    APPLY = auto()
    READ_GATE_LOG = auto()
    GATE_AT_END = auto()
    READ_REPORT = auto()


class Meaning(Frozen):
    phase: Phase
    exit_code: int
    next: Next
    interrupts_as: Kind = Kind.STOPPED  # the failure of the attempts that the run's stop cuts short
    is_breakdown: bool = False  # nothing more can land
    is_ruling: bool = False  # it is a protocol's answer, which a resume would only repeat


class Reason(StrEnum):
    """The word that the signal gives. The values are part of the journal's format."""

    meaning: Meaning

    def __new__(cls, word: str, *row: Meaning) -> "Reason":
        member = str.__new__(cls, word)
        member._value_, member.meaning = word, row[0]
        return member

    NONE = "", Meaning("FAILED", 1, Next.RETRY_FAILED)  # the run completed, or its failed tasks are the whole story
    BUDGET = "budget", Meaning("FAILED", 1, Next.RAISE_BUDGET, interrupts_as=Kind.BUDGET)
    STOPPED = "stopped", Meaning("FAILED", 1, Next.RESUME)
    APPROVAL_NEEDED = "approval_needed", Meaning("FAILED", 1, Next.APPROVE)
    GATE = "gate", Meaning("FAILED", 1, Next.READ_GATE_LOG)
    APPLY_BLOCKED = "apply_blocked", Meaning("FAILED", 1, Next.APPLY)
    ALL_FAILED = "all_failed", Meaning("FATAL", 3, Next.RETRY_FAILED)
    PREFLIGHT = "preflight", Meaning("FATAL", 2, Next.GATE_AT_END)
    INTERRUPTED = "interrupted", Meaning("FATAL", 130, Next.RESUME, interrupts_as=Kind.INTERRUPTED)
    DISPATCHER_DIED = "dispatcher_died", Meaning("FATAL", 3, Next.RESUME)
    CLUSTER_LOST = "cluster_lost", Meaning("FATAL", 3, Next.RESUME)
    # An engine that cannot be used
    AUTH = "auth", Meaning("FATAL", 3, Next.RETRY_FAILED)
    BILLING = "billing", Meaning("FATAL", 3, Next.RETRY_FAILED)
    MODEL = "model", Meaning("FATAL", 3, Next.RETRY_FAILED)
    ENGINE = "engine", Meaning("FATAL", 3, Next.RETRY_FAILED)
    # A breakdown of tri or of the machine
    INTERNAL = "internal", Meaning("FATAL", 3, Next.RESUME, is_breakdown=True)
    DISK_FULL = "disk_full", Meaning("FATAL", 3, Next.RESUME, is_breakdown=True)
    UNWRITABLE = "unwritable", Meaning("FATAL", 3, Next.RESUME, is_breakdown=True)
    BRANCH_BLOCKED = "branch_blocked", Meaning("FATAL", 3, Next.RESUME, is_breakdown=True)
    CANNOT_SIGN = "cannot_sign", Meaning("FATAL", 3, Next.RESUME, is_breakdown=True)
    MOVED = "moved", Meaning("FATAL", 3, Next.RESUME, is_breakdown=True)
    # A protocol's own
    ABSENT = "absent", Meaning("FAILED", 1, Next.RESUME)
    SUBTASKS_FAILED = "subtasks_failed", Meaning("FAILED", 1, Next.RESUME)
    REFUSED = "refused", Meaning("FAILED", 1, Next.RESUME)
    NO_CONSENSUS = "no_consensus", Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True)
    REJECTED = "rejected", Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True)
    BLOCKED = "blocked", Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True)
    STILL_OPEN = "still_open", Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True)
    ROLLED_BACK = "rolled_back", Meaning("FAILED", 1, Next.READ_REPORT)
    UNVERIFIED = "unverified", Meaning("FAILED", 1, Next.READ_REPORT)
    QUESTION = "question", Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True)  # a planner has asked the user one


_SUCCESS = Meaning("COMPLETED", 0, Next.READ_REPORT, is_ruling=True)


class Ending(Frozen):
    phase: Phase
    reason: Reason = Reason.NONE
    detail: str = ""

    @classmethod
    def of(cls, reason: Reason, detail: str = "") -> "Ending":
        return cls(reason.meaning.phase, reason, detail)

    @property
    def meaning(self) -> Meaning:
        return _SUCCESS if self.phase == "COMPLETED" else self.reason.meaning


COMPLETED = Ending("COMPLETED")
