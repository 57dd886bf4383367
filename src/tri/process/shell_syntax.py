"""A shell script as a tree of statements. shfmt does the parsing."""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

from tri.frozen import Frozen
from tri.process.shell import ONLY_WORDS, other_interpreter

_Node = dict[str, Any]  # a piece of shfmt's JSON
_DEEPEST = 400  # levels of that JSON, each indented by a tab; an `&&` adds two, and Python's stack has its limit


class BadSyntax(Exception):
    """The message gives the line, the column and what is wrong."""


class Statement(Frozen):
    """A command, simple or compound, with its redirections. Offsets count bytes."""

    kind: str  # shfmt's name for the command, such as `CallExpr` or `ForClause`; or the operator `&&`, `||` or `|`
    start: int
    end: int  # before its `;` or `&`, and before the body of a here-document
    text: str
    words: list[str]  # a simple command's program and arguments, as typed
    output_files: list[str]
    is_negated: bool
    is_background: bool
    is_captured: bool  # it is inside `$(...)` or `<(...)`
    operands: "list[Statement]"  # the two sides of its operator
    conditions: "list[Statement]"  # of an `if` and its `elif`s, or of a loop
    bodies: "list[list[Statement]]"  # of a loop, a function, each branch of an `if`, and so on
    substitutions: "list[list[Statement]]"

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""

    @property
    def is_assignment(self) -> bool:
        return self.kind == "CallExpr" and not self.words

    @property
    def stages(self) -> "list[Statement]":
        """The commands of a pipeline. Any other statement is its own only stage."""
        return [stage for side in self.operands for stage in side.stages] if self.kind == "|" else [self]

    @property
    def children(self) -> "list[Statement]":
        return [*self.operands, *self.conditions, *chain(*self.bodies, *self.substitutions)]

    def walk(self) -> "Iterator[Statement]":
        yield self
        for child in self.children:
            yield from child.walk()


def parse(script: str) -> list[Statement]:
    source = os.fsencode(script)
    tree = _shfmt(source, "--to-json")
    if b"\t" * _DEEPEST in tree:
        raise BadSyntax("a chain of commands that is too long for tri; put it in a script file")
    return [_statement(node, source, is_captured=False) for node in json.loads(tree).get("Stmts", ())]


def _statement(node: _Node, source: bytes, is_captured: bool) -> Statement:
    def text_of(part: _Node) -> str:
        return os.fsdecode(source[part["Pos"]["Offset"] : part["End"]["Offset"]])

    command, redirections = node.get("Cmd", {}), node.get("Redirs", [])
    inner: dict[str, list[list[Statement]]] = {"operands": [], "conditions": [], "bodies": [], "substitutions": []}
    for role, nodes in _lists_in([command, *redirections]):
        inner[role].append([_statement(it, source, is_captured or role == "substitutions") for it in nodes])
    # The first stage of `! a | b` has the position of the pipeline's `!`, so only a negated statement's own counts.
    start = min(part["Pos"]["Offset"] for part in ([node] if "Negated" in node else [command, *redirections]) if part)
    end = _end(node)
    return Statement(
        kind=(command.get("Op") or command.get("Type", "")).replace("|&", "|"),
        start=start,
        end=end,
        text=os.fsdecode(source[start:end]),
        words=list(map(text_of, [command["Variant"]] if "Variant" in command else command.get("Args", ()))),
        output_files=[text_of(it["Word"]) for it in redirections if it["Op"] in (">", ">>", "&>", ">|")],
        is_negated="Negated" in node,
        is_background="Background" in node,
        is_captured=is_captured,
        operands=list(chain(*inner["operands"])),
        conditions=list(chain(*inner["conditions"])),
        bodies=inner["bodies"],
        substitutions=inner["substitutions"],
    )


def _end(node: _Node) -> int:
    command = node.get("Cmd", {})
    ends = [redirection["Word"]["End"]["Offset"] for redirection in node.get("Redirs", ())]
    if last := command.get("Y") or command.get("Stmt"):
        ends.append(_end(last))
    elif command:
        ends.append(command["End"]["Offset"])
    return int(max(ends))


def _lists_in(parts: Iterable[Any]) -> Iterator[tuple[str, list[_Node]]]:
    """The outermost lists of statements in some pieces of a command, each with its field of Statement."""
    # Bash 3.2 cannot read braces inside `${name:-$(...)}`, so nothing may be put there.
    for part in (part for part in parts if isinstance(part, dict) and part.get("Type") != "ParamExp"):
        for key, value in part.items():
            nodes = value if isinstance(value, list) else [value]
            if part.get("Type") in ("CmdSubst", "ProcSubst") and key == "Stmts":
                yield "substitutions", nodes
            elif part.get("Type") == "BinaryCmd" and key in ("X", "Y"):
                yield "operands", nodes
            elif key in ("Stmts", "Stmt", "Body", "Then", "Do"):
                yield "bodies", nodes
            elif key == "Cond" and isinstance(value, list):
                yield "conditions", nodes
            elif key not in ("Pos", "End"):
                yield from _lists_in(nodes)


def syntax_errors(scripts: Sequence[str]) -> dict[str, str]:
    """What is wrong with each script that cannot be parsed. Sound scripts cost one process between them."""
    scripts = [it for it in dict.fromkeys(scripts) if not (ONLY_WORDS.fullmatch(it) or other_interpreter(it))]
    if not scripts:
        return {}
    try:
        _shfmt(os.fsencode(scripts[0] if len(scripts) == 1 else "".join(f"(:\n{it}\n)\n" for it in scripts)))
    except BadSyntax as error:
        if len(scripts) == 1:
            return {scripts[0]: str(error)}
        half = len(scripts) // 2
        return syntax_errors(scripts[:half]) | syntax_errors(scripts[half:])
    return {}


def _shfmt(source: bytes, *flags: str) -> bytes:
    if b"\0" in source:  # shfmt passes over it, but no command line can hold one
        raise BadSyntax("a NUL character")
    done = subprocess.run([_shfmt_path(), "-ln=bash", *flags], input=source, capture_output=True)
    if done.returncode:
        raise BadSyntax(os.fsdecode(done.stderr).strip().removeprefix("<standard input>:"))
    return done.stdout


@cache
def _shfmt_path() -> str:
    """The copy that was installed with tri, which is not on the PATH if pipx or uv did the installing."""
    from importlib.metadata import files

    return next(str(file.locate()) for file in files("shfmt-py") or () if file.name == "shfmt")
