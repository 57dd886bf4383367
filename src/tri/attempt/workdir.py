"""Where an attempt works: a worktree of the pool, or the user's folder itself."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from anyio import to_thread

from tri.attempt.checks import Checker
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.core.failures import Failure, Kind
from tri.core.values import Conflict, Work
from tri.engines import built_in_engines
from tri.specs.globs import matcher
from tri.workspace import fingerprints, history
from tri.workspace.git import GitError
from tri.workspace.merge import merge
from tri.workspace.slot import Withholder
from tri.workspace.untracked import Untracked


@dataclass(frozen=True)
class Changes:
    paths: Mapping[str, str] = field(default_factory=dict)  # path -> A, M or D
    work: Work | None = None
    may_leak: bool = True  # unless a look at the files has shown that no secret is in them


class Unrecordable(Exception):
    """Git cannot take what a builder left. The message says where the files are now."""


class Tree(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def removed(self) -> list[str]:
        """The ignored paths that were cleared away for the checks."""

    async def prepare(self, attempt: AttemptInput, checker: Checker) -> tuple[Work | None, Failure | None]:
        """Lay out the attempt's work so far on its base. Returns that work, and a failure of `setup`."""

    def holds(self, attempt: AttemptInput) -> bool:
        """Whether it still has the files of an attempt that an earlier dispatcher began."""

    async def commit_changes(self, attempt: AttemptInput) -> Changes: ...

    async def reset_for_checks(self, commit: str, checker: Checker) -> Failure | None:
        """Make it exactly what would land, set up and ready for checks."""


def tree_at(host: Host, slot: int) -> Tree:
    return Worktree(host, slot) if host.repo else InPlace(host)


class Worktree:
    def __init__(self, host: Host, number: int) -> None:
        self.host, self.slot = host, host.slot(number)
        self.path, self.repo = self.slot.path, self.slot.repo
        self.untracked = Untracked(self.slot, host.settings, host.copied)
        self.removed: list[str] = []

    async def prepare(self, attempt: AttemptInput, checker: Checker) -> tuple[Work | None, Failure | None]:
        if (
            attempt.spec.question and attempt.spec.question.access != "measure"
        ):  # it runs nothing, so it needs no secrets
            self.untracked = Untracked(self.slot, self.host.settings.model_copy(update={"setup": ()}), ())
        work, stale = await to_thread.run_sync(self._lay_out, attempt)
        failure = await self._set_up(checker) if stale else None
        # The work so far may be what broke the setup, and then only its builder can mend it.
        return work, None if work and failure and failure.kind is Kind.SETUP else failure

    def _lay_out(self, attempt: AttemptInput) -> tuple[Work | None, bool]:
        work = attempt.work
        if work and work.base != attempt.base:
            merged = merge(self.repo, work.base, work.commit, attempt.base)
            conflict, earlier = work.conflict, work.conflict.paths if work.conflict else ()
            if merged.conflicts:
                paths = tuple(dict.fromkeys((*earlier, *merged.conflicts)))
                conflict = Conflict(paths, merged.tree, (attempt.base, conflict.sides[1] if conflict else work.commit))
            work = Work(self.repo.commit(merged.tree, attempt.base), attempt.base, conflict)
        self.slot.checkout(attempt.base, work.commit if work else None)
        self.slot.assign(attempt.name)
        return work, self.untracked.restore()[0]

    async def _set_up(self, checker: Checker) -> Failure | None:
        if failure := await checker.run(Kind.SETUP, self.untracked.settings.setup or ()):
            return failure
        await to_thread.run_sync(self.untracked.record)
        return None

    def holds(self, attempt: AttemptInput) -> bool:
        return self.slot.belongs_to(attempt.name)

    async def commit_changes(self, attempt: AttemptInput) -> Changes:
        return await to_thread.run_sync(self._commit, attempt)

    def peek(self, base: str) -> str:
        """The tree that would be the builder's work if it stopped now."""
        return self.slot.peek(base, self._withholder())

    def _withholder(self) -> Withholder:
        """Tells what must not land."""
        plan_files, is_supplied = self.host.plan_files, self.untracked.recogniser()
        return lambda path, is_new: path in plan_files or (is_new and (is_supplied(path) or _is_litter(path)))

    def _commit(self, attempt: AttemptInput) -> Changes:
        try:
            snapshot = self.slot.snapshot(attempt.base, self._withholder())
        except (GitError, OSError) as error:
            if is_disk_full(error):
                raise
            if not self.path.is_dir():
                raise Unrecordable("the builder removed its own worktree") from None
            kept = self.path.parents[2] / "kept" / f"{self.host.run_id}-{attempt.name}"
            self.slot.set_aside(kept)
            raise Unrecordable(f"its files are kept in {kept}, as git could not record them: {error}") from None
        if snapshot is None:
            return Changes()
        commit = self.repo.commit(snapshot.tree, attempt.base, history.message_for(attempt.spec, self.host.run_id))
        may_leak = any(self.host.secrets.may_be_in(self.path / path) for path in snapshot.changed)
        return Changes(snapshot.changed, Work(commit, attempt.base), may_leak)

    async def reset_for_checks(self, commit: str, checker: Checker) -> Failure | None:
        await to_thread.run_sync(self.slot.checkout, commit)
        stale, self.removed = await to_thread.run_sync(self.untracked.restore)
        return await self._set_up(checker) if stale else None


class InPlace:
    """No commits are made, so a task's changes are told by comparing files with how they were before it."""

    def __init__(self, host: Host) -> None:
        self.host, self.path = host, host.root
        self.removed: list[str] = []

    def _record(self, attempt: AttemptInput) -> Path:
        return self.host.attempts / f"{attempt.name.rpartition('.')[0]}.before.json"

    def _fingerprints(self) -> dict[str, str]:
        return fingerprints.fingerprints(
            self.path, any(os.path.exists(place / ".git") for place in (self.path, *self.path.parents))
        )

    async def prepare(self, attempt: AttemptInput, checker: Checker) -> tuple[Work | None, Failure | None]:
        if attempt.spec.is_judged_by_changes:
            before, record = await to_thread.run_sync(self._fingerprints), self._record(attempt)
            # What earlier attempts changed is still the task's doing; what its checks wrote is not.
            originals = json.loads(record.read_bytes())["originals"] if attempt.number > 1 and record.exists() else {}
            record.write_text(json.dumps({"before": before | originals, "originals": originals}))
        return None, None

    def holds(self, attempt: AttemptInput) -> bool:
        return True

    async def commit_changes(self, attempt: AttemptInput) -> Changes:
        if not attempt.spec.is_judged_by_changes:
            return Changes()
        after, before = (
            await to_thread.run_sync(self._fingerprints),
            json.loads(self._record(attempt).read_bytes())["before"],
        )
        changed = [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]
        changed = [path for path in changed if after.get(path) != "" and not self._is_new_spec(attempt, path, before)]
        originals = {path: before.get(path) for path in changed}
        self._record(attempt).write_text(json.dumps({"before": before, "originals": originals}))
        return Changes(dict.fromkeys(sorted(set(changed) - self.host.plan_files), "M"))

    def _is_new_spec(self, attempt: AttemptInput, path: str, before: Mapping[str, str]) -> bool:
        """Whoever runs the plan may be writing its next tasks, which must not fail one that is held to its files."""
        spec, is_in_plan = (
            attempt.spec,
            self.host.plan != self.path and (self.path / path).is_relative_to(self.host.plan),
        )
        is_spec = is_in_plan and path not in before and path.endswith((".md", ".yaml", ".yml"))
        return is_spec and (spec.readonly or bool(spec.files and not matcher(spec.files)(path)))

    async def reset_for_checks(self, commit: str, checker: Checker) -> Failure | None:
        return None


def _is_litter(path: str) -> bool:
    return any(engine.is_litter(path) for engine in built_in_engines().values())


def is_disk_full(error: BaseException) -> bool:
    return any(words in str(error) for words in ("No space left on device", "Disk quota exceeded", "File too large"))
