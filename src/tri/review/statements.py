"""Source code of any language as nested statements, without its comments and layout.

Pygments tells code from strings and comments. Brackets, and indentation outside them, give the nesting.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tri.review.paths import language_of

INDENT, DECORATORS = ":", ""  # the openers of blocks that have no brackets
_CLOSERS = {"(": ")", "[": "]", "{": "}", INDENT: "", DECORATORS: ";"}
_STRING_START = "\0"  # marks a word that is a string, since its own first character may be anything
_CONTINUES_LINE = set(".?&|+*=<>{")  # a line that starts with one of these belongs to the statement above


class _Word(NamedTuple):
    text: str
    offset: int
    indent: int | None  # of its line, if it is the first word there


class Block(NamedTuple):
    opener: str
    statements: list["Statement"]


class Statement:
    """Also an argument of a call, or an item of a list. Its decorators or attributes, if any, are its first block."""

    def __init__(self, start: int, parts: list[str | Block], is_item: bool) -> None:
        self.start = self.end = start  # the offsets of its first and its last word
        self.parts = parts
        self.is_item = is_item  # it is one of several with commas between them

    @cached_property
    def text(self) -> str:
        """On one line, with a space only between two words."""
        return _joined(self.parts, strings=True)

    @cached_property
    def code(self) -> str:
        """The text with every string emptied."""
        return _joined(self.parts, strings=False)

    @cached_property
    def decorators(self) -> str:
        return _joined([block for block in self.blocks if block.opener == DECORATORS], strings=False)

    @cached_property
    def body(self) -> str:
        """The code after its decorators."""
        return self.code.removeprefix(self.decorators)

    @property
    def blocks(self) -> list[Block]:
        return [part for part in self.parts if isinstance(part, Block)]

    @property
    def inner(self) -> list["Statement"]:
        return [statement for block in self.blocks for statement in block.statements]

    @property
    def title(self) -> str:
        """The first string that is passed to it, as in `it("adds")`."""
        arguments = (block.statements[0] for block in self.blocks if block.opener == "(" and block.statements)
        return next((argument.text for argument in arguments if argument.code == '""'), "")

    @property
    def shape(self) -> tuple[str, ...]:
        """What stays the same when only the inside of its blocks changes."""
        return self.title, *(part.opener if isinstance(part, Block) else part for part in self.parts)

    def walk(self) -> Iterator["Statement"]:
        yield self
        for statement in self.inner:
            yield from statement.walk()


def parse(path: str, source: str) -> list[Statement]:
    return _statements(deque(_words(language_of(path), source + "\n")), INDENT)


def _words(language: str, source: str) -> Iterator[_Word]:
    line_start: int | None = 0  # until the line has had a word
    for offset, text in _pieces(language, source):
        if text == "\n":
            line_start = offset + 1
        else:
            yield _Word(text, offset, None if line_start is None else offset - line_start)
            line_start = None


def _pieces(language: str, source: str) -> Iterator[tuple[int, str]]:
    """Each word, sign, whole string and line break, with its offset."""
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String

    string_start, interpolations = None, 0
    for offset, kind, text in get_lexer_by_name(language).get_tokens_unprocessed(source):
        is_doc_comment = kind in String.Doc and text.startswith("/")
        if kind in String.Interpol:  # the code inside a template string counts as part of the string
            interpolations = max(0, interpolations + {"${": 1, "}": -1}.get(text, 0))
        if interpolations or (kind in String and not is_doc_comment):
            string_start = offset if string_start is None else string_start
            continue
        if string_start is not None:
            yield string_start, _STRING_START + source[string_start:offset]
            string_start = None
        is_comment = is_doc_comment or (kind in Comment and kind not in Comment.Preproc)
        for piece in re.finditer("\n" if is_comment else r"\w+|\S|\n", text):
            yield offset + piece.start(), piece[0]
    if string_start is not None:
        yield string_start, _STRING_START + source[string_start:]


def _statements(words: deque[_Word], opener: str, indent: int = 0) -> list[Statement]:
    """Takes words up to the end of a block, and leaves its closing bracket."""
    statements: list[Statement] = []
    decorators: list[Statement] = []
    while words and not _ends_block(words[0], opener, indent):
        statement = _statement(words, opener, indent)
        if not statement.is_item and (statement.parts[:1] == ["@"] or _is_attribute(statement)):
            decorators.append(statement)
        elif statement.parts:
            if decorators:
                statement.parts.insert(0, Block(DECORATORS, decorators))
                statement.start, decorators = decorators[0].start, []
            statements.append(statement)
    return statements + decorators


def _ends_block(word: _Word, opener: str, indent: int) -> bool:
    if opener == INDENT:
        return word.indent is not None and word.indent < indent
    return word.text in (")", "]", "}")


def _statement(words: deque[_Word], opener: str, indent: int) -> Statement:
    is_list = opener in ("(", "[")
    statement = Statement(words[0].offset, [], is_item=is_list)
    parts = statement.parts
    while words and not _ends_block(word := words[0], opener, indent) and (is_list or not _is_attribute(statement)):
        if parts and word.indent is not None and not is_list:
            if opener == INDENT and word.indent > indent:
                parts.append(Block(INDENT, _statements(words, INDENT, word.indent)))
                continue
            if parts[-1] == "," or word.text not in _CONTINUES_LINE:
                break
        statement.end = words.popleft().offset
        if word.text == ";" or (word.text == "," and is_list):
            break
        if word.text in ("(", "[", "{"):
            parts.append(Block(word.text, _statements(words, word.text)))
            statement.end = words.popleft().offset if words else statement.end
        elif parts[-1:] == ["each"] and word.text.startswith(f"{_STRING_START}`"):
            parts.append(_table(word))
        else:
            parts.append(word.text)
    if parts[-1:] == [","]:
        statement.is_item = True
        parts.pop()
    return statement


def _table(template: _Word) -> Block:
    """Vitest and Jest take a table as one template string, with a row on each line."""
    rows = (re.sub(r" *\| *", "|", line.strip()) for line in template.text.strip(f"{_STRING_START}`").split("\n"))
    return Block("[", [Statement(template.offset, [_STRING_START + row], is_item=True) for row in rows if row])


def _is_attribute(statement: Statement) -> bool:
    """Rust's `#[name]`."""
    return len(statement.parts) == 2 and statement.parts[0] == "#" and bool(statement.blocks)


def _joined(parts: Sequence[str | Block], *, strings: bool) -> str:
    pieces = [""]
    for part in parts:
        if isinstance(part, Block):
            inner = (statement.text if strings else statement.code for statement in part.statements)
            piece = part.opener + ("," if part.opener in ("(", "[") else ";").join(inner) + _CLOSERS[part.opener]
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
