"""Going back to work that has landed: which tasks to check again, and what to tell a builder of the work so far."""

import contextlib
import difflib
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from tri.core import graph
from tri.core.state import State
from tri.errors import Refusal
from tri.operations import places
from tri.operations.landed import Landed
from tri.runs import layout
from tri.runtime.journal import Replay
from tri.specs.model import TaskSpec
from tri.text import clip, some
from tri.workspace.git import literal
from tri.workspace.landings import Landing

_LONGEST_DIFF = 16 * 1024
_MOST_FILES = 200
_EDITED = (
    "An earlier version of this task has landed. Change that work to fit the task as it now reads. "
    "But if the spec now asks for something unrelated, only its name was used again: leave that work as it is."
)


def outdated(landed: Landed, specs: Sequence[TaskSpec], to_run: Collection[str]) -> tuple[str, ...]:
    """The landed tasks that have a `verify`, and that build on work which is newer than its last pass."""
    if landed.repo is None or not any(spec.verify and spec.depends_on and spec.id not in to_run for spec in specs):
        return ()
    is_later = landed.records.is_later
    upstream: dict[str, set[str | None]] = {}  # by task, the runs that changed it or what it needs; None is this run
    found = []
    for spec in graph.in_order(specs):
        runs = {run for need in spec.depends_on for run in upstream.get(need, ())}
        own = {landing.mark.run for landing in landed.past(spec).landings if landing.stands}
        if own and spec.verify and spec.is_agent and not spec.done and spec.id not in to_run:
            passes = own | landed.records.runs_that_passed(spec.id)
            if any(run is None or all(is_later(run, passed) for passed in passes) for run in runs):
                found.append(spec.id)
        if spec.is_agent and not spec.readonly:
            runs |= {None} if spec.id in to_run else own
        upstream[spec.id] = runs
    return tuple(found)


def accounts_of_edits(landed: Landed, specs: Iterable[TaskSpec]) -> dict[str, str]:
    """For each task of which another version has landed: what landed, and what has changed in its spec."""
    accounts = {}
    for spec in specs:
        past = landed.past(spec)
        if spec.is_agent and past.latest and past.landings[past.latest] != spec.digest:
            parts = _EDITED, _spec_changes(landed, spec, past.latest), account_of_work(landed, spec)
            accounts[spec.id] = "\n\n".join(filter(None, parts))
    return accounts


def account_of_work(landed: Landed, spec: TaskSpec) -> str:
    patches = "".join(_patch_of(landed, landing) for landing in landed.past(spec).landings if landing.stands)
    return _quoted("This is what has landed for the task so far:", patches)


def _quoted(lead: str, diff: str) -> str:
    return diff and f"{lead}\n<diff>\n{clip(diff, _LONGEST_DIFF).strip()}\n</diff>"


def _patch_of(landed: Landed, landing: Landing) -> str:
    assert landed.repo and landing.arrival
    paths = [edit.path for edit in landing.change.edits]
    if not landing.is_own:
        return f"It is part of the commit {landing.arrival.sha[:12]}.\n"
    patch = landed.repo.git.run("diff-tree", "-p", "-M", "--no-commit-id", landing.change.commit, ok=None).stdout
    return patch.decode(errors="replace") or f"It changed {some(paths, _MOST_FILES)}.\n"


def _spec_changes(landed: Landed, spec: TaskSpec, landing: Landing) -> str:
    """From the journal of the run that landed it, or else from git if the spec was committed."""
    assert landed.repo and landing.arrival
    state = _state_of(landed.folder / layout.LOGS / landing.mark.run)
    then = state.tasks.get(landing.mark.task) if state else None
    if then and then.digest != spec.digest:
        lines = difflib.unified_diff(_lines_of(then.spec), _lines_of(spec), "before", "now", lineterm="")
        changes = "\n".join(lines)
    else:
        options = "-p", "--diff-filter=M", landing.arrival.sha, "--", literal(places.file_of(spec.place))
        changes = landed.repo.git.run("diff-index", *options, ok=None).stdout.decode(errors="replace")
    return _quoted("This is what has changed in the task's spec:", changes)


def _lines_of(spec: TaskSpec) -> list[str]:
    keys = [*(f"verify: {command}" for command in spec.verify), *(f"files: {glob}" for glob in spec.files)]
    return [*keys, *spec.prompt.splitlines()]


@cache
def _state_of(run: Path) -> State | None:
    with contextlib.suppress(OSError, Refusal):
        return Replay(run).to_end().state
    return None
