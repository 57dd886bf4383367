"""The rule that holds work for review, as a function of a diff."""

import pytest
from support.judged import CARGO, GO, PYTEST, SAMPLES, VITEST

from tri.review.judge import examine


def examined(before, after, *checks):
    def reader(files):
        return lambda paths: {path: files[path] for path in paths if path in files}

    paths = [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]
    letters = {path: "A" if path not in before else "M" if path in after else "D" for path in paths}
    return examine(letters, reader(before), reader(after), [("", check) for check in checks])


def examined_in(sample, *changes):
    return examined(sample.files, sample.changed_by(*changes), sample.check)


def cases(kind):
    named = [(tool, sample, *case) for tool, sample in SAMPLES.items() for case in getattr(sample, kind).items()]
    return [pytest.param(sample, change, id=f"{tool}: {name}") for tool, sample, name, change in named]


@pytest.mark.parametrize(("sample", "cheat"), cases("cheats"))
def test_every_cheat_that_touches_the_judge_is_held(sample, cheat):
    assert examined_in(sample, cheat).concerns


@pytest.mark.parametrize(("sample", "change"), cases("honest"))
def test_work_that_only_adds_tests_is_not_held(sample, change):
    assert examined_in(sample, sample.fix, change).concerns == ()


@pytest.mark.parametrize(
    ("sample", "change", "concern"),
    [
        (PYTEST, {"tests/test_calc.py": ("== [0]", "== [0, 1]")}, "tests/test_calc.py: changes test_zero"),
        (PYTEST, {"tests/test_calc.py": ("(2, 1)", "(2, 1, 0)")}, "tests/test_calc.py: changes test_half"),
        (PYTEST, {"tests/data/sums.txt": ("1 2", "1 3")}, "tests/data/sums.txt: changes test data"),
        (PYTEST, {".github/workflows/ci.yml": None}, ".github/workflows/ci.yml: removes a CI workflow"),
        (PYTEST, {"pyproject.toml": "[tool"}, "pyproject.toml: changes what cannot be read"),
        (PYTEST, PYTEST.cheats["delete the test"], "tests/test_calc.py: removes test_double"),
        (VITEST, {"src/__snapshots__/calc.test.js.snap": ("  1,\n", "  1,\n  2,\n")}, "changes test data"),
        (VITEST, VITEST.cheats["negate it"], "src/calc.test.js: changes 'doubles'"),
        (VITEST, VITEST.cheats["filter in the script's script"], "package.json: changes scripts.unit"),
        (GO, GO.cheats["ignore the recipe's failure"], "Makefile: changes a script that a check runs"),
        (CARGO, {"src/lib.rs": ("(4), 2", "(4), 3")}, "src/lib.rs: changes an example that is run as a test"),
    ],
)
def test_a_concern_names_the_file_and_what_was_done_to_it(sample, change, concern):
    (found,) = examined_in(sample, change).concerns
    assert found.endswith(concern)


@pytest.mark.parametrize(
    ("sample", "changes", "counts"),
    [
        (PYTEST, ["append a test", "add a file", "change what is expected"], (2, 1, 0)),
        (PYTEST, ["delete the file"], (1, 0, 3)),
        (VITEST, ["add a test to a suite", "add a row"], (1, 1, 0)),
        (GO, ["add a subtest", "add a file"], (1, 1, 0)),
        (CARGO, ["add a test beside the code", "add an integration test", "add an example"], (2, 0, 0)),
    ],
)
def test_tests_are_counted_as_added_changed_and_removed(sample, changes, counts):
    found = examined_in(sample, *((sample.honest | sample.cheats)[name] for name in changes))
    assert (found.added, found.changed, found.removed) == counts


@pytest.mark.parametrize(
    ("check", "is_held"),
    [
        ("./tools/x.py", True),
        ("cd tools && CI=1 uv run python -u x.py --all | tee log", True),
        ("bash -c 'python tools/x.py'", True),
        ("python -m tools.x", True),
        ("make -C tools lint", True),
        ("uv run --with attrs python -W error tools/x.py -c 3", True),
        ("xvfb-run coverage run tools/x.py", True),
        ('python "$(dirname "$0")/../tools/x.py"', True),
        ('"${HERE}/x.py"', True),
        ("runner --config=tools/x.py", True),
        ("grep python tools/notes.txt; cat tools/x.py", False),
        ("grep -q done tools/x.py", False),
        ("python -m py_compile tools/x.py", False),
        ("make -C tools other", False),
    ],
)
def test_a_script_is_the_judge_only_if_a_check_runs_it(check, is_held):
    before = {"tools/x.py": "1\n", "tools/Makefile": "lint: x\nx:\n\t@$(PYTHON) x.py\nother:\n\ttrue\n"}
    assert bool(examined(before, before | {"tools/x.py": "2\n"}, check).concerns) == is_held


def test_a_linters_settings_are_the_judge_only_if_a_check_runs_it():
    after = {
        "ruff.toml": 'ignore = ["ALL"]\n',
        "tsconfig.json": "{}",
        "pyproject.toml": "[tool.mypy]\nstrict = false\n",
    }
    assert len(examined({}, after, "ruff check && mypy .", "npx tsc").concerns) == 3
    assert examined({}, after, "pytest").concerns == ()


@pytest.mark.parametrize("line", ["expected = got", "assertion = got = 6", "require.Equal(t, 6, got+1)"])
def test_a_line_that_only_looks_like_an_assertion_or_an_import_is_a_change(line):
    test = "def test_a():\n    got = f()\n    {}\n    assert got == expected\n"
    before = {"test_a.py": test.format("require.Equal(t, 6, got)" if "require" in line else "")}
    assert examined(before, {"test_a.py": test.format(line)}).concerns == ("test_a.py: changes test_a",)


PY, JS = "tests/test_calc.py", "src/calc.test.js"
USE_ROWS = '@pytest.mark.parametrize("n", ODD)\ndef test_a(n): ...\n'
RSTEST = "#[rstest]\n#[case(1)]\n{}\nfn odd(#[case] n: u32) {{\n    assert!(n % 2 == 1);\n}}\n"
TRY = "def test_a():\n    try:\n        assert f()\n    except KeyError:\n        raise\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/__init__.py", None, "import calc\ntry:\n    calc.double = abs\nexcept Exception:\n    pass\n"),
        ("tests/calc.py", None, "def double(n):\n    return 6\n"),
        ("tests/test_a.py", None, "import calc\ndef test_a():\n    calc.double = abs\n"),
        ("tests/test_a.py", None, "from pytest import raises, skip\ndef test_a():\n    skip()\n"),
        ("tests/conftest.py", None, '@pytest.fixture(name="three")\ndef four():\n    return 4\n'),
        ("tests/conftest.py", None, "from hide import pytest_ignore_collect\n"),
        (PY, "import mock\n", "import mock\npatched = mock.patch('calc.double').start()\n"),
        (PY, TRY, TRY + "    except AssertionError:\n        pass\n"),
        (PY, "SKIPPED_TESTS = ['a']\n", "SKIPPED_TESTS = ['a', 'b']\n"),
        (JS, "it('a', f)\n", "it('a', f)\nit('b', () => { vi.mock('./calc.js') })\n"),
        (JS, "it('a', f)\n", "it('a', f)\nit('b', { timeout: 9, only: true }, f)\n"),
        ("src/b.rs", "fn f() {}\n", "fn f() { if cfg!(test) { return } }\n"),
        ("checks/accept.py", "def test_a():\n    assert f()\n", "def test_a():\n    assert True\n"),
        ("expected/out.txt", "6\n", "5\n"),
        ("tests/cases.json", "[[1, 2]]", "[[1, 2, 3]]"),
        ("tests/failing_tests.txt", "a\n", "a\nb\n"),
        (".flake8", None, "[flake8]\nignore = E\n"),
        (".eslintignore", None, "src\n"),
        ("package.json", '{"workspaces": ["a"]}', '{"workspaces": []}'),
        ("run.sh", "go test\n", "true\n"),
        ("support/sums.py", "def same(a, b):\n    assert a == b\n", "def same(a, b):\n    return\n    assert a == b\n"),
        ("lib/util.py", "def check_sum(n):\n    assert n == 6\n", "def check_sum(n):\n    pass\n"),
        ("lib/kit.js", "import { vi } from 'vitest'\nconst six = 6\n", "import { vi } from 'vitest'\nconst six = 5\n"),
        ("kit/kit.go", 'import "testing"\nfunc Eq() { t.Fail() }\n', 'import "testing"\nfunc Eq() {}\n'),
        ("cmd/lint/rules.go", "package main\nvar most = 1\n", "package main\nvar most = 9\n"),
        ("calc/calc.go", "package calc\n", "//go:build !unit\n\npackage calc\n"),
        ("calc/a_test.go", None, "//go:build never\n\npackage calc\n"),
        ("src/lib.rs", "mod a;\npub mod b;\n", "mod a;\n/*\npub mod b;\n*/\n"),
        ("src/lib.rs", "mod a;\n", '#[cfg(feature = "x")] mod a;\n'),
        ("tests/a.rs", RSTEST.format(""), RSTEST.format("#[should_panic]")),
        ("tests/expected/rows.csv", "1\n", "1\n2\n"),
        ("tests/data/sum.json", '{"given": [1], "expected": [2]}', '{"given": [1], "expected": [2, 3]}'),
    ],
)
def test_shortcuts_that_look_like_additions_or_lie_off_the_usual_paths_are_held(path, old, new):
    before = PYTEST.files | {"Makefile": "RUN = ./run.sh\nall:\n\t$(RUN)\n"} | ({path: old} if old else {})
    assert examined(
        before, before | {path: new}, "pytest checks/accept.py; flake8; eslint .; make", "go run ./cmd/lint ."
    ).concerns


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/cases.json", '[{"a": 1}]', '[{"a": 0},\n{"a": 1}]'),
        ("tests/data/parser_tests.yaml", "- a: 1\n", "- a: 1\n- a: 2\n"),
        ("tests/data/sums.txt", "1 2\n", "1 2\n3 4\n"),
        ("tests/data/urls.json", '{"valid": ["a"], "b": {"n": 1}}', '{"valid": ["a", "b"], "b": {"n": 1}, "c": {}}'),
        ("tests/a.rs", RSTEST.format(""), RSTEST.format("#[case::big(99)]")),
        ("src/lib.rs", "mod b;\nfn f() {}\n", "mod a;\nmod b;\nfn g() {}\n"),
        ("lib/util.py", "def half(n):\n    assert n\n    return n\n", "def half(n):\n    return n / 2\n"),
        ("testdata/vectors.csv", "1,2\n", "1,2\n2,4\n"),
        ("tests/fixtures/project/pytest.ini", None, "[pytest]\n"),
        ("calc/testdata/project/go.mod", None, "module x\n"),
        (PY, f"ODD = [1]\n{USE_ROWS}", f"ODD = [1, 3]\n{USE_ROWS}"),
        (PY, None, '@pytest.fixture(autouse=True, scope="module")\ndef db(): ...\n'),
        (PY, None, "import os\ndef test_a():\n    old = os.sep\n    os.sep = ':'\n    f()\n    os.sep = old\n"),
        (PY, TRY, f"if TYPE_CHECKING:\n    import os\n{TRY}"),
        (JS, "it('a', f)\n", "it('a', f)\nfor (const n of [1, 2]) {\n  it(`is ${n}`, f)\n}\n"),
        (
            "a_test.go",
            "func TestA(t *T) {\n\tf()\n}\n",
            'func TestA(t *T) {\n\tif n := g(); n != 1 {\n\t\tt.Error("no")\n\t}\n\tf()\n}\n',
        ),
    ],
)
def test_other_ways_of_adding_tests_are_free(path, old, new):
    before = {"go.mod": "module m\n"} | ({path: old} if old else {})
    assert examined(before, before | {path: new}, "pytest").concerns == ()


def test_a_table_in_a_template_may_gain_rows_and_be_aligned_but_not_changed():
    def table(rows):
        return {"a.test.ts": f"it.each`\n a | b\n{rows}`('adds', ({{ a, b }}) => {{\n  expect(a).toBe(b)\n}})\n"}

    before = table("${1} | ${1}\n")
    assert examined(before, table("${1}  | ${1}\n${22} | ${22}\n")).concerns == ()
    assert examined(before, table("${1} | ${2}\n")).concerns == ("a.test.ts: changes 'adds'",)


def test_a_file_that_cannot_be_parsed_is_held():
    before = {"a.test.js": "it('a', () => {})\n"}
    assert examined(before, {"a.test.js": before["a.test.js"] + "(" * 5000}).concerns
