"""Questions about a graph of task specs."""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

from tri.specs.model import TaskSpec


def dependants_of(specs: Iterable[TaskSpec]) -> dict[str, list[str]]:
    dependants: dict[str, list[str]] = {}
    for spec in specs:
        for need in spec.depends_on:
            dependants.setdefault(need, []).append(spec.id)
    return dependants


def in_order(specs: Iterable[TaskSpec]) -> list[TaskSpec]:
    """Each task after all that it needs. Raises `graphlib.CycleError` if there is no such order."""
    by_id = {spec.id: spec for spec in specs}
    order = TopologicalSorter({spec.id: spec.depends_on for spec in by_id.values()}).static_order()
    return [by_id[task_id] for task_id in order if task_id in by_id]


def ranks(ordered: Sequence[TaskSpec]) -> dict[str, int]:
    """The weight of the longest path from each task to the end of the run."""
    rank: dict[str, int] = {}
    below: dict[str, int] = {}
    for spec in reversed(ordered):
        rank[spec.id] = below.get(spec.id, 0) + (0 if spec.done else spec.weight)
        for need in spec.depends_on:
            below[need] = max(below.get(need, 0), rank[spec.id])
    return rank


def critical_path(specs: Iterable[TaskSpec]) -> list[str]:
    """The heaviest chain of unfinished tasks."""
    ordered = in_order(spec for spec in specs if not spec.done)
    rank, dependants = ranks(ordered), dependants_of(ordered)
    path, choices = [], [spec.id for spec in ordered]
    while choices:
        path.append(max(choices, key=rank.__getitem__))
        choices = dependants.get(path[-1], [])
    return path
