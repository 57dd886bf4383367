"""A shell script as a tree of statements. shfmt does the parsing."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from tri.process.shell import ONLY_WORDS, other_interpreter

_Node = dict[str, Any]  # a piece of shfmt's JSON
_DEEPEST = 400  # levels of that JSON, each indented by a tab; an `&&` adds two, and Python's stack has its limit


class BadSyntax(Exception):
    """The message gives the line, the column and what is wrong."""


@dataclass(frozen=True, eq=False)
class Statement:
    """A command, simple or compound, with its redirections. Offsets count bytes."""

    node: _Node
    source: bytes

    @property
    def _command(self) -> _Node:
        command: _Node = self.node.get("Cmd", {})
        return command

    @property
    def kind(self) -> str:
        """shfmt's name for the command, such as `CallExpr` or `ForClause`; or the operator `&&`, `||` or `|`."""
        operator: str = self._command.get("Op") or self._command.get("Type", "")
        return operator.replace("|&", "|")

    @property
    def is_negated(self) -> bool:
        return "Negated" in self.node

    @property
    def is_background(self) -> bool:
        return "Background" in self.node

    @property
    def start(self) -> int:
        if self.is_negated:
            return int(self.node["Pos"]["Offset"])
        # Not the statement's own position, which for the first stage of `! a | b` is that of the pipeline's `!`.
        return int(min(part["Pos"]["Offset"] for part in (self._command, *self.node.get("Redirs", ())) if part))

    @property
    def end(self) -> int:
        """Where the command ends: before its `;` or `&`, and before the body of a here-document."""
        ends = [redirection["Word"]["End"]["Offset"] for redirection in self.node.get("Redirs", ())]
        if "Y" in self._command:
            ends.append(self.right.end)
        elif "Stmt" in self._command:
            ends.append(self.bodies[0][0].end)
        elif self._command:
            ends.append(self._command["End"]["Offset"])
        return int(max(ends))

    @property
    def text(self) -> str:
        return os.fsdecode(self.source[self.start : self.end])

    @property
    def words(self) -> list[str]:
        """A simple command's program and arguments, as typed."""
        if self.kind == "DeclClause":  # `export`, `local` and the like
            return [self._command["Variant"]["Value"]]
        return [self._text_of(word) for word in self._command.get("Args", ())]

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""

    @property
    def is_assignment(self) -> bool:
        """Whether all that it does is to set variables, in any syntax."""
        if self.kind == "ArithmCmd":
            return self._command.get("X", {}).get("Op") in ("++", "--", "=", "+=", "-=", "*=")
        return self.kind == "LetClause" or (self.kind == "CallExpr" and not self.words)

    @property
    def output_files(self) -> list[str]:
        redirections = self.node.get("Redirs", ())
        return [self._text_of(it["Word"]) for it in redirections if it["Op"] in (">", ">>", "&>", ">|")]

    @property
    def left(self) -> "Statement":
        return Statement(self._command["X"], self.source)

    @property
    def right(self) -> "Statement":
        return Statement(self._command["Y"], self.source)

    @property
    def stages(self) -> "list[Statement]":
        """The commands of a pipeline. Any other statement is its own only stage."""
        return [*self.left.stages, *self.right.stages] if self.kind == "|" else [self]

    @property
    def bodies(self) -> "list[list[Statement]]":
        """The lists of statements that a compound command holds: a loop's body, each branch of an `if`, and so on."""
        command = self._command
        lists = [
            command.get("Stmts"),
            command.get("Do"),
            *([command[key]] for key in ("Stmt", "Body") if key in command),
        ]
        lists += [item.get("Stmts") for item in command.get("Items", ())]
        lists += [branch.get("Then") for branch in self._branches()]
        return [[Statement(node, self.source) for node in nodes] for nodes in lists if nodes]

    @property
    def conditions(self) -> "list[Statement]":
        """What an `if` and its `elif`s test."""
        return [Statement(node, self.source) for branch in self._branches() for node in branch.get("Cond", ())]

    @property
    def children(self) -> "list[Statement]":
        """The statements directly inside this one, those in `$(...)` too."""
        return [Statement(node, self.source) for node in _statements_in(list(self.node.values()))]

    def walk(self) -> "Iterator[Statement]":
        yield self
        for child in self.children:
            yield from child.walk()

    def _branches(self) -> Iterator[_Node]:
        branch = self._command if self.kind == "IfClause" else None
        while branch:
            yield branch
            branch = branch.get("Else")

    def _text_of(self, node: _Node) -> str:
        return os.fsdecode(self.source[node["Pos"]["Offset"] : node["End"]["Offset"]])


def _statements_in(value: Any) -> Iterator[_Node]:
    if isinstance(value, dict) and "Cmd" in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _statements_in(inner)


def parse(script: str) -> list[Statement]:
    source = os.fsencode(script)
    tree = _shfmt(source, "--to-json")
    if b"\t" * _DEEPEST in tree:
        raise BadSyntax("a chain of commands that is too long for tri; put it in a script file")
    return [Statement(node, source) for node in json.loads(tree).get("Stmts", ())]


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
    done = subprocess.run([_shfmt_path(), "-ln=bash", *flags], input=source, capture_output=True)
    if done.returncode:
        raise BadSyntax(os.fsdecode(done.stderr).strip().removeprefix("<standard input>:"))
    return done.stdout


@cache
def _shfmt_path() -> str:
    """The copy that was installed with tri, which is not on the PATH if pipx or uv did the installing."""
    from importlib.metadata import files

    return next(str(file.locate()) for file in files("shfmt-py") or () if file.name == "shfmt")
