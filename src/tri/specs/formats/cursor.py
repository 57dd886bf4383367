"""Cursor's `NAME.plan.md`: the tasks are the `todos` of its front matter, and its body explains them."""

from pathlib import Path

from tri.specs import limits, markdown
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.formats import records
from tri.specs.model import TaskSpec
from tri.specs.status import state_of


def read(draft: Draft, path: Path) -> None:
    file = draft.name(path)
    front, body, _ = markdown.split_front_matter(read_text(path, limits.SPEC_BYTES))
    preamble = records.text(front, "overview"), body.strip()
    for number, todo in enumerate(records.listed(records.field(front, "todos"), "`todos`", file), 1):
        text, status = records.storable(records.text(todo, "content")), records.text(todo, "status")
        name = draft.own_id(records.text(todo, "id") or str(number))
        spec = TaskSpec(name, text, file, text, records.dependencies(todo))
        draft.add(Entry(spec, todo.line, state=state_of(status), status=status, tracked=True, preamble=preamble))
    draft.in_turn(draft.entries)
    draft.add_context([path])
