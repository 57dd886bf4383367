"""A reviewer's attempt. To whatever runs it, it is a read-only question on the work's commit."""

import os
from dataclasses import replace

from anyio import to_thread

from tri.answers import Invalid
from tri.attempt.input import AttemptInput, Channel, Runner
from tri.core.failures import Failure, Kind
from tri.core.task import Task
from tri.core.values import Outcome, Work
from tri.review import findings, prompt
from tri.review.revisions import reader
from tri.runtime.run import Run
from tri.specs.model import Question, TaskSpec
from tri.text import clip, one_line

_QUOTED_ANSWER = 8000


async def ask(run: Run, runner: Runner, task: Task, given: AttemptInput, channel: Channel) -> Outcome | None:
    if (work := task.work) is None:  # the run has moved to a clone that lacks it
        return Outcome(task.attempt.progress, Failure(Kind.INTERRUPTED, "the work under review is gone"))
    text = await to_thread.run_sync(prompt.compose, task, work, run.host.plan, run.repo.git)
    spec = TaskSpec(
        id=task.id,
        title=task.spec.title,
        file=task.spec.file,  # which lets it read the plan's documents
        prompt=text,
        readonly=True,
        size=task.spec.size,
        dir=os.path.relpath("/", f"/{run.host.settings.dir}"),  # the repository's root, where the diff's paths begin
        question=Question(findings.schema(), work.commit),
    )
    question = AttemptInput(
        name=given.name,
        spec=spec,
        number=given.number,
        engine=given.engine,
        model=given.model,
        slot=given.slot,
        base=work.commit,
        allowance=given.allowance,
        adopted=given.adopted,
        role="reviewer",
    )
    outcome = await runner.run(question, channel)
    if outcome is None or outcome.failure:
        return outcome
    return await to_thread.run_sync(_with_findings, run, work, outcome)


def _with_findings(run: Run, work: Work, outcome: Outcome) -> Outcome:
    git = run.repo.git
    try:
        found = findings.read_findings(outcome.message, reader(git, work.base), reader(git, work.commit))
    except Invalid as invalid:
        problems = "\n".join(f"- {problem}" for problem in invalid.problems[:20])
        evidence = f"{clip(outcome.message, _QUOTED_ANSWER)}\n\nWhat is wrong with it:\n{problems}"
        return replace(outcome, failure=Failure(Kind.ANSWER, one_line(invalid.problems[0]), evidence), message="")
    return replace(outcome, findings=found, message="")
