"""`tri pr --follow`: answering a pull request's red checks and review comments, round after round.

Nothing is stored for it. The journals know which complaints have been dealt with, git knows what has been pushed, and
the forge knows what has been answered. So after a kill, the same command carries on and repeats nothing.
"""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from tri.core.endings import Next, Reason
from tri.core.state import State
from tri.errors import Obstacle, Refusal
from tri.forge.checks import Check, Light, checks_on
from tri.forge.gh import Tell
from tri.forge.proposal import Proposal, Pull
from tri.forge.reviews import Reviews
from tri.frozen import Frozen
from tri.operations import pr, resume, revise
from tri.operations.apply import apply
from tri.operations.complaints import Complaints, key_of, keys_in
from tri.operations.options import Options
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
from tri.workspace import branches, remotes

POLL_INTERVAL = 15.0  # seconds
CHECKS_APPEAR_WITHIN = 90.0  # seconds after a push; a commit that has no check by then will have none
LONGEST_RATE_LIMIT = 3700  # seconds; GitHub's limits last an hour
_THROUGH = (Reason.NONE, Reason.ALL_FAILED)  # each task of such a run has had its chance, so a resume would add nothing
_USED: dict[str, Callable[[State], float]] = {
    "max_tokens": lambda state: state.usage.total,
    "max_cost": lambda state: state.spent,
    "max_time": lambda state: math.ceil(state.elapsed(state.now)),
}


class Result(Frozen):
    outcome: str  # green, merged, closed, red, or pending
    message: str

    @property
    def exit_code(self) -> int:
        return {"green": 0, "merged": 0, "pending": 5}.get(self.outcome, 1)


@dataclass
class Follower:
    options: Options  # the task folder, and the flags for the runs of revisions
    most_rounds: int
    timeout: float  # for each wait for the checks
    execute: Callable[[Prepared], object]  # sees a run through to its end
    tell: Tell
    proposal: Proposal = field(init=False)

    @property
    def logs(self) -> str:
        return layout.logs_of(self.options.path)

    def follow(self, run: Path, request: pr.Request) -> Result:
        with open(Path(self.logs, "follow.lock"), "w") as held:
            if not lock.acquire(held.fileno(), 0):
                raise Refusal(f"another `tri pr --follow` is at work on {self.options.path}")
            self._finish_revisions(read_state(run))
            self.proposal = pr.propose(run, request, self.tell)
            self.proposal.api.patience = LONGEST_RATE_LIMIT
            return self._go_round(run, request)

    def _go_round(self, run: Path, request: pr.Request) -> Result:
        rounds = 0
        while True:
            self._take_their_commits()
            published = pr.publish(self.proposal, run, read_state(run), request)
            pull = published.pull
            if pull.state != "open":
                return Result(pull.state, str(published))
            pr.remember(run, pull)
            self.tell(str(published))
            reviews = Reviews(self.proposal.api, pull.number)
            self._reply(pull, reviews)
            checks = self._wait_for_checks()
            if checks is None:
                continue
            if pending := [check.name for check in checks if check.light is Light.PENDING]:
                return Result("pending", f"still waiting for {some(pending)} on {pull.url}")
            complaints = Complaints(self.proposal, pull, keys_in(revise.runs(self.logs)))
            revisions = list(chain(complaints.about_checks(checks), *map(complaints.about_thread, reviews.threads())))
            if not revisions or rounds == self.most_rounds:
                return self._result(pull, checks, left=len(revisions))
            rounds += 1
            self.tell(f"round {rounds} of at most {self.most_rounds}: {plural(len(revisions), 'complaint')} to answer")
            run = self._revise(revisions)

    def _result(self, pull: Pull, checks: list[Check], left: int) -> Result:
        failing = [one_line(check.name, 80) for check in checks if check.light is not Light.GREEN]
        if not (failing or left):
            passed = f"{plural(len(checks), 'check')} passed" if checks else "it has no checks"
            return Result("green", f"green {pull.url}: {passed}")
        reasons = [f"{some(failing)} did not pass"] if failing else []
        if left:
            reasons.append(f"{plural(left, 'complaint')} left after {plural(self.most_rounds, 'round')}")
        return Result("red", f"red {pull.url}: {'; '.join(reasons)}")

    # The forge

    def _take_their_commits(self) -> None:
        """A reviewer may have committed a suggestion. If both sides have moved, the push refuses."""
        repo, branch, tip = self.proposal.repo, self.proposal.branch, self.proposal.tip
        pull = self.proposal.pull()
        if pull is None or pull.state != "open" or repo.is_ancestor(pull.head, tip):
            return
        theirs = remotes.fetch(repo, self.proposal.remote, branch)
        if repo.is_ancestor(tip, theirs):
            try:
                branches.fast_forward(repo, f"refs/heads/{branch}", tip, theirs)
            except branches.Blocked as obstacle:
                raise Obstacle(f"cannot bring {branch} up to the pull request: {obstacle}") from None

    def _wait_for_checks(self) -> list[Check] | None:
        """The checks, once they are over or the time is up. None if the pull request has been closed or pushed to."""
        tip, began, before = self.proposal.tip, time.monotonic(), None
        self.tell(f"waiting for the checks on {tip[:8]}, for at most {format_duration(self.timeout)}")
        while True:
            checks = checks_on(self.proposal.api, tip)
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
            pull = self.proposal.pull()
            if pull is None or pull.state != "open" or not self.proposal.repo.is_ancestor(pull.head, tip):
                return None

    def _reply(self, pull: Pull, reviews: Reviews) -> None:
        """Answer the comments that a run has dealt with. Its work has been pushed by now."""
        asked = keys_in(revise.runs(self.logs))
        for thread in reviews.threads():
            if dealt_with := [comment for comment in thread.unanswered if key_of(pull, comment) in asked]:
                state, task = asked[key_of(pull, dealt_with[-1])]
                reviews.reply(thread, dealt_with, requests.reply(state, task, secrets_of(state).redact))
                self.tell(f"replied on {one_line(thread.path)}")

    # Runs

    def _revise(self, revisions: list[Revision]) -> Path:
        """A complaint that no task can take up becomes a repair: a new task, whose id is the complaint's key."""
        options = self._within_budgets(replace(self.options, branch=self.proposal.branch))
        revisable = {task for task in {it.task for it in revisions} if task and _can_revise(options, task)}
        owned = [revision for revision in revisions if revision.task in revisable]
        repairs = [
            TaskSpec(it.key, title=it.text.partition("\n")[0].removesuffix("."), prompt=it.text)
            for it in revisions
            if it.task not in revisable
        ]
        prepared = revise.prepare(Claim.of(self.options.path), options, owned, repairs)
        self.execute(prepared)
        self._deliver(prepared.run.state)
        return prepared.run.folder

    def _finish_revisions(self, state: State) -> None:
        """Carry on with a run that an earlier `--follow` began."""
        if not (keys_in([state]) and state.ending):
            return
        if state.ending.reason not in _THROUGH:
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
        assert state.ending
        if (reason := state.ending.reason) not in _THROUGH:
            advice = "with a higher limit " if reason is Reason.BUDGET else ""
            stop = Obstacle(f"the revisions stopped ({reason}); `tri pr --follow` {advice}carries on")
            stop.exit_code = state.ending.meaning.exit_code
            raise stop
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
        if spent := [f"--{name.replace('_', '-')}" for name, rest in left.items() if rest <= 0]:
            raise Obstacle(
                f"the budget is spent, so nothing more is revised; give `tri pr --follow` a higher {spent[0]}"
            )
        return replace(options, max_quota=dispatch.config.max_quota if dispatch else None, **left)


def _can_revise(options: Options, task: str) -> bool:
    """A shell task cannot be, nor one of another folder, nor one whose spec has been edited."""
    try:
        revise.check(options, [Revision(task, "any text")])
    except Refusal:
        return False
    return True
