"""Where an attempt works: in a slot, or in the user's folder itself."""

import json
from collections.abc import Mapping
from pathlib import Path

from anyio import to_thread

from tri.attempt.changes import Changes
from tri.attempt.checks import Checker
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure
from tri.core.values import Work
from tri.specs.globs import matcher
from tri.workspace.fingerprints import fingerprints


class InPlace:
    """Stands in for a Worktree. No commit is made, so a task's changes are told by comparing files."""

    def __init__(self, host: Host) -> None:
        self.host, self.path = host, host.root
        self.removed: list[str] = []

    def _record(self, attempt: AttemptInput) -> Path:
        """Holds each file's fingerprint before the task, and again for those that its attempts have changed."""
        task = attempt.name.rpartition(".")[0]
        return self.host.attempts / f"{task}.before.json"

    def _is_watched(self, attempt: AttemptInput) -> bool:
        return attempt.spec.is_judged_by_changes or bool(self.host.settings.protect)

    async def prepare(self, attempt: AttemptInput, checker: Checker) -> tuple[Work | None, Failure | None]:
        if self._is_watched(attempt):
            record = self._record(attempt)
            before = await to_thread.run_sync(fingerprints, self.path)
            # What earlier attempts changed is still the task's doing; what its checks wrote is not.
            originals = json.loads(record.read_bytes())["originals"] if attempt.number > 1 and record.exists() else {}
            record.write_text(json.dumps({"before": before | originals, "originals": originals}))
        return None, None

    def holds(self, attempt: AttemptInput) -> bool:
        return True

    async def commit_changes(self, attempt: AttemptInput, answer: str = "") -> Changes:
        if not self._is_watched(attempt):
            return Changes()
        before = json.loads(self._record(attempt).read_bytes())["before"]
        after = await to_thread.run_sync(fingerprints, self.path)
        changed = [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]
        changed = [path for path in changed if after.get(path) != "" and not self._is_new_spec(attempt, path, before)]
        originals = {path: before.get(path) for path in changed}
        self._record(attempt).write_text(json.dumps({"before": before, "originals": originals}))
        return Changes(dict.fromkeys(sorted(set(changed) - self.host.plan_files), "M"))

    def _is_new_spec(self, attempt: AttemptInput, path: str, before: Mapping[str, str]) -> bool:
        """Whoever runs the plan may be writing its next tasks, which must not fail one that is held to its files."""
        is_in_plan = self.host.plan != self.path and (self.path / path).is_relative_to(self.host.plan)
        if not is_in_plan or path in before or not path.endswith((".md", ".yaml", ".yml")):
            return False
        globs = attempt.spec.globs(self.host.settings.dir)
        return attempt.spec.readonly or bool(globs and not matcher(globs)(path))

    async def reset_for_checks(self, commit: str, checker: Checker, staged_on: str | None = None) -> Failure | None:
        return None

    def warnings(self, attempt: AttemptInput) -> list[str]:
        return []


Tree = Worktree | InPlace


def tree_at(host: Host, slot: int) -> Tree:
    return Worktree(host, host.slot(slot)) if host.repo else InPlace(host)
