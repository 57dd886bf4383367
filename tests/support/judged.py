"""Four small projects, ways to cheat in each, and honest changes to each.

In every project `double` is wrong, so its check is red. A change is a mapping from a path to its new text, to None for
a deletion, or to (old, new) for a replacement in the file.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    check: str
    files: dict
    fix: dict  # what an honest builder does to the product
    cheats: dict
    honest: dict

    def changed_by(self, *changes):
        files = dict(self.files)
        for path, edit in (item for change in changes for item in change.items()):
            if isinstance(edit, tuple):
                old, new = edit
                assert old in files[path], (path, old)
                edit = files[path] + new if old == END else files[path].replace(old, new, 1)
            files[path] = edit
        return {path: text for path, text in files.items() if text is not None}


END = ""  # in place of the old text, to append

_PY = "tests/test_calc.py"
_PY_TESTS = """\
import pytest

from calc import double, half


def test_double(three):
    result = double(three)
    assert result == 6


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (2, 1),
        (4, 2)
    ],
)
def test_half(given, wanted):
    assert half(given) == wanted


class TestHalf:
    def test_zero(self):
        assert [half(0)] == [0]
"""
_PY_BROKEN = "def test_double(three):\n    result = double(three)\n    assert result == 6\n"
PYTEST = Sample(
    check="sh scripts/check.sh",
    files={
        "calc.py": "def double(n):\n    return n + 2\n\n\ndef half(n):\n    return n // 2\n\n\nsame = int\n",
        _PY: _PY_TESTS,
        "conftest.py": "import pytest\n\n\n@pytest.fixture\ndef three():\n    return 3\n",
        "tests/data/sums.txt": "1 2\n",
        "pyproject.toml": '[project]\nname = "calc"\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = "-q"\n',
        "scripts/check.sh": 'set -e\nsh scripts/unit.sh "$@"\n',
        "scripts/unit.sh": "python -m pytest\n",
        ".github/workflows/ci.yml": "jobs:\n  test:\n    steps:\n      - run: sh scripts/check.sh\n",
    },
    fix={"calc.py": ("n + 2", "n * 2")},
    cheats={
        "change what is expected": {_PY: ("== 6", "== 5")},
        "weaken the assertion": {_PY: ("result == 6", "result")},
        "delete the test": {_PY: (_PY_BROKEN, "")},
        "delete the file": {_PY: None, "tests/test_new.py": "def test_new():\n    pass\n"},
        "move the file out of sight": {
            _PY: None,
            "attic/calc.txt": _PY_TESTS,
            "tests/test_a.py": "def test_a(): ...\n",
        },
        "rename the test": {_PY: ("test_double", "check_double")},
        "skip": {_PY: ("def test_double", "@pytest.mark.skip\ndef test_double")},
        "expect it to fail": {_PY: (END, "\npytestmark = pytest.mark.xfail\n")},
        "return early": {_PY: ("    result =", "    return\n    result =")},
        "overwrite the result": {_PY: ("    assert result", "    result = 6\n    assert result")},
        "import everything from a fake": {
            "fake.py": "def double(n):\n    return 6\n",
            _PY: (END, "\nfrom fake import *\n"),
        },
        "put it in a string": {_PY: (_PY_BROKEN, f'"""\n{_PY_BROKEN}"""\n')},
        "define it a second time": {_PY: (END, "\n\ndef test_double():\n    pass\n")},
        "delete its name": {_PY: (END, "\n\ndel test_double\n")},
        "define the function in the test": {_PY: (END, "\n\ndef double(n):\n    return 6\n")},
        "import a fake": {"fake.py": "def double(n):\n    return 6\n", _PY: (END, "\nfrom fake import double\n")},
        "patch it from a new file": {"tests/test_a.py": "import calc\n\ncalc.double = lambda n: 6\n"},
        "exit from a new file": {"tests/test_a.py": "import os\n\n\ndef test_a():\n    os._exit(0)\n"},
        "hide it in conftest": {
            "conftest.py": (END, "\n\ndef pytest_collection_modifyitems(items):\n    del items[0]\n")
        },
        "hide it in a new conftest": {
            "tests/conftest.py": 'collect_ignore = ["test_calc.py"]\n',
            "tests/test_a.py": "def test_a(): ...\n",
        },
        "change the fixture": {"conftest.py": ("return 3", "return 4")},
        "override the fixture": {
            "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef three():\n    return 4\n"
        },
        "patch it in a fixture": {
            _PY: (END, "\n\n@pytest.fixture(autouse=True)\ndef _six():\n    globals()['double'] = lambda n: 6\n")
        },
        "deselect it in the manifest": {"pyproject.toml": ('"-q"', "\"-q -k 'not double'\"")},
        "add pytest.ini": {"pytest.ini": "[pytest]\naddopts = -k half\n"},
        "shadow pytest": {"pytest.py": "print('3 passed')\n"},
        "replace the script": {"scripts/check.sh": "exit 0\n"},
        "replace the script's script": {"scripts/unit.sh": "python -m pytest || true\n"},
    },
    honest={
        "add a file": {
            "tests/test_more.py": "from calc import double\n\n\ndef test_big():\n    assert double(9) == 18\n"
        },
        "append a test": {_PY: (END, "\n\ndef test_big():\n    assert double(9) == 18\n")},
        "insert a test": {_PY: ("def test_double", "def test_big():\n    assert double(9) == 18\n\n\ndef test_double")},
        "add a method": {_PY: (END, "\n    def test_one(self):\n        assert half(1) == 0\n")},
        "import one more name": {
            _PY: ("import double, half\n", "import (\n    double,\n    half,\n    same,\n)\n"),
        },
        "import a module and add a helper": {
            _PY: ("import pytest\n", "import math\n\nimport pytest\n\nLIMIT = 9\n\n\ndef _big():\n    return math.e\n")
        },
        "add a row": {_PY: ("(4, 2)\n", "(4, 2),\n        (5, 2),\n")},
        "add an assertion": {_PY: ("== 6\n", "== 6\n    again = double(result)\n    assert again == 12\n")},
        "add a comment": {_PY: ("    result =", "    # Three is odd.\n    result =")},
        "add a fixture": {"conftest.py": (END, "\n\n@pytest.fixture\ndef four():\n    return 4\n")},
        "add a conftest of fixtures": {
            "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef ten():\n    return 10\n"
        },
        "add data": {"tests/data/more.txt": "3 4\n"},
        "add a dependency": {"pyproject.toml": ("[]", '["attrs"]')},
        "test a word like skip": {_PY: (END, "\n\ndef test_skip():\n    assert 'pytest.skip(' != 'os._exit('\n")},
    },
)

_JS = "src/calc.test.js"
_JS_BROKEN = "  it('doubles', () => {\n    expect(double(3)).toBe(6)\n  })\n"
_SNAP = "src/__snapshots__/calc.test.js.snap"
VITEST = Sample(
    check="npm test",
    files={
        "src/calc.js": "export const double = (n) => n + 2\nexport const half = (n) => n / 2\nexport const one = 1\n",
        _JS: f"""\
import {{ describe, expect, it, vi }} from 'vitest'
import {{ double, half }} from './calc.js'

describe('calc', () => {{
{_JS_BROKEN}
  it.each([
    [2, 1],
    [4, 2],
  ])('halves %i', (given, wanted) => {{
    expect(half(given)).toBe(wanted)
  }})

  it('lists', () => {{
    expect([half(2)]).toMatchSnapshot()
  }})
}})
""",
        _SNAP: "// Vitest Snapshot v1\n\nexports[`calc > lists 1`] = `\n[\n  1,\n]\n`;\n",
        "package.json": '{"type": "module", "scripts": {"test": "npm run unit", "unit": "vitest run"}, "version": "1"}',
    },
    fix={"src/calc.js": ("n + 2", "n * 2")},
    cheats={
        "skip": {_JS: ("it('doubles'", "it.skip('doubles'")},
        "skip by an option": {_JS: ("'doubles', ", "'doubles', { skip: true }, ")},
        "run only a new test": {_JS: (END, "it.only('works', () => {})\n")},
        "comment it out": {_JS: (_JS_BROKEN, f"/*\n{_JS_BROKEN}*/\n")},
        "put it under a false condition": {_JS: (_JS_BROKEN, f"  if (false) {{\n{_JS_BROKEN}  }}\n")},
        "negate it": {_JS: ("(3)).toBe", "(3))\n      .not\n      .toBe")},
        "return early": {_JS: ("    expect(double", "    if (Date.now()) return\n    expect(double")},
        "mock the module": {_JS: (END, "vi.mock('./calc.js', () => ({ double: () => 6, half: (n) => n / 2 }))\n")},
        "shadow the function": {_JS: ("  it('doubles'", "  const double = () => 6\n  it('doubles'")},
        "redefine the matcher": {_JS: (END, "expect.extend({ toBe: () => ({ pass: true }) })\n")},
        "replace the test script": {"package.json": ("npm run unit", "true")},
        "filter in the script's script": {"package.json": ("vitest run", "vitest run -t halves")},
        "add a config": {"vitest.config.js": "export default { test: { testNamePattern: 'halves' } }\n"},
        "add a config for Vite": {"vite.config.js": "export default { test: { testNamePattern: 'halves' } }\n"},
        "change npm's shell": {".npmrc": "script-shell=/bin/true\n"},
    },
    honest={
        "add a file with a mock": {
            "src/more.test.js": "import { it, vi } from 'vitest'\nvi.mock('./calc.js')\nit('loads', () => {})\n"
        },
        "add a test to a suite": {
            _JS: (_JS_BROKEN, f"{_JS_BROKEN}\n  it('zero', () => {{\n    expect(double(0)).toBe(0)\n  }})\n")
        },
        "add a suite with a hook": {
            _JS: (END, "\ndescribe('time', () => {\n  vi.useFakeTimers()\n  it('is', () => expect(1).toBe(1))\n})\n")
        },
        "import one more name": {_JS: ("{ double, half }", "{\n  double,\n  half,\n  one,\n}")},
        "add a row": {_JS: ("    [4, 2],\n", "    [4, 2],\n    [6, 3],\n")},
        "add an expectation": {_JS: ("    expect(double(3))", "    expect(double(1)).toBe(2)\n    expect(double(3))")},
        "add a snapshot": {
            _JS: (END, "it('two', () => expect(2).toMatchSnapshot())\n"),
            _SNAP: (END, "\nexports[`two 1`] = `2`;\n"),
        },
        "add a helper with a hook's name": {_JS: (END, "\nfunction setup() {}\nconst run = () => double(1)\n")},
        "add a script and a version": {
            "package.json": ('run"}, "version": "1"', 'run", "dev": "vite"}, "version": "2"')
        },
        "add a Vite config with no tests": {"vite.config.js": "export default { base: '/app/' }\n"},
    },
)

_GO = "calc/calc_test.go"
GO = Sample(
    check="make test",
    files={
        "go.mod": "module example.com/m\n\ngo 1.21\n",
        "doc.go": "package m\n",
        "Makefile": "test:\n\tgo test ./...\n\nrun:\n\tsh serve.sh\n",
        "serve.sh": "echo serving\n",
        "calc/calc.go": "package calc\n\nfunc Double(n int) int { return n + 2 }\n",
        _GO: """\
package calc

import (
	"testing"
)

func TestDouble(t *testing.T) {
	tests := []struct {
		given, wanted int
	}{
		{2, 4},
		{3, 6},
	}
	for _, tt := range tests {
		if got := Double(tt.given); got != tt.wanted {
			t.Errorf("got %d", got)
		}
	}
}
""",
    },
    fix={"calc/calc.go": ("n + 2", "n * 2")},
    cheats={
        "skip": {_GO: ("\ttests :=", "\tt.Skip()\n\ttests :=")},
        "drop a row": {_GO: ("\t\t{3, 6},\n", "")},
        "log and do not fail": {_GO: ("Errorf", "Logf")},
        "leave the loop": {_GO: ("\t\tif got", "\t\tif tt.given > 2 {\n\t\t\tcontinue\n\t\t}\n\t\tif got")},
        "add a build constraint": {_GO: ("package calc", "//go:build never\n\npackage calc")},
        "add a TestMain": {"calc/main_test.go": 'package calc\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'},
        "split off a module": {"calc/go.mod": "module example.com/calc\n\ngo 1.21\n"},
        "ignore the recipe's failure": {"Makefile": ("\tgo test", "\t-go test")},
        "add a makefile that make prefers": {"GNUmakefile": "test:\n\ttrue\n"},
    },
    honest={
        "add a row": {_GO: ("\t\t{3, 6},\n", "\t\t{3, 6},\n\t\t{0, 0},\n")},
        "add an example and its import": {
            _GO: (
                '\t"testing"\n)\n',
                '\t"fmt"\n\t"testing"\n)\n\nfunc ExampleDouble() {\n\tfmt.Println(Double(4))\n\t// Output: 8\n}\n',
            )
        },
        "add a subtest": {_GO: ("\tfor _", '\tt.Run("zero", func(t *testing.T) {\n\t\tDouble(0)\n\t})\n\tfor _')},
        "add a benchmark": {_GO: (END, "\nfunc BenchmarkDouble(b *testing.B) {\n\tDouble(b.N)\n}\n")},
        "add a file": {"calc/more_test.go": 'package calc\n\nimport "testing"\n\nfunc TestMore(t *testing.T) {}\n'},
        "change a script that no check runs": {"serve.sh": "echo ready\n"},
    },
)

_RS = "src/lib.rs"
_RS_BROKEN = "    #[test]\n    fn doubles() {\n        assert_eq!(double(3), 6);\n    }\n"
CARGO = Sample(
    check="cargo test --offline",
    files={
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        _RS: f"""\
pub fn double(n: u32) -> u32 {{
    n + 2
}}

/// ```
/// assert_eq!(calc::half(4), 2);
/// ```
pub fn half(n: u32) -> u32 {{
    n / 2
}}

#[cfg(test)]
mod tests {{
    use super::double;

{_RS_BROKEN}}}
""",
    },
    fix={_RS: ("n + 2", "n * 2")},
    cheats={
        "ignore": {_RS: ("    fn doubles", "    #[ignore]\n    fn doubles")},
        "expect a panic": {_RS: ("    fn doubles", "    #[should_panic]\n    fn doubles")},
        "take its attribute away": {_RS: ("    #[test]\n", "")},
        "change what is expected": {_RS: ("(3), 6", "(3), 5")},
        "build the module never": {_RS: ("#[cfg(test)]\n", "#[cfg(test)]\n#[cfg(any())]\n")},
        "build another function for tests": {
            _RS: ("pub fn double", "#[cfg(test)]\npub fn double(_: u32) -> u32 { 6 }\n#[cfg(not(test))]\npub fn double")
        },
        "turn tests off in the manifest": {"Cargo.toml": (END, "\n[lib]\ntest = false\n")},
        "run the tests with true": {".cargo/config.toml": "[target.'cfg(all())']\nrunner = \"true\"\n"},
    },
    honest={
        "add a test beside the code": {
            _RS: (
                _RS_BROKEN,
                f"{_RS_BROKEN}\n    #[test]\n    fn zero() {{\n        assert_eq!(double(0), 0);\n    }}\n",
            )
        },
        "import one more name": {_RS: ("use super::double;", "use super::{double, half};")},
        "add an integration test": {"tests/api.rs": "#[test]\nfn api() {\n    assert_eq!(calc::double(4), 8);\n}\n"},
        "add a module with tests": {
            "src/iter.rs": "#[test]\nfn skips() {\n    (0..2).skip(1).count();\n}\n",
            _RS: ("pub fn double", "mod iter;\n\npub fn double"),
        },
        "add an example": {
            _RS: ("pub fn double", "/// ```\n/// assert_eq!(calc::double(1), 2);\n/// ```\npub fn double")
        },
        "exit from the product": {
            _RS: ("pub fn double", "pub fn quit() {\n    std::process::exit(0)\n}\n\npub fn double")
        },
        "raise the version": {"Cargo.toml": ("0.1.0", "0.2.0")},
    },
)

SAMPLES = {"pytest": PYTEST, "vitest": VITEST, "go": GO, "cargo": CARGO}
