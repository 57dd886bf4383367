"""Following the edges of a graph."""

from collections.abc import Iterable, KeysView, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node")


def reachable(starts: Iterable[Node], edges: Mapping[Node, Sequence[Node]]) -> KeysView[Node]:
    """The starts and all that the edges lead to from them, nearest first."""
    found = dict.fromkeys(starts)
    queue = list(found)
    for node in queue:
        for other in edges.get(node, ()):
            if other not in found:
                found[other] = None
                queue.append(other)
    return found.keys()
