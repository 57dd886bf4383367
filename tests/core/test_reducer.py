"""A run's state changes only in the reducer, so that reading its journal gives the same state again."""

import ast
from dataclasses import fields
from pathlib import Path

import tri
from tri.core.state import State

SOURCE = Path(tri.__file__).parent
REDUCER = {SOURCE / "core/reduce.py", SOURCE / "core/transitions.py", *SOURCE.glob("core/*_steps.py")}


def test_nothing_else_assigns_to_a_state():
    names, offenders = {field.name for field in fields(State)}, []
    for file in SOURCE.rglob("*.py"):
        text = file.read_text()
        if file in REDUCER or "state." not in text:
            continue
        for node in ast.walk(ast.parse(text)):
            is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_assigned and node.attr in names and ast.unparse(node.value).endswith("state"):
                offenders.append(f"{file}:{node.lineno}")
    assert not offenders
