"""State + event -> state. A live run and every reading of its journal go through here."""

from dataclasses import replace
from typing import assert_never

from tri.core import attempt_steps, plan_steps, transitions
from tri.core import events as e
from tri.core.failures import Failure, Kind
from tri.core.schedule import fallbacks
from tri.core.state import GATE, LONG_PAUSE, NO_COMMIT, EngineState, State, pause_label
from tri.core.task import UNDER_WAY, Status
from tri.core.values import Config, Origin

_UNFINISHED = (Status.PENDING, Status.CANCELLED, *UNDER_WAY)


def begin(event: e.RunStarted, at: float) -> State:
    state = State(event.run_id, event.config, event.origin, event.base, event.base, event.base, started=at, now=at)
    state.lineage, state.base_passed_before = {event.base}, event.base_passed_before
    return state


def locate(state: State, config: Config, origin: Origin, *, is_latest: bool = True) -> None:
    """Take in what no journal can hold: the settings' secrets, and where the run's folder is now."""
    state.config, state.origin, state.is_latest = config, origin, is_latest


def note_orphans(state: State, task_ids: frozenset[str]) -> None:
    """Take in which builders have outlived the dispatcher. Only their own locks can tell."""
    state.orphans = task_ids


def apply(state: State, event: e.Event, at: float) -> None:
    if isinstance(event, e.RunResumed):
        _pass_idly(state, at - state.now)
    if state.ending is None or isinstance(event, e.RunResumed):  # an ended run's clock stands still
        state.now = at
    match event:
        # Attempts and the merge queue
        case e.Progressed():
            attempt_steps.note_progress(state, state.tasks[event.task], event.progress)
        case e.AttemptStarted():
            attempt_steps.start(state, state.tasks[event.task], event)
        case e.AttemptEnded():
            attempt_steps.end(state, state.tasks[event.task], event.outcome, event.verdict)
        case e.Merged():
            state.held.update(event.held)
            for task_id, commit in event.commits.items():
                transitions.join_queue(state, state.tasks[task_id], commit)
        case e.LandingRefused():
            attempt_steps.refuse_landing(state, state.tasks[event.task], event)
        case e.Landed():
            state.tip = event.tip
            for task_id, commit in event.commits.items():
                state.tasks[task_id].commit = commit
                transitions.succeed(state, state.tasks[task_id])

        # The gate and proofs
        case e.GateStarted():
            state.gate_runs += 1
            state.gating, state.gate_started, state.gate_command = True, at, ""
            state.alone = None if state.count(Status.RUNNING) and not state.ending else GATE
        case e.GateProgressed():
            state.gate_command, state.gate_command_started = event.command, at
        case e.GateEnded():
            _end_gate(state, event.commit, event.failure)
        case e.GateSet():
            settings = state.config.settings.model_copy(update={"gate": event.commands})
            _configure(state, replace(state.config, settings=settings))
            state.has_started = False  # so the new gate runs before any builder, as at the start of a dispatch
        case e.ProofAsked():
            state.proofs_due[event.task] = event.work
        case e.ProofStarted():
            state.proving[event.task] = event.slot
            attempt_steps.note_overlap_with_proofs(state)
        case e.ProofEnded():
            state.proving.pop(event.task, None)
            if event.proof and state.proofs_due.pop(event.task, None):
                state.tasks[event.task].proof = event.proof

        # Delivery
        case e.ApplyRequested():
            state.apply_request, state.is_catching_up = event, True
            state.stopping, state.proposed_rebase, state.obstacle = None, None, ""
            state.red.clear()  # the user may have mended what the gate needs
        case e.RebaseProposed():
            state.proposed_rebase = event.rewrite
            state.is_catching_up &= event.rewrite is not None
        case e.BranchRewritten():
            _rewrite_branch(state, event)
        case e.ApplyBlocked():
            if state.must_catch_up or state.apply_request or not state.is_catching_up:  # else the run does without
                state.obstacle = event.obstacle
            state.proposed_rebase, state.is_catching_up = None, False
        case e.Applied():
            state.deliveries[event.target], state.applied_to = event.tip, event.target
            state.applied_ungated |= state.apply_request is not None and not state.apply_request.gated
            state.proposed_rebase, state.is_catching_up = None, False
        case e.Proposed():
            state.pull_request, state.pull_request_problem = event.url, event.problem

        # Engines
        case e.QuotaRecalled():
            state.engine(event.engine).quota = event.quota
        case e.EngineThrottled():
            engine = state.engine(event.engine)
            engine.width, engine.throttled_at, engine.throttled_until = event.width, state.now, event.until
        case e.EnginePaused() | e.EngineRetired():
            _take_out(state, event)

        # The plan, and the user's changes to it
        case e.PlanChanged():
            plan_steps.change_plan(state, event)
        case e.Revised():
            plan_steps.revise(state, state.tasks[event.task], event)
        case e.Outdated():
            plan_steps.outdate(state, event.tasks)
        case e.Steered():
            plan_steps.steer(state, state.tasks[event.task], event.text)
        case e.Approved():
            plan_steps.approve(state, state.tasks[event.task], event.by)
        case e.Killed() | e.Skipped():
            plan_steps.give_up(state, state.tasks[event.task], event)
        case e.Reopened():
            plan_steps.retry(state, event.tasks)
        case e.Undone():
            for task_id in event.tasks:
                state.tasks[task_id].undone, state.tasks[task_id].note = True, "undone"
            for task_id in event.restored:
                state.tasks[task_id].undone, state.tasks[task_id].note = False, ""
            state.must_catch_up = True
        case e.WorkLost():
            for task_id in event.tasks:
                plan_steps.lose_work(state, state.tasks[task_id])

        # The run itself
        case e.Noted():
            state.warnings.append(event.text)
        case e.Recorded():
            state.records[event.name] = event.value
        case e.Ruled():
            state.ruling = event.ending
        case e.Slept():
            _pass_idly(state, event.seconds)
        case e.RunResumed():
            _resume(state, event)
        case e.RunStopping():
            state.stopping = event.ending
            for task in [task for task in state.slots.values() if task.status is Status.PENDING]:
                transitions.set_status(state, task, Status.CANCELLED)  # it was between two attempts
        case e.RunEnded():
            state.ending, state.gating, state.apply_request = event.ending, False, None
        case e.RunStarted():
            raise ValueError("a run starts only once")
        case _:
            assert_never(event)


def _end_gate(state: State, commit: str, failure: Failure | None) -> None:
    state.gating = False
    if failure is None:
        state.gate_seconds = state.now - state.gate_started
        state.green[commit] = state.green.get(commit) or state.alone == GATE
        attempt_steps.note_flakes(state, (red.command for red in state.red.pop(commit, ()) if red.command))
    elif failure.kind in (Kind.GATE, Kind.PLAN):  # any other kind is an interruption, which says nothing of the commit
        state.red.setdefault(commit, []).append(failure)


def _configure(state: State, config: Config) -> None:
    if config.settings.gate != state.config.settings.gate:
        state.green.clear()
        state.base_passed_before = False
    state.config = config


def _rewrite_branch(state: State, event: e.BranchRewritten) -> None:
    state.base, state.tip, state.deliveries, state.proposed_rebase = event.base, event.tip, {}, None
    state.is_catching_up = state.must_catch_up = False
    transitions.empty_queue(state)
    for task in state.slots.values():
        task.is_behind = True
    for task_id in event.commits.keys() & state.tasks.keys():
        state.tasks[task_id].commit = event.commits[task_id]


def _take_out(state: State, event: e.EnginePaused | e.EngineRetired) -> None:
    """Pause or retire an engine. A long pause wants attention, unless a fallback can stand in."""
    engine = state.engine(event.engine)
    if isinstance(event, e.EngineRetired):
        engine.retired = event.failure
        engine.unknown_errors.clear()
    else:
        if engine.back_at(event.model) <= state.now:  # an earlier pause is over, and this one is news
            state.attention.pop(("paused", pause_label(event.engine, event.model)), None)
        engine.pauses[event.model] = event.until
        if event.model is None:
            engine.paused_by_choice = event.by_choice
    for task in state.slots.values():  # those that waited for it as their fallback
        transitions.enqueue(state, task)
    much_later = state.now + LONG_PAUSE
    for name, paused in list(state.engines.items()):
        has_stand_in = any(state.engine(other).back_at() <= much_later for other in fallbacks(state, name)[1:])
        for model, until in paused.pauses.items():
            if until > much_later and not (paused.retired or has_stand_in):
                transitions.raise_attention(state, "paused", pause_label(name, model))


def _pass_idly(state: State, seconds: float) -> None:
    state.idle += seconds
    state.gate_started += seconds  # or a night's sleep would pass for the gate's length
    for task in state.having(Status.RUNNING):
        task.attempt.idle += seconds


def _resume(state: State, event: e.RunResumed) -> None:
    _configure(state, event.config)
    state.origin, state.stopping, state.ending = event.origin, None, None
    state.green.pop(NO_COMMIT, None)
    state.red.clear()  # the user may have mended what the gate needs
    state.engines = {name: EngineState() for name in state.engines}  # the user may have paid, or logged in
    state.attention.clear()
    state.finished.clear()
    state.proving.clear()
    state.gating = state.has_broken_hook = False
    state.has_repaired = any(task.is_repair and task.status in _UNFINISHED for task in state.tasks.values())
    state.ruling = state.apply_request = state.proposed_rebase = state.alone = None
    state.obstacle = ""
    state.is_catching_up = event.origin.has_builders and not event.config.in_place
    transitions.empty_queue(state)  # its commits may have been made in another clone
    for task in state.tasks.values():
        if task.undone and not task.is_repair:
            plan_steps.reopen(state, task)
        elif task.status in (Status.CANCELLED, Status.PENDING, Status.BLOCKED):
            task.not_before, task.review.retries, task.review.has_failed = 0, 0, False
            transitions.set_status(state, task, Status.PENDING)
    transitions.reindex(state)
