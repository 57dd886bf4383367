"""Every action of a run, from its first gate to its end.

`decide` is pure. The dispatcher performs what it returns and asks again, until the answer is None. It runs at each
wake, so nothing here may walk all tasks while there is work under way.
"""

from tri.core import delivery, gate, merge_queue, policy, proofs, schedule
from tri.core import events as e
from tri.core.actions import Action, Adopt, Busy, Interrupt, InterruptAll, PrepareSlot, RunGate
from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.failures import Failure
from tri.core.state import State
from tri.core.task import Status


def decide(state: State, busy: Busy, now: float) -> Action | None:
    if state.apply_request:
        return _interrupt_all(state, busy) or _apply_on_request(state, busy)
    if urgent := _adopt(state, busy) or _stop(state, now) or _interrupt_all(state, busy) or _interrupt(state, busy):
        return urgent
    if state.is_catching_up and not state.stopping:
        return None if busy.delivering or busy.gate else delivery.catch_up(state)
    if gate.is_first_run_due(state, busy):
        return _prepare_slot(state, busy, schedule.slots_needed_first(state)) if busy.gate else gate.check_tip(state)
    if busy.delivering:
        return None
    action = (
        policy.pause_for_quota(state, now)
        or schedule.next_attempt(state, now)
        or merge_queue.advance(state, busy, now)
        or _prepare_slot(state, busy, schedule.slots_needed_next(state))
        or _finish(state, busy, now)
    )
    if action is None or (isinstance(action, e.RunEnded) and proofs.are_open(state, busy)):
        return proofs.start(state, busy)
    return action


def _adopt(state: State, busy: Busy) -> Adopt | None:
    """An earlier dispatcher's attempts go on, or have finished with nobody there to collect them."""
    running = state.by_status[Status.RUNNING]
    if len(running) == len(busy.attempts):
        return None
    return next((Adopt(task) for task in running if not (task in busy.attempts or task in busy.left_to_resume)), None)


def _stop(state: State, now: float) -> e.RunStopping | None:
    ending = None if state.stopping else policy.reason_to_stop(state, now)
    return e.RunStopping(ending) if ending else None


def _interrupt_all(state: State, busy: Busy) -> InterruptAll | None:
    if state.stopping is None or busy.interrupted_all:
        return None
    return InterruptAll(Failure(state.stopping.meaning.interrupts_as, state.stopping.detail))


def _interrupt(state: State, busy: Busy) -> Interrupt | None:
    for task, reason in state.interruptions.items():
        if task in busy.attempts and task not in busy.interrupted:
            return Interrupt(task, reason)
    return None


def _prepare_slot(state: State, busy: Busy, needed: int) -> PrepareSlot | None:
    unused = range(busy.highest_slot + 1, needed + 1)
    return next((PrepareSlot(slot, state.tip) for slot in unused if slot not in state.proving.values()), None)


def _finish(state: State, busy: Busy, now: float) -> Action | None:
    """Once nothing is under way and nothing more will start: the last gate, a repair, applying, and the end."""
    if busy.has_work or schedule.is_waiting(state, now):
        return None
    if state.stopping and (busy.broken or state.origin.protocol):
        return e.RunEnded(state.stopping)
    if ending := state.ruling or policy.unfinished(state):
        return e.RunEnded(ending)
    if state.obstacle:
        return e.RunEnded(Ending.of(Reason.APPLY_BLOCKED, state.obstacle))
    action = gate.last_run(state)
    if action is None and state.must_deliver and state.config.settings.approval_mode != "suggest":
        action = delivery.deliver(state, state.target, gated=True)
    # A run that is stopping still applies what has passed. It neither runs the gate nor acts on a red one.
    if state.stopping and isinstance(action, RunGate | e.PlanChanged | e.ApplyBlocked):
        return e.RunEnded(state.stopping)
    return action or e.RunEnded(COMPLETED)


def _apply_on_request(state: State, busy: Busy) -> Action | None:
    """`tri apply` on a run that has ended. Nothing starts or lands. The ending stays, unless this mends it."""
    request, ending = state.apply_request, state.ending
    assert request is not None and ending is not None
    if busy.has_work:
        return None
    if state.stopping or state.obstacle:
        return e.RunEnded(ending)
    if state.tip != state.delivered(request.target):
        return delivery.deliver(state, request.target, gated=request.gated)
    is_mended = ending.reason in (Reason.APPLY_BLOCKED, Reason.GATE) and not policy.unfinished(state)
    return e.RunEnded(COMPLETED if is_mended else ending)
