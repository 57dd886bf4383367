"""Source code of any language as nested statements, without its comments and layout.

Pygments tells code from strings and comments. Brackets, and indentation outside them, give the nesting.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from tri.frozen import Frozen

LEXERS = {
    ".py": "python", ".go": "go", ".rs": "rust", ".rb": "ruby", ".php": "php", ".swift": "swift", ".dart": "dart",
    ".js": "javascript", ".mjs": "javascript", ".cjs": "javascript", ".jsx": "tsx", ".tsx": "tsx",
    ".ts": "typescript", ".mts": "typescript", ".cts": "typescript",
    ".java": "java", ".kt": "kotlin", ".scala": "scala", ".cs": "csharp", ".exs": "elixir",
    ".c": "c", ".cc": "cpp", ".cpp": "cpp",
}  # fmt: skip
INDENT = ":"  # the opener of a block that is only indented
_CLOSERS = {"(": ")", "[": "]", "{": "}", INDENT: ""}
_STRING_START = "\0"  # marks a word that is a string, since its own first character may be anything
_CONTINUES_LINE = set(".?&|+*=<>{")  # a line that starts with one of these belongs to the statement above


class _Word(Frozen):
    text: str
    line: int
    indent: int | None  # of its line, if it is the first word there


@dataclass
class Block:
    opener: str
    statements: list["Statement"]


@dataclass
class Statement:
    """Also an argument of a call, or an item of a list."""

    first_line: int
    last_line: int = 0
    parts: list[str | Block] = field(default_factory=list)
    decorators: int = 0  # how many of the parts are decorators or attributes
    is_item: bool = False  # it is one of several with commas between them

    @cached_property
    def text(self) -> str:
        """On one line, with a space only between two words."""
        return _joined(self.parts, strings=True)

    @cached_property
    def code(self) -> str:
        """The text with every string emptied."""
        return _joined(self.parts, strings=False)

    @cached_property
    def prefix(self) -> str:
        """The code of its decorators."""
        return _joined(self.parts[: self.decorators], strings=False)

    @cached_property
    def body(self) -> str:
        """The code after its decorators."""
        return _joined(self.parts[self.decorators :], strings=False)

    @property
    def blocks(self) -> list[Block]:
        return [part for part in self.parts if isinstance(part, Block)]

    @property
    def outline(self) -> list[str]:
        """The parts, with each block reduced to its opener."""
        return [part.opener if isinstance(part, Block) else part for part in self.parts]

    @property
    def title(self) -> str:
        """The first string that is passed to it, as in `it("adds")`."""
        arguments = (block.statements[0] for block in self.blocks if block.opener == "(" and block.statements)
        return next((argument.text for argument in arguments if argument.code == '""'), "")

    def walk(self) -> Iterator["Statement"]:
        """This and every statement inside it."""
        yield self
        for block in self.blocks:
            for statement in block.statements:
                yield from statement.walk()


def parse(path: str, source: str) -> list[Statement]:
    words = deque(_words(LEXERS[PurePosixPath(path).suffix], source))
    return _statements(words, INDENT, indent=0)


def _words(language: str, source: str) -> Iterator[_Word]:
    source += "\n"
    line, line_start, is_first = 1, 0, True
    for position, text, is_string in _pieces(language, source):
        if text.isspace() and not is_string:
            is_first = True
        else:
            yield _Word(_STRING_START + text if is_string else text, line, position - line_start if is_first else None)
            is_first = False
        if "\n" in text:
            line, line_start = line + text.count("\n"), position + text.rindex("\n") + 1


def _pieces(language: str, source: str) -> Iterator[tuple[int, str, bool]]:
    """Each word, sign, whole string and line break, with its position and whether it is a string."""
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String

    string: list[str] = []
    string_start = interpolations = 0
    for position, kind, text in get_lexer_by_name(language).get_tokens_unprocessed(source):
        is_doc_comment = kind in String.Doc and text.startswith("/")
        if kind in String.Interpol:  # the code inside a template string counts as part of the string
            interpolations = max(0, interpolations + {"${": 1, "}": -1}.get(text, 0))
        if interpolations or (kind in String and not is_doc_comment):
            string_start = string_start if string else position
            string.append(text)
            continue
        if string:
            yield string_start, "".join(string), True
            string = []
        is_comment = is_doc_comment or (kind in Comment and kind not in Comment.Preproc)
        for piece in re.finditer("\n" if is_comment else r"\w+|\S|\n", text):
            yield position + piece.start(), piece[0], False
    if string:
        yield string_start, "".join(string), True


def _statements(words: deque[_Word], opener: str, indent: int = 0) -> list[Statement]:
    """Takes words up to the end of a block, and leaves its closing bracket."""
    statements: list[Statement] = []
    while words and not _ends_block(words[0], opener, indent):
        statement = _statement(words, opener, indent)
        if statement.parts:
            statements.append(statement)
    return statements


def _ends_block(word: _Word, opener: str, indent: int) -> bool:
    if opener == INDENT:
        return word.indent is not None and word.indent < indent
    return word.text in (")", "]", "}")


def _statement(words: deque[_Word], opener: str, indent: int) -> Statement:
    is_list = opener in "(["
    statement = Statement(words[0].line, is_item=is_list)
    parts = statement.parts
    while words and not _ends_block(word := words[0], opener, indent):
        if parts and word.indent is not None and not is_list:
            if _is_decorator(parts[statement.decorators :]):
                statement.decorators = len(parts)
            elif opener == INDENT and word.indent > indent:
                parts.append(Block(INDENT, _statements(words, INDENT, word.indent)))
                continue
            elif parts[-1] == "," or word.text not in _CONTINUES_LINE:
                break
        statement.last_line = words.popleft().line
        if word.text == ";" or (word.text == "," and is_list):
            break
        if word.text in ("(", "[", "{"):
            parts.append(Block(word.text, _statements(words, word.text)))
            statement.last_line = words.popleft().line if words else statement.last_line
        elif parts[-1:] == ["each"] and word.text.startswith(f"{_STRING_START}`"):
            parts.append(_table(word))
        else:
            parts.append(word.text)
    if parts and parts[-1] == ",":
        statement.is_item = True
        parts.pop()
    return statement


def _table(template: _Word) -> Block:
    """Vitest and Jest take a table as one template string, with a row on each line."""
    rows = (re.sub(r" *\| *", "|", line.strip()) for line in template.text.strip(f"{_STRING_START}`").split("\n"))
    return Block("[", [Statement(template.line, parts=[_STRING_START + row], is_item=True) for row in rows if row])


def _is_decorator(parts: list[str | Block]) -> bool:
    """`@name(...)`, or Rust's `#[name]`."""
    if parts[:1] == ["@"]:
        return True
    return len(parts) == 2 and parts[0] == "#" and isinstance(parts[1], Block)


def _joined(parts: list[str | Block], *, strings: bool) -> str:
    pieces = [""]
    for part in parts:
        if isinstance(part, Block):
            inner = (statement.text if strings else statement.code for statement in part.statements)
            piece = part.opener + ("," if part.opener in "([" else ";").join(inner) + _CLOSERS[part.opener]
        elif part.startswith(_STRING_START):
            piece = part.removeprefix(_STRING_START) if strings else '""'
        else:
            piece = part
        if _is_word(pieces[-1][-1:]) and _is_word(piece[:1]):
            pieces.append(" ")
        pieces.append(piece)
    return "".join(pieces)


def _is_word(character: str) -> bool:
    return character.isalnum() or character == "_"
