"""The ways in which a run can end, and what each means for whoever started it."""

from enum import Enum, StrEnum, auto
from typing import Literal

from tri.core.failures import Kind
from tri.frozen import Frozen

Phase = Literal["COMPLETED", "FAILED", "FATAL"]


class Reason(StrEnum):
    """The word that the signal gives. The values are part of the journal's format."""

    NONE = ""  # the run completed, or its failed tasks are the whole story
    BUDGET = auto()
    STOPPED = auto()
    APPROVAL_NEEDED = auto()
    GATE = auto()
    APPLY_BLOCKED = auto()
    ALL_FAILED = auto()
    PREFLIGHT = auto()
    INTERRUPTED = auto()
    DISPATCHER_DIED = auto()
    CLUSTER_LOST = auto()
    # An engine that cannot be used
    AUTH = auto()
    BILLING = auto()
    MODEL = auto()
    ENGINE = auto()
    # A breakdown of tri or of the machine
    INTERNAL = auto()
    DISK_FULL = auto()
    UNWRITABLE = auto()
    BRANCH_BLOCKED = auto()
    CANNOT_SIGN = auto()
    MOVED = auto()
    # A protocol's own
    ABSENT = auto()
    SUBTASKS_FAILED = auto()
    REFUSED = auto()
    NO_CONSENSUS = auto()
    REJECTED = auto()
    BLOCKED = auto()
    STILL_OPEN = auto()
    ROLLED_BACK = auto()
    UNVERIFIED = auto()
    QUESTION = auto()  # a planner has asked the user one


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


MEANINGS = {
    Reason.NONE: Meaning("FAILED", 1, Next.RETRY_FAILED),
    Reason.BUDGET: Meaning("FAILED", 1, Next.RAISE_BUDGET, interrupts_as=Kind.BUDGET),
    Reason.STOPPED: Meaning("FAILED", 1, Next.RESUME),
    Reason.APPROVAL_NEEDED: Meaning("FAILED", 1, Next.APPROVE),
    Reason.GATE: Meaning("FAILED", 1, Next.READ_GATE_LOG),
    Reason.APPLY_BLOCKED: Meaning("FAILED", 1, Next.APPLY),
    Reason.ALL_FAILED: Meaning("FATAL", 3, Next.RETRY_FAILED),
    Reason.PREFLIGHT: Meaning("FATAL", 2, Next.GATE_AT_END),
    Reason.INTERRUPTED: Meaning("FATAL", 130, Next.RESUME, interrupts_as=Kind.INTERRUPTED),
    Reason.DISPATCHER_DIED: Meaning("FATAL", 3, Next.RESUME),
    Reason.CLUSTER_LOST: Meaning("FATAL", 3, Next.RESUME),
    Reason.AUTH: Meaning("FATAL", 3, Next.RETRY_FAILED),
    Reason.BILLING: Meaning("FATAL", 3, Next.RETRY_FAILED),
    Reason.MODEL: Meaning("FATAL", 3, Next.RETRY_FAILED),
    Reason.ENGINE: Meaning("FATAL", 3, Next.RETRY_FAILED),
    Reason.INTERNAL: Meaning("FATAL", 3, Next.RESUME, is_breakdown=True),
    Reason.DISK_FULL: Meaning("FATAL", 3, Next.RESUME, is_breakdown=True),
    Reason.UNWRITABLE: Meaning("FATAL", 3, Next.RESUME, is_breakdown=True),
    Reason.BRANCH_BLOCKED: Meaning("FATAL", 3, Next.RESUME, is_breakdown=True),
    Reason.CANNOT_SIGN: Meaning("FATAL", 3, Next.RESUME, is_breakdown=True),
    Reason.MOVED: Meaning("FATAL", 3, Next.RESUME, is_breakdown=True),
    Reason.ABSENT: Meaning("FAILED", 1, Next.RESUME),
    Reason.SUBTASKS_FAILED: Meaning("FAILED", 1, Next.RESUME),
    Reason.REFUSED: Meaning("FAILED", 1, Next.RESUME),
    Reason.NO_CONSENSUS: Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True),
    Reason.REJECTED: Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True),
    Reason.BLOCKED: Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True),
    Reason.STILL_OPEN: Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True),
    Reason.QUESTION: Meaning("FAILED", 1, Next.READ_REPORT, is_ruling=True),
    Reason.ROLLED_BACK: Meaning("FAILED", 1, Next.READ_REPORT),
    Reason.UNVERIFIED: Meaning("FAILED", 1, Next.READ_REPORT),
}
_SUCCESS = Meaning("COMPLETED", 0, Next.READ_REPORT, is_ruling=True)


class Ending(Frozen):
    phase: Phase
    reason: Reason = Reason.NONE
    detail: str = ""

    @classmethod
    def of(cls, reason: Reason, detail: str = "") -> "Ending":
        return cls(MEANINGS[reason].phase, reason, detail)

    @property
    def meaning(self) -> Meaning:
        return _SUCCESS if self.phase == "COMPLETED" else MEANINGS[self.reason]


COMPLETED = Ending("COMPLETED")
