"""`tri pr --follow`: answering a pull request's red checks and review comments, round after round.

Nothing is stored for it. Each complaint has a key, which the run that deals with it journals; git knows what has been
pushed; and the forge knows what has been answered. So after a kill, the same command carries on and repeats nothing.
"""

import hashlib
import math
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from tri.core.endings import Next, Reason
from tri.core.state import State
from tri.core.task import Task
from tri.errors import Obstacle, Refusal
from tri.forge.checks import Check, Light, checks_on, output_of
from tri.forge.proposal import Proposal, Tell
from tri.forge.pulls import Pull
from tri.forge.reviews import Comment, Reviews, Thread
from tri.frozen import Frozen
from tri.operations import pr, resume, revise
from tri.operations.apply import apply
from tri.operations.options import Options
from tri.operations.owners import Owners
from tri.operations.revise import Revision
from tri.operations.start import Prepared
from tri.runs import layout, lock
from tri.runs.claim import Claim
from tri.runtime.journal import read_state
from tri.runtime.stored_settings import secrets_of
from tri.specs.model import TaskSpec
from tri.text import one_line, some
from tri.units import format_duration, plural
from tri.views import requests
from tri.workspace import branches

POLL_INTERVAL = 15.0  # seconds
CHECKS_APPEAR_WITHIN = 90.0  # seconds after a push; a commit that has no check by then will have none
LONGEST_RATE_LIMIT = 3700  # seconds; GitHub's limits last an hour
_KEY = re.compile(r"pr\d+-(check|comment)-")
_LOCK = "follow.lock"


class Result(Frozen):
    outcome: str  # green, merged, closed, red, or pending
    message: str

    @property
    def exit_code(self) -> int:
        return {"green": 0, "merged": 0, "pending": 5}.get(self.outcome, 1)


class RunStopped(Obstacle):
    """A run of revisions ended before it was through."""

    def __init__(self, state: State) -> None:
        assert state.ending
        advice = "with a higher limit " if state.ending.reason is Reason.BUDGET else ""
        super().__init__(f"the revisions stopped ({state.ending.reason}); `tri pr --follow` {advice}carries on")
        self.exit_code = state.ending.meaning.exit_code


@dataclass
class Follower:
    options: Options  # the task folder, and the flags for the runs of revisions
    most_rounds: int
    timeout: float  # for each wait for the checks
    execute: Callable[[Prepared], object]  # sees a run through to its end
    tell: Tell
    proposal: Proposal = field(init=False)
    pull: Pull = field(init=False)

    @property
    def logs(self) -> str:
        return layout.logs_of(self.options.path)

    def follow(self, run: Path, request: pr.Request) -> Result:
        with open(Path(self.logs, _LOCK), "w") as held:
            if not lock.acquire(held.fileno(), 0):
                raise Refusal(f"another `tri pr --follow` is at work on {self.options.path}")
            self._finish_revisions(read_state(run))
            self.proposal = pr.propose(run, request, self.tell)
            self.proposal.forge.api.patience = LONGEST_RATE_LIMIT
            return self._go_round(run, request)

    def _go_round(self, run: Path, request: pr.Request) -> Result:
        rounds = 0
        while True:
            self._take_their_commits()
            published = pr.publish(self.proposal, run, read_state(run), request)
            self.pull = published.pull
            if self.pull.state != "open":
                return Result(self.pull.state, str(published))
            pr.remember(run, self.pull)
            self.tell(str(published))
            reviews = Reviews(self.proposal.forge, self.pull.number)
            self._reply(reviews)
            checks = self._wait_for_checks()
            if checks is None:
                continue
            if pending := [check.name for check in checks if check.light is Light.PENDING]:
                return Result("pending", f"still waiting for {some(pending)} on {self.pull.url}")
            revisions = self._revisions_for(checks, reviews.threads())
            if not revisions or rounds == self.most_rounds:
                return self._result(checks, left=len(revisions))
            rounds += 1
            self.tell(f"round {rounds} of at most {self.most_rounds}: {plural(len(revisions), 'complaint')} to answer")
            run = self._revise(revisions)

    def _result(self, checks: list[Check], left: int) -> Result:
        failing = [one_line(check.name, 80) for check in checks if check.light is not Light.GREEN]
        if not (failing or left):
            passed = f"{plural(len(checks), 'check')} passed" if checks else "it has no checks"
            return Result("green", f"green {self.pull.url}: {passed}")
        reasons = [f"{some(failing)} did not pass"] if failing else []
        if left:
            reasons.append(f"{plural(left, 'complaint')} left after {plural(self.most_rounds, 'round')}")
        return Result("red", f"red {self.pull.url}: {'; '.join(reasons)}")

    # The forge

    def _take_their_commits(self) -> None:
        """A reviewer may have committed a suggestion. If both sides have moved, the push refuses."""
        proposal, tip = self.proposal, self.proposal.tip
        pull = proposal.forge.pull_of(proposal.branch)
        if pull is None or pull.state != "open" or proposal.repo.is_ancestor(pull.head, tip):
            return
        theirs = proposal.remote.fetch(proposal.branch)
        if proposal.repo.is_ancestor(tip, theirs):
            try:
                branches.fast_forward(proposal.repo, f"refs/heads/{proposal.branch}", tip, theirs)
            except branches.Blocked as obstacle:
                raise Obstacle(f"cannot bring {proposal.branch} up to the pull request: {obstacle}") from None

    def _wait_for_checks(self) -> list[Check] | None:
        """The checks, once they are over or the time is up. None if the pull request has been closed or pushed to."""
        forge, tip = self.proposal.forge, self.proposal.tip
        began = time.monotonic()
        self.tell(f"waiting for the checks on {tip[:8]}, for at most {format_duration(self.timeout)}")
        before = None
        while True:
            checks = checks_on(forge, tip)
            waited = time.monotonic() - began
            lights = sorted((check.name, check.light.name) for check in checks)
            if not checks and waited < CHECKS_APPEAR_WITHIN:
                checks = [Check("its first check", Light.PENDING, "")]
            # A job that needs another appears only after that one has ended, so two looks must agree.
            is_over = lights == before and all(check.light is not Light.PENDING for check in checks)
            if is_over or waited >= self.timeout:
                return checks
            before = lights
            time.sleep(min(POLL_INTERVAL, self.timeout - waited))
            pull = forge.pull(self.pull.number)
            if pull.state != "open" or not self.proposal.repo.is_ancestor(pull.head, tip):
                return None

    def _reply(self, reviews: Reviews) -> None:
        """Answer the comments that a run has dealt with. Its work has been pushed by now."""
        asked = self._asked()
        for thread in reviews.threads():
            dealt_with = [comment for comment in thread.unanswered if self._key_of(comment) in asked]
            if dealt_with:
                state, task = asked[self._key_of(dealt_with[-1])]
                reviews.reply(thread, dealt_with, requests.reply(state, task, secrets_of(state).redact))
                self.tell(f"replied on {one_line(thread.path)}")

    # Complaints

    def _revisions_for(self, checks: list[Check], threads: list[Thread]) -> list[Revision]:
        """One for each red check and unanswered comment that no run has had. Its task is empty if none owns it."""
        proposal, tip = self.proposal, self.proposal.tip
        changes = pr.changes_on(proposal.repo, [tip], self.pull.base)
        owners = Owners(proposal.repo, tip, [change for _, change in changes])
        asked = self._asked()
        revisions = {}
        for check in checks:
            key = self._key("check", hashlib.sha256(f"{tip} {check.name}".encode()).hexdigest()[:8])
            if check.light is Light.RED and key not in asked:
                output = output_of(proposal.forge, check)
                revisions[key] = Revision(owners.of_log(output) or "", requests.about_check(check.name, output), key)
        for thread in threads:
            for comment in thread.unanswered:
                key = self._key_of(comment)
                if key not in asked:
                    owner = owners.of_lines(thread.path, thread.lines, thread.commit)
                    revisions[key] = Revision(owner or "", _text_for(thread, comment), key)
        return list(revisions.values())

    def _asked(self) -> dict[str, tuple[State, Task]]:
        return {key: (state, task) for state in revise.runs(self.logs) for key, task in _keys_in(state).items()}

    def _key(self, kind: str, name: str) -> str:
        return f"pr{self.pull.number}-{kind}-{name}"

    def _key_of(self, comment: Comment) -> str:
        return self._key("comment", comment.id)

    # Runs

    def _revise(self, revisions: list[Revision]) -> Path:
        options = self._within_budgets(replace(self.options, branch=self.proposal.branch))
        revisable = {task for task in {it.task for it in revisions} if task and self._can_revise(options, task)}
        owned = [revision for revision in revisions if revision.task in revisable]
        repairs = [_repair(revision) for revision in revisions if revision.task not in revisable]
        prepared = revise.prepare(Claim.of(self.options.path), options, owned, repairs)
        self.execute(prepared)
        self._deliver(prepared.run.state)
        return prepared.run.folder

    def _can_revise(self, options: Options, task: str) -> bool:
        """A shell task cannot be, nor one of another folder, nor one whose spec has been edited. Those get a repair."""
        try:
            revise.check(options, [Revision(task, "any text")])
        except Refusal:
            return False
        return True

    def _finish_revisions(self, state: State) -> None:
        """Carry on with a run that an earlier `--follow` began."""
        if not (_keys_in(state) and state.ending):
            return
        if not _is_through(state):
            retry_failed = state.ending.meaning.next is Next.RETRY_FAILED
            plan = Path(os.path.relpath(state.origin.source))
            options = replace(self.options, path=plan, resume=state.run_id, retry_failed=retry_failed)
            options = self._within_budgets(options)
            prepared = resume.prepare(Claim.of(self.options.path), options)
            self.execute(prepared)
            state = prepared.run.state
        self._deliver(state)

    def _deliver(self, state: State) -> None:
        """What passed its checks goes to the branch, even if another revision failed."""
        if not _is_through(state):
            raise RunStopped(state)
        if state.has_unapplied_commits:
            self.tell(apply(Path(self.logs, state.run_id)))

    def _within_budgets(self, options: Options) -> Options:
        """Each limit is its flag, or else what the last dispatch left; less what revisions have used since."""
        states = [state for state in revise.runs(self.logs) if state.run_id != options.resume]
        rounds = list(takewhile(lambda state: state.origin.revises, states))
        dispatch = states[len(rounds)] if len(rounds) < len(states) else None
        left: dict[str, Any] = {}
        for name, used in _USED.items():
            limit = getattr(options, name)
            if limit is None and dispatch and getattr(dispatch.config, name) is not None:
                limit = getattr(dispatch.config, name) - used(dispatch)
            if limit is not None:
                left[name] = limit - sum(map(used, rounds))
                if left[name] <= 0:
                    flag = "--" + name.replace("_", "-")
                    raise Obstacle(
                        f"the budget is spent, so nothing more is revised; give `tri pr --follow` a higher {flag}"
                    )
        return replace(options, max_quota=dispatch.config.max_quota if dispatch else None, **left)


_USED: dict[str, Callable[[State], float]] = {
    "max_tokens": lambda state: state.usage.total,
    "max_cost": lambda state: state.spent,
    "max_time": lambda state: math.ceil(state.elapsed(state.now)),
}


def _repair(revision: Revision) -> TaskSpec:
    """A new task, whose id is the complaint's key."""
    return TaskSpec(revision.key, title=revision.text.partition("\n")[0].removesuffix("."), prompt=revision.text)


def _keys_in(state: State) -> dict[str, Task]:
    """The complaints that a run was given, each with the task that had it."""
    repairs = {name: task for name, task in state.tasks.items() if _KEY.match(name)}
    return repairs | {key: state.tasks[name] for key, name in state.revision_keys.items()}


def _is_through(state: State) -> bool:
    """Whether each of its tasks has had its chance, so that a resume would add nothing."""
    return state.ending is not None and state.ending.reason in (Reason.NONE, Reason.ALL_FAILED)


def _text_for(thread: Thread, comment: Comment) -> str:
    place = f"{thread.path}:{thread.lines[1]}" if thread.lines else thread.path
    earlier = [(it.author, it.body) for it in thread.comments[: thread.comments.index(comment)]]
    return requests.about_comment(place, thread.hunk, earlier, comment.author, comment.body)
