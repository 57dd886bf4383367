"""Which files are tests, test data or CI workflows, going by their paths."""

import os
import re

# By suffix, the name of its lexer in Pygments.
_LANGUAGES = {
    "py": "python", "go": "go", "rs": "rust", "rb": "ruby", "php": "php", "swift": "swift", "dart": "dart",
    "js": "javascript", "mjs": "javascript", "cjs": "javascript", "jsx": "tsx", "tsx": "tsx",
    "ts": "typescript", "mts": "typescript", "cts": "typescript",
    "java": "java", "kt": "kotlin", "scala": "scala", "cs": "csharp", "exs": "elixir",
    "c": "c", "cc": "cpp", "cpp": "cpp",
}  # fmt: skip
_TEST = re.compile(
    r"^(t|testing)/|(^|/)(tests?|__tests__|e2e|cypress|[\w.-]+[_.-][Tt]ests|Tests)/|(^|/)spec/.*\.(rb|[jt]sx?)$"
    r"|(^|/)((test_[^/]*|tests?|conftest)\.\w+$|test[_-]?(utils?|helpers?|support)(\.\w+$|/))"
    r"|([_.-](test|spec|test-d|cy)|[a-z]Tests?)\.\w+$"
)
_DATA = re.compile(
    r"(^|/)(test[_-]?data|fixtures?|__fixtures__|__snapshots__|__mocks__|goldens?|expected)/"
    r"|\.(snap|ambr|golden|expected|feature|bats)$"
)
_WORKFLOW = re.compile(
    r"^(\.github/(workflows|actions)|\.gitea/workflows|\.forgejo/workflows|\.circleci|\.buildkite|\.ci|\.husky)/"
    r"|(^|/)(\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|bitbucket-pipelines\.yml|Jenkinsfile)$"
    r"|^(\.pre-commit-config\.yaml$|\.?lefthook\.ya?ml$|\.githooks/)"
)
_DOCUMENT = re.compile(r"(^|/)README[^/]*$|^docs?/.*\.(md|rst)$|(^|/)(tests?|[^/]*[_.-](spec|test))\.md$")


def language_of(path: str) -> str:
    """Nothing, if the file is not source code."""
    return _LANGUAGES.get(os.path.splitext(path)[1][1:], "")


def is_data(path: str) -> bool:
    return bool(_DATA.search(path))


def has_rows(path: str) -> bool:
    """Whether it is test data of a kind that holds one case after another."""
    suffixes = ".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv", ".txt", ".snap", ".ambr"
    return path.endswith(suffixes) and is_test_file(path)


def is_verdict(name: str) -> bool:
    """Whether a file or key holds what old tests expect, or those that are excused. More of that is no new test."""
    words = r"expect|want|golden|snapshot|baseline|output|stdout|result|skip|fail|ignore|exclude|known|allow"
    return bool(re.search(words, name, re.IGNORECASE))


def may_help_tests(path: str) -> bool:
    return bool(re.search(r"(?i)helper|support|testing|assert|matcher|check|verif", path))


def is_test_file(path: str) -> bool:
    """Test code, or what it reads: fixtures, snapshots and expected output."""
    return bool(_TEST.search(path) or _DATA.search(path)) and not _DOCUMENT.search(path)


def is_workflow(path: str) -> bool:
    return bool(_WORKFLOW.search(path))
