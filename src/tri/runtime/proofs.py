"""Running a landed task's `verify` on its starting code, with only its changes to tests added.

It goes to the same runner as the task's attempts, so on a cluster it has a worker's tools, as the first run had.
"""

from dataclasses import replace

from anyio import to_thread

from tri.attempt.input import AttemptInput, Channel, Runner
from tri.core.events import ProofEnded, ProofStarted
from tri.core.failures import Kind, Response
from tri.core.values import Outcome, Proof
from tri.runtime.run import Run
from tri.workspace.git import GitError


async def prove(run: Run, runner: Runner, started: ProofStarted, channel: Channel) -> None:
    from tri.review.tests_only import commit_tests_only  # a run with no proof never needs it

    task = run.state.tasks[started.task]
    if (work := run.state.proofs_due.get(task.id)) is None:  # it has been reopened just now
        return run.record(ProofEnded(task.id))
    try:
        commit = await to_thread.run_sync(commit_tests_only, run.repo, work)
    except GitError:  # the run has moved to a clone that lacks the builder's own commit
        return run.record(ProofEnded(task.id, Proof.UNKNOWN))
    spec = replace(task.spec, readonly=True)
    given = AttemptInput(task.proof_name, spec, task.builds, task.engine, None, started.slot, commit, is_proof=True)
    return run.record(ProofEnded(task.id, _result(await runner.run(given, channel))))


def _result(outcome: Outcome | None) -> Proof | None:
    """None if it was cut short, and is to be run again."""
    if outcome is None or (outcome.failure and outcome.failure.handling.response is Response.CONTINUE):
        return None
    if outcome.failure is None:
        return Proof.GREEN
    return Proof.RED if outcome.failure.kind is Kind.VERIFY else Proof.UNKNOWN
