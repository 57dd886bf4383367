"""Honest answers are accepted in the forms that models give them, and made-up evidence is not."""

import json

import pytest
from support import answers as a

from tri.answers import Invalid, parse
from tri.citations import Citation, citation_problems, citations_in
from tri.protocols.evidence import Claim, evidence_problems

LENGTHS = {
    "__init__.py": 1,
    "app.py": 90,
    "b.py": 9,
    "404.html": 3,
    "src": 0,
    "src/": 0,
    "a, b.txt": 2,
    "app/(auth)/page.tsx": 9,
}
CLAIM = json.dumps(a.claim())
COMMAND = "python -c 'import app\nprint(app.login())' --verbose"


class Files:
    length_of = staticmethod(LENGTHS.get)


@pytest.mark.parametrize(
    ("location", "cited"),
    [
        ("app.py", [("app.py",)]),
        ("src/", [("src/",)]),
        ("app.py:5-9, 20-24", [("app.py", 5, 9), ("app.py", 20, 24)]),
        ("app.py#L86-L87", [("app.py", 86, 87)]),
        ("app.py：5", [("app.py", 5, 5)]),
        ("`app.py:5:12`", [("app.py", 5, 5)]),
        ("app.py (lines 5–9)", [("app.py", 5, 9)]),
        ("app.py:5 (login, logout); ./b.py:7 and 404.html:1", [("app.py", 5, 5), ("b.py", 7, 7), ("404.html", 1, 1)]),
        ("/home/me/.local/state/tri/x/slot-2/app.py:1-91", [("app.py", 1, 91)]),
        ("[app.py:5](app.py#L5), **b.py:7**", [("app.py", 5, 5), ("b.py", 7, 7)]),
        ('"app.py:5 - 9" - the loop, which ends early; b.py:7', [("app.py", 5, 9), ("b.py", 7, 7)]),
        (r"\_\_init__.py:1", [("__init__.py", 1, 1)]),
        ("app.py::test_login", [("app.py",)]),
        ("a, b.txt:2", [("a, b.txt", 2, 2)]),
        ("app/(auth)/page.tsx:3", [("app/(auth)/page.tsx", 3, 3)]),
    ],
)
def test_a_citation_is_read_as_it_is_written(location, cited):
    assert citations_in(location, LENGTHS.get) == [Citation(*place) for place in cited]
    assert not list(citation_problems(location, LENGTHS.get))


@pytest.mark.parametrize(
    "location", ["", "gone.py", "app.py:91", "app.py:5, 200", "app.py:9-5", "b.py:1; c.py", "src:1"]
)
def test_a_place_that_is_not_there_is_a_problem(location):
    assert list(citation_problems(location, LENGTHS.get))


@pytest.mark.parametrize(
    ("kind", "location", "becomes"),
    [
        ("searched", "`sleep` in src/", "searched `sleep` in src/"),
        ("direct", "grep -rn sleep src/", "searched grep -rn sleep src/"),
        ("measured", "rg sleep", "searched rg sleep"),
        ("measured", "python -c 'import app ...' --verbose", f"measured {COMMAND}"),
        ("measured", "python -c '…'", f"measured {COMMAND}"),
        ("direct", "python -c", f"measured {COMMAND}"),
        ("measured", "pytest -q", None),
        ("measured", "...", None),
        ("direct", "the login code", None),
        ("direct", "https://example.com/a", None),
    ],
)
def test_a_reader_may_cite_a_search_or_a_command_that_it_was_shown(kind, location, becomes):
    answer = Claim(**a.claim(kind=kind, location=location))
    problems = list(evidence_problems(answer, Files, "read", {f"measured {COMMAND}"}))
    assert (None if problems else answer.evidence[0].key) == becomes


@pytest.mark.parametrize(
    "reply",
    [
        f"The default is {{}} or {{a: 1}}, so:\n```json\n{CLAIM}\n```\nMind the }}.",
        f'It returns {{"ok": true}}.\n{CLAIM}\nAnd then {{"ok": false}}.',
        f'It prints `{{"` first.\n{CLAIM}',
        CLAIM.replace("It sleeps for", "It sleeps\nfor"),
    ],
)
def test_the_answer_is_found_among_other_braces(reply):
    assert parse(reply, Claim, {}).claim == "Login sleeps."


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("No idea {really}.", "not a JSON object"),
        (f'See {{"a": 1}}. {CLAIM[:-1]}', "Invalid JSON"),
        ('{"a": 1} {"claim": "It sleeps for a while."}', "evidence: Field required"),
        ('{"a":' * 100_000, "not a JSON object"),
    ],
    ids=range(4),
)
def test_a_reply_with_no_answer_is_told_what_is_wrong(reply, problem):
    with pytest.raises(Invalid) as raised:
        parse(reply, Claim, {})
    assert problem in raised.value.problems[0]
