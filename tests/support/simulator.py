"""A dispatcher with no process, repository or clock. It performs what `decide` asks for, and nothing else.

A commit is modelled as the set of builds in it, each named by (task, number of the build). Effects stay in flight until
a test finishes them, so a test chooses their order and their results.
"""

from itertools import count

from support.world import USED, World
from tri.core import actions as a
from tri.core import events as e
from tri.core import merge_queue, policy
from tri.core.decide import decide
from tri.core.failures import Failure, Kind
from tri.core.task import Status
from tri.core.values import NO_USAGE, Examination, Finding, Outcome, Progress, Proof, Work

FLAGS = {
    a.RunGate: "gate",
    a.MergeBatch: "merging",
    a.LandBatch: "landing",
    a.ProposeRebase: "delivering",
    e.BranchRewritten: "delivering",
    a.Apply: "delivering",
}


class Simulator(World):
    def __init__(self, *specs, is_red=lambda builds: False, conflict=lambda build, unseen: (), **options):
        """`is_red` is the gate. `conflict` gives the files in which a build clashes with those it has not seen."""
        self.contents, self._names = {"base": frozenset()}, count(1)
        self.is_red, self.conflict = is_red, conflict
        self.users_commit = "base"
        self.performed = []
        self.touches_judge = lambda build: False
        self.blocks = lambda build: False  # the reviewer
        self._forget_effects()
        super().__init__(*specs, **options)

    def _forget_effects(self):
        self.busy, self.effects, self.interruptions, self.prepared = a.Busy(), {}, {}, []

    def commit(self, builds):
        self.contents[name := f"commit-{next(self._names)}"] = frozenset(builds)
        return name

    def resume(self):
        self._forget_effects()
        self.record(e.RunResumed(self.state.config, self.state.origin))

    def request_apply(self, gated=True):
        self._forget_effects()
        self.record(e.ApplyRequested(self.state.target, gated, "someone"))

    @property
    def is_over(self):
        return self.state.ending is not None and self.state.apply_request is None

    def act(self):
        """Perform all that the core asks for now."""
        for _ in range(10_000):
            if self.is_over or not (action := decide(self.state, self.busy, self.now)):
                return
            self.performed.append(action)
            self.perform(action)
        raise AssertionError(f"the core asks for ever: {action}")

    def perform(self, action):
        busy = self.busy
        match action:
            case e.AttemptStarted() | a.Adopt():
                if isinstance(action, e.AttemptStarted):
                    self.record(action)
                assert action.task not in busy.attempts
                busy.attempts.add(action.task)
                busy.highest_slot = max(busy.highest_slot, self.state.tasks[action.task].attempt.slot)
            case a.Interrupt():
                busy.interrupted.add(action.task)
                self.interruptions[action.task] = action.reason
            case a.InterruptAll():
                busy.interrupted_all = True
                self.interruptions = dict.fromkeys(busy.attempts, action.reason) | self.interruptions
                busy.interrupted |= busy.attempts
            case a.PrepareSlot():
                busy.highest_slot = action.slot
                self.prepared.append(action.slot)
            case e.ProofStarted():
                self.record(action)
                assert action.task not in busy.proofs
                busy.proofs.add(action.task)
            case e.RunEnded():
                assert not (busy.has_work or busy.proofs)
                self.record(action)
            case _ if type(action) not in FLAGS:
                self.record(action)
            case _:
                flag = FLAGS[type(action)]
                assert flag not in self.effects, f"two at once: {action}"
                self.effects[flag] = action
                setattr(busy, flag, True)
                if flag == "gate":
                    self.record(e.GateStarted(action.commit, action.tasks))

    def finish_attempt(self, id, failure=None, is_built=False):
        """A builder replaces the task's earlier build. A recheck moves that build onto the attempt's base."""
        task = self.state.tasks[id]
        attempt, under = task.attempt, self.contents[task.attempt.base]
        failure = self.interruptions.pop(id, None) or failure
        if attempt.review:
            self._finish_review(task, failure)
            return
        if task.spec.readonly:
            self._conclude(task, Outcome(Progress(f"thread-{id}", usage=USED, built=failure is None), failure))
            return
        build = self.build_of(task) if attempt.recheck else (id, task.builds)
        if attempt.recheck and (failure is None or failure.kind is Kind.VERIFY):
            paths = self.conflict(build, under - self.contents[task.work.base])
            failure = Failure(Kind.CONFLICT) if paths else failure
        work = Work(self.commit(under | {build}), attempt.base)
        is_built = is_built or failure is None
        progress = Progress(f"thread-{id}", usage=NO_USAGE if attempt.recheck else USED, built=is_built)
        examination = Examination(("test_a.py: changes test_a",) if self.touches_judge(build) else ())
        is_examined = task.spec.is_agent and failure is None
        self._conclude(task, Outcome(progress, failure, work, examination=examination if is_examined else None))

    def build_of(self, task):
        (build,) = self.contents[task.work.commit] - self.contents[task.work.base]
        return build

    def _finish_review(self, task, failure):
        found = (Finding(self.blocks(self.build_of(task)), "a.py:1", "It is hard-coded."),)
        progress = Progress("a reviewer's", usage=USED, built=failure is None)
        self._conclude(task, Outcome(progress, failure, findings=() if failure else found))

    def _conclude(self, task, outcome):
        self.busy.attempts.remove(task.id)
        self.busy.interrupted.discard(task.id)
        for event in policy.attempt_ended(self.state, task, outcome, self.now, 0):
            self.record(event)

    def finish_proof(self, id, proof=Proof.RED):
        self.busy.proofs.remove(id)
        self.record(e.ProofEnded(id, None if self.state.stopping else proof))

    def finish(self, flag, obstacle=None):
        """`obstacle` makes a gate red whatever its commit holds, or stands in the way of a delivery."""
        action, state = self.effects.pop(flag), self.state
        setattr(self.busy, flag, False)
        match action:
            case a.RunGate():
                is_red = obstacle or self.is_red(self.contents[action.commit])
                failure = Failure(Kind.GATE, "`gate` exited 1", "output", command="gate") if is_red else None
                self.record(e.GateEnded(action.commit, failure))
            case a.MergeBatch():
                for event in merge_queue.merged(state, action, *self._merge(action)):
                    self.record(event)
            case a.LandBatch():
                if action.commits.items() <= state.queue.items():
                    self.record(e.Landed(action.commits, list(action.commits.values())[-1]))
            case _ if obstacle:
                self.record(e.ApplyBlocked(obstacle))
            case e.BranchRewritten():
                self.record(action)
            case _ if not self.contents[self.users_commit] <= self.contents[state.tip]:
                tip = self.commit(self.contents[self.users_commit] | self.contents[state.tip])
                self.record(e.RebaseProposed(e.BranchRewritten(self.users_commit, tip, {})))
            case a.ProposeRebase():
                self.record(e.RebaseProposed())
            case a.Apply():
                self.users_commit = state.tip
                self.record(e.Applied(state.tip, action.target))

    def _merge(self, batch):
        head, commits, held, conflicts = batch.onto, {}, [], {}
        for arrival in batch.arrivals:
            base, builds = self.contents[arrival.work.base], self.contents[arrival.work.commit]
            assert base <= self.contents[head], "its work holds something that has left the queue"
            (build,) = builds - base
            everyone = frozenset((id, 0) for id in self.state.tasks if id != arrival.task)
            if paths := self.conflict(build, self.contents[head] - base):
                conflicts[arrival.task] = paths
            elif arrival.may_be_held and not batch.contested.isdisjoint(self.conflict(build, everyone)):
                held.append(arrival.task)
            else:
                is_on_head = head == arrival.work.base
                head = arrival.work.commit if is_on_head else self.commit(self.contents[head] | {build})
                commits[arrival.task] = head
        return e.Merged(commits, tuple(held)), conflicts

    def settle(self):
        """Finish everything that takes git only a moment, which leaves the builders, the gate and the proofs."""
        self.act()
        while flag := next((flag for flag in self.effects if flag != "gate"), None):
            self.finish(flag)
            self.act()

    def run(self, seconds=lambda task: 1, gate_seconds=0.5, recheck_seconds=0.1):
        """To the end, on a simulated clock. Returns how long that took."""
        began, due = self.now, {}
        self.settle()
        while not self.is_over:
            for task in self.state.having(Status.RUNNING):
                due.setdefault(task.id, self.now + (recheck_seconds if task.attempt.recheck else seconds(task)))
            due |= dict.fromkeys(self.interruptions, self.now)
            if self.busy.gate:
                due.setdefault(None, self.now + gate_seconds)
            for id in self.busy.proofs:
                due.setdefault(("proof", id), self.now + recheck_seconds)
            assert due, "the run is stuck"
            id = min(due, key=due.get)
            if self.now < (wake := merge_queue.gate_due(self.state)) < due[id]:
                self.now = wake
                self.settle()
                continue
            self.now = due.pop(id)
            if isinstance(id, tuple):
                self.finish_proof(id[1])
            else:
                self.finish("gate") if id is None else self.finish_attempt(id)
            self.settle()
        return self.now - began
