"""The ways in which an attempt can fail, and how tri responds to each."""

from enum import Enum, StrEnum, auto

from tri.frozen import Frozen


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


class Kind(StrEnum):
    """The first word of a task's `error`. The values are part of the journal's format."""

    handling: Handling

    def __new__(cls, word: str, *row: Handling) -> "Kind":
        member = str.__new__(cls, word)
        member._value_, member.handling = word, row[0]
        return member

    # The provider, or the user's account there
    RATE_LIMIT = "rate_limit", Handling(Response.BACK_OFF)
    SERVER = "server", Handling(Response.BACK_OFF)
    NETWORK = "network", Handling(Response.BACK_OFF)
    USAGE_LIMIT = "usage_limit", Handling(Response.PAUSE_ENGINE)
    AUTH = "auth", Handling(Response.RETIRE_ENGINE)
    BILLING = "billing", Handling(Response.RETIRE_ENGINE)
    MODEL = "model", Handling(Response.RETIRE_ENGINE)
    ENGINE = "engine", Handling(Response.RETIRE_ENGINE)  # it is set up wrongly, or tasks share an unknown error
    CONTEXT = "context", Handling(Response.RETRY)  # the conversation cannot go on
    # The builder's process
    EXIT = "exit", Handling(Response.RETRY, keeps_leftovers=True)
    CRASHED = "crashed", Handling(Response.RETRY, keeps_leftovers=True)
    TIMEOUT = "timeout", Handling(Response.RETRY, keeps_leftovers=True, is_strike=True)
    STALLED = "stalled", Handling(Response.RETRY)
    LINGERING = "lingering", Handling(Response.RETRY)  # it has given its result, and does not exit
    # The work
    SETUP = "setup", Handling(Response.BACK_OFF)
    VERIFY = "verify", Handling(Response.RETRY, keeps_leftovers=True, is_strike=True)
    GATE = "gate", Handling(Response.RETRY, moves_to_tip=True, is_strike=True)
    PLAN = "plan", Handling(Response.FAIL)  # a check cannot run at all, which no builder can mend
    SCOPE = "scope", Handling(Response.RETRY, keeps_leftovers=True, is_strike=True)
    NO_CHANGES = "no_changes", Handling(Response.RETRY, is_strike=True)
    IGNORED = "ignored", Handling(Response.CONTINUE)  # git ignores new source files, which the builder is yet to hear
    CONFLICT = "conflict", Handling(Response.RETRY, moves_to_tip=True, is_strike=True)
    GAVE_UP = "gave_up", Handling(Response.FAIL, is_strike=True)
    REVIEW = "review", Handling(Response.RETRY, is_strike=True)  # a reviewer has blocked it
    # The answer to a question
    ANSWER = "answer", Handling(Response.RETRY)  # it does not fit the schema, or cites what is not there
    READONLY = "readonly", Handling(Response.FAIL)
    VOID = "void", Handling(Response.FAIL)  # another model answered than the one that was asked
    # The user, or the run
    STEERED = "steered", Handling(Response.CONTINUE)
    KILLED = "killed", Handling(Response.FAIL)
    STOPPED = "stopped", Handling(Response.CONTINUE, leaves_checks_to_resume=True)
    INTERRUPTED = "interrupted", Handling(Response.CONTINUE, leaves_checks_to_resume=True)
    BUDGET = "budget", Handling(Response.CONTINUE, leaves_checks_to_resume=True)
    BLOCKED = "blocked", Handling(Response.CONTINUE)  # it started early, and a task that it needs has failed since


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
        return Handling(Response.FAIL) if self.is_final else self.kind.handling
