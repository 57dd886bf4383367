"""Where an attempt works: a worktree of the pool, or the user's folder itself."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from anyio import to_thread

from tri.core.values import Conflict, Failure, Work
from tri.runtime.checks import Checker
from tri.runtime.order import Order
from tri.runtime.site import Site
from tri.specs.globs import matcher
from tri.workspace import folder, history
from tri.workspace.git import GitError
from tri.workspace.merge import merge
from tri.workspace.slot import Withholder
from tri.workspace.supplies import Supplies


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

    async def prepare(self, order: Order, checker: Checker) -> tuple[Work | None, Failure | None]:
        """Lay out the order's work so far on its base. Returns that work, and a failure of `setup`."""

    def holds(self, order: Order) -> bool:
        """Whether it still has the files of an attempt that an earlier dispatcher began."""

    async def collect(self, order: Order) -> Changes: ...

    async def show(self, commit: str, checker: Checker) -> Failure | None:
        """Make it exactly what would land, set up and ready for checks."""


def tree_at(site: Site, slot: int) -> Tree:
    return Worktree(site, slot) if site.repo else InPlace(site)


class Worktree:
    def __init__(self, site: Site, number: int) -> None:
        self.site, self.slot = site, site.slot(number)
        self.path, self.repo = self.slot.path, self.slot.repo
        self.supplies = Supplies(self.slot, site.settings, site.copied)
        self.removed: list[str] = []

    async def prepare(self, order: Order, checker: Checker) -> tuple[Work | None, Failure | None]:
        if order.spec.question and order.spec.question.access != "measure":  # it runs nothing, so it needs no secrets
            self.supplies = Supplies(self.slot, self.site.settings.model_copy(update={"setup": ()}), ())
        work, stale = await to_thread.run_sync(self._lay_out, order)
        failure = await self._set_up(checker) if stale else None
        # The work so far may be what broke the setup, and then only its builder can mend it.
        return work, None if work and failure and failure.kind == "setup" else failure

    def _lay_out(self, order: Order) -> tuple[Work | None, bool]:
        work = order.work
        if work and work.base != order.base:
            merged = merge(self.repo, work.base, work.commit, order.base)
            conflict, earlier = work.conflict, work.conflict.paths if work.conflict else ()
            if merged.conflicts:
                paths = tuple(dict.fromkeys((*earlier, *merged.conflicts)))
                conflict = Conflict(paths, merged.tree, (order.base, conflict.sides[1] if conflict else work.commit))
            work = Work(self.repo.commit(merged.tree, order.base), order.base, conflict)
        self.slot.checkout(order.base, work.commit if work else None)
        self.slot.assign(order.name)
        return work, self.supplies.restore()[0]

    async def _set_up(self, checker: Checker) -> Failure | None:
        if failure := await checker.run("setup", self.supplies.settings.setup or ()):
            return failure
        await to_thread.run_sync(self.supplies.record)
        return None

    def holds(self, order: Order) -> bool:
        return self.slot.belongs_to(order.name)

    async def collect(self, order: Order) -> Changes:
        return await to_thread.run_sync(self._commit, order)

    def peek(self, base: str) -> str:
        """The tree that would be the builder's work if it stopped now."""
        return self.slot.peek(base, self._withholder())

    def _withholder(self) -> Withholder:
        """Tells what must not land."""
        plan_files, is_supplied = self.site.plan_files, self.supplies.recogniser()
        return lambda path, is_new: path in plan_files or (is_new and (is_supplied(path) or _is_draft(path)))

    def _commit(self, order: Order) -> Changes:
        try:
            snapshot = self.slot.snapshot(order.base, self._withholder())
        except (GitError, OSError) as error:
            if is_disk_full(error):
                raise
            if not self.path.is_dir():
                raise Unrecordable("the builder removed its own worktree") from None
            kept = self.path.parents[2] / "kept" / f"{self.site.run_id}-{order.name}"
            self.slot.set_aside(kept)
            raise Unrecordable(f"its files are kept in {kept}, as git could not record them: {error}") from None
        if snapshot is None:
            return Changes()
        commit = self.repo.commit(snapshot.tree, order.base, history.message_for(order.spec, self.site.run_id))
        may_leak = any(self.site.secrets.may_be_in(self.path / path) for path in snapshot.changed)
        return Changes(snapshot.changed, Work(commit, order.base), may_leak)

    async def show(self, commit: str, checker: Checker) -> Failure | None:
        await to_thread.run_sync(self.slot.checkout, commit)
        stale, self.removed = await to_thread.run_sync(self.supplies.restore)
        return await self._set_up(checker) if stale else None


class InPlace:
    """No commits are made, so a task's changes are told by comparing files with how they were before it."""

    def __init__(self, site: Site) -> None:
        self.site, self.path = site, site.root
        self.removed: list[str] = []

    def _record(self, order: Order) -> Path:
        return self.site.attempts / f"{order.name.rpartition('.')[0]}.before.json"

    def _fingerprints(self) -> dict[str, str]:
        return folder.fingerprints(
            self.path, any(os.path.exists(place / ".git") for place in (self.path, *self.path.parents))
        )

    async def prepare(self, order: Order, checker: Checker) -> tuple[Work | None, Failure | None]:
        if order.spec.is_judged_by_changes:
            before, record = await to_thread.run_sync(self._fingerprints), self._record(order)
            # What earlier attempts changed is still the task's doing; what its checks wrote is not.
            originals = json.loads(record.read_bytes())["originals"] if order.number > 1 and record.exists() else {}
            record.write_text(json.dumps({"before": before | originals, "originals": originals}))
        return None, None

    def holds(self, order: Order) -> bool:
        return True

    async def collect(self, order: Order) -> Changes:
        if not order.spec.is_judged_by_changes:
            return Changes()
        after, before = (
            await to_thread.run_sync(self._fingerprints),
            json.loads(self._record(order).read_bytes())["before"],
        )
        changed = [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]
        changed = [path for path in changed if after.get(path) != "" and not self._is_new_spec(order, path, before)]
        originals = {path: before.get(path) for path in changed}
        self._record(order).write_text(json.dumps({"before": before, "originals": originals}))
        return Changes(dict.fromkeys(sorted(set(changed) - self.site.plan_files), "M"))

    def _is_new_spec(self, order: Order, path: str, before: Mapping[str, str]) -> bool:
        """Whoever runs the plan may be writing its next tasks, which must not fail one that is held to its files."""
        spec, is_in_plan = order.spec, self.site.plan != self.path and (self.path / path).is_relative_to(self.site.plan)
        is_spec = is_in_plan and path not in before and path.endswith((".md", ".yaml", ".yml"))
        return is_spec and (spec.readonly or bool(spec.files and not matcher(spec.files)(path)))

    async def show(self, commit: str, checker: Checker) -> Failure | None:
        return None


def _is_draft(path: str) -> bool:
    """What Claude Code leaves if it is stopped while it writes a file."""
    return bool(re.search(r"\.tmp\.\d+\.[0-9a-f]{8,}$", path))


def is_disk_full(error: BaseException) -> bool:
    return any(words in str(error) for words in ("No space left on device", "Disk quota exceeded", "File too large"))
