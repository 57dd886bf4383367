"""State + event -> state. A live run and every reading of its journal go through here."""

from typing import assert_never

from tri.core import (
    attempt_steps,
    engine_steps,
    gate_steps,
    ladder,
    plan_steps,
    review_policy,
    review_steps,
    transitions,
)
from tri.core import events as e
from tri.core.failures import Failure, Kind
from tri.core.state import GATE, EngineState, State
from tri.core.task import UNDER_WAY, Status, Task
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
        case e.GateStarted():
            state.gate_runs += 1
            state.gating, state.gate_started = True, at
            state.gate_command = ""
            state.alone = None if state.count(Status.RUNNING) and not state.ending else GATE
        case e.GateProgressed():
            state.gate_command, state.gate_command_started = event.command, at
        case e.GateEnded():
            gate_steps.end(state, event.commit, event.failure)
        case e.ProofStarted():
            state.proving[event.task] = event.slot
            attempt_steps.note_overlap_with_proofs(state)
        case e.ProofEnded():
            state.proving.pop(event.task, None)
            if event.proof and state.proofs_due.pop(event.task, None):
                state.tasks[event.task].proof = event.proof
        case e.RebaseProposed() | e.BranchRewritten() | e.ApplyRequested() | e.ApplyBlocked() | e.Applied():
            gate_steps.deliver(state, event)
        case e.PlanChanged():
            plan_steps.change_plan(state, event)
        case e.QuotaRecalled():
            state.engine(event.engine).quota = event.quota
        case e.EnginePaused() | e.EngineThrottled() | e.EngineRetired():
            engine_steps.limit(state, event)
        case e.Revised():
            plan_steps.revise(state, state.tasks[event.task], event)
        case e.Outdated():
            plan_steps.outdate(state, event.tasks)
        case e.Steered() | e.Killed() | e.Skipped() | e.Approved():
            _control(state, state.tasks[event.task], event)
        case e.Reopened():
            for task_id in event.tasks:
                plan_steps.reopen(state, state.tasks[task_id])
                state.engine(state.tasks[task_id].engine).retired = None  # the user may have paid, or logged in
                state.has_repaired |= state.tasks[task_id].is_repair
            state.finished.clear()
            state.has_broken_hook = False
            transitions.reindex(state)
        case e.Undone():
            for task_id in event.tasks:
                state.tasks[task_id].undone, state.tasks[task_id].note = True, "undone"
            for task_id in event.restored:
                state.tasks[task_id].undone, state.tasks[task_id].note = False, ""
            state.must_catch_up = True
        case e.WorkLost():
            for task_id in event.tasks:
                plan_steps.lose_work(state, state.tasks[task_id])
        case e.Proposed():
            state.pull_request, state.pull_request_problem = event.url, event.problem
        case e.Noted():
            state.warnings.append(event.text)
        case e.Recorded():
            state.records[event.name] = event.value
        case e.GateSet():
            gate_steps.set_commands(state, event.commands)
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


def _pass_idly(state: State, seconds: float) -> None:
    state.idle += seconds
    for task in state.having(Status.RUNNING):
        task.attempt.idle += seconds


def _control(state: State, task: Task, event: e.Steered | e.Killed | e.Skipped | e.Approved) -> None:
    if isinstance(event, e.Steered):
        task.steering.append(event.text)
        task.needs_recheck = task.is_outdated = False
        review_steps.withdraw(state, task)
        if task.status is Status.RUNNING:
            state.interruptions[task.id] = Failure(Kind.STEERED)
    elif isinstance(event, e.Approved) and review_policy.can_be_approved(task):
        review_steps.approve(state, task, event.by)
    elif isinstance(event, e.Approved):
        task.approved = True
        state.attention.pop(("approval_needed", task.id), None)
        transitions.enqueue(state, task)
    elif isinstance(event, e.Skipped):
        transitions.set_status(state, task, Status.SKIPPED)
        state.finished.clear()
        transitions.reindex(state)
    else:
        task.failure = Failure(Kind.KILLED, f"by {event.by}")
        transitions.fail(state, task)
    if isinstance(event, e.Killed | e.Skipped) and task.attempts:
        task.attempt.ended = task.attempt.ended or state.now


def _resume(state: State, event: e.RunResumed) -> None:
    if event.config.settings.gate != state.config.settings.gate:
        state.green.clear()
        state.green_alone.clear()
        state.base_passed_before = False
    gate_steps.forget_results(state, gate_steps.NO_COMMIT)
    state.red.clear()  # the user may have mended what the gate needs
    state.config, state.origin, state.stopping, state.ending = event.config, event.origin, None, None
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
            task.engine = ladder.next_agent(state.config.settings, task).engine
            transitions.set_status(state, task, Status.PENDING)
    transitions.reindex(state)
