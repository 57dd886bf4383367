"""Keeping apart the tasks that may not run at the same time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tri.specs.links import Links

# A conflict leaves the order free but takes an entry for each pair, so past this many the order is fixed.
_MOST_PAIRS = 20_000


def keep_apart(
    running: Sequence[str], links: Links, waits: dict[str, list[str]], in_order: bool = False
) -> dict[str, list[str]]:
    """Each task's conflicts. `running` is in an order that `waits` allows, and `waits` may gain edges."""
    conflicts: dict[str, list[str]] = defaultdict(list)
    quarrels: dict[str, list[str]] = defaultdict(list)
    for name, others in links.conflicts.items():
        for other in others:
            if name in links.children or other in links.children:  # a group's members all share the conflict
                quarrels[name].append(f"\0{name}\0{other}")
                quarrels[other].append(f"\0{name}\0{other}")
            else:
                conflicts[name].append(other)
    sharers = defaultdict(list)
    for name in running:
        inherited = (shared for owner in (name, *links.ancestors(name)) for shared in quarrels.get(owner, ()))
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
    fence: list[str] = []
    since: list[str] = []
    for name in running:
        if name in alone:
            waits[name] += since or fence
            fence, since = [name], []
        else:
            waits[name] += fence
            since.append(name)
