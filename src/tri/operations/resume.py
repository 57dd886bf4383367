"""From a journal and flags to a run that is ready to go on."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tri.core import controls, reduce
from tri.core import events as e
from tri.core.state import State
from tri.core.task import REPAIRER, UNDER_WAY, Status
from tri.core.values import Config, Origin
from tri.errors import Refusal
from tri.operations import preflight, project
from tri.operations.control import whoami
from tri.operations.offline import relocated
from tri.operations.options import Options, overlay
from tri.operations.replanning import Drift
from tri.operations.start import Prepared
from tri.runs import layout
from tri.runs.claim import Claim
from tri.runtime import recovery
from tri.runtime.journal import Replay
from tri.runtime.publisher import Publisher
from tri.runtime.run import Run
from tri.runtime.stored_settings import with_secrets
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings
from tri.specs.settings_file import load_settings
from tri.text import some
from tri.views import advice

_SET_BY_FLAGS = ("engine", "approval_mode")
_INFERRED = ("setup", "allow", "keep")


def prepare(claim: Claim, options: Options, protocol: str = "", revised: Sequence[TaskSpec] = ()) -> Prepared:
    """`protocol` is the command that asks, which must be the one that started the run.

    `revised` are finished tasks that the caller is about to reopen, and that preflight must so allow for.
    """
    replay, notices = Replay(_chosen_run(claim, options)).to_end(), list[str]()
    state = replay.state
    _check_flags(state, options, protocol)
    origin, repo = relocated(state, replay.run, options.cwd)
    origin = replace(origin, typed=options.typed if _names_the_run(options, origin) else origin.typed)
    origin = replace(origin, only=options.only or origin.only)
    config = overlay(_configured(state, origin, options, notices), options)

    reduce.locate(state, replace(state.config, branch=config.branch), origin)  # where its work goes now
    reopened = _to_reopen(state, options)
    drift = Drift(state, reopened)
    if not protocol:
        drift.find(repo, claim.logs)
    to_run = [*drift.to_run(), *revised]
    if drift.gone:
        notices.append(f"running {some(drift.gone)} again, as your branch no longer has that work")
    if not protocol:
        config = project.completed(config, Path(origin.root), to_run, notices)
    config = preflight.check_run(config, origin, repo, to_run, notices)

    run = Run.reopen(replay, config, origin, repo)
    if repo:
        recovery.reconcile(run)
    claim.cover(str(run.folder))
    if repo and config.branch and state.target in state.deliveries and not repo.resolve(state.target):
        run.record(e.BranchRewritten(state.base, state.tip, {}))  # the branch was deleted, so it is delivered again
    if drift.gone or drift.restored:
        run.record(e.Undone(drift.gone, whoami(), drift.restored))
    for task in map(state.tasks.__getitem__, drift.withdrawn):
        if task.status is Status.RUNNING:
            recovery.abandon(run, task)
        run.record(e.Skipped(task.id, "its spec"))
    for task in state.having(Status.FAILED):
        if task.is_repair and task.id not in reopened:  # the gate will tell whether another is needed
            run.record(e.Skipped(task.id, REPAIRER))
    run.record(e.RunResumed(config, origin))
    if change := drift.plan_change():
        run.record(change)
    if drift.outdated:
        run.record(e.Outdated(drift.outdated))
    if reopened := tuple(task_id for task_id in reopened if task_id in state.tasks and not drift.settles(task_id)):
        run.record(e.Reopened(reopened, whoami()))
    Publisher(run.folder).publish(state)
    claim.move_to(str(run.folder))
    claim.begin(origin.root)
    return Prepared(run, claim, notices, resumed=True, checkout=repo.changes() if repo and not protocol else None)


def _chosen_run(claim: Claim, options: Options) -> Path:
    latest = options.resume in (None, layout.LATEST)
    run_id = claim.previous if latest and claim.previous in layout.run_ids(claim.logs) else options.resume
    return Path(layout.find_run(os.path.dirname(claim.logs), run_id))


def _names_the_run(options: Options, origin: Origin) -> bool:
    return options.path.resolve() == Path(origin.source)


def _check_flags(state: State, options: Options, protocol: str) -> None:
    if state.origin.protocol != protocol:
        raise Refusal(f"run {state.run_id} belongs to another command; resume it with `{advice.resume(state)}`")
    if options.force:
        raise Refusal("--force starts afresh and --resume carries on; choose one")
    if options.in_place and not state.config.in_place:
        raise Refusal(f"run {state.run_id} uses slots, so it cannot go on --in-place; drop that flag")


def _configured(state: State, origin: Origin, options: Options, notices: list[str]) -> Config:
    stored = state.config.settings
    current, file = load_settings(Path(origin.folder), Path(origin.root), stored.dir)
    if options.reload_settings:
        stated = current.model_fields_set.difference(state.config.flagged)
        kept = {key: getattr(stored, key) for key in _SET_BY_FLAGS if key not in stated}
        if "review" in state.config.flagged:
            kept["review"] = stored.review
        concurrency = (current.concurrency if "concurrency" in stated else None) or state.config.concurrency
        return replace(state.config, settings=current.model_copy(update=kept), concurrency=concurrency)
    settings = with_secrets(stored, current)
    specs = [task.spec for task in state.tasks.values()]
    current = project.with_other_projects(current, Path(origin.root), specs, infers=False)
    if changed := [key for key in _differences(settings, current) if key not in state.config.flagged]:
        notices.append(f"the run keeps its own {some(changed)}; --reload-settings takes them from {file}")
    return replace(state.config, settings=settings)


def _differences(stored: Settings, current: Settings) -> list[str]:
    keys = (key for key in Settings.model_fields if key not in _SET_BY_FLAGS)
    stated = (key for key in keys if key in current.model_fields_set or key not in _INFERRED)
    return [key for key in stated if getattr(stored, key) != getattr(current, key)]


def _to_reopen(state: State, options: Options) -> tuple[str, ...]:
    whole = ",".join(options.retry)  # an id may have a comma in it
    named = [controls.find_task(state, name) for name in ([whole] if whole in state.tasks else options.retry)]
    for task in named:
        if task.status not in (*UNDER_WAY, Status.CANCELLED):  # the resume itself carries those on
            controls.event_for(state, controls.Request("retry", "", task.id))
    failed = state.having(Status.FAILED) if options.retry_failed else []
    return tuple({task.id: None for task in (*failed, *named) if task.status in (Status.FAILED, Status.SKIPPED)})
