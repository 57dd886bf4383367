"""The part of the reducer that keeps the gate's results, and how far the run's branch has been delivered."""

from collections.abc import Iterable
from dataclasses import replace

from tri.core import events as e
from tri.core import transitions
from tri.core.failures import Failure, Kind
from tri.core.state import GATE, State
from tri.text import one_line

NO_COMMIT = ""  # what the gate runs on in a run in place


def end(state: State, commit: str, failure: Failure | None) -> None:
    state.gating = False
    if failure is None:
        state.green.add(commit)
        state.gate_seconds = state.now - state.gate_started
        if state.alone == GATE:
            state.green_alone.add(commit)
        note_flakes(state, (earlier.command for earlier in state.red.pop(commit, ()) if earlier.command))
    elif failure.kind in (Kind.GATE, Kind.PLAN):  # any other kind is an interruption, which says nothing of the commit
        state.red.setdefault(commit, []).append(failure)


def note_flakes(state: State, commands: Iterable[str]) -> None:
    for command in commands:
        if command not in state.flakes:
            state.warnings.append(f"flaky: `{one_line(command, 80)}` was red, then green alone; it now runs alone")
        state.flakes[command] += 1


def forget_results(state: State, commit: str) -> None:
    state.green.discard(commit)
    state.green_alone.discard(commit)
    state.red.pop(commit, None)


def set_commands(state: State, commands: tuple[str, ...]) -> None:
    """The new gate runs on the tip before any builder starts, as at the start of a dispatch."""
    state.config = replace(state.config, settings=state.config.settings.model_copy(update={"gate": commands}))
    state.has_started = state.base_passed_before = False
    state.green.clear()
    state.green_alone.clear()


def deliver(
    state: State, event: e.RebaseProposed | e.BranchRewritten | e.ApplyRequested | e.ApplyBlocked | e.Applied
) -> None:
    was_optional = state.is_catching_up and not (state.must_catch_up or state.apply_request)
    state.proposed_rebase = event.rewrite if isinstance(event, e.RebaseProposed) else None
    state.is_catching_up &= state.proposed_rebase is not None
    match event:
        case e.ApplyRequested():
            state.apply_request, state.is_catching_up, state.stopping, state.obstacle = event, True, None, ""
            state.red.clear()  # the user may have mended what the gate needs
        case e.ApplyBlocked() if not was_optional:
            state.obstacle = event.obstacle
        case e.Applied():
            state.deliveries[event.target], state.applied_to = event.tip, event.target
            state.applied_ungated |= state.apply_request is not None and not state.apply_request.gated
        case e.BranchRewritten():
            state.base, state.tip, state.deliveries = event.base, event.tip, {}
            state.must_catch_up = False
            transitions.empty_queue(state)
            for task in state.slots.values():
                task.is_behind = True
            for task_id in event.commits.keys() & state.tasks.keys():
                state.tasks[task_id].commit = event.commits[task_id]
