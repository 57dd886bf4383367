"""`tri pr`: pushing the branch that a run delivered to, and opening or updating its pull request."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tri.core import reduce
from tri.core.events import Noted, Proposed
from tri.core.state import State
from tri.errors import Refusal
from tri.forge.gh import Tell
from tri.forge.proposal import Proposal, Pull
from tri.frozen import Frozen
from tri.operations import offline, preflight
from tri.operations.apply import apply
from tri.runs import layout, lock
from tri.runtime.journal import read_state
from tri.runtime.run import Run
from tri.runtime.stored_settings import secrets_of
from tri.text import one_line
from tri.views import advice, pull_request
from tri.views.pull_request import Batch, Change
from tri.workspace import landings, remotes
from tri.workspace.branches import short_name
from tri.workspace.git import GitError, GitKilled
from tri.workspace.history import Commit, Mark
from tri.workspace.repo import Repo


class NothingToPropose(Refusal):
    pass


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `tri pr`. None is one that was not given."""

    branch: str | None = None
    base: str | None = None
    title: str | None = None
    draft: bool = False


class Published(Frozen):
    pull: Pull
    outcome: str  # opened, updated or unchanged; or closed or merged, if the branch has had nothing new since

    def __str__(self) -> str:
        return f"{self.outcome} {self.pull.url}"


def publish(proposal: Proposal, run: Path, state: State, request: Request) -> Published:
    """Push, then open or update. Each step is skipped if it has been done, so this is safe to repeat."""
    tip = proposal.tip
    pull = proposal.pull()
    if pull and pull.state != "open":
        if pull.head == tip:
            return Published(pull, pull.state)
        pull = None
    base = request.base or (pull.base if pull else proposal.base)
    batches = batches_on(proposal.repo, [tip], base, run, state)
    redact = secrets_of(state).redact
    body = pull_request.description(batches, pull.body if pull else "", redact)
    is_pushed = pull is not None and pull.head == tip
    if not is_pushed:
        remotes.push(proposal.repo, proposal.remote, proposal.branch, tip)
    if pull is None:
        title = request.title or redact(pull_request.title(batches))
        return Published(proposal.open(base=base, title=title, body=body, draft=request.draft), "opened")
    changes = {"title": request.title, "base": request.base, "body": body if body != pull.body else None}
    changes = {name: value for name, value in changes.items() if value}
    if changes:
        pull = proposal.update(pull, **changes)
    return Published(pull, "unchanged" if is_pushed and not changes else "updated")


def propose_completed(run: Run) -> None:
    """`dispatch --pr`. A failure is journalled, and does not change how the run ended."""
    state = run.state
    if state.ending is None or state.ending.phase != "COMPLETED":
        return
    try:
        proposal = Proposal.checked(run.repo, _target(state, Request()), state.origin.target, None, lambda _: None)
        run.record(Proposed(publish(proposal, run.folder, state, Request()).pull.url))
    except NothingToPropose as nothing:
        run.record(Noted(str(nothing)))
    except (Refusal, GitError, GitKilled) as problem:
        run.record(Proposed(problem=one_line(str(problem), 600)))


def remember(run: Path, pull: Pull) -> None:
    """Put the pull request's address in the run's status, unless another tri is at work on its folder."""
    if read_state(run).pull_request != pull.url:
        with contextlib.suppress(Refusal), offline.reopened(run) as ended:
            ended.record(Proposed(pull.url))


def propose(run: Path, request: Request, tell: Tell) -> Proposal:
    """Check that an ended run's work can be proposed, and deliver it to `--branch` if that was given."""
    state, repo = _open(run, request)
    if lock.is_live(run):
        raise Refusal(f"run {state.run_id} is still going; `tri wait` returns when it has ended")
    proposal = Proposal.checked(repo, _target(state, request), state.origin.target, request.base, tell)
    if request.branch:
        tell(apply(run, request.branch))
    elif state.has_unapplied_commits:
        raise Refusal(
            f"run {state.run_id} has checked work that is not on {proposal.branch} yet; "
            f"`{advice.command(state, 'apply')}` brings it there"
        )
    return proposal


def preview(run: Path, request: Request) -> tuple[str, str]:
    """The title and the description, with no remote and no `gh`. Work that waits to be applied is included."""
    state, repo = _open(run, request)
    target = _target(state, request)
    tips = [tip] if (tip := repo.resolve(target)) else []
    if state.tip != state.delivered(target):
        tips.append(state.tip)
    if request.base and not (remotes.copies_of(repo, request.base) or f"refs/heads/{request.base}" in repo.first_refs):
        raise Refusal(f"--base {request.base}: no such branch, here or on a remote; fetch it, or name another")
    base = request.base or remotes.base_for(repo, short_name(target), state.origin.target)
    batches = batches_on(repo, tips, base or remotes.likely_default_branch(repo), run, state)
    redact = secrets_of(state).redact
    return request.title or redact(pull_request.title(batches)), pull_request.description(batches, "", redact)


def _open(run: Path, request: Request) -> tuple[State, Repo]:
    state = read_state(run)
    origin, repo = offline.relocated(state, run)
    reduce.locate(state, state.config, origin, is_latest=state.is_latest)
    if repo is None:
        raise Refusal(f"run {state.run_id} worked in place, so it has no commits to propose")
    if request.branch is not None:
        preflight.check_branch_name(repo, request.branch)
    return state, repo


def _target(state: State, request: Request) -> str:
    return f"refs/heads/{request.branch}" if request.branch else state.applied_to or state.target


def batches_on(repo: Repo, tips: Sequence[str], base: str, run: Path, state: State) -> list[Batch]:
    """The runs whose commits the base lacks, oldest first. `run` is among them also if it only has failures."""
    batches: dict[str, Batch] = {}
    for run_id, change in changes_on(repo, tips, base):
        batches.setdefault(run_id, Batch(run_id)).changes.append(change)
    if not batches:
        raise NothingToPropose(f"no task has landed that {base} lacks, so there is nothing to propose")
    if not state.ending or state.ending.phase != "COMPLETED":
        batches.setdefault(state.run_id, Batch(state.run_id))
    for run_id in batches.keys() & layout.run_ids(str(run.parent)):
        with contextlib.suppress(Refusal):  # a damaged journal leaves its commits to speak for it
            batches[run_id].state = state if run_id == state.run_id else read_state(run.parent / run_id)
    return list(batches.values())


def changes_on(repo: Repo, tips: Sequence[str], base: str) -> list[tuple[str, Change]]:
    """Each task's commit that the base lacks and nothing has reverted, with its run, oldest first."""
    known = remotes.copies_of(repo, base)
    if not known and (local := repo.resolve(f"refs/heads/{base}")) and local not in tips:
        known = [local]
    found = (landing for tip in tips for landing in landings.find(repo, tip, known, ()) if landing.stands is not False)
    commits = {(it.mark, it.commit.sha): it.commit for it in found if it.commit}
    ordered = sorted(commits.items(), key=lambda item: item[1].position)
    return [(mark.run, _change(mark, commit)) for (mark, _), commit in ordered]


def _change(mark: Mark, commit: Commit) -> Change:
    body = re.sub(r"(?m)^[A-Z]\w*(-\w+)+: .*$", "", commit.message.partition("\n")[2]).strip()  # without its trailers
    paths = tuple(edit.path for edit in commit.edits)
    return Change(mark.task, commit.sha, commit.subject, body, mark.revision > 0, paths)
