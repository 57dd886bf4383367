"""The ways in which an attempt can fail, and how tri responds to each."""

from enum import Enum, StrEnum, auto

from tri.frozen import Frozen


class Kind(StrEnum):
    """The first word of a task's `error`. The values are part of the journal's format."""

    # The provider, or the user's account there
    RATE_LIMIT = auto()
    SERVER = auto()
    NETWORK = auto()
    USAGE_LIMIT = auto()
    AUTH = auto()
    BILLING = auto()
    MODEL = auto()
    ENGINE = auto()  # it cannot work as it is set up, or several tasks meet the same unknown error
    CONTEXT = auto()  # the conversation cannot go on
    # The builder's process
    EXIT = auto()
    CRASHED = auto()
    TIMEOUT = auto()
    STALLED = auto()
    LINGERING = auto()  # it has given its result, and does not exit
    # The work
    SETUP = auto()
    VERIFY = auto()
    GATE = auto()
    PLAN = auto()  # a check cannot run at all, which no builder can mend
    SCOPE = auto()
    NO_CHANGES = auto()
    IGNORED = auto()  # git ignores new source files, which the builder is yet to hear
    CONFLICT = auto()
    GAVE_UP = auto()
    REVIEW = auto()  # a reviewer has blocked it
    # The answer to a question
    ANSWER = auto()  # it does not fit the schema, or cites what is not there
    READONLY = auto()
    VOID = auto()  # another model answered than the one that was asked
    # The user, or the run
    STEERED = auto()
    KILLED = auto()
    STOPPED = auto()
    INTERRUPTED = auto()
    BUDGET = auto()
    BLOCKED = auto()  # it started early, and a task that it needs has failed since


class Response(Enum):
    RETRY = auto()  # at once, and it spends a retry
    BACK_OFF = auto()  # after a delay, and it spends a retry
    CONTINUE = auto()  # it was no fault of the task's, so it spends no retry
    PAUSE_ENGINE = auto()  # until the limit resets, and it spends no retry
    RETIRE_ENGINE = auto()  # for the rest of the run
    FAIL = auto()


class Handling(Frozen):
    response: Response
    moves_to_tip: bool = False  # the next attempt starts from all that has landed, even in mid-conversation
    keeps_leftovers: bool = False  # a `run` task's retry sees the files that this attempt left
    is_strike: bool = False  # a stronger model might have avoided it, so it counts towards the next rung
    leaves_checks_to_resume: bool = False  # finished work that it catches at its checks is checked at the next resume


HANDLING = {
    Kind.RATE_LIMIT: Handling(Response.BACK_OFF),
    Kind.SERVER: Handling(Response.BACK_OFF),
    Kind.NETWORK: Handling(Response.BACK_OFF),
    Kind.USAGE_LIMIT: Handling(Response.PAUSE_ENGINE),
    Kind.AUTH: Handling(Response.RETIRE_ENGINE),
    Kind.BILLING: Handling(Response.RETIRE_ENGINE),
    Kind.MODEL: Handling(Response.RETIRE_ENGINE),
    Kind.ENGINE: Handling(Response.RETIRE_ENGINE),
    Kind.CONTEXT: Handling(Response.RETRY),
    Kind.EXIT: Handling(Response.RETRY, keeps_leftovers=True),
    Kind.CRASHED: Handling(Response.RETRY, keeps_leftovers=True),
    Kind.TIMEOUT: Handling(Response.RETRY, keeps_leftovers=True, is_strike=True),
    Kind.STALLED: Handling(Response.RETRY),
    Kind.LINGERING: Handling(Response.RETRY),
    Kind.SETUP: Handling(Response.BACK_OFF),
    Kind.VERIFY: Handling(Response.RETRY, keeps_leftovers=True, is_strike=True),
    Kind.GATE: Handling(Response.RETRY, moves_to_tip=True, is_strike=True),
    Kind.PLAN: Handling(Response.FAIL),
    Kind.SCOPE: Handling(Response.RETRY, keeps_leftovers=True, is_strike=True),
    Kind.NO_CHANGES: Handling(Response.RETRY, is_strike=True),
    Kind.IGNORED: Handling(Response.CONTINUE),
    Kind.CONFLICT: Handling(Response.RETRY, moves_to_tip=True, is_strike=True),
    Kind.GAVE_UP: Handling(Response.FAIL, is_strike=True),
    Kind.REVIEW: Handling(Response.RETRY, is_strike=True),
    Kind.ANSWER: Handling(Response.RETRY),
    Kind.READONLY: Handling(Response.FAIL),
    Kind.VOID: Handling(Response.FAIL),
    Kind.STEERED: Handling(Response.CONTINUE),
    Kind.KILLED: Handling(Response.FAIL),
    Kind.STOPPED: Handling(Response.CONTINUE, leaves_checks_to_resume=True),
    Kind.INTERRUPTED: Handling(Response.CONTINUE, leaves_checks_to_resume=True),
    Kind.BUDGET: Handling(Response.CONTINUE, leaves_checks_to_resume=True),
    Kind.BLOCKED: Handling(Response.CONTINUE),
}


class Failure(Frozen):
    kind: Kind
    detail: str = ""  # one line, for status files
    evidence: str = ""  # what the builder needs in order to put it right
    retry_at: float | None = None  # when the provider says to come back
    command: str = ""  # the check that failed
    made_fixes: bool = False  # all that is wrong is that the check changed tracked files
    is_final: bool = False  # unlike others of its kind, no further attempt could mend it
    of_model: bool = False  # a usage limit that leaves the engine's other models free
    of_hook: bool = False  # a git hook that is broken, and so would refuse every task
    signature: str = ""  # of an engine's error that tri does not know: its words, without what varies between tasks

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else str(self.kind)

    @property
    def handling(self) -> Handling:
        return Handling(Response.FAIL) if self.is_final else HANDLING[self.kind]
