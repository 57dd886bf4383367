"""Everything that can happen in a run. Names and fields are the journal's format: only ever add, with defaults.

Events are never compared or printed, and leaving out those methods shortens every start.
"""

from dataclasses import dataclass, field
from typing import Any

from tri.core.endings import Ending
from tri.core.failures import Failure
from tri.core.quota import Window
from tri.core.reviews import Proof
from tri.core.values import Config, Conversation, Origin, Outcome, Progress, Verdict
from tri.specs.model import TaskSpec


@dataclass(eq=False, repr=False)
class RunStarted:
    run_id: str
    config: Config
    origin: Origin
    base: str = ""
    base_passed_before: bool = False  # the same gate was green on the same tree in the last run


@dataclass(eq=False, repr=False)
class RunResumed:
    config: Config
    origin: Origin


@dataclass(eq=False, repr=False)
class PlanChanged:
    """New tasks join the graph, and known ones take their new spec."""

    tasks: tuple[TaskSpec, ...]
    digests: tuple[str, ...]  # of the specs as they were written, since the journal's copies may be redacted
    dropped: tuple[str, ...] = ()
    earlier: dict[str, str] = field(default_factory=dict)  # tasks that earlier runs landed -> final message
    by: str = ""  # empty for the plan's own files
    left_out: dict[str, str] | None = None  # if the whole plan was read: its open work that will not run -> why
    landed: dict[str, str] = field(default_factory=dict)  # by task, what its builder is told of a version that landed


@dataclass(eq=False, repr=False)
class AttemptStarted:
    task: str
    engine: str
    slot: int
    base: str = ""
    allowance: float | None = None  # its share of what is left of --max-cost
    recheck: bool = False  # no builder runs: the work so far is moved onto `base`, and checked
    review: bool = False  # no builder runs: a reviewer reads the work, which is on `base`


@dataclass(eq=False, repr=False)
class Progressed:
    task: str
    progress: Progress


@dataclass(eq=False, repr=False)
class AttemptEnded:
    task: str
    outcome: Outcome
    verdict: Verdict


@dataclass(eq=False, repr=False)
class Merged:
    """Checked work has joined the merge queue."""

    commits: dict[str, str]  # by task, in order
    held: tuple[str, ...] = ()  # tasks that must wait, as they change a file that others are taking turns at


@dataclass(eq=False, repr=False)
class LandingRefused:
    task: str
    failure: Failure
    verdict: Verdict
    conflicts: tuple[str, ...] = ()  # paths


@dataclass(eq=False, repr=False)
class Landed:
    commits: dict[str, str]  # by task, in order
    tip: str


@dataclass(eq=False, repr=False)
class BranchRewritten:
    """The run's branch was rebased on new commits, or reverted."""

    base: str
    tip: str
    commits: dict[str, str]


@dataclass(eq=False, repr=False)
class RebaseProposed:
    """The run's commits have been copied onto the user's new ones. With no `rewrite`, there was no need."""

    rewrite: BranchRewritten | None = None


@dataclass(eq=False, repr=False)
class GateStarted:
    commit: str
    tasks: tuple[str, ...] = ()


@dataclass(eq=False, repr=False)
class GateProgressed:
    command: str  # the one that has just started, as `KIND: COMMAND`


@dataclass(eq=False, repr=False)
class GateEnded:
    commit: str
    failure: Failure | None = None


@dataclass(eq=False, repr=False)
class ProofStarted:
    task: str
    slot: int


@dataclass(eq=False, repr=False)
class ProofEnded:
    task: str
    proof: Proof | None = None  # None if it was interrupted, which leaves it to a resume


@dataclass(eq=False, repr=False)
class EnginePaused:
    engine: str
    until: float
    model: str | None = None  # if only this one is paused; empty for the CLI's default
    by_choice: bool = False  # to leave the user some quota, and not as the provider refused


@dataclass(eq=False, repr=False)
class QuotaRecalled:
    """What an earlier run heard of an engine's quota."""

    engine: str
    quota: tuple[Window, ...]


@dataclass(eq=False, repr=False)
class EngineThrottled:
    engine: str
    width: int
    until: float = 0


@dataclass(eq=False, repr=False)
class EngineRetired:
    engine: str
    failure: Failure


@dataclass(eq=False, repr=False)
class Steered:
    task: str
    text: str
    by: str


@dataclass(eq=False, repr=False)
class Revised(Steered):
    """A message that reopens a task which has succeeded, for a further commit."""

    landed: str = ""  # what a new builder is told of the work so far
    key: str = ""  # lets whoever asked see later that it was heard
    conversation: Conversation | None = None  # of the earlier run that built it


@dataclass(eq=False, repr=False)
class Outdated:
    """Something that these finished tasks build on is done again, so their `verify` must run again."""

    tasks: tuple[str, ...]


@dataclass(eq=False, repr=False)
class Killed:
    task: str
    by: str


@dataclass(eq=False, repr=False)
class Skipped:
    task: str
    by: str


@dataclass(eq=False, repr=False)
class Approved:
    task: str
    by: str


@dataclass(eq=False, repr=False)
class Reopened:
    tasks: tuple[str, ...]
    by: str


@dataclass(eq=False, repr=False)
class Undone:
    tasks: tuple[str, ...]
    by: str
    restored: tuple[str, ...] = ()  # undone before, and since brought back


@dataclass(eq=False, repr=False)
class WorkLost:
    """Git no longer has these tasks' work so far, so they start afresh."""

    tasks: tuple[str, ...]


@dataclass(eq=False, repr=False)
class ApplyRequested:
    """`tri apply`, on a run that has ended."""

    target: str
    gated: bool
    by: str


@dataclass(eq=False, repr=False)
class ApplyBlocked:
    """The run's branch could not be rebased or applied. Nothing was touched."""

    obstacle: str


@dataclass(eq=False, repr=False)
class Applied:
    tip: str
    target: str


@dataclass(eq=False, repr=False)
class Proposed:
    """`--pr` has opened or updated a pull request, or has failed to."""

    url: str = ""
    problem: str = ""


@dataclass(eq=False, repr=False)
class Noted:
    """A warning for whoever runs this."""

    text: str


@dataclass(eq=False, repr=False)
class Recorded:
    """A fact that a protocol keeps, such as a signature. The one named `phase` shows in the status."""

    name: str
    value: Any


@dataclass(eq=False, repr=False)
class GateSet:
    """A run that had no gate has been given one: the regression command that its planner named."""

    commands: tuple[str, ...]


@dataclass(eq=False, repr=False)
class Ruled:
    """A protocol has finished, and says how its run ends."""

    ending: Ending


@dataclass(eq=False, repr=False)
class Slept:
    """The machine slept, or the run had no dispatcher. That time counts towards no limit."""

    seconds: float


@dataclass(eq=False, repr=False)
class RunStopping:
    ending: Ending
    by: str = ""


@dataclass(eq=False, repr=False)
class RunEnded:
    ending: Ending


Event = (
    RunStarted | RunResumed | PlanChanged | RunStopping | RunEnded | Slept | Noted | Recorded | Ruled
    | AttemptStarted | Progressed | AttemptEnded
    | Merged | LandingRefused | Landed | GateSet | GateStarted | GateProgressed | GateEnded
    | RebaseProposed | BranchRewritten | ApplyRequested | ApplyBlocked | Applied | Proposed | Undone | WorkLost
    | ProofStarted | ProofEnded | QuotaRecalled | EnginePaused | EngineThrottled | EngineRetired
    | Steered | Revised | Outdated | Killed | Skipped | Approved | Reopened
)  # fmt: skip
