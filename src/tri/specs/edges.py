"""The order of a plan: one graph of what is stated and implied, flattened into edges between the tasks themselves.

The graph has a node for each task, for the start and the end of each group, and for the end of each stage. Those that
are not tasks are joins, which keep it linear in the plan's size. Nodes are numbered in the source's order.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import chain, pairwise

from tri.specs import limits
from tri.specs.entry import Draft, Stages
from tri.specs.links import Links
from tri.specs.status import State
from tri.text import some

Edges = dict[int, list[int]]  # node -> the nodes that it waits for

_NARROW = 8  # a join of so few tasks is cheaper to copy than to follow


def sort(nodes: Iterable[int], *edges: Mapping[int, list[int]]) -> list[int] | None:
    """The nodes in their own order, as far as the edges allow. None if there is a cycle."""
    sorter = TopologicalSorter({node: chain(*[kind.get(node, ()) for kind in edges]) for node in nodes})
    try:
        sorter.prepare()
    except CycleError:
        return None
    ready, ordered = list[int](), []
    while sorter.is_active():
        for node in sorter.get_ready():
            heappush(ready, node)
        ordered.append(heappop(ready))
        sorter.done(ordered[-1])
    return ordered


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
        untangled = self._sort()
        self._sorted = untangled or self._untangle()
        if untangled and draft.is_checklist:
            self._drop_implied_structure()

    @property
    def tasks(self) -> list[str]:
        """The leaves, each after all that it waits for."""
        return [self._names[node] for node in self._sorted if self._is_task(node)]

    def _node(self, name: str) -> int:
        self._names.append(name)
        return len(self._names) - 1

    def _is_task(self, node: int) -> bool:
        name = self._names[node]
        return bool(name) and name not in self._links.children and name not in self._links.joins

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
            end = self._end[before[0]]
            if len(before) > 1:
                end = self._node("")
                edges[end] = [self._end[name] for name in before]
            for name in after:
                if self._start[name] != end:
                    edges[self._start[name]].append(end)

    def _drop_implied_structure(self) -> None:
        """Where a group's members run in turn, only the first waits for its start, and its end only for the last.

        The other edges would add nothing, and each puts a final message into a prompt, which costs tokens.
        """
        parent, followed = self._links.parent, set[int]()
        for stages in self._draft.orders:
            for before, after in pairwise(stages):
                if len(groups := {parent.get(entry.id) for entry in (*before, *after)}) == 1 and None not in groups:
                    followed.update(self._end[entry.id] for entry in before)
                    for entry in after:
                        start, group_start = self._start[entry.id], self._start[parent[entry.id]]
                        self._stated[start] = [node for node in self._stated[start] if node != group_start]
        for group in self._links.children:
            self._stated[self._end[group]] = [node for node in self._stated[self._end[group]] if node not in followed]

    def _sort(self) -> list[int] | None:
        return sort(range(len(self._names)), self._stated, self._hinted, self._implied)

    def _untangle(self) -> list[int]:
        """Stated cycles are errors. Where only implied order closes a cycle, its tasks run one at a time."""
        from tri.specs import cycles

        for knot in cycles.knots(self._stated):
            self._cut_at_finished(knot)
        for knot in cycles.knots(self._stated):
            self._report_cycle(cycles.path(self._stated, knot))
            self._stated.update({node: [] for node in knot})
        for queue in cycles.serialise(self._stated, self._hinted, self._implied, sort):
            names = [self._names[node] for node in queue if self._is_task(node) and not self._is_finished(node)]
            if len(names) > 1:
                self._draft.notes.append(
                    f"dependencies go against the plan's order, so these run in turn: {some(names)}"
                )
        return self._sort() or []

    def _is_finished(self, node: int) -> bool:
        name = self._names[node]
        is_leaf = name and name not in self._links.children
        return bool(is_leaf) and self._links.entries[name].state in (State.DONE, State.CANCELLED)

    def _cut_at_finished(self, knot: set[int]) -> None:
        """A finished task waits for nothing, so a cycle through one is harmless."""
        for node in filter(self._is_finished, knot):
            self._stated[node] = [other for other in self._stated[node] if other not in knot]

    def _report_cycle(self, nodes: list[int]) -> None:
        names = list(dict.fromkeys(self._names[node] for node in nodes))
        shown = names if len(names) <= 24 else [*names[:20], f"({len(names) - 21} more)", names[-1]]
        entry = self._links.entries[names[0]]
        cause = f"dependency cycle: {' -> '.join([*shown, names[0]])}; remove one of these dependencies"
        self._draft.problems.add(entry.spec.file, entry.edge_line or entry.line, cause)

    def flatten(self, absent: Collection[str]) -> dict[str, list[str]]:
        """The tasks that each task waits for, when the `absent` ones do not run.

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
        queue = list(dict.fromkeys(waits))
        seen = set(queue)
        for node in queue:
            behind = self._behind.get(node, [])
            queue += [other for other in behind if other not in seen]
            seen.update(behind)
            if len(behind) > _NARROW:
                self._used[node] += len(behind)
                if self._used[node] > limits.JOIN_EDGES:  # later waiters wait for this one, which is as safe
                    self._behind[node] = [waiter]
        return [node for node in queue if node not in self._behind]
