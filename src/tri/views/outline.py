"""`--dry-run`: a plan's graph, as text and as data."""

from collections.abc import Collection, Iterator
from typing import Any

from tri.core import graph
from tri.core.task import RUN_ENGINE
from tri.specs.model import Plan, TaskSpec
from tri.specs.settings import FILE_NAMES
from tri.specs.sizing import levels_of
from tri.text import one_line, printable, short_id, some
from tri.units import plural


def outline_data(plan: Plan, engine: str | None, warnings: Collection[str]) -> dict[str, Any]:
    tasks = [
        {
            "id": spec.id,
            "title": spec.title,
            "file": spec.file,
            "engine": _engine(spec, engine),
            "dependsOn": spec.depends_on,
            "conflictsWith": spec.conflicts_with,
            "done": spec.done,
        }
        for spec in plan.tasks
    ]
    return {
        "format": plan.format,
        "tasks": tasks,
        "ignored": plan.ignored,
        "notRun": plan.left_out,
        "ignoredKeys": sorted(plan.unknown_keys),
        "criticalPath": graph.critical_path(plan.tasks),
        "notes": [*plan.notes, *warnings],
    }


def outline(plan: Plan, engine: str | None, warnings: Collection[str]) -> str:
    return printable("".join(f"{line}\n" for line in _lines(plan, engine, warnings)))


def how_it_was_read(plan: Plan, most: int = 5) -> Iterator[str]:
    """What was taken as finished, what was ignored and what was inferred. Each list shows `most` names."""
    lists = {
        "done": [spec.id for spec in plan.tasks if spec.done],
        "ignored": [file for file in plan.ignored if file not in FILE_NAMES],
        "ignored keys": sorted(plan.unknown_keys),
    }
    for label, names in lists.items():
        if names:
            yield one_line(f"{label}: {some(names, most)}", 2000)
    yield from (f"note: {note}" for note in plan.notes)


def _engine(spec: TaskSpec, default: str | None) -> str | None:
    return (spec.engine or default) if spec.is_agent else RUN_ENGINE


def _lines(plan: Plan, engine: str | None, warnings: Collection[str]) -> Iterator[str]:
    done = [spec.id for spec in plan.tasks if spec.done]
    critical = graph.critical_path(plan.tasks)
    yield f"{plural(len(plan.tasks) - len(done), 'task')} to run ({plan.format} format)"
    width = min(32, max((len(spec.id) for spec in plan.tasks), default=0))
    on_path = set(critical)
    for depth, specs in enumerate(_levels(plan), 1):
        yield f"\nlevel {depth}"
        for spec in specs:
            facts = [_engine(spec, engine) or "default engine"]
            if spec.needs_approval:
                facts.append("needs approval")
            needs = f"  <- {some(spec.depends_on, 8)}" if spec.depends_on else ""
            name = f"{'*' if spec.id in on_path else ' '} {short_id(spec.id, 64):{width}}"
            yield f"{name}  {one_line(spec.title, 60)} [{', '.join(facts)}]{needs}"
    yield ""
    if critical:
        yield f"critical path (*): {' -> '.join(critical)}"
    yield from how_it_was_read(plan, most=20)
    yield from (f"warning: {warning}" for warning in warnings)


def _levels(plan: Plan) -> list[list[TaskSpec]]:
    """The tasks still to do, grouped by the length of the longest chain that they wait for."""
    depth = levels_of(plan.tasks)
    levels: list[list[TaskSpec]] = [[] for _ in range(1 + max(depth.values(), default=-1))]
    for spec in plan.tasks:
        if not spec.done:
            levels[depth[spec.id]].append(spec)
    return levels
