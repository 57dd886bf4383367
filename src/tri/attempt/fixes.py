"""Checks that change tracked files. The tree that passed must be the tree that lands, so no such change is ignored."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from anyio import to_thread

from tri.attempt import rules
from tri.attempt.checks import Checker
from tri.attempt.input import AttemptInput
from tri.attempt.leaks import leak_in
from tri.attempt.workdir import Tree
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure, Kind
from tri.core.values import Work
from tri.specs.globs import matcher
from tri.text import one_line, some
from tri.workspace.setup_inputs import is_manifest

ROUNDS = 5  # of fixes, after which checks that still change the task's files are taken never to settle


class Checks(NamedTuple):
    """Commands that judge a task's work, on a tree that is reset for them."""

    commands: Sequence[str]
    folder: str  # where they run, from the root
    staged: bool = False  # the work is staged on its base, as git's hooks expect


async def check_and_fix(
    tree: Tree, checker: Checker, attempt: AttemptInput, work: Work | None, all_checks: Sequence[Checks]
) -> tuple[Work | None, Failure | None]:
    """Check a task's work. What a check fixes in the task's own files joins the work, and every check runs again.

    That is so even if the check then fails, as hooks do. If they do not pass in the end, the work stays as it was.
    """
    is_own = _own_files(checker, attempt, work)
    slot = tree if isinstance(tree, Worktree) and not attempt.spec.readonly else None  # else nothing of it is committed

    async def check(work: Work | None) -> Failure | None:
        for commands, folder, staged in all_checks:
            checker.folder = folder
            commit = work.commit if work else attempt.base
            if failure := await tree.reset_for_checks(commit, checker, attempt.base if staged else None):
                return failure
            if failure := await check_unchanged(slot, checker, Kind.VERIFY, commands, is_own):
                return failure
        return None

    fixed_work = work
    for _ in range(ROUNDS):
        if (failure := await check(fixed_work)) is None:
            return fixed_work, None
        if slot is None or failure.kind is not Kind.VERIFY:
            break
        if not (fixed := list(filter(is_own, await slot.edits()))):
            if failure.made_fixes and attempt.spec.files:  # no builder may make those changes, so none is paid to try
                advice = "add that to the task's `files`, or use a check that only reads"
                failure = Failure(Kind.PLAN, f"{failure.detail}; {advice}")
            break
        changes = await slot.with_fixes(attempt, fixed_work, fixed)
        if (fixed_work := changes.work) is None:
            return work, replace(failure, detail="a check undid all of the work")
        if changes.may_leak and (leak := await to_thread.run_sync(leak_in, checker.host, fixed_work)):
            return work, leak
    return work, failure


def _own_files(checker: Checker, attempt: AttemptInput, work: Work | None) -> Callable[[str], bool]:
    """Those that match the task's `files`. Without that key, those it changed, and the lock files beside them."""
    host, spec = checker.host, attempt.spec
    is_in_files = cache(lambda: matcher(spec.globs(host.settings.dir)))  # few checks change any file
    is_protected = cache(lambda: rules.protection(spec, host.settings))

    @cache
    def changed() -> set[str]:
        assert host.repo is not None
        return set(host.repo.git.changed_paths(work.base, work.commit) if work else ())

    def is_own(path: str) -> bool:
        if path in host.plan_files or is_protected()(path):
            return False
        if spec.files:
            return is_in_files()(path)
        is_lock_file = is_manifest(path) and re.search(r"lock|\.sum$", os.path.basename(path))
        return path in changed() or bool(is_lock_file and any(map(is_manifest, changed())))

    return is_own


async def check_unchanged(
    tree: Tree | None,
    checker: Checker,
    kind: Kind,
    commands: Sequence[str],
    is_own: Callable[[str], bool] = lambda path: False,
) -> Failure | None:
    """Run each command on the tree as it is now, until one fails or changes a tracked file of a slot.

    A change to a file that `is_own` is left in place.
    """
    for command in commands:
        if failure := await checker.run(kind, [command]):
            return failure
        if isinstance(tree, Worktree) and (edited := list(await tree.edits())):
            if own := list(filter(is_own, edited)):
                return _fixed(checker, kind, command, own)
            if failure := await _unless_logs(tree, checker, kind, command, edited):
                return failure
    return None


async def _unless_logs(tree: Worktree, checker: Checker, kind: Kind, command: str, paths: list[str]) -> Failure | None:
    """Undo what a check has changed. Its pass stands only if each file is a log, which every run of it lengthens."""

    def contents() -> dict[str, bytes]:
        return {path: file.read_bytes() if (file := tree.path / path).is_file() else b"" for path in paths}

    first = contents()
    await checker.run(kind, [command])
    if checker.interrupter.interruption:
        return checker.interrupter.interruption
    second = contents()
    await tree.undo_edits()
    original = contents()
    if fixed := [path for path in paths if first[path] == second[path]]:
        return _fixed(checker, kind, command, fixed)
    for path in paths:
        if not (second[path].startswith(first[path]) and first[path].startswith(original[path])):
            advice = "and anew at each run; stop tracking that file, or end the check with `git checkout` of it"
            return Failure(
                Kind.PLAN, f"`{one_line(checker.host.secrets.redact(command), 80)}` changes {one_line(path)}, {advice}"
            )
    return None


def _fixed(checker: Checker, kind: Kind, command: str, paths: Sequence[str]) -> Failure:
    command = checker.host.secrets.redact(command)
    detail = f"`{one_line(command, 80)}` changes {one_line(some(paths, 3), 120)}, so it did not pass on what would land"
    evidence = (
        f"$ {command}\nThis check passed only after it had changed these files, and those changes are not in your "
        f"work: {some(paths, 50)}\nRun it yourself and keep what it changes, or remove the reason why it changes them."
    )
    return Failure(kind, detail, evidence, command=command, made_fixes=True)
