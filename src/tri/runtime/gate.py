"""Running the gate on a commit, in a slot of its own."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from anyio import to_thread

from tri.attempt.check_turns import CHECK_TURNS
from tri.attempt.checks import Checker
from tri.attempt.fixes import check_unchanged
from tri.attempt.input import AttemptInput
from tri.attempt.workdir import tree_at
from tri.core.actions import RunGate
from tri.core.events import GateEnded, GateProgressed, Noted
from tri.core.failures import Failure, Kind
from tri.core.task import Task
from tri.process.interrupter import Interrupter
from tri.runtime.run import Run
from tri.tail import last_text
from tri.workspace.git import Git

GATE_SLOT = 0
_IN_SLOT = {"TRI_SLOT": str(GATE_SLOT)}
_NO_TASK = "no-such-task"  # TRI_TASK for a shared `verify`, so that one which needs the name fails
_LONGEST_SCRIPT = 1 << 20  # bytes
_MAY_BE_MEANT = "If a later task was asked for the change that makes it fail, do not undo that change: give up."


class Gate:
    """One run of the gate: the project's commands, then the `verify` of the tasks that the core has named."""

    def __init__(self, run: Run, action: RunGate, interrupter: Interrupter) -> None:
        self.run, self.state, self.action, self.interrupter = run, run.state, action, interrupter
        self.tree = tree_at(run.host, GATE_SLOT)
        self.checker = self._checker(f"gate.{self.state.gate_runs}")

    async def check(self) -> None:
        CHECK_TURNS.colliding.update(self.state.flakes)
        failure = (
            await self._reset(self.checker, self.action.commit)
            or await check_unchanged(self.tree, self.checker, Kind.GATE, self.state.config.gate)
            or await self._verify_tasks()
        )
        if failure and failure.kind is Kind.SETUP:
            failure = replace(failure, kind=Kind.GATE)
        self.run.record(GateEnded(self.action.commit, failure))

    async def _verify_tasks(self) -> Failure | None:
        """Many tasks name the same suite. It runs once for all of them, if it has no use for the task's name."""
        alike: dict[object, list[Task]] = {}
        for task in (self.state.tasks[task_id] for task_id in self.action.verifying):
            alike.setdefault((task.spec.verify, task.spec.dir, task.spec.item), []).append(task)
        for tasks in alike.values():
            is_shared = len(tasks) > 1 and not await to_thread.run_sync(self._may_read_name, tasks[0])
            if is_shared:
                if await self._verify(self.checker, tasks[0], TRI_TASK=_NO_TASK) is None:
                    continue
                if failure := await self._reset(self.checker, self.action.commit):  # its leavings could turn it green
                    return failure
            if failure := await self._verify_each(tasks, is_shared):
                return failure
        return None

    def _may_read_name(self, task: Task) -> bool:
        """Whether its `verify` has a `TRI_` variable, or TRI_TASK is in a file that it names or in any tracked one."""
        commands = "\n".join(task.spec.verify)
        folder = self.tree.path / task.spec.folder(self.run.host.settings.dir)
        words = [os.path.expanduser(os.path.expandvars(word)) for word in re.split(r"[\s;&|()<>'\"]+", commands)]
        files = [folder / word for word in (*words, *filter(None, map(shutil.which, words)))]
        readable = (file for file in files if os.path.isfile(file) and os.access(file, os.R_OK))
        scripts = (last_text(file, _LONGEST_SCRIPT) for file in readable)
        return "TRI_" in commands or any("TRI_TASK" in script for script in scripts) or self._project_reads_name

    @cached_property
    def _project_reads_name(self) -> bool:
        """Markdown does not count: tri's own skill, which projects commit, speaks of TRI_TASK."""
        where = [self.action.commit] if self.run.host.repo else ["--no-index", "--exclude-standard"]
        found = Git(self.run.host.root).run("grep", "-qF", "-e", "TRI_TASK", *where, "--", ":!*.md", ok=None)
        return found.returncode != 1

    async def _verify_each(self, tasks: Sequence[Task], is_shared: bool) -> Failure | None:
        for task in tasks:
            if failure := await self._verify(self.checker, task):
                if task.attempts or not await self._was_red_before(task):
                    return self.interrupter.interruption or self._of_task(task, failure)
                warning = f"{task.id}'s verify was red before this run, so it does not count"
                if warning not in self.state.warnings:
                    self.run.record(Noted(warning))
                if (failure := await self._reset(self.checker, self.action.commit)) or is_shared:
                    return failure
        return None

    def _of_task(self, task: Task, failure: Failure) -> Failure:
        """Later work often replaces an earlier run's on purpose. Only the user can tell, so no repair is paid for."""
        if not (task.attempts or self.state.has_repaired):
            advice = "if that is meant, `tri apply --no-gate`; if not, `tri revise` the task that did it"
            detail = f"this run breaks the verify of {task.id}, which landed earlier; {advice}: {failure.detail}"
            return replace(failure, detail=detail, is_final=True)
        about = f"This is the check of the task {task.id}, which passed when that task was built. {_MAY_BE_MEANT}"
        return replace(failure, detail=f"{task.id}'s verify: {failure.detail}", evidence=f"{about}\n{failure.evidence}")

    async def _was_red_before(self, task: Task) -> bool:
        """For a task that an earlier run landed: what the user has done since is not for a builder to repair."""
        base = (self.state.proposed_rebase or self.state).base
        checker = self._checker(f"{self.checker.name}.{task.file_name}")
        failure = await self._reset(checker, base) or await self._verify(checker, task)
        return failure is not None and not self.interrupter.interruption

    async def _reset(self, checker: Checker, commit: str) -> Failure | None:
        checker.variables = _IN_SLOT
        return await self.tree.reset_for_checks(commit, checker)

    async def _verify(self, checker: Checker, task: Task, **variables: str) -> Failure | None:
        attempt = AttemptInput(checker.name, task.spec, max(1, task.builds), task.engine, None, GATE_SLOT, "")
        checker.variables = attempt.variables | variables
        checker.folder = task.spec.folder(self.run.host.settings.dir)
        return await check_unchanged(self.tree, checker, Kind.GATE, task.spec.verify)

    def _checker(self, name: str) -> Checker:
        alone = self.action.alone
        return Checker(self.run.host, name, self.tree.path, self.interrupter, alone=alone, announce=self._announce)

    def _announce(self, command: str) -> None:
        if command:
            self.run.record(GateProgressed(command))
