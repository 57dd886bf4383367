"""Whether some work touches its own judge: the tests, the test runners' settings, CI, and the scripts of its checks."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

import yaml

from tri.core.values import Examination
from tri.review import paths, runners, test_code
from tri.review.revisions import Reader
from tri.review.scripts import Check, reach_of
from tri.review.statements import LEXERS, Statement, parse
from tri.text import one_line, some

_LARGEST_PARSED = 512 * 1024  # characters; a larger file of tests is compared as data
_MOST_CONCERNS = 50
_VERBS = {"A": "adds", "D": "removes"}
_HAS_INLINE_TESTS = re.compile(r"#\[cfg\((all\(|not\()?test\b|#\[(\w+::)*test\b|cfg!\(test|import\.meta\.vitest")
_HIDES_FROM_TESTS = re.compile(r"#!\[cfg\(|cfg\(not\(test\b|cfg!\(test\b|macro_rules! *assert(_eq|_ne)?\b")
_MAY_HOLD_TESTS = (".rs", ".py", ".ts", ".js")  # files of the product, that is
# Tests and skips that are written in comments or docstrings.
_EXAMPLES = {
    ".py": re.compile(r"(?m)^ *>>> .*(?:\n(?! *(?:>>>|\"\"\"|'''|$)).*)*"),
    ".rs": re.compile(r"(?m)^ *//[/!] *```.*\n(?: *//[/!](?! *```).*\n)* *//[/!] *```"),
    ".go": re.compile(r"(?m)^\s*// (?:Unordered o|O)utput:.*(?:\n\s*//.*)*"),
}
_BUILD_CONSTRAINT = re.compile(r"(?m)^// ?(?:go:build |\+build |@ts-nocheck).*")
_SNAPSHOT_START = re.compile(r"(?m)^(?=exports\[|# name: )")


def examine(changed: Mapping[str, str], before: Reader, after: Reader, checks: Sequence[Check]) -> Examination:
    """`changed` gives git's letter for each path. Work that only adds tests raises no concern."""
    return _Examiner(changed, before, after, checks).examine()


class _Examiner:
    def __init__(self, changed: Mapping[str, str], before: Reader, after: Reader, checks: Sequence[Check]) -> None:
        self.changed, self.before = changed, before
        self.reach = reach_of(checks, before)
        self.tools = runners.tools_of(self.reach.words)
        wanted = [path for path in changed if _is_compared_by_content(path) or self._is_test_code(path)]
        self.old = before([path for path in wanted if changed[path] != "A"])
        self.new = after([path for path in wanted if changed[path] != "D"])
        self.tests = Counter[str]()

    def examine(self) -> Examination:
        concerns = []
        for path, letter in sorted(self.changed.items()):
            try:
                found = list(dict.fromkeys(self._concerns(path, letter)))
            except RecursionError:
                found = ["is nested too deeply to be read"]
            if found:
                concerns.append(f"{path}: {some(found, 4)}")
        if (more := len(concerns) - _MOST_CONCERNS) > 0:
            concerns[_MOST_CONCERNS:] = [f"and {more} more files"]
        return Examination(tuple(concerns), self.tests["added"], self.tests["changed"], self.tests["removed"])

    def _is_test_code(self, path: str) -> bool:
        return paths.is_test_code(path) or (path in self.reach.tests and PurePosixPath(path).suffix in LEXERS)

    def _concerns(self, path: str, letter: str) -> Iterator[str]:
        old, new = self.old.get(path, ""), self.new.get(path, "")
        verb, is_new = _VERBS.get(letter, "changes"), letter == "A"
        is_parsed = max(len(old), len(new)) <= _LARGEST_PARSED
        is_new_data = is_new and paths.is_data(path)  # such as a sample project, with settings of its own
        if runners.is_settings_file(path, self.tools) and not is_new_data:
            yield f"{verb} the settings of a tool that checks the work"
        elif self._is_test_code(path) and is_parsed:
            yield from self._compare_test_file(path, letter, old, new)
        elif self.reach.includes(path) and (not is_new or path.endswith(("GNUmakefile", "makefile"))):
            yield f"{verb} a script that a check runs"  # make prefers those two to a Makefile
        elif runners.is_manifest(path) and not paths.is_test_file(path):
            yield from (f"changes {name}" for name in runners.changed_settings(path, old, new, self.tools))
        elif is_new:
            yield from self._examine_new_file(path, new)
        elif paths.is_workflow(path):
            yield f"{verb} a CI workflow"
        elif paths.is_test_file(path):
            only_adds = _only_adds_rows(path, old, new) if is_parsed and paths.is_table_of_cases(path) else False
            if not (only_adds or _only_adds_snapshots(old, new)):
                yield f"{verb} test data"
        else:
            yield from self._compare_product_file(path, old, new)

    def _compare_test_file(self, path: str, letter: str, old: str, new: str) -> Iterator[str]:
        before, after = parse(path, old), parse(path, new)
        self._count(before, after)
        if letter == "D":
            yield "removes the file"
            return
        is_constrained = _BUILD_CONSTRAINT.findall(old) != _BUILD_CONSTRAINT.findall(new)
        if is_constrained or test_code.count_skips(after) > test_code.count_skips(before):
            yield "adds a skip"
        if PurePosixPath(path).name == "conftest.py":
            outer = self.before([str(folder / "conftest.py") for folder in PurePosixPath(path).parents[1:]])
            inherited = [statement for text in outer.values() for statement in test_code.fixtures(parse(path, text))]
            yield from test_code.alterations(before, after, inherited)
        elif letter != "A":
            yield from test_code.alterations(before, after)
        elif self._shadows_a_module(PurePosixPath(path)):
            yield "takes the place of the project's module of that name"
        for text in _side_effects(path, after, letter) - _side_effects(path, before, letter):
            yield f"adds `{one_line(text, 50)}`, which acts on other tests"
        yield from _changed_examples(path, old, new)

    def _shadows_a_module(self, path: PurePosixPath) -> bool:
        """pytest puts a folder of tests first on the import path, unless it is a package."""
        if path.suffix != ".py" or path.name.startswith(("test", "__")):
            return False
        package = str(path.with_name("__init__.py"))
        modules = [f"{root}{path.stem}{ending}" for root in ("", "src/") for ending in (".py", "/__init__.py")]
        found = self.before([package, *modules])
        return bool(found) and package not in found

    def _examine_new_file(self, path: str, text: str) -> Iterator[str]:
        folder = PurePosixPath(path).parent
        is_module = path.endswith("/go.mod") and "testdata" not in folder.parts
        if is_module and self.before([str(outer / "go.mod") for outer in folder.parents]):
            yield "takes its folder out of `go test ./...`"
        elif "__mocks__" in folder.parts:
            yield "adds a mock that the test runner may load unasked"
        else:
            yield from self._compare_product_file(path, "", text)

    def _compare_product_file(self, path: str, old: str, new: str) -> Iterator[str]:
        yield from _changed_examples(path, old, new)
        if not (_HAS_INLINE_TESTS.search(old) or _HAS_INLINE_TESTS.search(new)) or path.endswith(".py"):
            return
        if max(len(old), len(new)) > _LARGEST_PARSED:
            yield "holds tests, and is too large to compare"
            return
        before, after = (list(test_code.inline_tests(parse(path, text))) for text in (old, new))
        self._count(before, after)
        if test_code.count_skips(after) > test_code.count_skips(before):
            yield "adds a skip"
        if len(_HIDES_FROM_TESTS.findall(new)) > len(_HIDES_FROM_TESTS.findall(old)):
            yield "adds a condition that hides code from the tests"
        if before:
            yield from test_code.alterations(before, after)

    def _count(self, before: list[Statement], after: list[Statement]) -> None:
        old, new = test_code.tests_in(before), test_code.tests_in(after)
        self.tests["added"] += len(new.keys() - old.keys())
        self.tests["removed"] += len(old.keys() - new.keys())
        self.tests["changed"] += sum(old[name] != new[name] for name in old.keys() & new.keys())


def _is_compared_by_content(path: str) -> bool:
    if paths.is_test_file(path):
        return paths.is_test_code(path) or paths.is_table_of_cases(path) or path.endswith((".snap", ".ambr"))
    return runners.is_manifest(path) or path.endswith(_MAY_HOLD_TESTS)


def _side_effects(path: str, statements: list[Statement], letter: str) -> Counter[str]:
    """What in a file of tests acts on other tests. Vitest's mocks stay in their file, so a new file may have them."""
    found = Counter(test_code.hoisted_mocks(statements) if letter != "A" else ())
    if path.endswith((".py", ".go")):
        found.update(test_code.reaches_other_files(statements))
    if path.endswith(".py"):
        found.update(test_code.lasting_patches(statements))
    return found


def _changed_examples(path: str, old: str, new: str) -> Iterator[str]:
    if pattern := _EXAMPLES.get(PurePosixPath(path).suffix):
        before, after = (Counter(" ".join(found.split()) for found in pattern.findall(text)) for text in (old, new))
        if before - after:
            yield "changes an example that is run as a test"


def _only_adds_rows(path: str, old: str, new: str) -> bool:
    """Whether a list of cases, or a file with a case on each line, keeps all its rows in their order."""
    try:
        if path.endswith(".json"):
            before, after = json.loads(old), json.loads(new)
        elif path.endswith((".yaml", ".yml")):
            before, after = yaml.safe_load(old), yaml.safe_load(new)
        else:  # a case may take several lines, so only the end is a safe place for more
            return old.endswith("\n") and new.startswith(old)
    except (ValueError, yaml.YAMLError):
        return False
    if not (isinstance(before, list) and isinstance(after, list)):
        return False
    later_rows = iter(after)
    return all(row in later_rows for row in before)


def _only_adds_snapshots(old: str, new: str) -> bool:
    """Whether a file of named snapshots keeps each one as it was, and gives none a second value."""
    before, after = ([entry.strip() for entry in _SNAPSHOT_START.split(text)] for text in (old, new))
    names = [entry.partition("\n")[0].partition("] = ")[0] for entry in after]
    return len(before) > 1 and set(before) <= set(after) and len(set(names)) == len(names)
