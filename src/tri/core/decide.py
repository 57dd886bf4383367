"""Every action of a run, from its first gate to its end.

`decide` is pure. The dispatcher performs what it returns and asks again, until the answer is empty. It runs at each
wake, so nothing here may walk all tasks while there is work under way.
"""

from tri.core import delivery, gate, merge_queue, policy, proofs, schedule
from tri.core import events as e
from tri.core.actions import Action, Busy, EndRun, Interrupt, InterruptAll, PrepareSlot, Record, RunGate, StartAttempt
from tri.core.endings import COMPLETED, Ending, Reason
from tri.core.failures import Failure
from tri.core.state import State
from tri.core.task import Status


def decide(state: State, busy: Busy, now: float) -> list[Action]:
    if state.apply_request:
        return _interrupt_all(state, busy) or _apply_on_request(state, busy)
    if actions := _adopt(state, busy) or _stop(state, now) or _interrupt_all(state, busy) or _interrupt(state, busy):
        return actions
    if state.is_catching_up and not state.stopping:
        return delivery.catch_up(state, busy)
    if gate.is_first_run_due(state, busy):
        return gate.first_run(state, busy) or _prepare_slots(state, busy, schedule.slots_needed_first(state))
    if busy.delivering:
        return []
    actions = (
        _start(state, now)
        or merge_queue.advance(state, busy, now)
        or _prepare_slots(state, busy, schedule.slots_needed_next(state))
        or _finish(state, busy, now)
    )
    is_last = len(actions) == 1 and isinstance(actions[0], EndRun)
    if not actions or (is_last and proofs.are_open(state, busy)):
        return proofs.start(state, busy)
    return actions


def _adopt(state: State, busy: Busy) -> list[Action]:
    """An earlier dispatcher's attempts go on, or have finished with nobody there to collect them."""
    running = state.by_status[Status.RUNNING].keys()
    if len(running) == len(busy.attempts):
        return []
    unfollowed = (task for task in running if task not in busy.attempts and task not in busy.left_to_resume)
    return [StartAttempt(task, adopt=True) for task in unfollowed]


def _stop(state: State, now: float) -> list[Action]:
    ending = None if state.stopping else policy.reason_to_stop(state, now)
    return [Record(e.RunStopping(ending))] if ending else []


def _interrupt_all(state: State, busy: Busy) -> list[Action]:
    if state.stopping is None or busy.interrupted_all:
        return []
    return [InterruptAll(Failure(state.stopping.meaning.interrupts_as, state.stopping.detail))]


def _interrupt(state: State, busy: Busy) -> list[Action]:
    due = state.interruptions.items()
    return [Interrupt(task, reason) for task, reason in due if task in busy.attempts and task not in busy.interrupted]


def _start(state: State, now: float) -> list[Action]:
    if pause := policy.pause_for_quota(state, now):
        return [Record(pause)]
    started = schedule.next_attempt(state, now)
    return [Record(started), StartAttempt(started.task)] if started else []


def _prepare_slots(state: State, busy: Busy, needed: int) -> list[Action]:
    unused = range(busy.highest_slot + 1, needed + 1)
    return [PrepareSlot(slot, state.tip) for slot in unused if slot not in state.proving.values()]


def _finish(state: State, busy: Busy, now: float) -> list[Action]:
    """Once nothing is under way and nothing more will start: the last gate, a repair, applying, and the end."""
    if busy.has_work or schedule.is_waiting(state, now):
        return []
    if state.stopping and (busy.broken or state.origin.protocol):
        return [EndRun(state.stopping)]
    if ending := state.ruling or policy.unfinished(state):
        return [EndRun(ending)]
    if state.obstacle:
        return [EndRun(Ending.of(Reason.APPLY_BLOCKED, state.obstacle))]
    actions = gate.last_run(state)
    if not actions and state.must_deliver and state.config.settings.approval_mode != "suggest":
        actions = delivery.deliver(state, state.target, gated=True)
    needs_gate = any(isinstance(action, RunGate | Record) for action in actions)  # to run it, or to act on a red one
    if state.stopping and needs_gate:
        return [EndRun(state.stopping)]
    return actions or [EndRun(COMPLETED)]


def _apply_on_request(state: State, busy: Busy) -> list[Action]:
    """`tri apply` on a run that has ended. Nothing starts or lands. The ending stays, unless this mends it."""
    request, ending = state.apply_request, state.ending
    assert request is not None and ending is not None
    if busy.has_work:
        return []
    if state.stopping or state.obstacle:
        return [EndRun(ending)]
    if state.tip != state.delivered(request.target):
        return delivery.deliver(state, request.target, gated=request.gated)
    is_mended = ending.reason in (Reason.APPLY_BLOCKED, Reason.GATE) and not policy.unfinished(state)
    return [EndRun(COMPLETED if is_mended else ending)]
