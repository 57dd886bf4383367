"""Keeping apart the tasks that may not run at the same time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tri.specs.links import Links

# Conflicts leave the order free, but are listed pair by pair. Past this many pairs, tasks are put in order instead.
_MOST_PAIRS = 20_000


def keep_apart(
    running: Sequence[str], links: Links, waits: dict[str, list[str]], in_order: bool = False
) -> dict[str, list[str]]:
    """Each task's conflicts. With `in_order`, or too many pairs, edges are added to `waits` instead.

    `running` must be in an order that `waits` allows, so that the new edges make no cycle.
    """
    conflicts: dict[str, list[str]] = defaultdict(list)
    group_conflicts: dict[str, list[str]] = defaultdict(list)
    for name, others in links.conflicts.items():
        for other in others:
            if name in links.children or other in links.children:  # as if all members had one name in `touches`
                group_conflicts[name].append(f"\0{name}\0{other}")
                group_conflicts[other].append(f"\0{name}\0{other}")
            else:
                conflicts[name].append(other)
    sharers = defaultdict(list)
    for name in running:
        inherited = (key for owner in (name, *links.ancestors(name)) for key in group_conflicts.get(owner, ()))
        for shared in dict.fromkeys([*links.entries[name].touches, *inherited]):
            sharers[shared].append(name)
    in_order = in_order or sum(len(names) * (len(names) - 1) for names in sharers.values()) > _MOST_PAIRS
    for names in sharers.values():
        if in_order:
            for before, after in pairwise(names):
                waits[after].append(before)
        else:
            for name in names:
                conflicts[name] += [other for other in names if other != name]
    alone = [name for name in running if links.entries[name].alone]
    if len(alone) * len(running) > _MOST_PAIRS:
        _fence_in(set(alone), running, waits)
    else:
        for name in alone:
            conflicts[name] += [other for other in running if other != name]
    return conflicts


def _fence_in(alone: set[str], running: Sequence[str], waits: dict[str, list[str]]) -> None:
    """Makes each task that runs `alone` wait for all before it, and all after it wait for that task."""
    fence: list[str] = []
    since: list[str] = []
    for name in running:
        if name in alone:
            waits[name] += since or fence
            fence, since = [name], []
        else:
            waits[name] += fence
            since.append(name)
