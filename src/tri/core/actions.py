"""What the core tells the dispatcher to do, and what the dispatcher tells the core it is still doing.

An action is an event to bring about, such as `AttemptStarted` or `RunEnded`, or else one of the classes here. Those
are not journalled: they are work that ends by recording an event.
"""

from dataclasses import dataclass, field

from tri.core.events import Event
from tri.core.failures import Failure
from tri.core.values import Work
from tri.frozen import Frozen


class Adopt(Frozen):
    """See through an attempt that an earlier dispatcher began."""

    task: str


class Interrupt(Frozen):
    task: str
    reason: Failure


class InterruptAll(Frozen):
    """Stop every attempt, the gate, the proofs, the slots that are being prepared, and a protocol's program."""

    reason: Failure


class PrepareSlot(Frozen):
    """Check a commit out and run `setup`, so that the task which gets this slot need not wait for that."""

    slot: int
    commit: str


class RunGate(Frozen):
    commit: str
    tasks: tuple[str, ...] = ()  # those that wait for the result
    verifying: tuple[str, ...] = ()  # the tasks whose `verify` commands follow the gate's own
    alone: bool = False  # no other check may run beside it


class Arrival(Frozen):
    """A task that is ready to join the merge queue."""

    task: str
    version: int
    work: Work
    base_is_ancestor: bool  # of the commit that it is merged onto, which saves git a step
    may_be_held: bool


class MergeBatch(Frozen):
    """Make a commit for each arrival, one on top of the other. No branch moves."""

    onto: str
    arrivals: tuple[Arrival, ...]
    contested: frozenset[str] = frozenset()  # an arrival that changes one of these files is held back


class LandBatch(Frozen):
    """Move the run's branch to the last of these commits."""

    commits: dict[str, str]  # by task, in order


class ProposeRebase(Frozen):
    """If the target has new commits, copy the run's commits on top of them. No branch moves."""

    target: str


class Apply(Frozen):
    """Fast-forward the target to the run's branch, or else propose a rebase."""

    target: str


Action = (
    Event | Adopt | Interrupt | InterruptAll | PrepareSlot | RunGate | MergeBatch | LandBatch | ProposeRebase | Apply
)


@dataclass(slots=True, eq=False, repr=False)
class Busy:
    """What the dispatcher has in flight. Unlike the run's state, it is gone when the dispatcher is."""

    attempts: set[str] = field(default_factory=set)
    interrupted: set[str] = field(default_factory=set)  # those of the attempts that have been told to stop
    left_to_resume: set[str] = field(default_factory=set)  # running tasks that this dispatcher no longer follows
    preparing: set[int] = field(default_factory=set)  # slots
    proofs: set[str] = field(default_factory=set)  # tasks
    highest_slot: int = 0  # every slot up to this one has been used or prepared
    gate: bool = False
    merging: bool = False
    landing: bool = False
    delivering: bool = False  # rebasing or applying
    requests: bool = False
    program: bool = False  # a protocol may still add tasks
    interrupted_all: bool = False
    broken: bool = False  # git or the journal has failed, so no more is asked of them

    @property
    def has_work(self) -> bool:
        """Preparing a slot and proving do not count, as nothing that lands or is applied waits for them."""
        on_the_branch = self.merging or self.landing or self.delivering
        return bool(self.attempts or self.gate or on_the_branch or self.requests or self.program)
