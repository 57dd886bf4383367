"""One graph of stated and implied order, flattened into edges between the tasks themselves.

Beside the tasks, the graph has a node for the start and the end of each group and for the end of each stage. That keeps
it linear in the plan's size. Nodes are numbered in the source's order.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, pairwise

from tri.specs.entry import Draft, Stages
from tri.specs.links import Links
from tri.specs.status import State
from tri.text import some

Edges = dict[int, list[int]]  # node -> the nodes that it waits for

# Joining m tasks to n takes m * n edges. Past this many, one of the n goes first and the rest wait for it.
_WIDEST_JOIN = 2500


def sort(nodes: Iterable[int], *edges: Mapping[int, list[int]]) -> list[int] | None:
    """The nodes in their own order, except that each comes after what it waits for. None if there is a cycle."""
    placed: dict[int, None] = {}
    path: set[int] = set()
    stack = [(-1, iter(nodes))]
    while stack:
        node = next((node for node in stack[-1][1] if node not in placed), None)
        if node is None:
            path.discard(finished := stack.pop()[0])
            placed[finished] = None
        elif node in path:
            return None
        else:
            path.add(node)
            stack.append((node, chain(*[kind.get(node, ()) for kind in edges])))
    return list(placed)[:-1]


class Order:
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
        for stages in draft.orders:
            self._add_stages(stages)
        self._sorted = self._sort() or self._untangle()

    @property
    def tasks(self) -> list[str]:
        """The leaves, each after all that it waits for."""
        return [self._names[node] for node in self._sorted if self._is_task(node)]

    def _node(self, name: str) -> int:
        self._names.append(name)
        return len(self._names) - 1

    def _is_task(self, node: int) -> bool:
        return bool(self._names[node]) and self._names[node] not in self._links.children

    def _add(self, name: str) -> None:
        self._start[name] = self._end[name] = self._node(name)
        if children := self._links.children.get(name):
            for child in children:
                self._add(child)
                self._stated[self._start[child]].append(self._start[name])
            self._end[name] = self._node(name)
            self._stated[self._end[name]] = [self._end[child] for child in children]

    def _add_stages(self, stages: Stages) -> None:
        names = ([entry.id for entry in stage if entry.id in self._start] for stage in stages)
        for before, after in pairwise(filter(None, names)):
            end = self._end[before[0]]
            if len(before) > 1:
                end = self._node("")
                self._implied[end] = [self._end[name] for name in before]
            for name in after:
                if self._start[name] != end:
                    self._implied[self._start[name]].append(end)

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
        for knot in cycles.serialise(self._stated, self._hinted, self._implied, sort):
            if names := [self._names[node] for node in knot if self._is_task(node) and not self._is_finished(node)]:
                self._draft.notes.append(
                    f"dependencies go against the plan's order, so these run in turn: {some(names)}"
                )
        return self._sort() or []

    def _is_finished(self, node: int) -> bool:
        return self._is_task(node) and self._links.entries[self._names[node]].state in (State.DONE, State.CANCELLED)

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
        """What each task waits for. Implied order passes through the `absent` tasks; a stated wait ends at one."""
        edges = self._stated, self._hinted, self._implied
        waiters = Counter(other for kind in edges for others in kind.values() for other in others)
        reach: dict[int, list[int]] = {}  # for a node that is no task here: the tasks that it stands for
        waits: dict[str, list[str]] = {}
        for node in self._sorted:
            present = self._is_task(node) and self._names[node] not in absent
            direct = [other for other in self._stated.get(node, ()) if not self._is_absent(other, absent)]
            direct += [other for kind in edges[1:] for other in kind.get(node, ())]
            if not present:
                reach[node] = direct
                continue
            found = self._tasks_behind(direct, reach)
            waits[self._names[node]] = [self._names[other] for other in found]
            for other in direct:
                if other in reach and len(found) * waiters[other] > _WIDEST_JOIN:
                    reach[other] = [node]
        return waits

    def _is_absent(self, node: int, absent: Collection[str]) -> bool:
        return self._is_task(node) and self._names[node] in absent

    @staticmethod
    def _tasks_behind(nodes: list[int], reach: dict[int, list[int]]) -> list[int]:
        seen, queue = set(nodes), list(dict.fromkeys(nodes))
        for node in queue:
            fresh = [other for other in dict.fromkeys(reach.get(node, ())) if other not in seen]
            seen.update(fresh)
            queue += fresh
        return [node for node in queue if node not in reach]
