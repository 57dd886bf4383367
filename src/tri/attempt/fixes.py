"""Checks that change tracked files. The tree that passed must be the tree that lands, so no such change is ignored."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from anyio import to_thread

from tri.attempt import rules
from tri.attempt.checks import Checker
from tri.attempt.input import AttemptInput
from tri.attempt.leaks import leak_in
from tri.attempt.workdir import Tree
from tri.core.failures import Failure, Kind
from tri.core.values import Work
from tri.frozen import Frozen
from tri.specs.globs import matcher
from tri.text import one_line, some
from tri.workspace.setup_inputs import is_manifest

ROUNDS = 5  # of fixes, after which checks that still change the task's files are taken never to settle


class Checks(Frozen):
    """Commands that judge a task's work, on a tree that is reset for them."""

    commands: Sequence[str]
    folder: str  # where they run, from the root
    staged: bool = False  # the work is staged on its base, as git's hooks expect


class Checked(Frozen):
    failure: Failure | None = None
    fixed: Sequence[str] = ()  # the files that the check which failed has fixed


async def check_and_fix(
    tree: Tree, checker: Checker, attempt: AttemptInput, work: Work | None, all_checks: Sequence[Checks]
) -> tuple[Work | None, Failure | None]:
    """Check a task's work. What a check fixes in the task's own files joins the work, and every check runs again.

    If they do not pass in the end, the work is returned as the builder left it.
    """
    fixed_work, is_own = work, _own_files(checker, attempt, work)
    for _ in range(ROUNDS):
        checked = await _check_all(tree, checker, attempt, fixed_work, all_checks, is_own)
        if checked.failure is None:
            return fixed_work, None
        if not checked.fixed or not all(map(is_own, checked.fixed)):
            return work, _blamed(attempt, checked.failure, checked.fixed)
        changes = await tree.with_fixes(attempt, fixed_work, checked.fixed)
        if changes.work is None:
            return work, replace(checked.failure, detail="a check undid all of the work")
        if changes.may_leak and (leak := await to_thread.run_sync(leak_in, checker.host, changes.work)):
            return work, leak
        fixed_work = changes.work
    return work, checked.failure


async def _check_all(
    tree: Tree,
    checker: Checker,
    attempt: AttemptInput,
    work: Work | None,
    all_checks: Sequence[Checks],
    is_own: Callable[[str], bool],
) -> Checked:
    for checks in all_checks:
        commit, staged_on = work.commit if work else attempt.base, attempt.base if checks.staged else None
        if failure := await tree.reset_for_checks(commit, checker, staged_on):
            return Checked(failure)
        checker.folder = checks.folder
        if attempt.spec.readonly:  # nothing of it lands
            checked = Checked(await checker.run(Kind.VERIFY, checks.commands))
        else:
            checked = await check_unchanged(tree, checker, Kind.VERIFY, checks.commands, is_own)
        if checked.failure:
            return checked
    return Checked()


def _own_files(checker: Checker, attempt: AttemptInput, work: Work | None) -> Callable[[str], bool]:
    """Those that match the task's `files`. Without that key, those it changed, and the lock files beside them."""
    host = checker.host
    is_in_files = cache(lambda: matcher(attempt.spec.globs(host.settings.dir)))  # few checks change any file

    @cache
    def changed() -> set[str]:
        assert host.repo is not None
        return set(host.repo.git.changed_paths(work.base, work.commit) if work else ())

    def is_own(path: str) -> bool:
        if path in host.plan_files or rules.protection(attempt.spec, host.settings)(path):
            return False
        if attempt.spec.files:
            return is_in_files()(path)
        is_lock_file = is_manifest(path) and re.search(r"lock|\.sum$", os.path.basename(path))
        return path in changed() or bool(is_lock_file and any(map(is_manifest, changed())))

    return is_own


def _blamed(attempt: AttemptInput, failure: Failure, fixed: Sequence[str]) -> Failure:
    if fixed and attempt.spec.files:  # no builder may make those changes, so none is paid to try
        return Failure(Kind.PLAN, f"{failure.detail}; add that to the task's `files`, or use a check that only reads")
    return failure


async def check_unchanged(
    tree: Tree, checker: Checker, kind: Kind, commands: Sequence[str], is_own: Callable[[str], bool] = lambda _: False
) -> Checked:
    """Run each command on the tree as it is now, until one fails or fixes a file. Its fixes are left in place.

    A change to a file that `is_own` is a fix, even if the command then fails, as hooks do. A change to another file is
    a fix if a second run leaves it alone. If that changes it again, the file is a log, and the change is undone.
    """
    for command in commands:
        failure = await checker.run(kind, [command])
        if failure and failure.kind is not kind:
            return Checked(failure)
        edits = await tree.edits()
        if own := list(filter(is_own, edits)):
            return Checked(failure or _fixed(checker, kind, command, own), own)
        if failure:
            return Checked(failure)
        if not edits:
            continue
        if unknown := [path for path in edits if (command, path) not in checker.host.logs_of_checks]:
            await checker.run(kind, [command])
            if checker.interrupter.interruption:
                return Checked(checker.interrupter.interruption)
            again = await tree.edits()
            if fixed := [path for path in unknown if again.get(path) == edits[path]]:
                return Checked(_fixed(checker, kind, command, fixed), fixed)
            checker.host.logs_of_checks.update((command, path) for path in unknown)
        await tree.undo_edits()
    return Checked()


def _fixed(checker: Checker, kind: Kind, command: str, paths: Sequence[str]) -> Failure:
    command = checker.host.secrets.redact(command)
    detail = f"`{one_line(command, 80)}` changes {one_line(some(paths, 3), 120)}, so it did not pass on what would land"
    evidence = (
        f"$ {command}\nThis check passed only after it had changed these files, and those changes are not in your "
        f"work: {some(paths, 50)}\nRun it yourself and keep what it changes, or remove the reason why it changes them."
    )
    return Failure(kind, detail, evidence, command=command, made_fixes=True)
