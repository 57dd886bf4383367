"""The plain values that events carry. Their fields are part of the journal's format."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, Literal

from tri.core.failures import Failure
from tri.core.quota import Window
from tri.frozen import Frozen
from tri.specs.settings import Settings

GateMode = Literal["each", "end", "off"]


@dataclass(frozen=True, slots=True)  # a `Frozen` is too slow to make for each of a builder's events
class Usage:
    input: int = 0  # all input, cache reads and writes included
    cached: int = 0  # cache reads alone
    output: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input + other.input, self.cached + other.cached, self.output + other.output)

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(self.input - other.input, self.cached - other.cached, self.output - other.output)

    @property
    def total(self) -> int:
        return self.input + self.output


NO_USAGE = Usage()


class Conversation(Frozen):
    """A builder's conversation, for a later run to continue."""

    engine: str
    thread: str
    usage: Usage


class Conflict(Frozen):
    """A merge that a builder has yet to resolve."""

    paths: tuple[str, ...]
    tree: str  # as git left it
    sides: tuple[str, str]  # the commits of the other work, and of the task's own
    others: tuple[str, ...] = ()  # the tasks that changed those paths


class Work(Frozen):
    """All that a task has changed, as one commit."""

    commit: str
    base: str
    conflict: Conflict | None = None
    message: str = ""  # its builder's commit message, without tri's trailers; if there is none, the title is used


class Denial(Frozen):
    """Something that a builder tried and was not allowed to do."""

    what: str  # such as "write ~/.config/tool"
    setting: str = ""  # the line of tri.yaml that would allow it, if any would

    def __str__(self) -> str:
        return f"{self.what}; `{self.setting}` allows it" if self.setting else f"{self.what}; no setting allows it"


@dataclass(frozen=True, slots=True)  # as for `Usage`
class Progress:
    """One attempt so far."""

    thread: str | None = None
    model: str | None = None
    usage: Usage = NO_USAGE
    cost: float | None = None
    action: str = ""
    command: str = ""  # the setup or check that is running, as `KIND: COMMAND`
    throttled: bool = False  # the CLI is retrying a rate limit
    built: bool = False  # the builder has finished, and checks are next
    work: Work | None = None  # as merged for the builder, then as built: a check's files are never taken for it
    denials: tuple[Denial, ...] = ()
    quota: tuple[Window, ...] = ()  # of the account that pays, if the CLI reports it


def total_cost(spent: list[Progress]) -> float | None:
    """None unless every token has a price."""
    known = [progress.cost for progress in spent if progress.cost is not None]
    unpriced = any(progress.cost is None and progress.usage.total for progress in spent)
    return None if unpriced or not known else sum(known)


class Examination(Frozen):
    """What an agent's work does to the tests and whatever else judges it."""

    concerns: tuple[str, ...] = ()  # why a reviewer must see it, as `path: what was done`
    added: int = 0  # tests
    changed: int = 0
    removed: int = 0
    output: str = ""  # the end of each passing check's output


class Finding(Frozen):
    blocking: bool
    location: str
    problem: str

    def __str__(self) -> str:
        return f"{self.location}: {self.problem}" if self.location else self.problem


class Proof(StrEnum):
    """How a task's `verify` fared on the starting code with only the task's tests added."""

    RED = auto()  # so it is the task's work that made it pass
    GREEN = auto()  # so its passing proves nothing
    UNKNOWN = auto()  # it could not be run there


class Outcome(Frozen):
    """How an attempt ended."""

    progress: Progress
    failure: Failure | None = None
    work: Work | None = None
    message: str = ""
    note: str = ""
    flakes: tuple[str, ...] = ()  # checks that were red beside another, and green alone
    examination: Examination | None = None  # of an agent's work that has passed its checks
    findings: tuple[Finding, ...] = ()  # a reviewer's
    warnings: tuple[str, ...] = ()  # for the user


class Verdict(Frozen):
    """What happens next. It is journalled, so that reading a journal does not depend on today's policy."""

    next: Literal["land", "succeed", "retry", "fail", "cancel", "review", "wait"]  # "wait" is for the user's approval
    spends_retry: bool = False
    not_before: float = 0
    recheck: bool = False  # the next attempt only runs the checks again, once all that the task needs has landed
    escalates: bool = False  # the next rung of the ladder takes over


class Config(Frozen):
    """`tri.yaml` with the flags laid over it."""

    settings: Settings
    concurrency: int = 1
    gate_mode: GateMode = "each"
    in_place: bool = False
    branch: str | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    max_time: float | None = None
    max_quota: float | None = None  # percent
    fail_fast: bool = False
    cluster: str | None = None
    pull_request: bool = False  # push the branch and open one, once the run has completed
    unattended: bool = False  # nobody is there to approve a task
    flagged: tuple[str, ...] = ()  # the keys of tri.yaml that a flag overrides

    @property
    def gate(self) -> tuple[str, ...]:
        return () if self.gate_mode == "off" else self.settings.gate

    def quota_limit(self, engine: str) -> float | None:
        return self.max_quota or self.settings.for_engine(engine).max_quota

    @property
    def gates_each(self) -> bool:
        return self.gate_mode == "each" and bool(self.gate) and not self.in_place


class Origin(Frozen):
    """Where a run's tasks came from, and where its work goes."""

    source: str  # the path that was dispatched
    folder: str
    root: str  # the checkout, or the folder of a run in place
    target: str = "HEAD"  # the ref that the run started on
    typed: str = ""  # the source as the user gave it, for the commands that tri suggests
    format: str = "native"
    only: tuple[str, ...] = ()
    protocol: str = ""  # the command that drives the run, if it is not `dispatch`
    arguments: dict[str, Any] = field(default_factory=dict)  # that command's own
    revises: bool = False  # `tri revise` started it, so it takes up nothing else of the plan
    builds: bool = False  # the protocol also has builders

    @property
    def has_builders(self) -> bool:
        return self.builds or self.protocol in ("", "govern")  # format 1 has no `builds`

    @property
    def is_dispatch(self) -> bool:
        """Whether the run builds the specs of its folder, as `tri dispatch` and `tri plan --dispatch` do."""
        return self.has_builders and self.protocol in ("", "plan")
