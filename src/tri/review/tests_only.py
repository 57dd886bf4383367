"""The starting code with only a task's changes to tests, on which its checks should still fail."""

import tempfile

from tri.core.values import Work
from tri.review import paths
from tri.review.revisions import reader
from tri.review.statements import parse
from tri.review.test_code import is_inline_test
from tri.workspace.git import literal
from tri.workspace.repo import Repo

_PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


def commit_tests_only(repo: Repo, work: Work) -> str:
    git = repo.git
    changed = git.changed_paths(work.base, work.commit)
    tests = [path for path in changed if paths.is_test_file(path)]
    sources = [path for path in changed if path.endswith(".rs") and changed[path] == "M" and path not in tests]
    before, after = reader(git, work.base)(sources), reader(git, work.commit)(sources)
    spliced = {path: _with_tests_of(path, before[path], after[path]) for path in before.keys() & after.keys()}
    spliced = {path: text for path, text in spliced.items() if text != before[path]}
    if not (tests or spliced):
        return work.base
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git("read-tree", work.base, env=index)
        if tests:
            names = "\0".join(map(literal, tests))
            git("reset", "-q", "--no-refresh", work.commit, *_PATHS_ON_STDIN, stdin=names, env=index)
        for path, text in spliced.items():
            blob = git("hash-object", "-w", "--stdin", stdin=text)
            git("update-index", "--cacheinfo", "100644", blob, path, env=index)
        return repo.commit(git("write-tree", env=index), work.base, "The tests of a task, without its other work")


def _with_tests_of(path: str, old: str, new: str) -> str:
    """Rust keeps tests beside the code. This gives the old file with the new one's outermost test modules."""
    old_tests, new_tests = (
        [text[it.start : it.end + 1] for it in parse(path, text) if is_inline_test(it)] for text in (old, new)
    )
    if new_tests == old_tests:
        return old
    for test in old_tests:
        old = old.replace(test, "")
    return "\n".join([old, *new_tests, ""])
