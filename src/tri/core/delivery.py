"""The steps that bring the run's branch and the user's together: rebase if the user has moved on, gate, and apply."""

from tri.core import events as e
from tri.core import gate
from tri.core.actions import Action, Apply, ProposeRebase
from tri.core.state import State
from tri.core.task import Status

_TOGETHER = "together with your new commits, "


def catch_up(state: State) -> Action:
    """Before a resumed run goes on, let its tasks see what the user has committed since, such as a fix."""
    if rewrite := state.proposed_rebase:
        needs_gate = state.config.gates_each and not state.must_catch_up and rewrite.tip not in state.green
        return _gate_or_block(state, rewrite.tip, _TOGETHER) if needs_gate else rewrite
    has_red_tip = state.has_unapplied_commits and not gate.has_passed_alone(state, state.tip)
    has_work_left = bool(state.count(Status.PENDING) or state.origin.protocol)  # a protocol may yet add tasks
    return ProposeRebase(state.target) if has_work_left or has_red_tip else e.RebaseProposed()


def deliver(state: State, target: str, *, gated: bool) -> Action:
    """The next step towards giving the target all that has landed. The target may move again at any of them."""
    if rewrite := state.proposed_rebase:
        needs_gate = gated and not gate.has_passed_alone(state, rewrite.tip)
        return _gate_or_block(state, rewrite.tip, _TOGETHER) if needs_gate else rewrite
    if not gated or gate.has_passed_alone(state, state.tip):
        return Apply(target)
    if state.is_catching_up:  # the user's new commits may be what mends the gate
        return ProposeRebase(target)
    return _gate_or_block(state, state.tip)


def _gate_or_block(state: State, commit: str, context: str = "") -> Action:
    failure = gate.confirmed_failure(state, commit)
    return e.ApplyBlocked(f"{context}{failure}") if failure else gate.run_on(state, commit, alone=True)
