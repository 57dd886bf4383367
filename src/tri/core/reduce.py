"""State + event -> state. A live run and every reading of its journal go through here."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import assert_never

from tri.core import events as e
from tri.core import graph, ladder, quota, review_policy, review_steps, transitions
from tri.core.failures import Failure, Kind, Response
from tri.core.schedule import fallbacks
from tri.core.state import GATE, EngineState, State, model_label
from tri.core.task import REPAIRER, UNDER_WAY, Attempt, Review, Status, Task
from tri.core.values import NO_USAGE, Config, Origin, Outcome, Progress, Verdict
from tri.specs.model import TaskSpec
from tri.text import one_line

NO_COMMIT = ""  # what the gate runs on in a run in place
LONG_PAUSE = 6 * 3600
_UNFINISHED = (Status.PENDING, Status.CANCELLED, *UNDER_WAY)
_REVISE = "The work on this task has landed, and your folder holds today's code. Make this further change to it:"
_OUTDATED = "The work on this task has landed, and is in your folder. A task that it builds on has since changed."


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
            _progress(state, state.tasks[event.task], event.progress)
        case e.AttemptStarted():
            _start(state, state.tasks[event.task], event)
        case e.AttemptEnded():
            _end(state, state.tasks[event.task], event.outcome, event.verdict)
        case e.Merged():
            state.held.update(event.held)
            for task_id, commit in event.commits.items():
                transitions.join_queue(state, state.tasks[task_id], commit)
        case e.LandingRefused():
            _refuse(state, state.tasks[event.task], event)
        case e.Landed():
            state.tip = event.tip
            for task_id, commit in event.commits.items():
                state.tasks[task_id].commit = commit
                transitions.succeed(state, state.tasks[task_id])
        case e.GateStarted():
            state.gate_runs += 1
            state.gating = True
            state.gate_command = ""
            state.alone = None if state.count(Status.RUNNING) and not state.ending else GATE
        case e.GateProgressed():
            state.gate_command, state.gate_command_started = event.command, at
        case e.GateEnded():
            _end_gate(state, event.commit, event.failure)
        case e.ProofStarted():
            state.proving[event.task] = event.slot
            _note_overlap_with_proofs(state)
        case e.ProofEnded():
            state.proving.pop(event.task, None)
            if event.proof and state.proofs_due.pop(event.task, None):
                state.tasks[event.task].proof = event.proof
        case e.RebaseProposed() | e.BranchRewritten() | e.ApplyRequested() | e.ApplyBlocked() | e.Applied():
            _deliver(state, event)
        case e.PlanChanged():
            _change_plan(state, event)
        case e.QuotaRecalled():
            state.engine(event.engine).quota = event.quota
        case e.EnginePaused() | e.EngineThrottled() | e.EngineRetired():
            _limit_engine(state, event)
        case e.Revised():
            _revise(state, state.tasks[event.task], event)
        case e.Outdated():
            _outdate(state, event.tasks)
        case e.Steered() | e.Killed() | e.Skipped() | e.Approved():
            _control(state, state.tasks[event.task], event)
        case e.Reopened():
            for task_id in event.tasks:
                _reopen(state, state.tasks[task_id])
                state.engine(state.tasks[task_id].engine).retired = None  # the user may have paid, or logged in
                state.has_repaired |= state.tasks[task_id].is_repair
            state.finished.clear()
            transitions.reindex(state)
        case e.Undone():
            for task_id in event.tasks:
                state.tasks[task_id].undone, state.tasks[task_id].note = True, "undone"
            for task_id in event.restored:
                state.tasks[task_id].undone, state.tasks[task_id].note = False, ""
            state.must_catch_up = True
        case e.WorkLost():
            for task_id in event.tasks:
                _lose_work(state, state.tasks[task_id])
        case e.Proposed():
            state.pull_request, state.pull_request_problem = event.url, event.problem
        case e.Noted():
            state.warnings.append(event.text)
        case e.Recorded():
            state.records[event.name] = event.value
        case e.GateSet():
            _set_gate(state, event.commands)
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


def _start(state: State, task: Task, event: e.AttemptStarted) -> None:
    if not event.review:  # a review leaves the builder's conversation, and the place of its work, as they are
        if event.engine != (task.last_build.engine if task.attempts else task.engine):
            task.forget_conversation()
        task.is_behind = task.is_displaced = False
    if not (event.review or event.recheck):
        review_steps.forget_evidence(state, task)
    task.engine, task.slot, task.needs_recheck = event.engine, event.slot, False
    task.has_turn = task.id in state.contenders
    state.slots[event.slot] = task
    state.alone = None if state.count(Status.RUNNING) or state.gating else task.id
    state.has_started, state.proposed_rebase = True, None
    _forget_gate_results(state, NO_COMMIT)
    number, steering = len(task.attempts) + 1, len(task.steering)
    agent = ladder.agent_on(state.config.settings, task, event.engine)
    attempt = Attempt(number, event.engine, event.slot, event.base, state.now, steering, event.allowance, agent)
    attempt.recheck, attempt.review = event.recheck, event.review
    task.attempts.append(attempt)
    transitions.set_status(state, task, Status.RUNNING)


def _progress(state: State, task: Task, progress: Progress) -> None:
    before, task.attempt.progress = task.attempt.progress, progress
    _note_overlap_with_proofs(state)
    if progress.command != before.command:
        task.attempt.command_started = state.now
    state.cost += (progress.cost or 0) - (before.cost or 0)
    state.unpriced_tokens += _unpriced_tokens(progress) - _unpriced_tokens(before)
    if progress.quota != before.quota:
        engine = state.engine(task.attempt.engine)
        engine.quota = quota.merged(engine.quota, progress.quota)
    if progress.usage != before.usage:
        state.engine(task.attempt.engine).has_answered = True
        state.usage += progress.usage - before.usage
        usage = task.usage
        if usage.total - usage.cached > task.spec.token_warning:
            transitions.raise_attention(state, "token_budget_exceeded", task.id)


def _note_overlap_with_proofs(state: State) -> None:
    """A proof may run beside a builder, but a task whose checks it overlaps has not had the machine to itself."""
    if state.proving and state.alone in state.tasks and state.tasks[state.alone].attempt.progress.built:
        state.alone = None


def _unpriced_tokens(progress: Progress) -> int:
    return progress.usage.total if progress.cost is None else 0


def _end(state: State, task: Task, outcome: Outcome, verdict: Verdict) -> None:
    progress, failure = outcome.progress, outcome.failure
    _progress(state, task, progress)
    task.attempt.ended, task.attempt.failure = state.now, failure
    if progress.cost is None and task.attempt.allowance is not None:
        state.uncharged_tokens += progress.usage.total
    engine = state.engine(task.engine)
    if failure and failure.signature:
        engine.unknown_errors.append((failure.signature, task.id))
    elif progress.built and not task.attempt.recheck:
        engine.unknown_errors.clear()
    if engine.width and progress.built:
        engine.width += 1
    if task.attempt.review:
        review_steps.end(task, outcome, verdict)
    else:
        _end_build(state, task, outcome, verdict)
    review_steps.restore_approved(task)
    _follow(state, task, verdict)


def _end_build(state: State, task: Task, outcome: Outcome, verdict: Verdict) -> None:
    progress, failure = outcome.progress, outcome.failure
    task.examination = outcome.examination or task.examination
    had_given_up = task.failure is not None and task.failure.kind is Kind.GAVE_UP
    task.message = outcome.message or ("" if had_given_up else task.message)
    task.failure, task.work, task.note = failure, outcome.work, outcome.note
    task.verified_alone = outcome.work.commit if outcome.work and state.alone == task.id else None
    _note_flakes(state, outcome.flakes)
    if progress.thread and (progress.usage.total or progress.built):  # else the prompt may never have been stored
        earlier = task.thread_usage if progress.thread == task.thread else NO_USAGE  # a cluster may start afresh
        task.thread, task.thread_usage = progress.thread, earlier + progress.usage
    has_heard_prompt = progress.built or (progress.thread and progress.usage.total)
    if has_heard_prompt and not task.attempt.recheck:
        task.steering_heard, task.feedback = task.attempt.steering, None
    if failure and failure.evidence:
        task.feedback = failure
    if failure and failure.kind is Kind.VERIFY and task.is_outdated and not verdict.recheck:
        task.is_outdated = False
        state.earlier_messages.pop(task.id, None)
    if failure and (failure.kind is Kind.CONTEXT or failure.signature):  # an unknown error may lie in the conversation
        task.forget_conversation()


def _refuse(state: State, task: Task, event: e.LandingRefused) -> None:
    task.failure = task.feedback = task.last_build.failure = event.failure
    task.takes_gate_fixes |= event.failure.made_fixes
    _follow(state, task, event.verdict)
    verdict = event.verdict
    has_lost_race = verdict.next == "retry" and not (verdict.spends_retry or verdict.recheck or verdict.escalates)
    if has_lost_race and task.slot is not None:
        task.contested |= frozenset(event.conflicts)
        task.lost_gates += event.failure.kind is Kind.GATE
        task.lost_to, task.has_turn = tuple(state.queue), False
        state.contenders[task.id] = task


def _follow(state: State, task: Task, verdict: Verdict) -> None:
    match verdict.next:
        case "land":
            transitions.set_status(state, task, Status.LANDING)
            if task.is_displaced or not task.is_ready:
                transitions.displace(state, task)
        case "succeed":
            transitions.succeed(state, task)
        case "review" | "wait":
            if not task.attempt.review:
                review_steps.hold(state, task)
            task.not_before = verdict.not_before
            transitions.wait_again(state, task)
        case "retry":
            task.retries += verdict.spends_retry
            task.strikes += verdict.spends_retry and task.failure is not None and task.failure.handling.is_strike
            if verdict.escalates:
                _escalate(state, task)
            task.not_before = verdict.not_before
            if verdict.recheck:
                task.needs_recheck, task.is_behind, task.may_start_early = True, True, False
                task.failure = task.feedback = None
            transitions.wait_again(state, task)
        case "cancel":
            transitions.set_status(state, task, Status.CANCELLED)
        case "fail":
            failure = task.failure
            if task.spec.question is None and not (failure and failure.kind is Kind.KILLED):
                is_engines_fault = failure is not None and failure.handling.response is Response.RETIRE_ENGINE
                state.finished[task.spec.is_agent and not is_engines_fault, Status.FAILED] += 1
            transitions.fail(state, task)


def _escalate(state: State, task: Task) -> None:
    """Hand the work so far to the next rung, with a fresh conversation, its own retries and the last evidence."""
    task.predecessor = str(task.last_build.agent), task.message
    task.rung, task.strikes, task.retries_forgiven = task.rung + 1, 0, task.retries
    task.engine = ladder.builder(state.config.settings, task).engine
    task.forget_conversation()
    failures = (attempt.failure for attempt in reversed(task.attempts) if not attempt.review)
    task.feedback = task.feedback or next((failure for failure in failures if failure and failure.evidence), None)


def _end_gate(state: State, commit: str, failure: Failure | None) -> None:
    state.gating = False
    if failure is None:
        state.green.add(commit)
        if state.alone == GATE:
            state.green_alone.add(commit)
        _note_flakes(state, (earlier.command for earlier in state.red.pop(commit, ()) if earlier.command))
    elif failure.kind in (Kind.GATE, Kind.PLAN):  # any other kind is an interruption, which says nothing of the commit
        state.red.setdefault(commit, []).append(failure)


def _note_flakes(state: State, commands: Iterable[str]) -> None:
    for command in commands:
        if command not in state.flakes:
            state.warnings.append(f"flaky: `{one_line(command, 80)}` was red, then green alone; it now runs alone")
        state.flakes[command] += 1


def _forget_gate_results(state: State, commit: str) -> None:
    state.green.discard(commit)
    state.green_alone.discard(commit)
    state.red.pop(commit, None)


def _deliver(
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


def _reopen(state: State, task: Task) -> None:
    """Give a finished task its retries again. Its slot has gone to others, so its conversation cannot go on."""
    if task.undone:
        task.steering = [] if task.spec.revisions else task.steering
        task.commit, task.landed, task.spec = None, "", replace(task.spec, revisions=())
    task.retries_forgiven, task.not_before, task.undone, task.note = task.retries, 0, False, ""
    task.rung, task.strikes, task.predecessor, task.review.is_due = 0, 0, None, False
    task.engine = ladder.next_agent(state.config.settings, task).engine
    task.forget_conversation()
    if not task.is_outdated:
        state.earlier_messages.pop(task.id, None)
    transitions.set_status(state, task, Status.PENDING)


def _revise(state: State, task: Task, event: e.Revised) -> None:
    has_landed = task.status is Status.SUCCESS or task.spec.revisions
    if task.status is Status.SUCCESS:
        conversation = event.conversation or task.conversation
        _reopen(state, task)
        if conversation and conversation.engine == task.engine:
            task.thread, task.thread_usage = conversation.thread, conversation.usage
        task.steering = []  # all of it was about work that has landed
    if has_landed:  # else it has just been reopened for another reason, and the text is one more message
        task.spec = replace(task.spec, revisions=(*task.spec.revisions, event.text))
    task.steering.append(f"{_REVISE}\n\n{event.text}" if has_landed else event.text)
    task.landed, task.approved, task.is_outdated = event.landed or task.landed, True, False
    if event.key:
        state.revision_keys[event.key] = task.id
    dependants = graph.dependants_of(it.spec for it in state.tasks.values())
    _outdate(state, graph.reachable([task.id], dependants))


def _outdate(state: State, task_ids: Collection[str]) -> None:
    for task in state.having(Status.SUCCESS):
        has_landed = not task.undone and (task.commit or task.id in state.earlier_messages)
        if task.id in task_ids and has_landed and task.spec.is_agent and task.spec.verify:
            task.is_outdated = True
            task.landed = task.landed or _OUTDATED
            _reopen(state, task)
    transitions.reindex(state)


def _lose_work(state: State, task: Task) -> None:
    task.work = task.feedback = None
    review_steps.withdraw(state, task)
    task.needs_recheck, task.review = False, Review()
    task.attempt.progress = replace(task.attempt.progress, built=False, work=None)
    task.forget_conversation()
    if task.status is Status.LANDING:
        transitions.set_status(state, task, Status.CANCELLED)


def _change_plan(state: State, event: e.PlanChanged) -> None:
    if event.by == REPAIRER:
        state.has_repaired = True
    state.must_catch_up |= not state.tasks.keys().isdisjoint(event.earlier)
    for task_id in event.dropped:
        transitions.set_status(state, state.tasks[task_id], Status.SKIPPED)
        state.proofs_due.pop(task_id, None)
        del state.tasks[task_id], state.by_status[Status.SKIPPED][task_id]
    for spec, digest in zip(event.tasks, event.digests, strict=True):
        if task := state.tasks.get(spec.id):
            _edit(state, task, spec, digest)
        else:
            state.tasks_seen += 1
            task = state.tasks[spec.id] = Task(spec, digest, state.tasks_seen, state.engine_for(spec), event.by)
            transitions.set_status(state, task, Status.PENDING)
        if (spec.done or spec.id in event.earlier) and task.status not in (*UNDER_WAY, Status.SUCCESS):
            task.note = "marked done in the plan" if spec.done else "landed by an earlier run"
            task.message, task.failure, task.work = event.earlier.get(spec.id, ""), None, None
            transitions.set_status(state, task, Status.SUCCESS)
    state.earlier_messages |= event.earlier
    left_out = state.left_out if event.left_out is None else event.left_out
    state.left_out = {name: why for name, why in left_out.items() if name not in state.tasks}
    for task_id, account in event.landed.items():
        state.tasks[task_id].landed = account
    transitions.reindex(state)


def _edit(state: State, task: Task, spec: TaskSpec, digest: str) -> None:
    old = task.spec
    task.spec = replace(spec, revisions=old.revisions) if digest == task.digest else spec
    if task.status not in UNDER_WAY and (old.engine, old.is_agent) != (spec.engine, spec.is_agent):
        task.engine = ladder.next_agent(state.config.settings, task).engine
    task.is_behind |= old.depends_on != spec.depends_on
    if old.done and not spec.done and task.commit is None and task.status is Status.SUCCESS:
        _reopen(state, task)
    if digest == task.digest:
        return
    task.digest, task.approved = digest, False
    review_steps.withdraw(state, task)
    task.review = Review()
    task.needs_recheck = task.is_outdated = False
    state.earlier_messages.pop(task.id, None)
    if task.slot is not None:
        task.steering.append(
            "The task's spec has been edited. It now reads:\n\n" + "\n".join((spec.prompt, *spec.verify))
        )
        if task.status is Status.LANDING:
            transitions.set_status(state, task, Status.PENDING)
    elif task.status is not Status.SKIPPED:
        if not _only_adds(old.prompt, spec.prompt):  # what was built for another request must not land with this one
            task.work = task.feedback = None
        _reopen(state, task)


def _only_adds(old: str, new: str) -> bool:
    """Whether the new text has every word of the old, in order, as it does when a hint has been added."""
    new_words = iter(re.findall(r"\w+", new))
    return all(word in new_words for word in re.findall(r"\w+", old))


def _limit_engine(state: State, event: e.EnginePaused | e.EngineThrottled | e.EngineRetired) -> None:
    engine = state.engine(event.engine)
    if isinstance(event, e.EngineThrottled):
        engine.width, engine.throttled_at, engine.throttled_until = event.width, state.now, event.until
        return
    was_out = engine.is_out(state.now)
    if isinstance(event, e.EngineRetired):
        engine.retired = event.failure
        engine.unknown_errors.clear()
    elif event.model is not None:
        engine.paused_models[event.model] = event.until
        _want_attention_for_model(state, event.engine, event.model)
    else:
        engine.paused_until, engine.paused_by_choice = event.until, event.by_choice
        if not was_out:  # an earlier pause is over, and this one is news
            state.attention.pop(("paused", event.engine), None)
    for task in state.slots.values():  # those that waited for it as their fallback
        transitions.enqueue(state, task)
    for name, paused in list(state.engines.items()):
        is_stuck = all(state.engine(other).is_out(state.now + LONG_PAUSE) for other in fallbacks(state, name))
        if is_stuck and not paused.retired:
            transitions.raise_attention(state, "paused", name)


def _want_attention_for_model(state: State, name: str, model: str) -> None:
    much_later, paused = state.now + LONG_PAUSE, {name: model}
    if all(state.engine(other).is_out(much_later, paused.get(other)) for other in fallbacks(state, name)):
        transitions.raise_attention(state, "paused", model_label(name, model))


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


def _set_gate(state: State, commands: tuple[str, ...]) -> None:
    """The new gate runs on the tip before any builder starts, as at the start of a dispatch."""
    state.config = replace(state.config, settings=state.config.settings.model_copy(update={"gate": commands}))
    state.has_started = state.base_passed_before = False
    state.green.clear()
    state.green_alone.clear()


def _resume(state: State, event: e.RunResumed) -> None:
    if event.config.settings.gate != state.config.settings.gate:
        state.green.clear()
        state.green_alone.clear()
        state.base_passed_before = False
    _forget_gate_results(state, NO_COMMIT)
    state.red.clear()  # the user may have mended what the gate needs
    state.config, state.origin, state.stopping, state.ending = event.config, event.origin, None, None
    state.engines = {name: EngineState() for name in state.engines}  # the user may have paid, or logged in
    state.attention.clear()
    state.finished.clear()
    state.proving.clear()
    state.gating = False
    state.has_repaired = any(task.is_repair and task.status in _UNFINISHED for task in state.tasks.values())
    state.ruling = state.apply_request = state.proposed_rebase = state.alone = None
    state.obstacle = ""
    state.is_catching_up = event.origin.has_builders and not event.config.in_place
    transitions.empty_queue(state)  # its commits may have been made in another clone
    for task in state.tasks.values():
        if task.undone and not task.is_repair:
            _reopen(state, task)
        elif task.status in (Status.CANCELLED, Status.PENDING, Status.BLOCKED):
            task.not_before, task.review.retries, task.review.has_failed = 0, 0, False
            task.engine = ladder.next_agent(state.config.settings, task).engine
            transitions.set_status(state, task, Status.PENDING)
    transitions.reindex(state)
