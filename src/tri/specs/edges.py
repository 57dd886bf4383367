"""The order of a plan: one graph of what is stated and implied, flattened into edges between the tasks themselves.

The graph has a node for each task, for the start and the end of each group, and for the end of each stage. Those that
are not tasks are joins, which keep it linear in the plan's size. Nodes are numbered in the source's order.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import chain, pairwise

from tri.reach import reachable
from tri.specs import limits
from tri.specs.entry import Draft, Stages, State
from tri.specs.links import Links

Edges = dict[int, list[int]]  # node -> the nodes that it waits for

_NARROW = 8  # a join of so few tasks is cheaper to copy than to follow


class Order:
    """Edges are of three strengths: stated by a key or a group, hinted at in prose, and implied by a list's order."""

    def __init__(self, draft: Draft, links: Links) -> None:
        self._draft, self._links = draft, links
        self._names: list[str] = []  # of each node; a stage's end has none
        self._start: dict[str, int] = {}
        self._end: dict[str, int] = {}
        self._stated: Edges = defaultdict(list)
        self._hinted: Edges = defaultdict(list)
        self._implied: Edges = defaultdict(list)
        for name in links.entries:
            if name not in links.parent:
                self._add(name)
        for edges, waits in ((self._stated, links.waits), (self._hinted, links.hints)):
            for name, others in waits.items():
                edges[self._start[name]] += [self._end[other] for other in others if other in self._end]
        for edges, orders in ((self._hinted, draft.prose), (self._implied, draft.orders)):
            for stages in orders:
                self._add_stages(stages, edges)
        nodes, kinds = range(len(self._names)), (self._stated, self._hinted, self._implied)
        if not (ordered := _sort(nodes, *kinds)):
            self._cut_stated_cycles()
            self._queue_weaker_cycles()
        self._sorted = ordered or _sort(nodes, *kinds)

    def _node(self, name: str) -> int:
        self._names.append(name)
        return len(self._names) - 1

    def _add(self, name: str) -> None:
        self._start[name] = self._end[name] = self._node(name)
        if children := self._links.children.get(name):
            for child in children:
                self._add(child)
                self._stated[self._start[child]].append(self._start[name])
            self._end[name] = self._node(name)
            self._stated[self._end[name]] = [self._end[child] for child in children]

    def _add_stages(self, stages: Stages, edges: Edges) -> None:
        names = ([entry.id for entry in stage if entry.id in self._start] for stage in stages)
        for before, after in pairwise(filter(None, names)):
            end = self._node("") if len(before) > 1 else self._end[before[0]]
            if len(before) > 1:
                edges[end] = [self._end[name] for name in before]
            for name in after:
                edges[self._start[name]].append(end)

    def _is_task(self, node: int) -> bool:
        name = self._names[node]
        return bool(name) and name not in self._links.children and name not in self._links.joins

    def _is_finished(self, node: int) -> bool:
        return self._is_task(node) and self._links.entries[self._names[node]].state in (State.DONE, State.CANCELLED)

    def _cut_stated_cycles(self) -> None:
        """A finished task waits for nothing, so a cycle through one is harmless. Any other is an error."""
        import networkx as nx

        for knot in _knots(self._stated):
            for node in filter(self._is_finished, knot):
                self._stated[node] = [other for other in self._stated[node] if other not in knot]
        for knot in _knots(self._stated):
            cycle = nx.find_cycle(nx.DiGraph(_within(self._stated, knot)), min(knot))
            names = list(dict.fromkeys(self._names[node] for node, _ in cycle))
            shown = names if len(names) <= 24 else [*names[:20], f"({len(names) - 21} more)", names[-1]]
            entry = self._links.entries[names[0]]
            cause = f"dependency cycle: {' -> '.join([*shown, names[0]])}; remove one of these dependencies"
            self._draft.refuse(entry, cause, entry.edge_line)
            self._stated.update({node: [] for node in knot})

    def _queue_weaker_cycles(self) -> None:
        """Replaces the weaker edges of each knot with a queue that respects the stated ones, and if it can the hinted.

        A queue's first node waits for all that the knot waited for, and what waited for the knot waits for its last.
        """
        kinds, last_of = (self._stated, self._hinted, self._implied), {}
        for knot in _knots(*kinds):
            stated = _within(self._stated, knot)
            queue = _sort(knot, stated, _within(self._hinted, knot)) or _sort(knot, stated)
            waits = [other for node in queue for edges in kinds for other in edges.get(node, ())]
            self._hinted.update({node: [] for node in knot})
            self._implied.update((node, [before]) for before, node in pairwise(queue))
            self._implied[queue[0]] = [other for other in waits if other not in knot]
            last_of.update(dict.fromkeys(queue, queue[-1]))
            names = [self._names[node] for node in queue if self._is_task(node) and not self._is_finished(node)]
            if len(names) > 1:
                self._draft.note("dependencies go against the plan's order, so these run in turn", *names)
        for node, others in self._implied.items():
            others[:] = [it if last_of.get(it) == last_of.get(node) else last_of.get(it, it) for it in others]

    def flatten(self, absent: Collection[str]) -> dict[str, list[str]]:
        """The tasks that each task waits for when the `absent` ones do not run. Each is listed after all of those.

        A task that follows an absent one in a list still follows those above it. A stated wait for one is just dropped.
        """
        gone = {self._start[name] for name in absent}
        joins = _Joins()
        waits: dict[str, list[str]] = {}
        for node in self._sorted:
            name, stated = self._names[node], self._stated.get(node, [])
            if gone and self._start.get(name) == node:  # a group's end still follows its absent members
                stated = [other for other in stated if other not in gone]
            direct = [*stated, *self._hinted.get(node, ()), *self._implied.get(node, ())]
            if self._is_task(node) and node not in gone:
                waits[name] = [self._names[other] for other in joins.tasks_behind(direct, node)]
            else:
                joins.add(node, direct)
        return waits


class _Joins:
    """The nodes that are not tasks, each standing for the nodes that it waits for."""

    def __init__(self) -> None:
        self._behind: Edges = {}
        self._used: Counter[int] = Counter()

    def add(self, node: int, waits: list[int]) -> None:
        # Narrow joins are folded in, so that a long run of finished tasks is not walked again and again.
        parts = (self._behind.get(other, [other]) for other in waits)
        folded = (part if len(part) <= _NARROW else [other] for other, part in zip(waits, parts, strict=True))
        self._behind[node] = list(dict.fromkeys(chain.from_iterable(folded)))

    def tasks_behind(self, waits: list[int], waiter: int) -> list[int]:
        """The tasks among `waits`, and those that its joins stand for."""
        found = reachable(waits, self._behind)
        for node in found:
            if (width := len(self._behind.get(node, ()))) > _NARROW:
                self._used[node] += width
                if self._used[node] > limits.JOIN_EDGES:  # later waiters wait for this one, which is as safe
                    self._behind[node] = [waiter]
        return [node for node in found if node not in self._behind]


def _sort(nodes: Iterable[int], *kinds: Edges) -> list[int]:
    """The nodes in their own order, as far as the edges allow. Empty if there is a cycle."""
    sorter = TopologicalSorter({node: chain(*[edges.get(node, ()) for edges in kinds]) for node in nodes})
    try:
        sorter.prepare()
    except CycleError:
        return []
    ready, ordered = list[int](), []
    while sorter.is_active():
        for node in sorter.get_ready():
            heappush(ready, node)
        ordered.append(heappop(ready))
        sorter.done(ordered[-1])
    return ordered


def _knots(*kinds: Edges) -> list[set[int]]:
    """The sets of nodes that all wait for one another. Only a plan with a cycle pays for importing networkx."""
    import networkx as nx

    graph: nx.DiGraph[int] = nx.compose_all([nx.DiGraph(edges) for edges in kinds])
    parts = nx.strongly_connected_components(graph)
    return sorted((part for part in parts if len(part) > 1 or graph.has_edge(min(part), min(part))), key=min)


def _within(edges: Edges, knot: set[int]) -> Edges:
    return {node: [other for other in edges.get(node, ()) if other in knot] for node in sorted(knot)}
