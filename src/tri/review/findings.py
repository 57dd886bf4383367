"""A reviewer's answer, and the check that what it points to is there."""

from functools import cache
from typing import Any

from pydantic import Field

from tri.answers import Answer, Invalid, Text, parse, schema_of
from tri.citations import citation_problems, without_own_folder
from tri.core.values import Finding
from tri.review.revisions import Reader
from tri.text import clip, one_line, printable

_MOST_FINDINGS, _PROBLEM_BYTES = 20, 1000


class _Finding(Answer):
    blocking: bool
    location: str = Field(description="`path:line`, relative to the repository's root.")
    problem: Text = Field(description="What is wrong, and how you know.")


class _Review(Answer):
    findings: list[_Finding] = Field(description="Empty if the work is sound.")


def schema() -> dict[str, Any]:
    return schema_of(_Review, {})


def read_findings(message: str, before: Reader, after: Reader) -> tuple[Finding, ...]:
    """The findings in a reply, blocking ones first. Raises Invalid if the reviewer must answer again.

    A wrong location costs a second answer only if the finding blocks. Another finding just loses its location.
    """
    answer = parse(message, _Review, {})

    @cache
    def length_of(path: str) -> int | None:
        texts = [*after([path]).values(), *before([path]).values()]  # what was deleted can only be cited where it was
        return max((max(1, len(text.splitlines())) for text in texts), default=None)

    findings, problems = [], []
    for found in sorted(answer.findings, key=lambda finding: not finding.blocking)[:_MOST_FINDINGS]:
        location = one_line(without_own_folder(found.location))
        faults = list(citation_problems(location, length_of))
        if found.blocking:
            problems += [f"the location {location!r} is wrong: {fault}" for fault in faults]
        problem = clip(printable(found.problem), _PROBLEM_BYTES)
        findings.append(Finding(found.blocking, "" if faults else location, problem))
    if problems:
        raise Invalid(problems)
    return tuple(findings)
