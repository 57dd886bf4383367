"""Which files are tests, test data or CI workflows, going by their paths."""

import re
from pathlib import PurePosixPath

from tri.review.statements import LEXERS

_TEST = re.compile(
    r"^(t|testing)/|(^|/)(tests?|__tests__|e2e|cypress|[\w.-]+[_.-][Tt]ests|Tests)/|(^|/)spec/.*\.(rb|[jt]sx?)$"
    r"|(^|/)(test_[^/]*|tests?|conftest|test[_-]?(utils?|helpers?))\.\w+$"
    r"|([_.-](test|spec|test-d|cy)|[a-z]Tests?)\.\w+$"
)
_DATA = re.compile(
    r"(^|/)(test[_-]?data|fixtures?|__fixtures__|__snapshots__|__mocks__|goldens?|expected)/"
    r"|\.(snap|ambr|golden|expected|feature|bats)$"
)
# Each row of such a file is a test. In other data, a new row may change what an old test expects.
_CASES = re.compile(
    r"(?i)(^|/)(?![^/]*(expect|output|result|skip|fail|ignore|exclude|known))"
    r"[^/]*(cases|tests|vectors|examples)\.(json|jsonl|ya?ml|csv|tsv|txt)$"
)
_WORKFLOW = re.compile(
    r"^(\.github/(workflows|actions)|\.gitea/workflows|\.forgejo/workflows|\.circleci|\.buildkite|\.ci|\.husky)/"
    r"|(^|/)(\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|bitbucket-pipelines\.yml|Jenkinsfile)$"
    r"|^(\.pre-commit-config\.yaml$|\.?lefthook\.ya?ml$|\.githooks/)"
)
_DOCUMENT = re.compile(r"(^|/)README[^/]*$|^docs?/.*\.(md|rst)$|(^|/)(tests?|[^/]*[_.-](spec|test))\.md$")


def is_test_code(path: str) -> bool:
    return PurePosixPath(path).suffix in LEXERS and bool(_TEST.search(path)) and not is_data(path)


def is_data(path: str) -> bool:
    return bool(_DATA.search(path))


def is_table_of_cases(path: str) -> bool:
    return bool(_CASES.search(path))


def is_test_file(path: str) -> bool:
    """Test code, or what it reads: fixtures, snapshots and expected output."""
    return bool(_TEST.search(path) or _DATA.search(path)) and not _DOCUMENT.search(path)


def is_workflow(path: str) -> bool:
    return bool(_WORKFLOW.search(path))
