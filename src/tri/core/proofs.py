"""When a landed task's `verify` is run again on its starting code, to see whether it can fail at all.

Nothing waits for a proof but the run's last signal. Proofs take no builder's place, and give way to the gate.
"""

import math
from itertools import count

from tri.core import events as e
from tri.core.actions import Action, Busy
from tri.core.state import GATE, State
from tri.core.task import Status, Task

BUILDERS_A_LANE = 4  # a check is much shorter than a build, so one proof at a time keeps up with this many
MOST_LANES = 4


def is_wanted(task: Task) -> bool:
    return task.examination is not None and bool(task.spec.verify)


def are_open(state: State, busy: Busy) -> bool:
    return bool(busy.proofs or (state.proofs_due and not state.stopping))


def start(state: State, busy: Busy) -> Action | None:
    if not state.proofs_due or state.stopping or (state.gating and state.alone == GATE):
        return None
    task_id = next((task_id for task_id in state.proofs_due if task_id not in busy.proofs), None)
    slot = _free_slot(state, busy)
    if task_id is None or slot is None:
        return None
    return e.ProofStarted(task_id, slot)


def _free_slot(state: State, busy: Busy) -> int | None:
    """Proofs keep out of the slots that are made ready for builders, until no task is left to want one."""
    taken = {*state.slots, *state.proving.values(), *busy.preparing}
    if not (state.count(Status.PENDING) or busy.program):
        warm = range(1, min(busy.highest_slot, state.config.concurrency) + 1)
        if slot := next((slot for slot in warm if slot not in taken), None):
            return slot
    if len(state.proving) >= min(MOST_LANES, math.ceil(state.config.concurrency / BUILDERS_A_LANE)):
        return None
    return next(slot for slot in count(2 * state.config.concurrency + 1) if slot not in taken)
