"""Comparing two versions of some tests, to tell whether the newer only adds to the older.

An added line can defeat a test as well as an edit can: an early `return`, a second test of the same name, a mock.
So every old statement must still be there, and each new one must be of a kind that cannot reach the old tests.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from itertools import chain

from tri.frozen import Frozen
from tri.review.statements import INDENT, Block, Statement
from tri.text import one_line

# All of these match a statement's code, in which strings are empty and only two words have a space between them.
_MODIFIERS = r"(?:(?:pub(?:\(\w+\))? ?|export |async |public |private |protected |static |final |void ))*"
_DEFINER = r"(?:def|class|func|fn|function|const|let|var|type|struct|enum|trait|interface|mod|impl|macro_rules)\b"
_DEFINES = re.compile(rf"{_MODIFIERS}(?:{_DEFINER}|\w+(?::[^=]+)?=(?!=))")
_DEFINED_NAME = re.compile(rf"{_MODIFIERS}(?:{_DEFINER}[ !]?)?+(\w+)")
_IMPORT = re.compile(
    r'import\b(?!\.)|from\b.*\bimport\b|(?:pub )?(?:use|using|package|extern crate) |require""|'
    r'const[^=]+=require\(""\)$'
)
_IMPORTED_NAME = re.compile(r"(\w+)(?=[,;})]| ?from\b|=require|$)")
_TEST = re.compile(
    _MODIFIERS + r"(?:def test|func(?:\([^)]*\))? ?(?:Test(?!Main\b)|Fuzz|Example|Benchmark)|function test)"
    r'|(?:await )?(?:it|test|Deno\.test|\w+\.Run)(?:\.(?!describe|before|after|use)\w+)*[(\["]|\w*test\w*!\('
)
_TEST_MARK = re.compile(r"#\[(?:\w+::)*(?:rs)?test\b|@(?:Parameterized)?Test\b")
_SUITE = re.compile(
    _MODIFIERS + r"(?:class|mod) |(?:test\.|RSpec\.)?(?:describe|suite|context)\b|if\(import\.meta\.vitest\)"
)
# Nothing inside one of these may change, not even by an addition.
_ASSERTION = re.compile(
    r"assert\b(?!\.)|(?:await )?(?:(?:self\.)?assert\w*!?|(?:assert|require)\.\w+|expect(?:TypeOf|\.soft)?)[(<]"
    r"|with (?:(?:pytest\.)?raises|self\.assert)"
)
# Go's assertion, which may come in two statements: `if got := f(); got != 1 { t.Error() }`.
_GO_ASSERTION = re.compile(r"if [\w,]+:=[^{:]*$|[^{]*\{t\.(?:Error|Fatal)f?\([^;{]*\)\}$")
# The start of a statement that holds rows of test cases.
_TABLE = re.compile(
    r"@[\w.]*parametrize|\w+\.(?:each|for)[(\[]|for\b|[^{(]*\]struct\{"
    r"|(?:const |let |var )?\w*(?i:cases|tests|table|examples)\w*(?::[^=]*)?="
)
_USED_AS_TABLE = re.compile(r'(?:parametrize\("",|\.each\(|:=range )(\w+)[,){]')
_LISTS_EXCEPTIONS = re.compile(r"[\w ]*(?i:skip|xfail|failing|ignore|exclude|known|broken|flaky)\w*[:=]")
# A docstring, Ruby's `end`, and what only a script or a type checker runs.
_HARMLESS = re.compile(r'""$|end$|if __name__==|if (?:\w+\.)?TYPE_CHECKING:')
_LOOP = re.compile(r"for\(|[^{]*\.forEach\(|\[.*\]\.forEach\(")
# What a test runner calls of its own accord, around other tests.
_HOOK = re.compile(
    r"(?:async )?def (?:set[uU]p|tear[dD]own)(?:Class|Module|_module|_function|_class|_method)?\("
    r"|def (?:load_tests|__\w+__)\(|def run\(self"
    r"|(?:pytestmark|collect_ignore\w*|__\w+__)[:=]"
    r"|func (?:TestMain|init)\(|func\([^)]*\)(?:Setup|TearDown)"
)
# Ways to keep tests from running or from failing: in Python, JavaScript, Go, Rust and Java, and by an exit.
_SKIP = re.compile(
    r"mark\.(?:skip|xfail)|raise SkipTest|__test__=|@skip"
    r"|(?:pytest\.|unittest\.|self\.|@|from (?:pytest|unittest) import[\w (,]*\b)"
    r"(?:skip(?:If|Unless|Test)?|xfail|importorskip|expectedFailure|SkipTest)\b"
    r"|\b(?:it|test|describe|suite|context|ctx|this|t)(?:\.\w+)*\.(?:skip|skipIf|runIf|only|todo|fails|failing|fixme)\b"
    r"|(?<![\w.])(?:xit|xtest|xdescribe|fdescribe)\b"
    r"|\b(?:it|test|describe|suite)\(\"\",\{(?:[^{}]*[,;])?(?:skip|only|todo|fails):"
    r"|\b(?:t|b|tb)\.Skip|#\[(?:cfg_attr\([^\]]*,)?ignore|#!\[cfg\(|@Disabled|@Ignore"
    r"|(?:os\._exit|os\.Exit|process\.exit|process::exit|pytest\.exit)\("
)
# At the top of a Python or Go file, these act on every test that shares its process.
_REACHES_OUT = re.compile(
    r"func (?:TestMain|init)\(|\w+(?:\.\w+)+=(?!=)|sys\.modules|setattr\(|(?:sys\.)?exit\(|raise SystemExit"
    r"|(?:\w+=)?[\w.]*patch[\w.]*\(.*\.start\(\)"
)
_SHARED_FIXTURE = re.compile(r"@[\w.]*fixture\((?=[^)]*autouse)(?=[^)]*scope=.(?:session|package))")
_FIXTURE_NAME = re.compile(r"@[\w.]*fixture\([^)]*\bname=.(\w+)")
_RUNS_ON_IMPORT = re.compile(r"(?:try|except|else|finally|for|if(?! __name__))\b")
_ASSIGNED_ATTRIBUTE = re.compile(r"(\w+)(?:\.\w+)+(?==(?!=))|global (\w+)")
_HOISTED_MOCK = re.compile(r"\bvi\.mock\(")  # Vitest moves it to the top of its file, from inside any test
_REPLACES_NAMES = re.compile(r"from.*import\*$|[\w ]+=(?:setattr|globals|(?:vi|jest)\.(?:mock|spyOn|stub\w+))\(")
_USED_NAME = re.compile(r"(?:(?<![\w.])|(?<=self\.))([^\W\d]\w*)")
_ASSIGNED_NAME = re.compile(r"(?<![\w.])(\w+):?=(?!=)")
_ROW_DEPTH = 2  # rows are at most this many brackets inside their table's statement, as in `each([row])`


class _Role(Enum):
    SUITE = auto()  # a file, class, module or `describe`, whose statements are tests and definitions
    TEST = auto()
    OTHER = auto()


class _Place(Frozen):
    role: _Role
    name: str = ""  # of the test, suite or definition that it is in
    row_depth: int = 0  # how many brackets further in a table's rows may be
    tables: frozenset[str] = frozenset()  # the names whose rows some test of the file goes through


def tests_in(statements: Iterable[Statement], suite: str = "") -> dict[str, str]:
    """Each test's text, by its full name."""
    found: dict[str, str] = {}
    for statement in statements:
        if _is_test(statement):
            name = f"{suite}{_name(statement)}"
            found[f"{name} {len(found)}" if name in found else name] = statement.text
            continue
        inner = f"{suite}{_name(statement)} " if _SUITE.match(statement.body) else suite
        for block in statement.blocks:
            found |= tests_in(block.statements, inner)
    return found


def inline_tests(statements: Iterable[Statement]) -> Iterator[Statement]:
    """The tests inside a file of the product: Rust's `#[cfg(test)]`, and Vitest's in-source tests."""
    for statement in statements:
        is_marked = re.search(r"cfg\((?:all\()?test\b", statement.prefix) or _TEST_MARK.search(statement.prefix)
        if is_marked or statement.body.startswith("if(import.meta.vitest)"):
            yield statement
        elif _SUITE.match(statement.body):
            for block in statement.blocks:
                yield from inline_tests(block.statements)


def fixtures(statements: Iterable[Statement]) -> list[Statement]:
    return [statement for statement in statements if "fixture" in statement.prefix]


def count_skips(statements: Iterable[Statement]) -> int:
    """Also counts whatever else keeps tests from running, such as `it.only` or an exit."""
    return sum(len(_SKIP.findall(statement.code)) for statement in statements)


def reaches_other_files(statements: Iterable[Statement]) -> Iterator[str]:
    """The text of each statement that acts on other files' tests as soon as this file is loaded."""
    for statement in statements:
        if _REACHES_OUT.match(statement.code) or _SHARED_FIXTURE.match(statement.text):
            yield statement.text
        elif _RUNS_ON_IMPORT.match(statement.code):
            for block in statement.blocks:
                yield from reaches_other_files(block.statements)


def lasting_patches(statements: list[Statement]) -> Iterator[str]:
    """Where a Python test replaces something that its file imports, and never puts it back."""
    imported = {name for statement in statements if _IMPORT.match(statement.body) for name in _bound_names(statement)}
    for outer in statements:
        matches = filter(None, (_ASSIGNED_ATTRIBUTE.match(statement.code) for statement in outer.walk()))
        targets = [found[0] for found in matches if (found[1] or found[2]) in imported]
        yield from (target for target in targets if targets.count(target) == 1 and tests_in([outer]))


def hoisted_mocks(statements: Iterable[Statement]) -> list[str]:
    return [mock + "..)" for statement in statements for mock in _HOISTED_MOCK.findall(statement.code)]


def alterations(old: list[Statement], new: list[Statement], inherited: Sequence[Statement] = ()) -> Iterator[str]:
    """Each way in which `new` does more than add tests. `inherited` holds definitions that it must not replace."""
    tables = frozenset(name for statement in old for name in _USED_AS_TABLE.findall(statement.code))
    return _compare(Block(INDENT, old), Block(INDENT, new), _Place(_Role.SUITE, tables=tables), inherited)


def _compare(old: Block, new: Block, place: _Place, inherited: Sequence[Statement] = ()) -> Iterator[str]:
    positions = _pair(old.statements, new.statements)
    new_names = set(map(_name, new.statements))
    for before, position in zip(old.statements, positions, strict=True):
        name = _name(before) if place.role is _Role.SUITE else ""
        label = name or place.name or f"`{one_line(before.text, 50)}`"
        if position is None:
            yield f"{'removes' if name and name not in new_names else 'changes'} {label}"
        elif before.text != new.statements[position].text:
            yield from _compare_inside(before, new.statements[position], old.opener, replace(place, name=label))

    kept, old_names = set(positions), set(map(_name, old.statements))
    last_kept = max((position for position in positions if position is not None), default=-1)
    scope = _Scope(old.statements, inherited)
    for position, statement in enumerate(new.statements):
        if position not in kept and not _may_add(statement, new, place, scope, is_last=position > last_kept):
            name = _name(statement) if place.role is _Role.SUITE else ""
            if name:
                yield f"{'changes' if name in old_names else 'adds'} {name}"
            else:
                yield f"changes {place.name}" if place.name else f"adds `{one_line(statement.text, 50)}`"


def _pair(old: list[Statement], new: list[Statement]) -> list[int | None]:
    """The position in `new` of each old statement, or of what it has grown into. The order must be kept."""
    by_text, by_shape = defaultdict(list), defaultdict(list)
    for position, statement in enumerate(new):
        by_text[statement.text].append(position)
        by_shape[_shape(statement)].append(position)
    imports = [position for position, statement in enumerate(new) if _IMPORT.match(statement.body)]
    positions: list[int | None] = []
    start = 0
    for statement in old:
        if _IMPORT.match(statement.body):  # formatters sort and merge these
            grown = (at for at in imports if _imports_all(new[at], statement))
            positions.append(next(chain(by_text[statement.text], grown), None))
            continue
        later = _from(by_text[statement.text], start) or _from(by_shape[_shape(statement)], start)
        positions.append(later[0] if later else None)
        start = later[0] + 1 if later else start
    return positions


def _from(positions: list[int], start: int) -> list[int]:
    """The first of the sorted positions that is not before `start`, if there is one."""
    index = bisect_left(positions, start)
    return positions[index : index + 1]


def _shape(statement: Statement) -> tuple[str, ...]:
    return (statement.title, *statement.outline)


def _imports_all(new: Statement, old: Statement) -> bool:
    has_words = set(re.findall(r"\w+", old.text)) <= set(re.findall(r"\w+", new.text))
    has_modules = set(re.findall(r"[\"'].*?[\"']", old.text)) <= set(re.findall(r"[\"'].*?[\"']", new.text))
    renames_more = new.code.count(" as ") > old.code.count(" as ")
    return has_words and has_modules and _source(new) == _source(old) and not renames_more


def _source(statement: Statement) -> str:
    """The module of a Python `from` import."""
    return statement.code.partition(" import")[0] if statement.code.startswith("from") else ""


def _compare_inside(old: Statement, new: Statement, opener: str, place: _Place) -> Iterator[str]:
    """The two differ only inside their blocks."""
    if _IMPORT.match(old.body):
        return
    if _ASSERTION.match(old.body) or (_LISTS_EXCEPTIONS.match(old.body) and not _SUITE.match(old.body)):
        yield f"changes {place.name}"
        return
    if _is_test(old):
        role = _Role.TEST
    elif _SUITE.match(old.body):
        role = _Role.SUITE
    else:
        role = place.role if opener == "(" else _Role.OTHER  # a function that is passed to `it` is the test's body
    is_table = _TABLE.match(old.code) or "parametrize(" in old.prefix or _name(old) in place.tables
    row_depth = _ROW_DEPTH if is_table else place.row_depth - 1 if opener == "(" else 0
    for before, after in zip(old.blocks, new.blocks, strict=True):
        yield from _compare(before, after, replace(place, role=role, row_depth=row_depth))


class _Scope:
    """The old statements of one block."""

    def __init__(self, statements: list[Statement], inherited: Sequence[Statement]) -> None:
        self.statements, self.inherited = statements, inherited

    @cached_property
    def names(self) -> set[str]:
        """Those that they define or rely on. A new definition of one would take its place."""
        names = {name for statement in self.inherited for name in _bound_names(statement)}
        for statement in self.statements:
            names.update(_bound_names(statement))
            if not _IMPORT.match(statement.body):
                names |= set(_USED_NAME.findall(statement.code)) - set(_ASSIGNED_NAME.findall(statement.code))
        return names


def _may_add(statement: Statement, block: Block, place: _Place, scope: _Scope, *, is_last: bool) -> bool:
    """Whether a new statement leaves the old ones of its block as they were. `is_last`: none of them follows it."""
    if any(other.is_item for other in (statement, block.statements[0])) and block.opener != INDENT:
        is_argument = block.opener == "(" and not statement.code.startswith(("(", "pytest.param"))
        was_list = block.opener != "{" or any(other.is_item for other in scope.statements)
        return place.row_depth > 0 and was_list and not is_argument
    if place.role is not _Role.SUITE:
        if _is_test(statement) or any(kind.match(statement.body) for kind in (_ASSERTION, _GO_ASSERTION)):
            return True
        is_afterwards = is_last and not re.match(r"(?:except|finally)\b", statement.body)  # those reach the `try` above
        return place.role is _Role.TEST and (is_afterwards or statement.code == '""')
    if re.fullmatch(r"import [\w.]+", statement.body):  # a module under its own name takes the place of no function
        return True
    names = _bound_names(statement)
    if not scope.names.isdisjoint(names) or _REPLACES_NAMES.match(statement.body):
        return False
    is_hook = _HOOK.match(statement.body) or any(name.startswith("pytest_") for name in names)
    if is_hook or "autouse" in statement.prefix:
        return False
    if _LOOP.match(statement.body) and tests_in([statement]):
        return True
    free = (_IMPORT, _DEFINES, _SUITE, _ASSERTION, _HARMLESS)
    return _is_test(statement) or any(kind.match(statement.body) for kind in free)


def _is_test(statement: Statement) -> bool:
    return bool(_TEST.match(statement.body) or _TEST_MARK.search(statement.prefix))


def _bound_names(statement: Statement) -> list[str]:
    """The names that it defines or imports."""
    if _IMPORT.match(statement.body):
        return _IMPORTED_NAME.findall(statement.body)
    if statement.decorators and (fixture := _FIXTURE_NAME.match(statement.text)):
        return [fixture[1]]
    is_method = statement.body.startswith(("func(", "impl"))
    if _DEFINES.match(statement.body) and not is_method and (defined := _DEFINED_NAME.match(statement.body)):
        return [defined[1]] if defined[1] != "_" else []
    return []


def _name(statement: Statement) -> str:
    """Of a test, a suite or a definition. Other statements have none."""
    if _IMPORT.match(statement.body):
        return ""
    if names := _bound_names(statement):
        return names[0]
    if not (_is_test(statement) or _SUITE.match(statement.body)):
        return ""
    first_argument = re.match(r"[^,{:]*", statement.text.removeprefix(statement.prefix))
    return statement.title or (first_argument[0] if first_argument else "")
