"""Who builds a task and who reviews it. A task starts on its own engine and model, and may climb to stronger ones."""

from dataclasses import replace

from tri.core.failures import Failure
from tri.core.task import RUN_ENGINE, Task
from tri.core.values import Verdict
from tri.specs.agents import Agent
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings

MOST_STRIKES = 2  # failures of its own making, after which a rung hands the task on


def rungs(settings: Settings, spec: TaskSpec) -> list[Agent]:
    """The task's own agent, then those that take over. One that is itself on the ladder never climbs down."""
    if not spec.is_agent:
        return [Agent(RUN_ENGINE)]
    own = _with_model(settings, Agent(spec.engine or settings.engine or "", spec.model))
    if spec.question:  # a protocol seats its members itself
        return [own]
    names = settings.escalate if spec.escalate is None else spec.escalate
    above = list(dict.fromkeys(_with_model(settings, Agent.parse(name)) for name in names))
    return above[above.index(own) :] if own in above else [own, *above]


def reviewer(settings: Settings, spec: TaskSpec) -> Agent:
    named = spec.reviewer or settings.reviewer
    return _with_model(settings, Agent.parse(named)) if named else rungs(settings, spec)[-1]


def builder(settings: Settings, task: Task) -> Agent:
    ladder = rungs(settings, task.spec)
    return ladder[min(task.rung, len(ladder) - 1)]  # a resume may have shortened the ladder


def next_agent(settings: Settings, task: Task) -> Agent:
    """Who should make the task's next attempt, as against a fallback."""
    return reviewer(settings, task.spec) if task.review.is_due else builder(settings, task)


def agent_on(settings: Settings, engine: str, wanted: Agent | None) -> Agent:
    """Who makes an attempt if it runs on that engine. A fallback knows other models, so it uses its own."""
    return wanted if wanted and wanted.engine == engine else _with_model(settings, Agent(engine))


def climbing(settings: Settings, task: Task, failure: Failure, verdict: Verdict) -> Verdict:
    """The verdict on a failure, changed to hand the task on if it is time and there is a rung above."""
    if not failure.handling.is_strike or task.rung + 1 >= len(rungs(settings, task.spec)):
        return verdict
    if verdict.next == "fail" or task.strikes + 1 >= MOST_STRIKES:
        return replace(verdict, next="retry", spends_retry=False, escalates=True)
    return verdict


def _with_model(settings: Settings, agent: Agent) -> Agent:
    return Agent(agent.engine, agent.model or settings.for_engine(agent.engine).model)
