"""Which of a plan's tasks an earlier run has already landed, as git's history tells it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

from tri.errors import Refusal
from tri.operations.ledger import Deed, Entry, Ledger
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
    _commits: dict[tuple[str, str], history.Commit | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        bases = [entry.base for entry in self.ledger.runs.values() if not entry.in_place]
        if self.repo and bases:
            self._commits = history.landed(self.repo, self.head, bases[:1])

    def refuse_to_abandon_work(self) -> None:
        folder = shlex.quote(self.typed)
        for run_id, entry in reversed(self.ledger.runs.items()):
            waiting = [
                task for task, deed in entry.deeds.items() if deed.committed and (run_id, task) not in self._commits
            ]
            if entry.unfinished or (entry.unapplied and waiting):
                apply = f"`tri apply --dir {folder} --run {run_id}` takes what is checked, " * (not entry.unfinished)
                raise Refusal(
                    f"run {run_id} has {'unfinished' if entry.unfinished else 'unapplied'} work\n"
                    f"`tri dispatch {folder} --resume {run_id}` carries on, {apply}and --force runs everything afresh"
                )

    def known_ids(self) -> set[str]:
        """Those that new specs may depend on."""
        return {task for run_id, task, deed in self.ledger.deeds() if self._stands(run_id, task, deed)}

    def messages(self, tasks: Iterable[TaskSpec]) -> dict[str, str]:
        """The final message of each task that need not run again, and of each dependency whose spec is gone."""
        specs = {spec.id: spec for spec in tasks}
        needed = {need for spec in specs.values() for need in spec.depends_on} - specs.keys()
        found, unclear = {}, {}
        for run_id, task, deed in self.ledger.deeds():
            spec = specs.get(task)
            if task in needed or (spec and spec.is_agent and not spec.done and spec.digest == deed.digest):
                if (stands := self._stands(run_id, task, deed)) is None:
                    unclear[task] = run_id
                elif stands:
                    found[task] = deed.message
                else:
                    unclear.pop(task, None)
        if lost := [task for task in unclear if task not in found]:
            raise Refusal(self._doubt(lost, unclear[lost[0]]))
        return found

    def _stands(self, run_id: str, task: str, deed: Deed) -> bool | None:
        """None where history does not tell."""
        entry = self.ledger.runs[run_id]
        if self.repo is None or entry.in_place:
            return None if deed.is_agent else True
        if not deed.committed:
            return True
        if (run_id, task) in self._commits:
            return self._commits[run_id, task] is not None
        return False if self._was_reset(entry) else None

    def _was_reset(self, entry: Entry) -> bool:
        """Whether the user went back to before the run's end, and has made no commit since."""
        assert self.repo is not None
        return not entry.branch and self.repo.is_ancestor(self.head, entry.tip)

    def _doubt(self, tasks: list[str], run_id: str) -> str:
        entry = self.ledger.runs[run_id]
        if entry.branch:
            cause = f"delivered them to {entry.branch}, which HEAD lacks; merge that, or give the same --branch"
        elif entry.in_place or self.repo is None:
            cause = "did them, and without commits tri cannot tell if that work is still here; --resume adds new specs"
        else:
            cause = "landed them, but no commit in HEAD has their Tri-Task trailer; mark them `status: done`"
        return f"{some(tasks)}: run {run_id} {cause}, or use --force to run everything afresh"
