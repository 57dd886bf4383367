"""Everything that can happen in a run. Names and fields are the journal's format: only ever add, with defaults."""

from dataclasses import field
from typing import Any

from tri.core.endings import Ending
from tri.core.failures import Failure
from tri.core.quota import Window
from tri.core.values import Config, Conversation, Origin, Outcome, Progress, Proof, Verdict, Work
from tri.frozen import Frozen
from tri.specs.model import TaskSpec


class RunStarted(Frozen):
    run_id: str
    config: Config
    origin: Origin
    base: str = ""
    base_passed_before: bool = False  # the same gate was green on the same tree in the last run


class RunResumed(Frozen):
    config: Config
    origin: Origin


class PlanChanged(Frozen):
    """New tasks join the graph, and known ones take their new spec."""

    tasks: tuple[TaskSpec, ...]
    digests: tuple[str, ...]  # of the specs as they were written, since the journal's copies may be redacted
    dropped: tuple[str, ...] = ()
    earlier: dict[str, str] = field(default_factory=dict)  # tasks that earlier runs landed -> final message
    by: str = ""  # empty for the plan's own files
    left_out: dict[str, str] | None = None  # if the whole plan was read: its open work that will not run -> why
    landed: dict[str, str] = field(default_factory=dict)  # by task, what its builder is told of a version that landed


class AttemptStarted(Frozen):
    task: str
    engine: str
    slot: int
    base: str = ""
    allowance: float | None = None  # its share of what is left of --max-cost
    recheck: bool = False  # no builder runs: the work so far is moved onto `base`, and checked
    review: bool = False  # no builder runs: a reviewer reads the work, which is on `base`


class Progressed(Frozen):
    task: str
    progress: Progress


class AttemptEnded(Frozen):
    task: str
    outcome: Outcome
    verdict: Verdict


class Merged(Frozen):
    """Checked work has joined the merge queue."""

    commits: dict[str, str]  # by task, in order
    held: tuple[str, ...] = ()  # tasks that must wait, as they change a file that others are taking turns at


class LandingRefused(Frozen):
    task: str
    failure: Failure
    verdict: Verdict
    conflicts: tuple[str, ...] = ()  # paths


class Landed(Frozen):
    commits: dict[str, str]  # by task, in order
    tip: str


class BranchRewritten(Frozen):
    """The run's branch was rebased on new commits, or reverted."""

    base: str
    tip: str
    commits: dict[str, str]


class RebaseProposed(Frozen):
    """The run's commits have been copied onto the user's new ones. With no `rewrite`, there was no need."""

    rewrite: BranchRewritten | None = None


class GateStarted(Frozen):
    commit: str
    tasks: tuple[str, ...] = ()


class GateProgressed(Frozen):
    command: str  # the one that has just started, as `KIND: COMMAND`


class GateEnded(Frozen):
    commit: str
    failure: Failure | None = None


class ProofAsked(Frozen):
    """A protocol wants to know whether a task's `verify` also passes without this work."""

    task: str
    work: Work


class ProofStarted(Frozen):
    task: str
    slot: int


class ProofEnded(Frozen):
    task: str
    proof: Proof | None = None  # None if it was interrupted, which leaves it to a resume


class EnginePaused(Frozen):
    engine: str
    until: float
    model: str | None = None  # if only this one is paused; empty for the CLI's default
    by_choice: bool = False  # to leave the user some quota, and not as the provider refused


class QuotaRecalled(Frozen):
    """What an earlier run heard of an engine's quota."""

    engine: str
    quota: tuple[Window, ...]


class EngineThrottled(Frozen):
    engine: str
    width: int
    until: float = 0


class EngineRetired(Frozen):
    engine: str
    failure: Failure


class Steered(Frozen):
    task: str
    text: str
    by: str


class Revised(Steered):
    """A message that reopens a task which has succeeded, for a further commit."""

    landed: str = ""  # what a new builder is told of the work so far
    key: str = ""  # lets whoever asked see later that it was heard
    conversation: Conversation | None = None  # of the earlier run that built it


class Outdated(Frozen):
    """Something that these finished tasks build on is done again, so their `verify` must run again."""

    tasks: tuple[str, ...]


class Killed(Frozen):
    task: str
    by: str


class Skipped(Frozen):
    task: str
    by: str


class Approved(Frozen):
    task: str
    by: str


class Reopened(Frozen):
    tasks: tuple[str, ...]
    by: str


class Undone(Frozen):
    tasks: tuple[str, ...]
    by: str
    restored: tuple[str, ...] = ()  # undone before, and since brought back


class WorkLost(Frozen):
    """Git no longer has these tasks' work so far, so they start afresh."""

    tasks: tuple[str, ...]


class ApplyRequested(Frozen):
    """`tri apply`, on a run that has ended."""

    target: str
    gated: bool
    by: str


class ApplyBlocked(Frozen):
    """The run's branch could not be rebased or applied. Nothing was touched."""

    obstacle: str


class Applied(Frozen):
    tip: str
    target: str


class Proposed(Frozen):
    """`--pr` has opened or updated a pull request, or has failed to."""

    url: str = ""
    problem: str = ""


class Noted(Frozen):
    """A warning for whoever runs this."""

    text: str


class Recorded(Frozen):
    """A fact that a protocol keeps, such as a signature. The one named `phase` shows in the status."""

    name: str
    value: Any


class GateSet(Frozen):
    """A run that had no gate has been given one: the regression command that its planner named."""

    commands: tuple[str, ...]


class Ruled(Frozen):
    """A protocol has finished, and says how its run ends."""

    ending: Ending


class Slept(Frozen):
    """The machine slept, or the run had no dispatcher. That time counts towards no limit."""

    seconds: float


class RunStopping(Frozen):
    ending: Ending
    by: str = ""


class RunEnded(Frozen):
    ending: Ending


Event = (
    RunStarted | RunResumed | PlanChanged | RunStopping | RunEnded | Slept | Noted | Recorded | Ruled
    | AttemptStarted | Progressed | AttemptEnded
    | Merged | LandingRefused | Landed | GateSet | GateStarted | GateProgressed | GateEnded
    | RebaseProposed | BranchRewritten | ApplyRequested | ApplyBlocked | Applied | Proposed | Undone | WorkLost
    | ProofAsked | ProofStarted | ProofEnded | QuotaRecalled | EnginePaused | EngineThrottled | EngineRetired
    | Steered | Revised | Outdated | Killed | Skipped | Approved | Reopened
)  # fmt: skip
