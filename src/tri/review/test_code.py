"""Comparing two versions of some tests, to tell whether the newer only adds to the older.

An added line can defeat a test as well as an edit can: an early `return`, a second test of the same name, a mock.
So every old statement must still be there, and each new one must be of a kind that cannot reach the old tests.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from tri.review.statements import DECORATORS, INDENT, Block, Statement
from tri.text import one_line

# All of these match a statement's code, in which strings are empty and only two words have a space between them.
_MODIFIERS = r"(?:(?:pub(?:\(\w+\))? ?|export |async |public |private |protected |static |final |void ))*"
_DEFINER = r"(?:def|class|func|fn|function|const|let|var|type|struct|enum|trait|interface|mod|impl|macro_rules)\b"
_DEFINES = rf"{_MODIFIERS}(?:{_DEFINER}|\w+(?::[^=]+)?=(?!=))"
_IMPORT = (
    r'import\b(?!\.)|from\b.*\bimport\b|(?:pub )?(?:use|using|package|extern crate) |require""'
    r'|const[^=]+=require\(""\)$'
)
_TEST = (
    _MODIFIERS + r"(?:def test|func(?:\([^)]*\))? ?(?:Test(?!Main\b)|Fuzz|Example|Benchmark)|function test)"
    r'|(?:await )?(?:it|test|Deno\.test|\w+\.Run)(?:\.(?!describe|before|after|use)\w+)*[(\["]|\w*test\w*!\('
)
_TEST_MARK = r"#\[(?:\w+::)*(?:(?:rs)?test|test_case)\b|@(?:Parameterized)?Test\b"
_SUITE = _MODIFIERS + r"(?:class|mod) |(?:test\.|RSpec\.)?(?:describe|suite|context)\b|if\(import\.meta\.vitest\)"
# Nothing inside one of these may change, not even by an addition.
_ASSERTION = (
    r"assert\b(?!\.)|(?:await )?(?:(?:self\.)?assert\w*!?|(?:assert|require)\.\w+|expect(?:TypeOf|\.soft)?)[(<]"
    r"|with (?:(?:pytest\.)?raises|self\.assert)"
)
_LISTS_EXCEPTIONS = r"(?!class )[\w ]*(?i:skip|xfail|failing|ignore|exclude|known|broken|flaky)\w*[:=]"
# Go's assertion, which may come in two statements: `if got := f(); got != 1 { t.Error() }`.
_GO_ASSERTION = r"if [\w,]+:=[^{:]*$|[^{]*\{t\.(?:Error|Fatal)f?\([^;{]*\)\}$"
# The start of a statement that holds rows of test cases.
_TABLE = (
    r"@[\w.]*parametrize|\w+\.(?:each|for)[(\[]|for\b|[^{(]*\]struct\{"
    r"|(?:const |let |var )?\w*(?i:cases|tests|table|examples)\w*(?::[^=]*)?="
)
_USED_AS_TABLE = r'(?:parametrize\("",|\.each\(|:=range )(\w+)[,){]'
_ROW_DECORATOR = r"#\[(?:test_)?case\b|@example\("
_ROW_DEPTH = 2  # rows are at most this many brackets inside their table's statement, as in `each([row])`
# A docstring, Ruby's `end`, and what only a script or a type checker runs.
_HARMLESS = r'""$|end$|if __name__==|if (?:\w+\.)?TYPE_CHECKING:'
_LOOP = r"for\(|[^{]*\.forEach\(|\[.*\]\.forEach\("
# These act on the tests beside them: what a runner calls of its own accord, and what replaces names.
_REACHES_NEIGHBOURS = (
    r"(?:async )?def (?:set[uU]p|tear[dD]own)(?:Class|Module|_module|_function|_class|_method)?\("
    r"|def (?:load_tests|__\w+__)\(|def run\(self|(?:pytestmark|collect_ignore\w*|__\w+__)[:=]"
    r"|func\([^)]*\)(?:Setup|TearDown)"
    r"|from.*import\*$|[\w ]+=(?:setattr|globals|(?:vi|jest)\.(?:mock|spyOn|stub\w+))\("
)
# At the top of a Python or Go file, these act on every test that shares its process.
_REACHES_OUT = (
    r"func (?:TestMain|init)\(|\w+(?:\.\w+)+=(?!=)|sys\.modules|setattr\(|(?:sys\.)?exit\(|raise SystemExit"
    r"|(?:\w+=)?[\w.]*patch[\w.]*\(.*\.start\(\)|@[\w.]*fixture\((?=[^)]*autouse)(?=[^)]*scope=.(?:session|package))"
)
# Ways to keep tests from running or from failing: in Python, JavaScript, Go, Rust and Java, and by an exit.
_SKIP = (
    r"mark\.(?:skip|xfail)|raise SkipTest|__test__=|@skip"
    r"|(?:pytest\.|unittest\.|self\.|@|from (?:pytest|unittest) import[\w (,]*\b)"
    r"(?:skip(?:If|Unless|Test)?|xfail|importorskip|expectedFailure|SkipTest)\b"
    r"|\b(?:it|test|describe|suite|context|ctx|this|t)(?:\.\w+)*\.(?:skip|skipIf|runIf|only|todo|fails|failing|fixme)\b"
    r"|(?<![\w.])(?:xit|xtest|xdescribe|fdescribe)\b"
    r"|\b(?:it|test|describe|suite)\(\"\",\{(?:[^{}]*[,;])?(?:skip|only|todo|fails):"
    r"|\b(?:t|b|tb)\.Skip|#\[(?:cfg_attr\([^\]]*,)?ignore|@Disabled|@Ignore"
    r"|(?:os\._exit|os\.Exit|process\.exit|process::exit|pytest\.exit)\("
)
_MOST_ALTERATIONS = 100  # of one file


class _Place(NamedTuple):
    role: Literal["suite", "test", "other"]  # a suite is a file, class, module or `describe`
    name: str  # of the test, suite or definition that it is in
    row_depth: int  # how many brackets further in a table's rows may be
    tables: set[str]  # the names whose rows some test of the file goes through


def tests_in(statements: Iterable[Statement], suite: str = "") -> dict[str, str]:
    """Each test's text, by its full name."""
    found: dict[str, str] = {}
    for statement in statements:
        if _is_test(statement):
            name = f"{suite}{_name(statement)}"
            found[f"{name} {len(found)}" if name in found else name] = statement.text
        else:
            found |= tests_in(statement.inner, f"{suite}{_name(statement)} " if _is(statement, _SUITE) else suite)
    return found


def is_inline_test(statement: Statement) -> bool:
    """In a file of the product: Rust's `#[cfg(test)]`, and Vitest's in-source tests."""
    is_marked = re.search(rf"cfg\((?:all\()?test\b|{_TEST_MARK}", statement.decorators)
    return bool(is_marked) or statement.body.startswith("if(import.meta.vitest)")


def judging_parts(statements: Iterable[Statement], helper_name: str) -> Iterator[Statement]:
    """Of a file of the product: its tests, its `mod` lines, and its functions that assert, if they are so named."""
    for statement in statements:
        if is_inline_test(statement) or _is(statement, rf"{_MODIFIERS}mod \w+$"):
            yield statement
        elif _is(statement, _SUITE):
            yield from judging_parts(statement.inner, helper_name)
        elif re.match(helper_name, _name(statement)) and any(_is(it, _ASSERTION) for it in statement.walk()):
            yield statement


def hazards(path: str, statements: list[Statement], *, is_new: bool) -> Counter[str]:
    """What keeps tests from running, or acts on other tests, wherever it stands in a file."""
    code = ";".join(statement.code for statement in statements)
    acts = []
    if not is_new:  # Vitest moves a mock to the top of its file, from inside any test
        acts += re.findall(r"\bvi\.mock\b", code)
    if path.endswith((".py", ".go")):
        acts += _acts_on_loading(statements)
    if path.endswith(".py"):
        acts += _lasting_patches(statements)
    skips = ["adds a skip"] * len(re.findall(_SKIP, code))
    return Counter(skips + [f"adds `{one_line(act, 50)}`, which acts on other tests" for act in acts])


def _acts_on_loading(statements: list[Statement]) -> Iterator[str]:
    for statement in statements:
        if re.match(_REACHES_OUT, statement.text) or _is(statement, _REACHES_OUT):
            yield statement.text
        elif _is(statement, r"(?:try|except|else|finally|for|if(?! __name__))\b"):
            yield from _acts_on_loading(statement.inner)


def _lasting_patches(statements: list[Statement]) -> Iterator[str]:
    """Where a Python test replaces something that its file imports, and never puts it back."""
    imported = {name for statement in statements if _is(statement, _IMPORT) for name in _bound_names(statement)}
    for outer in statements:
        assigned = (re.match(r"(\w+)(?:\.\w+)+(?==(?!=))|global (\w+)", it.code) for it in outer.walk())
        targets = [found[0] for found in assigned if found and (found[1] or found[2]) in imported]
        yield from (target for target in targets if targets.count(target) == 1 and tests_in([outer]))


def alterations(old: list[Statement], new: list[Statement], inherited: Sequence[Statement] = ()) -> Iterator[str]:
    """Each way in which `new` does more than add tests. `inherited` holds definitions that it must not replace."""
    tables = {name for statement in old for name in re.findall(_USED_AS_TABLE, statement.code)}
    taken = {name for statement in inherited for name in _bound_names(statement)}
    found = _compare(Block(INDENT, old), Block(INDENT, new), _Place("suite", "", 0, tables), taken)
    return islice(found, _MOST_ALTERATIONS)


def _compare(old: Block, new: Block, place: _Place, taken: set[str]) -> Iterator[str]:
    def name_in_suite(statement: Statement) -> str:
        return _name(statement) if place.role == "suite" else ""

    kept = set()
    for before, position in _paired(old.statements, new.statements):
        name = name_in_suite(before)
        label = name or place.name or f"`{one_line(before.text, 50)}`"
        if position is None:
            yield f"{'removes' if name and name not in map(_name, new.statements) else 'changes'} {label}"
            continue
        kept.add(position)
        if before.text != new.statements[position].text and not _is(before, _IMPORT):
            yield from _compare_inside(before, new.statements[position], old.opener, place._replace(name=label))

    added = [(position, statement) for position, statement in enumerate(new.statements) if position not in kept]
    taken = taken | _names_in(old.statements) if added and place.role == "suite" else taken
    last_kept = max(kept, default=-1)
    for position, statement in added:
        if new.opener == DECORATORS:
            is_free = _is(statement, _ROW_DECORATOR)
        elif new.opener != INDENT and (statement.is_item or new.statements[0].is_item):
            is_free = place.row_depth > 0 and _is_row(statement, old)
        elif place.role == "suite":
            is_free = _leaves_neighbours_alone(statement, taken)
        else:
            is_free = _only_checks_more(statement, is_at_end_of_test=place.role == "test" and position > last_kept)
        if is_free:
            continue
        if name := name_in_suite(statement):
            yield f"{'changes' if name in map(_name, old.statements) else 'adds'} {name}"
        else:
            yield f"changes {place.name}" if place.name else f"adds `{one_line(statement.text, 50)}`"


def _paired(old: list[Statement], new: list[Statement]) -> Iterator[tuple[Statement, int | None]]:
    """Each old statement, and where it, or what it has grown into, is in `new`. The order must be kept."""
    texts, shapes = [it.text for it in new], [it.shape for it in new]
    imports = [(position, it) for position, it in enumerate(new) if _is(it, _IMPORT)]
    start = 0
    for statement in old:
        if _is(statement, _IMPORT):  # formatters sort and merge these
            yield statement, next((position for position, it in imports if _imports_all(it, statement)), None)
            continue
        position = _index(texts, statement.text, start)
        position = _index(shapes, statement.shape, start) if position is None else position
        start = start if position is None else position + 1
        yield statement, position


def _index(items: Sequence[object], item: object, start: int) -> int | None:
    try:
        return items.index(item, start)
    except ValueError:
        return None


def _imports_all(new: Statement, old: Statement) -> bool:
    """Whether it names the same module and at least the same names, and renames no more of them."""
    before, after = (set(re.findall(r"""^from.*? ?import|["'].*?["']|\w+""", it.text)) for it in (old, new))
    return before <= after and new.code.count(" as ") <= old.code.count(" as ")


def _compare_inside(old: Statement, new: Statement, opener: str, place: _Place) -> Iterator[str]:
    """The two differ only inside their blocks."""
    if _is(old, _ASSERTION, _LISTS_EXCEPTIONS):
        yield f"changes {place.name}"
        return
    if _is_test(old):
        place = place._replace(role="test")
    elif _is(old, _SUITE):
        place = place._replace(role="suite")
    elif opener != "(":  # a function that is passed to `it` is the test's body
        place = place._replace(role="other")
    is_table = _is(old, _TABLE) or _name(old) in place.tables
    row_depth = _ROW_DEPTH if is_table else place.row_depth - 1 if opener == "(" else 0
    for before, after in zip(old.blocks, new.blocks, strict=True):
        yield from _compare(before, after, place._replace(row_depth=row_depth), set())


def _is_row(item: Statement, old: Block) -> bool:
    """Whether a new item in a table's brackets is a row, and not an argument."""
    if old.opener == "(":
        return item.code.startswith(("(", "pytest.param"))
    return old.opener == "[" or any(other.is_item for other in old.statements)


def _only_checks_more(statement: Statement, *, is_at_end_of_test: bool) -> bool:
    if _is_test(statement) or _is(statement, _ASSERTION, _GO_ASSERTION, '""$'):
        return True
    return is_at_end_of_test and not _is(statement, r"(?:except|finally)\b")  # those reach the `try` above


def _leaves_neighbours_alone(statement: Statement, taken: set[str]) -> bool:
    if _is(statement, r"import [\w.]+$"):  # a module under its own name takes the place of no function
        return True
    if any(name in taken or name.startswith("pytest_") for name in _bound_names(statement)):
        return False
    if _is(statement, _REACHES_NEIGHBOURS) or "autouse" in statement.decorators:
        return False
    if _is(statement, _LOOP) and tests_in([statement]):
        return True
    return _is_test(statement) or _is(statement, _IMPORT, _DEFINES, _SUITE, _ASSERTION, _HARMLESS)


def _names_in(statements: list[Statement]) -> set[str]:
    """Those that they define or rely on. A new definition of one would take its place."""
    names = set()
    for statement in statements:
        names.update(_bound_names(statement))
        if not _is(statement, _IMPORT):
            used = re.findall(r"(?:(?<![\w.])|(?<=self\.))([^\W\d]\w*)", statement.code)
            names |= set(used) - set(re.findall(r"(?<![\w.])(\w+):?=(?!=)", statement.code))
    return names


def _is(statement: Statement, *kinds: str) -> bool:
    return any(re.match(kind, statement.body) for kind in kinds)


def _is_test(statement: Statement) -> bool:
    return _is(statement, _TEST) or bool(re.search(_TEST_MARK, statement.decorators))


def _bound_names(statement: Statement) -> list[str]:
    """The names that it defines or imports."""
    if _is(statement, _IMPORT):
        return re.findall(r"(\w+)(?=[,;})]| ?from\b|=require|$)", statement.body)
    if fixture := re.match(r"@[\w.]*fixture\([^)]*\bname=.(\w+)", statement.text):
        return [fixture[1]]
    defined = re.match(rf"(?!func\(|impl){_MODIFIERS}(?:{_DEFINER}[ !]?)?+(?!_\b)(\w+)", statement.body)
    return [defined[1]] if defined and _is(statement, _DEFINES) else []


def _name(statement: Statement) -> str:
    """Of a test, a suite or a definition. Other statements have none."""
    if _is(statement, _IMPORT):
        return ""
    if names := _bound_names(statement):
        return names[0]
    if _is_test(statement) or _is(statement, _SUITE):
        return statement.title or re.split("[,{:]", statement.text)[0]
    return ""
