"""Running a landed task's `verify` on its starting code, with only its changes to tests added."""

from collections.abc import Awaitable, Callable
from functools import partial

from anyio import to_thread

from tri.attempt.checks import Checker
from tri.attempt.input import input_for
from tri.attempt.workdir import tree_at
from tri.core.actions import Busy, RunProof
from tri.core.events import ProofEnded
from tri.core.failures import Failure, Kind
from tri.core.reviews import Proof
from tri.core.task import Task
from tri.core.values import Work
from tri.process.interrupter import Interrupter
from tri.runtime.run import Run
from tri.workspace.git import GitError


class Prover:
    def __init__(self, run: Run, busy: Busy) -> None:
        self.run, self.busy = run, busy
        self._interrupters: dict[str, Interrupter] = {}

    def start(self, action: RunProof) -> Callable[[], Awaitable[None]]:
        """Returns the coroutine function that sees the proof through."""
        state = self.run.state
        self.busy.proofs.add(action.task)
        self._interrupters[action.task] = Interrupter()
        return partial(self._run, state.tasks[action.task], state.proofs_due[action.task], action.slot)

    def interrupt_all(self, reason: Failure) -> None:
        for interrupter in self._interrupters.values():
            interrupter.interrupt(reason)

    async def _run(self, task: Task, work: Work, slot: int) -> None:
        interrupter = self._interrupters[task.id]
        try:
            proof = await self._prove(task, work, slot, interrupter)
            self.run.record(ProofEnded(task.id, None if interrupter.interruption else proof))
        finally:
            del self._interrupters[task.id]
            self.busy.proofs.remove(task.id)

    async def _prove(self, task: Task, work: Work, slot: int, interrupter: Interrupter) -> Proof:
        from tri.review.tests_only import commit_tests_only

        host = self.run.host
        try:
            commit = await to_thread.run_sync(commit_tests_only, self.run.repo, work)
        except GitError:  # the run has moved to a clone that lacks the builder's own commit
            return Proof.UNKNOWN
        tree = tree_at(host, slot)
        variables = input_for(self.run.state, task).variables | {"TRI_SLOT": str(slot)}
        checker = Checker(host, f"{task.file_name}.proof", tree.path, interrupter, variables, expects_red=True)
        checker.folder = task.spec.folder(host.settings.dir)
        if await tree.reset_for_checks(commit, checker):
            return Proof.UNKNOWN
        failure = await checker.run(Kind.VERIFY, task.spec.verify)
        if failure is None:
            return Proof.GREEN
        return Proof.RED if failure.kind is Kind.VERIFY else Proof.UNKNOWN
