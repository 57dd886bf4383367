"""Turning the ids that a plan's entries state into links between those entries."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from tri.specs import limits
from tri.specs.entry import Draft, Entry, State
from tri.specs.files import peek
from tri.specs.formats.trinity import task_id
from tri.specs.ids import Ids, is_sentence
from tri.specs.problems import MOST_SHOWN, quoted
from tri.specs.values import NOTHING
from tri.text import one_line, some

_BAD_ID = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_ID = 255
_STATED_ID = re.compile(r"""\b(?i:(?:task_?)?id)["']?[ \t]*+:[ \t\xa0]*+["']?([^\s"',}]++)""")


class Links:
    """Each entry's parent, dependencies and conflicts, by exact id. These may be `Draft.known` ids too."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._unreadable = set(_likely_ids_of_flawed_files(draft))
        self.entries = _by_id(draft)
        self.ids = Ids(list(self.entries.values()), draft.known)
        self.parent: dict[str, str] = {}
        self.children: dict[str, list[str]] = {}
        self.waits: dict[str, list[str]] = defaultdict(list)
        self.hints: dict[str, list[str]] = defaultdict(list)
        self.conflicts: dict[str, list[str]] = defaultdict(list)
        self._unmatched: list[tuple[Entry, str, str]] = []  # with the relation, and the id as typed
        self._link_parents()
        for entry in self.entries.values():
            self._link(entry)
        awaited = {other for others in self.waits.values() for other in others}
        empty = (entry for entry in self.entries.values() if entry.epic and entry.id not in self.children)
        # Epics with no tasks of their own, through which others are ordered.
        self.joins = {entry.id for entry in empty if self.waits.get(entry.id) or entry.id in awaited}

    def lineage(self, name: str) -> Iterator[str]:
        """The entry itself, then its parent, and so on."""
        yield name
        while name in self.parent:
            yield (name := self.parent[name])

    def leaves(self, name: str) -> list[str]:
        if name not in self.children:
            return [name]
        return [leaf for child in self.children[name] for leaf in self.leaves(child)]

    def explain(self, typed: str, asker: str = "") -> str:
        """Why a typed id matches no one task, and what to do."""
        if self._draft.problems.count >= MOST_SHOWN:  # the error will only be counted
            return ""
        if len(matches := self.ids.match(typed)) > 1:
            return f"{quoted(typed)}, which could be {some(matches)}; write the exact id"
        if is_sentence(typed):
            return f"{quoted(typed)}, which is a phrase and names no task; write an id, or move it to the prompt"
        nearest = self.ids.nearest(typed, but=asker)
        advice = f"the nearest id is {quoted(nearest)}" if nearest else "there is no other task"
        return f"unknown id {quoted(typed)}; {advice}"

    def report_unmatched(self, running: Iterable[str]) -> None:
        """An unknown id is an error only if its task is going to run."""
        live = {owner for name in running for owner in self.lineage(name)}
        for entry, relation, typed in self._unmatched:
            # In another tool's plan, a task that is not there can neither wait nor collide.
            if entry.id not in live or (relation != "depends on" and self._draft.format != "native"):
                self._draft.note("unknown ids that no task waits for", f"{entry.id} {relation} {one_line(typed, 40)}")
                continue
            cause = f"{entry.id} {relation} {self.explain(typed, entry.id)}"
            if file := self._draft.elsewhere.get(typed.lower().removeprefix("#")):
                cause += f"; if it means {file}, which is outside this plan, remove the dependency once that is settled"
            elif self._draft.format == "taskmd":
                cause += "; if it is in another folder, dispatch one that holds both, with --only"
            self._draft.refuse(entry, cause, entry.edge_line)

    def _link_parents(self) -> None:
        for entry in self.entries.values():
            matches = self.ids.match(entry.parent) if entry.parent else []
            if len(matches) == 1 and matches[0] in self.entries and matches[0] != entry.id:
                self.parent[entry.id] = matches[0]
        for name in list(self.parent):
            if any(depth > limits.DEPTH for depth, _ in enumerate(self.lineage(name))):
                cause = f"its parents form a cycle or nest past the limit of {limits.DEPTH} levels; correct `parent`"
                self._draft.refuse(self.entries[name], f"{name}: {cause}")
                del self.parent[name]
        for name, parent in self.parent.items():
            self.children.setdefault(parent, []).append(name)

    def _link(self, entry: Entry) -> None:
        name = entry.id
        for other in self._match(entry, entry.spec.depends_on, "depends on"):
            self._wait(self.waits, name, other)
        for other in self._match(entry, entry.blocks, "blocks"):
            if other in self.entries:
                self._wait(self.waits, other, name)
        for other in self._match(entry, entry.hints, ""):
            if other != name:
                self._wait(self.hints, name, other)
                if entry.is_work and other not in entry.spec.depends_on:
                    self._draft.note("dependencies inferred from the text", f"{name} after {other}")
        for other in self._match(entry, entry.spec.conflicts_with, "conflicts with"):
            if name in self.children or other in self.children:  # as if all members had one name in `touches`
                for leaf in self.entries.keys() & {*self.leaves(name), *self.leaves(other)}:
                    self.entries[leaf].touches += (f"\0{name}\0{other}",)
            elif other != name:
                self.conflicts[name].append(other)

    def _wait(self, edges: dict[str, list[str]], name: str, other: str) -> None:
        # A link between a group and its own member says only that they belong together.
        if name == other or not (other in self.lineage(name) or name in self.lineage(other)):
            edges[name].append(other)

    def _match(self, entry: Entry, typed_ids: Iterable[str], relation: str) -> Iterator[str]:
        """The exact ids. `relation` words the error about an unknown one. It is empty for hints, which give none."""
        for typed in typed_ids:
            matches = self.ids.match(typed)
            if len(matches) == 1 and (matches[0] != entry.id or typed == entry.id):
                if matches[0] != typed and relation:
                    self._draft.note("ids matched loosely", f"{typed} as {matches[0]}")
                yield matches[0]
            elif not matches and (several := self._several(typed, entry)):
                yield from several
            elif relation and typed.lower() not in NOTHING and typed not in self._unreadable:
                self._unmatched.append((entry, relation, typed))
            elif not relation and entry.is_work and is_sentence(typed):
                self._draft.note("words that name no task, and so order nothing", f"{entry.id} after {quoted(typed)}")

    def _several(self, typed: str, entry: Entry) -> Sequence[str]:
        """A range, or ids with only spaces, commas or `and` between them."""
        if span := self.ids.span(typed):
            return [name for name in span if name != entry.id]
        words = [self.ids.match(word) for word in typed.replace(",", " ").split() if word not in ("and", "&", "+")]
        return [word[0] for word in words] if len(words) > 1 and all(len(word) == 1 for word in words) else []


def _likely_ids_of_flawed_files(draft: Draft) -> Iterator[str]:
    """To depend on a task whose file could not be read is no second error."""
    for file in draft.problems.files:
        stem = PurePath(file).stem
        yield from (stem, task_id(stem) or stem, *_STATED_ID.findall(peek(draft.folder / file)))


def _by_id(draft: Draft) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for entry in draft.entries:
        name, first = entry.id, entries.get(entry.id)
        if not name.strip() or _BAD_ID.search(name) or len(name) > _LONGEST_ID:
            cause = f"the id {name[:40]!a} is not one line of 1 to {_LONGEST_ID} characters; give the task a plain `id`"
            draft.refuse(entry, cause)
        elif first is None:
            entries[name] = entry
        elif first.state is entry.state is State.DONE:
            draft.note("two finished tasks share an id, and the second is left out", name)
        else:
            cause = f"duplicate id {quoted(name)}, first at {first.spec.file}:{first.line}; give one of them another id"
            draft.refuse(entry, cause)
    return entries
