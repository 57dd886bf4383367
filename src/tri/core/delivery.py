"""The steps that bring the run's branch and the user's together: rebase if the user has moved on, gate, and apply."""

from tri.core import events as e
from tri.core import gate
from tri.core.actions import Action, AdoptRebase, Apply, Busy, ProposeRebase, Record
from tri.core.state import State
from tri.core.task import Status


def catch_up(state: State, busy: Busy) -> list[Action]:
    """Before a resumed run goes on, let its tasks see what the user has committed since, such as a fix."""
    if busy.delivering or busy.gate:
        return []
    if state.proposed_rebase:
        is_gated = state.config.gates_each and not state.must_catch_up
        return _adopt(state, state.proposed_rebase, is_gated and state.proposed_rebase.tip not in state.green)
    has_red_tip = state.has_unapplied_commits and not gate.has_passed_alone(state, state.tip)
    has_work_left = bool(state.count(Status.PENDING) or state.origin.protocol)  # a protocol may yet add tasks
    return [ProposeRebase(state.target) if has_work_left or has_red_tip else Record(e.RebaseProposed())]


def deliver(state: State, target: str, *, gated: bool) -> list[Action]:
    """The next step towards giving the target all that has landed. The target may move again at any of them."""
    if rewrite := state.proposed_rebase:
        return _adopt(state, rewrite, gated and not gate.has_passed_alone(state, rewrite.tip))
    if not gated or gate.has_passed_alone(state, state.tip):
        return [Apply(target)]
    if state.is_catching_up:  # the user's new commits may be what mends the gate
        return [ProposeRebase(target)]
    return _gate_or_block(state, state.tip)


def _adopt(state: State, rewrite: e.BranchRewritten, needs_gate: bool) -> list[Action]:
    if not needs_gate:
        return [AdoptRebase(rewrite)]
    return _gate_or_block(state, rewrite.tip, "together with your new commits, ")


def _gate_or_block(state: State, commit: str, context: str = "") -> list[Action]:
    if failure := gate.confirmed_failure(state, commit):
        return [Record(e.ApplyBlocked(f"{context}{failure}"))]
    return [gate.run_on(state, commit, alone=True)]
