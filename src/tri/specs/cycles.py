"""Finding and undoing cycles. Only a plan that has one pays for importing networkx."""

from collections.abc import Callable
from itertools import pairwise

import networkx as nx

Edges = dict[int, list[int]]


def _graph(*kinds: Edges) -> "nx.DiGraph[int]":
    return nx.DiGraph((node, other) for edges in kinds for node, others in edges.items() for other in others)


def _within(edges: Edges, knot: set[int]) -> Edges:
    return {node: [other for other in edges.get(node, ()) if other in knot] for node in sorted(knot)}


def knots(*kinds: Edges) -> list[set[int]]:
    """The knots: each is a set of nodes that all wait for one another."""
    graph = _graph(*kinds)
    parts = nx.strongly_connected_components(graph)
    return sorted((part for part in parts if len(part) > 1 or graph.has_edge(min(part), min(part))), key=min)


def path(edges: Edges, knot: set[int]) -> list[int]:
    return [edge[0] for edge in nx.find_cycle(_graph(_within(edges, knot)), min(knot))]


def serialise(stated: Edges, hinted: Edges, implied: Edges, sort: Callable[..., list[int] | None]) -> list[list[int]]:
    """Replaces the weaker edges of each knot with a queue that respects the `stated` ones, and returns the queues.

    A queue's first node waits for all that the knot waited for, and what waited for the knot waits for its last.
    """
    queues, last_of = [], {}
    for knot in knots(stated, hinted, implied):
        inner = _within(stated, knot)
        queue = sort(inner, inner, _within(hinted, knot)) or sort(inner, inner) or []
        outside = [other for node in queue for kind in (stated, hinted, implied) for other in kind.get(node, ())]
        for node in queue:
            hinted.pop(node, None)
        implied[queue[0]] = [other for other in outside if other not in knot]
        implied.update((node, [before]) for before, node in pairwise(queue))
        last_of.update(dict.fromkeys(queue, queue[-1]))
        queues.append(queue)
    for node, others in implied.items():
        implied[node] = [
            other if last_of.get(node) == last_of.get(other) else last_of.get(other, other) for other in others
        ]
    return queues
