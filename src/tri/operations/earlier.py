"""Which of a plan's tasks an earlier run has already landed, as git's history tells it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from tri.core import graph
from tri.errors import Refusal
from tri.operations.ledger import Entry, Ledger, Success
from tri.specs.model import TaskSpec
from tri.text import some
from tri.workspace import history
from tri.workspace.repo import Repo


@dataclass
class Earlier:
    ledger: Ledger
    repo: Repo | None
    head: str
    typed: str  # the task folder, for advice
    _commits: history.Landings = field(default_factory=dict)

    def __post_init__(self) -> None:
        bases = [entry.base for entry in self.ledger.runs.values() if not entry.in_place]
        if self.repo and bases:
            self._is_ancestor = cache(self.repo.is_ancestor)  # asked for each task, of few commits
            self._commits = history.landed(self.repo, self.head, bases[:1])

    def refuse_to_abandon_work(self) -> None:
        folder = shlex.quote(self.typed)
        for run_id, entry in reversed(self.ledger.runs.items()):
            standing = (task for task, success in entry.successes.items() if success.committed and not success.undone)
            waiting = any((run_id, task) not in self._commits for task in standing)
            if run_id not in self.ledger.disowned and (entry.unfinished or (entry.unapplied and waiting)):
                apply = "" if entry.unfinished else f"`tri apply --dir {folder} --run {run_id}` takes what is checked, "
                raise Refusal(
                    f"run {run_id} has {'unfinished' if entry.unfinished else 'unapplied'} work\n"
                    f"`tri dispatch {folder} --resume {run_id}` carries on, {apply}and --force runs everything afresh"
                )

    def known_ids(self) -> set[str]:
        """Those that new specs may depend on."""
        return {task for run_id, task, success in self.ledger.successes() if self.stands(run_id, task, success)}

    def messages(self, tasks: Iterable[TaskSpec], *, afresh: bool = False) -> dict[str, str]:
        """The final message of each task that need not run again, and of each dependency whose spec is gone."""
        specs = {spec.id: spec for spec in tasks}
        needed = {need for spec in specs.values() for need in spec.depends_on} - specs.keys()
        to_run = {spec.id for spec in specs.values() if spec.is_agent and not spec.done}
        found, unclear = dict[str, Success](), {}
        for run_id, task, success in self.ledger.successes():
            if task in needed or (task in to_run and not afresh and specs[task].digest == success.digest):
                if (stands := self.stands(run_id, task, success)) is None:
                    unclear[task] = run_id
                elif stands:
                    found[task] = success
                else:
                    unclear.pop(task, None)
            elif task in found and success.committed and self.stands(run_id, task, success):
                del found[task]  # another version of the spec has landed on top of it
        if lost := [task for task in unclear if task not in found]:
            raise Refusal(self.doubt(lost, unclear[lost[0]]))
        # An answer, or a verdict that nothing needs changing, was about work that is now to be done again.
        stale = graph.reachable(to_run - found.keys(), graph.dependants_of(specs.values())) if found else ()
        return {task: success.message for task, success in found.items() if success.committed or task not in stale}

    def stands(self, run_id: str, task: str, success: Success) -> bool | None:
        """None where history does not tell."""
        entry, unclear = self.ledger.runs[run_id], False if run_id in self.ledger.disowned else None
        if self.repo is None or entry.in_place:
            return unclear if success.is_agent else True
        if not success.committed:
            return self._is_ancestor(entry.base, self.head)
        if (run_id, task) in self._commits:
            return bool(self._commits[run_id, task])
        return False if success.undone or self._was_reset(entry) else unclear

    def _was_reset(self, entry: Entry) -> bool:
        """Whether the user went back to before the run's end, and has made no commit since."""
        return not entry.branch and self._is_ancestor(self.head, entry.tip)

    def doubt(self, tasks: list[str], run_id: str) -> str:
        entry = self.ledger.runs[run_id]
        if entry.branch:
            cause = f"delivered them to {entry.branch}, which HEAD lacks; merge that, or give the same --branch"
        elif entry.in_place or self.repo is None:
            cause = "did them, and without commits tri cannot tell if that work is still here; --resume adds new specs"
        else:
            cause = (
                "landed them, but no commit in HEAD has their Tri-Task and Tri-Run trailers; mark them `status: done`"
            )
        return f"{some(tasks)}: run {run_id} {cause}, or use --force to run everything afresh"
