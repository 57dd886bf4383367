"""Running a landed task's `verify` on its starting code, with only its changes to tests added.

It goes to the same runner as the task's attempts, so on a cluster it has a worker's tools, as the first run had.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from anyio import to_thread

from tri.attempt.input import AttemptInput, Channel, Runner
from tri.core.actions import Busy, RunProof
from tri.core.events import ProofEnded
from tri.core.failures import Failure, Kind, Response
from tri.core.task import Task
from tri.core.values import Outcome, Proof, Work
from tri.runtime.run import Run
from tri.workspace.git import GitError


class Prover:
    def __init__(self, run: Run, runner: Runner, busy: Busy) -> None:
        self.run, self.runner, self.busy = run, runner, busy
        self._channels: dict[str, Channel] = {}

    def start(self, action: RunProof) -> Callable[[], Awaitable[None]]:
        """Returns the coroutine function that sees the proof through."""
        state = self.run.state
        self.busy.proofs.add(action.task)
        self._channels[action.task] = Channel()
        return partial(self._run, state.tasks[action.task], state.proofs_due[action.task], action.slot)

    def interrupt_all(self, reason: Failure) -> None:
        for channel in self._channels.values():
            channel.interrupt(reason)

    async def _run(self, task: Task, work: Work, slot: int) -> None:
        try:
            self.run.record(ProofEnded(task.id, await self._prove(task, work, slot)))
        finally:
            del self._channels[task.id]
            self.busy.proofs.remove(task.id)

    async def _prove(self, task: Task, work: Work, slot: int) -> Proof | None:
        from tri.review.tests_only import commit_tests_only  # a run with no proof never needs it

        try:
            commit = await to_thread.run_sync(commit_tests_only, self.run.repo, work)
        except GitError:  # the run has moved to a clone that lacks the builder's own commit
            return Proof.UNKNOWN
        given = AttemptInput(
            name=task.proof_name,
            spec=replace(task.spec, readonly=True),
            number=task.builds,
            engine=task.engine,
            model=None,
            slot=slot,
            base=commit,
            is_proof=True,
        )
        return _result(await self.runner.run(given, self._channels[task.id]))


def _result(outcome: Outcome | None) -> Proof | None:
    """None if it was cut short, and is to be run again."""
    if outcome is None or (outcome.failure and outcome.failure.handling.response is Response.CONTINUE):
        return None
    if outcome.failure is None:
        return Proof.GREEN
    return Proof.RED if outcome.failure.kind is Kind.VERIFY else Proof.UNKNOWN
