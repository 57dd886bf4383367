"""What the protocols that also build have in common: `tri govern` and `tri plan --dispatch`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tri.core import controls
from tri.core import events as e
from tri.core.graph import in_order
from tri.core.state import State
from tri.core.task import Status, Task
from tri.operations import preflight
from tri.protocols.panel import Panel
from tri.protocols.snapshot import Snapshot
from tri.specs.model import TaskSpec
from tri.text import clip
from tri.views import wording
from tri.workspace.branches import short_name

NO_COMMAND = "true"  # what a task runs that is only there to be approved, or for its `verify`


def start_builders(panel: Panel, phase: str, specs: Sequence[TaskSpec], earlier: dict[str, str] | None = None) -> None:
    """`earlier` holds the last message of each of these tasks that an earlier run has landed."""
    state = panel.state
    preflight.engines_needed(state.config, specs, [])
    panel.record("phase", phase)
    change = controls.plan_change(tuple(in_order(specs)), by=state.origin.protocol)
    panel.run.record(replace(change, earlier=earlier or {}))
    if set_aside := tuple(spec.id for spec in specs if state.tasks[spec.id].status is Status.SKIPPED):
        panel.run.record(e.Reopened(set_aside, "tri"))


def builders_in(state: State, *statuses: Status) -> list[Task]:
    """The tasks that are neither a question, an approval nor a check. With `statuses`, only those that have one."""
    tasks = state.having(*statuses) if statuses else state.tasks.values()
    return [task for task in tasks if not task.spec.question and not _is_approval_or_check(task.spec)]


def attempts_in(state: State) -> int:
    """How many the builders have made."""
    return sum(len(task.attempts) for task in builders_in(state))


def account_of(task: Task, limit: int) -> str:
    """Why a task failed, and what it printed. Empty if it did not fail."""
    return f"{task.failure}\n{clip(task.failure.evidence, limit)}" if task.failure else ""


def _is_approval_or_check(spec: TaskSpec) -> bool:
    return (spec.needs_approval or spec.readonly) and spec.run == NO_COMMAND and not spec.file


def set_gate(panel: Panel, command: str | None) -> None:
    """Where the run has no gate, the regression command that a planner named becomes it."""
    if (command := (command or "").strip()) and not panel.state.config.settings.gate:
        panel.run.record(e.GateSet((command,)))


def snapshot_at(panel: Panel, commit: str) -> Snapshot:
    """A commit of the run's branch, together with the files that the user named with `--context`."""
    return Snapshot(panel.run.repo, commit).with_files_of(panel.snapshot, panel.context)


def outcome(state: State) -> dict[str, Any]:
    """For a report: the builders' tasks, and where their work is."""
    return {
        "tasks": [_row(state, task) for task in builders_in(state)],
        "applied_to": short_name(state.applied_to),
        "waits_on": state.branch if state.has_unapplied_commits else None,
    }


def _row(state: State, task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "title": task.spec.title,
        "status": wording.shown_status(state, task),
        "commit": task.commit,
        "verify": task.spec.verify,
        "files": task.spec.files,
        "error": task.failure and str(task.failure),
    }
