"""Giving a run's slots back to their pool, warm for the next run."""

import copy
from collections.abc import Collection

import anyio
from anyio import to_thread

from tri.attempt.host import Host
from tri.attempt.worktree import Worktree
from tri.process.clock import Clock
from tri.workspace import linked_worktrees
from tri.workspace.git import GitError
from tri.workspace.pool import Pool, remove_expired
from tri.workspace.slot import Slot


def release_slots(host: Host, commit: str, held: Collection[int] = ()) -> list[str]:
    """Release all but the `held` slots, whose tasks will go on. Returns a warning for each failed `teardown`."""
    assert host.repo is not None
    slots = {number: slot for number, slot in host.leased_slots().items() if number not in held}
    warnings = anyio.run(_release_all, host, slots, commit) if slots else []
    if not held:
        linked_worktrees.remove_all(host.repo, host.run_id)
        host.pool.forget(host.run_id)
        if host.repo.common_dir.is_relative_to(host.attempts.parent) and host.pool == Pool.of(host.repo):
            host.pool.remove_idle()  # the repository was made for this run alone
    remove_expired()
    return warnings


async def _release_all(host: Host, slots: dict[int, Slot], commit: str) -> list[str]:
    # There may be no dispatcher to keep time, and a `teardown` that hangs must still meet its limit.
    host = copy.copy(host)
    host.clock = Clock()
    warnings: list[str] = []
    async with host.clock.running(), anyio.create_task_group() as group:
        for number, slot in slots.items():
            group.start_soon(_release, host, number, slot, commit, warnings)
    return warnings


async def _release(host: Host, number: int, slot: Slot, commit: str, warnings: list[str]) -> None:
    try:
        if failure := await Worktree(host, slot).vacate(commit):
            warnings.append(f"teardown failed in slot {number}: {failure.detail}")
    except (GitError, OSError):  # a slot that cannot be emptied is not worth keeping
        await to_thread.run_sync(host.pool.discard, [slot.home])
    host.give_back(number)
