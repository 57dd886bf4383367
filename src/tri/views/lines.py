"""An event as a line of a log."""

from tri.core import events as e
from tri.core import ladder
from tri.core.failures import Failure, Kind
from tri.core.state import State, pause_label
from tri.core.task import Status, Task
from tri.core.values import Proof, Verdict
from tri.text import one_line, some
from tri.units import format_duration, plural
from tri.views import wording


def lines_for(state: State, event: e.Event) -> list[str]:
    """What to log for an event, given the state just after it. Most have one line, and bookkeeping has none."""
    if isinstance(event, e.Landed):
        return [_succeeded(state, task) for task in _finished_by(state, event)]
    line = _line(state, event)
    return [one_line(line, 400)] if line else []


def _finished_by(state: State, event: e.Landed) -> list[Task]:
    """The tasks that landed, and those that had nothing to land and waited only for them."""
    left, finished = set(event.commits), []
    for task in reversed(state.by_status[Status.SUCCESS].values()):
        if not left:
            break
        left.discard(task.id)
        finished.append(task)
    return finished[::-1]


def _line(state: State, event: e.Event) -> str | None:
    match event:
        case e.AttemptStarted():
            return _started(state, state.tasks[event.task], event)
        case e.AttemptEnded():
            return _ended(state, state.tasks[event.task], event.outcome.failure, event.verdict)
        case e.LandingRefused():
            return _ended(state, state.tasks[event.task], event.failure, event.verdict)
        case e.GateEnded():
            return f"gate {event.failure.detail or event.failure.kind}" if event.failure else "gate passed"
        case e.ProofEnded(proof=Proof.GREEN):
            return f"{event.task}'s verify passes without its work too, so it proves nothing"
        case e.Applied():
            return f"applied to {event.target.removeprefix('refs/heads/')} as {event.tip[:8]}"
        case e.PlanChanged() if event.by and event.tasks and not state.origin.protocol:
            return f"added {wording.names([spec.id for spec in event.tasks])} by {event.by}"
        case e.EnginePaused():
            name = pause_label(event.engine, event.model)
            why = "max quota" if event.by_choice else "usage limit"
            return f"paused {name} until {wording.clock(event.until, dated=True)}: {why}"
        case e.EngineThrottled():
            return f"slowed {event.engine} to {plural(event.width, 'builder')}: rate limit"
        case e.EngineRetired():
            return f"dropped {event.engine}: {event.failure}"
        case e.Steered() | e.Killed() | e.Skipped() | e.Approved():
            return f"{type(event).__name__.lower()} {event.task} by {event.by}"
        case e.Reopened():
            return f"retry {wording.names(list(event.tasks))} by {event.by}"
        case e.Noted():
            return f"warning: {event.text}"
        case e.Recorded(name="phase"):
            return f"phase {event.value}"
        case e.RunStopping():
            return f"stopping: {event.ending.reason} {event.ending.detail}"
    return None


def _started(state: State, task: Task, event: e.AttemptStarted) -> str:
    if event.review:
        concerns = task.examination.concerns if task.examination else ()
        return f"review {task.id} ({task.attempt.agent})" + (f": {some(concerns, 2)}" if concerns else "")
    if event.recheck:
        return f"check {task.id} again, on newer work"
    facts = [str(task.attempt.agent) if task.rung else event.engine]
    if task.builds > 1:
        facts.append(f"attempt {task.builds}")
    if state.is_queued_commit(event.base):
        facts.append("while the gate runs")
    return f"start {task.id} ({', '.join(facts)})"


def _ended(state: State, task: Task, failure: Failure | None, verdict: Verdict) -> str | None:
    match verdict.next:
        case "succeed":
            return _succeeded(state, task)
        case "fail":
            return f"failed {task.id}: {failure}"
        case "cancel":
            return f"stopped {task.id}"
        case "land" if task.attempt.review:
            return f"review passed {task.id}"
        case "review" if failure:
            return f"review {task.id} again: {failure}"
        case "wait":
            return f"hold {task.id}: {task.failure and task.failure.detail}"
        case "retry" if verdict.escalates:
            return f"escalate {task.id} to {ladder.builder(state.config.settings, task)}: {failure}"
        case "retry" if verdict.recheck and failure and failure.kind is Kind.GATE:
            return f"hold {task.id}: the gate has fixes for its files"
        case "retry" if verdict.recheck:
            return f"hold {task.id}: its check is red on work that has not passed the gate"
        case "retry" if task.status is Status.BLOCKED:
            return f"stopped {task.id}, as a task that it needs has failed"
        case "retry":
            delay = verdict.not_before - state.now
            when = f" in {format_duration(delay)}" if delay > 0 else ""
            return f"retry {task.id}{when}: {failure or 'steered'}"
    return None


def _succeeded(state: State, task: Task) -> str:
    tokens = wording.spending(task.usage, task.cost) if task.usage.total else ""
    facts = [wording.progress(state), format_duration(task.duration(state.now)), tokens, task.note]
    return one_line(f"done {task.id} ({', '.join(filter(None, facts))})", 400)
