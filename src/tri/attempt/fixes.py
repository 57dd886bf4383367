"""Checks that change tracked files. The tree that passed must be the tree that lands, so no such change is ignored."""

from collections.abc import Callable, Sequence
from itertools import filterfalse

from tri.attempt.checks import Checker
from tri.attempt.workdir import Tree
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure, Kind
from tri.text import one_line, some
from tri.workspace.junk import Junk

UNTRACK = "stop tracking that file, or end the check with `git checkout` of it"


async def check_unchanged(
    tree: Tree | None,
    checker: Checker,
    kind: Kind,
    commands: Sequence[str],
    is_own: Callable[[str], bool] = lambda path: False,
) -> Failure | None:
    """Run each command on the tree as it is now, until one fails or changes a tracked file of a slot.

    A change to a file that `is_own` is left in place. One to a cache that the project tracks is undone.
    """
    for command in commands:
        if failure := await checker.run(kind, [command]):
            return failure
        if isinstance(tree, Worktree) and (edited := list(await tree.edits())):
            edited = list(filterfalse(Junk(tree.path).is_cache, edited))
            if own := list(filter(is_own, edited)):
                return _fixed(checker, kind, command, own)
            if not edited:
                await tree.undo_edits()
            elif failure := await _unless_logs(tree, checker, kind, command, edited):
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
            shown = one_line(checker.host.secrets.redact(command), 80)
            return Failure(Kind.PLAN, f"`{shown}` changes {one_line(path)}, and anew at each run; {UNTRACK}")
    return None


def _fixed(checker: Checker, kind: Kind, command: str, paths: Sequence[str]) -> Failure:
    command = checker.host.secrets.redact(command)
    detail = f"`{one_line(command, 80)}` changes {one_line(some(paths, 3), 120)}, so it did not pass on what would land"
    evidence = (
        f"$ {command}\nThis check passed only after it had changed these files, and those changes are not in your "
        f"work: {some(paths, 50)}\nRun it yourself and keep what it changes, or remove the reason why it changes them."
    )
    return Failure(kind, detail, evidence, command=command, made_fixes=True)
