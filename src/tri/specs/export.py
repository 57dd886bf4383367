"""Writing tasks as native specs that load back to the same graph."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from tri.errors import Refusal
from tri.specs import limits
from tri.specs.formats.file_names import companions, is_never_task
from tri.specs.model import Plan, TaskSpec
from tri.specs.task_keys import PLAIN
from tri.text import some


def import_plan(plan: Plan, out: Path) -> list[Path]:
    """Finished tasks are written too, marked done. Companion documents stay where they are, and are linked."""
    if looped := next((task.file for task in plan.tasks if task.item is not None), None):
        raise Refusal(f"{looped} has `for_each`, so it is a native spec already; copy it instead")
    base = out.resolve()
    tasks = [
        replace(task, context=tuple(os.path.relpath(plan.folder / name, base) for name in task.context))
        for task in plan.tasks
    ]
    return write_specs(tasks, out)


def write_specs(tasks: Sequence[TaskSpec], out: Path) -> list[Path]:
    """Writes a Markdown file a task, or none at all. Each task's `context` is relative to `out`."""
    texts = [_render(task).encode(errors="replace") for task in tasks]
    paths = [out / name for name in _file_names(tasks)]
    if taken := [path.name for path in paths if os.path.lexists(path)]:
        raise Refusal(f"{out} already holds {some(taken)}; nothing was written; choose an empty folder")
    if large := [task.id for task, text in zip(tasks, texts, strict=True) if len(text) > limits.SPEC_BYTES]:
        raise Refusal(f"{some(large)} would be over {limits.size_limit(limits.SPEC_BYTES)}; nothing was written")
    written: list[Path] = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path, text in zip(paths, texts, strict=True):
            with path.open("xb") as file:
                written.append(path)
                file.write(text)
    except OSError as error:
        for path in written:
            path.unlink()
        raise Refusal(f"{error.filename or out}: cannot be written ({error.strerror}); choose another folder") from None
    return paths


def _file_names(tasks: Sequence[TaskSpec]) -> list[str]:
    """Named by id, and numbered as well if two would be alike on a file system that ignores case."""
    stems = [re.sub(r"[^\w.-]+", "-", task.id).strip("._-")[:50] or "task" for task in tasks]
    stems = [f"{stem}-task" if is_never_task(f"{stem}.md") or companions([f"{stem}.md"]) else stem for stem in stems]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number:0{len(str(len(stems)))}}-{stem}" for number, stem in enumerate(stems, 1)]
    return [f"{stem}.md" for stem in stems]


def _render(task: TaskSpec) -> str:
    keys: dict[str, Any] = {
        "id": task.id,
        "title": task.title,
        "status": "done" if task.done else None,
        **{name: getattr(task, name) for name in ("engine", *PLAIN)},
        "escalate": "none" if task.escalate == () else task.escalate,
        "size": task.size if task.size != "M" else None,
        "timeout": task.timeout and f"{task.timeout:f}".rstrip("0").rstrip(".") + "s",
        "approval": "required" if task.needs_approval else None,
        "skill": task.skill,
        "context": task.context,
    }
    stated = {key: value for key, value in keys.items() if value or (key == "retries" and value == 0)}
    stated.setdefault("depends_on", [])  # so that no line of the prompt is taken for a dependency
    front = yaml.safe_dump(stated, sort_keys=False, allow_unicode=True, default_flow_style=None, width=10**9)
    body = f"{task.prompt}\n\n{task.quoted_preamble}".rstrip().replace("\0", "")
    return f"---\n{front}---\n{body}\n"
