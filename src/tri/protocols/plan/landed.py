"""Which specs of the task folder have landed, as `tri dispatch` would judge it."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from tri.core.task import Status
from tri.errors import Refusal
from tri.operations.landed import Landed
from tri.operations.run_records import RunRecords
from tri.runs import layout
from tri.runtime.run import Run
from tri.specs.model import TaskSpec


def specs_in(run: Run, folder: Path) -> list[tuple[TaskSpec, bool]]:
    """Each spec, and whether it is done: by this run, by an earlier one, or by its own `status`."""
    with contextlib.suppress(Refusal):  # The folder is new, is empty, or is no task folder.
        landed = _landed(run, folder)
        specs = landed.load_plan(folder, _project(run), "native", ()).tasks
        built = run.state.by_status[Status.SUCCESS]
        return [(spec, spec.done or spec.id in built or landed.standing(spec).is_done) for spec in specs]
    return []


def to_dispatch(run: Run, folder: Path, ids: Sequence[str]) -> tuple[list[TaskSpec], dict[str, str]]:
    """These specs and what they need, unless this run has built it; and the last messages of those that are done."""
    landed, built = _landed(run, folder), run.state.by_status[Status.SUCCESS]
    specs = [spec for spec in landed.load_plan(folder, _project(run), "native", ids).tasks if spec.id not in built]
    done = landed.done_among(spec for spec in specs if spec.is_agent and not spec.done)
    messages = {name: standing.message for name, standing in done.items()}
    return specs, messages | landed.needed_by(specs, {*built, *(spec.id for spec in specs)})


def _landed(run: Run, folder: Path) -> Landed:
    tip = run.state.tip
    head = tip if run.state.origin.builds else run.repo.resolve("HEAD") or tip
    records = RunRecords.read(layout.logs_of(folder), run.repo)
    return Landed(records, run.repo, head, folder.resolve())


def _project(run: Run) -> Path:
    return run.repo.root / run.state.config.settings.dir
