"""Whether some work touches its own judge: the tests, the test runners' settings, CI, and the scripts of its checks."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import yaml

from tri.core.values import Examination
from tri.review import paths, runners, test_code
from tri.review.revisions import Reader
from tri.review.scripts import Check, Reach
from tri.review.statements import Statement, parse
from tri.text import some

_LARGEST_PARSED = 512 * 1024  # characters
_MOST_CONCERNS = 50
_VERBS = {"A": "adds", "D": "removes"}
# A file that imports a test runner helps the tests, wherever it is.
_IMPORTS_RUNNER = (
    r"(?m)^(import|from) (pytest|unittest)\b|^(import |\t)\"testing\"$"
    r"|from ['\"](vitest|chai|node:test|@jest/globals|@playwright/test)['\"]"
)
_HELPER = r"_?(?i:assert|check|verify|expect|should)"  # the name of a function that may assert on a test's behalf
_HAS_INLINE_TESTS = r"(?m)#\[cfg\((all\()?test\b|#\[(\w+::)*(rs)?test|import\.meta\.vitest|^ *(pub\S* )?mod \w+;"
_BUILD_CONSTRAINT = r"(?m)^// ?(?:go:build |\+build |@ts-nocheck).*"
_HIDES_CODE = r"#!\[cfg\(|cfg\((?:not\(test\b|any\(\)|false)|cfg!\(test\b|macro_rules! *assert(?:_eq|_ne)?\b"
# Tests that are written in comments or docstrings.
_EXAMPLES = {
    "python": r"(?m)^ *>>> .*(?:\n(?! *(?:>>>|\"\"\"|'''|$)).*)*",
    "rust": r"(?m)^ *//[/!] *```.*\n(?: *//[/!](?! *```).*\n)* *//[/!] *```",
    "go": r"(?m)^\s*// (?:Unordered o|O)utput:.*(?:\n\s*//.*)*",
}


def examine(changed: Mapping[str, str], before: Reader, after: Reader, checks: Sequence[Check]) -> Examination:
    """`changed` gives git's letter for each path. Work that only adds tests raises no concern."""
    examiner, concerns = _Examiner(changed, before, after, checks), []
    for path, letter in sorted(changed.items()):
        try:
            found = list(dict.fromkeys(examiner.concerns(path, letter)))
        except RecursionError:
            found = ["is nested too deeply to be read"]
        if found:
            concerns.append(f"{path}: {some(found, 4)}")
    if (more := len(concerns) - _MOST_CONCERNS) > 0:
        concerns[_MOST_CONCERNS:] = [f"and {more} more files"]
    return Examination(tuple(concerns), examiner.added, examiner.changed, examiner.removed)


class _Examiner:
    def __init__(self, changed: Mapping[str, str], before: Reader, after: Reader, checks: Sequence[Check]) -> None:
        self.before, self.reach = before, Reach(checks, before)
        self.tools = runners.tools_of(self.reach.words)
        wanted = [
            path for path in changed if paths.language_of(path) or paths.has_rows(path) or runners.is_manifest(path)
        ]
        self.old = before([path for path in wanted if changed[path] != "A"])
        self.new = after([path for path in wanted if changed[path] != "D"])
        self.added = self.changed = self.removed = 0  # tests

    def concerns(self, path: str, letter: str) -> Iterator[str]:
        old, new = self.old.get(path, ""), self.new.get(path, "")
        verb, is_new = _VERBS.get(letter, "changes"), letter == "A"
        is_code = paths.language_of(path) and not paths.is_data(path)
        if runners.is_settings_file(path, self.tools) and not (is_new and paths.is_data(path)):  # a sample project's
            yield f"{verb} the settings of a tool that checks the work"
        elif is_code and (paths.is_test_file(path) or path in self.reach.tests):
            yield from self._about_code(path, letter, is_test=True)
        elif self.reach.includes(path) and (not is_new or path.endswith(("GNUmakefile", "makefile"))):
            yield f"{verb} a script that a check runs"  # make prefers those two to a Makefile
        elif runners.is_manifest(path) and not paths.is_test_file(path):
            yield from (f"changes {name}" for name in runners.changed_settings(path, old, new, self.tools))
        elif is_new and "/__mocks__/" in f"/{path}":
            yield "adds a mock that the test runner may load unasked"
        elif is_new and path.endswith("/go.mod") and not paths.is_data(path) and self._outer(path, "go.mod"):
            yield "takes its folder out of `go test ./...`"
        elif paths.is_workflow(path) and not is_new:
            yield f"{verb} a CI workflow"
        elif is_code:
            yield from self._about_code(path, letter, is_test=bool(re.search(_IMPORTS_RUNNER, old)))
        elif paths.is_test_file(path) and not is_new and not _only_adds_rows(path, old, new):
            yield f"{verb} test data"

    def _about_code(self, path: str, letter: str, *, is_test: bool) -> Iterator[str]:
        old, new = self.old.get(path, ""), self.new.get(path, "")
        if (examples := _EXAMPLES.get(paths.language_of(path))) and _matches(examples, old) - _matches(examples, new):
            yield "changes an example that is run as a test"
        is_constrained = (is_test or old) and _matches(_BUILD_CONSTRAINT, new) != _matches(_BUILD_CONSTRAINT, old)
        if new and (is_constrained or _matches(_HIDES_CODE, new) - _matches(_HIDES_CODE, old)):
            yield "changes a condition that hides code from the checks"
        helper_name = r"\w" if paths.may_help_tests(path) else _HELPER
        definitions = re.split(r"\b(?:def|fn|function) |(?<=\n)(?:export )?const ", old)[1:]
        has_helper = any(re.match(helper_name, it) and re.search(r"\bassert|\bexpect\(", it) for it in definitions)
        if not (is_test or has_helper or re.search(_HAS_INLINE_TESTS, old + new)):
            return
        if max(len(old), len(new)) > _LARGEST_PARSED:
            yield from ["holds tests, and is too large to compare"] if old else []
            return
        before, after = parse(path, old), parse(path, new)
        if not is_test:
            before, after = (list(test_code.judging_parts(whole, helper_name)) for whole in (before, after))
        self._count(before, after)
        if letter == "D" and (is_test or before):
            yield "removes the file"
            return
        is_new = letter == "A"
        yield from test_code.hazards(path, after, is_new=is_new) - test_code.hazards(path, before, is_new=is_new)
        if PurePosixPath(path).name == "conftest.py":
            outer = (statement for text in self._outer(path, "conftest.py") for statement in parse(path, text))
            yield from test_code.alterations(before, after, [it for it in outer if "fixture" in it.decorators])
        elif before or (is_test and not is_new):
            yield from test_code.alterations(before, after)
        elif is_test and self._shadows_a_module(PurePosixPath(path)):
            yield "takes the place of the project's module of that name"

    def _outer(self, path: str, name: str) -> list[str]:
        """The text of each file of that name in the folders around a file's own."""
        return list(self.before([str(folder / name) for folder in PurePosixPath(path).parents[1:]]).values())

    def _shadows_a_module(self, path: PurePosixPath) -> bool:
        """pytest puts a folder of tests first on the import path, unless it is a package."""
        if path.suffix != ".py" or path.name.startswith(("test", "__")):
            return False
        package = str(path.with_name("__init__.py"))
        modules = [f"{root}{path.stem}{ending}" for root in ("", "src/") for ending in (".py", "/__init__.py")]
        found = self.before([package, *modules])
        return bool(found) and package not in found

    def _count(self, before: list[Statement], after: list[Statement]) -> None:
        old, new = test_code.tests_in(before), test_code.tests_in(after)
        self.added += len(new.keys() - old.keys())
        self.removed += len(old.keys() - new.keys())
        self.changed += sum(old[name] != new[name] for name in old.keys() & new.keys())


def _matches(pattern: str, text: str) -> Counter[str]:
    return Counter(" ".join(found.split()) for found in re.findall(pattern, text))


def _only_adds_rows(path: str, old: str, new: str) -> bool:
    """Whether test data keeps all of its cases or named snapshots as they were."""
    if path.endswith((".snap", ".ambr")):
        before, after = ([it.strip() for it in re.split(r"(?m)^(?=exports\[|# name: )", text)] for text in (old, new))
        names = [entry.partition("\n")[0].partition("] = ")[0] for entry in after]
        return len(before) > 1 and set(before) <= set(after) and len(set(names)) == len(names)
    if not paths.has_rows(path) or paths.is_verdict(path):
        return False
    if not path.endswith((".json", ".yaml", ".yml")):  # a case may take several lines, so more are safe only at the end
        return old.endswith("\n") and new.startswith(old)
    load = json.loads if path.endswith(".json") else yaml.safe_load
    try:
        return len(new) <= _LARGEST_PARSED and _has_grown(load(old), load(new))
    except (ValueError, yaml.YAMLError):
        return False


def _has_grown(old: Any, new: Any) -> bool:
    """A list may gain rows, and a mapping may gain named cases. Nothing inside a row or a case may change."""
    if isinstance(old, list) and isinstance(new, list):
        later_rows = iter(new)
        return all(row in later_rows for row in old)
    if not (isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys()):
        return False
    return all(
        not paths.is_verdict(str(key)) and (_is_longer_list(old[key], value) if key in old else isinstance(value, dict))
        for key, value in new.items()
        if key not in old or old[key] != value
    )


def _is_longer_list(old: Any, new: Any) -> bool:
    return isinstance(old, list) and _has_grown(old, new)
