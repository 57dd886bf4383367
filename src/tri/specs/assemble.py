"""From what a reader found to a valid plan: which tasks are finished, which run, which are left out, and why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from tri.errors import Refusal
from tri.reach import reachable
from tri.specs import limits
from tri.specs.edges import Order
from tri.specs.entry import Draft, Entry, State
from tri.specs.exclusion import keep_apart, mark_named_files
from tri.specs.links import Links
from tri.specs.model import Plan, TaskSpec
from tri.text import clip, one_line, some

_BACKGROUND_BYTES = 16_000
_MOST_NOTES = 30
_HELD = {State.CANCELLED, State.DEFERRED, State.UNKNOWN, State.BLOCKED}
_WAITING = "waiting for a task that is left out"


def assemble(draft: Draft, only: Sequence[str] = (), sample: int | None = None) -> Plan:
    flawed_files = set(draft.problems.files)
    links = Links(draft)
    order = Order(draft, links)
    selection = _Selection(draft, links, order, only)
    waits = order.flatten(absent=selection.held.keys() | selection.done)
    mark_named_files(draft)
    if draft.is_checklist:  # of two tasks on one file the later needs the earlier, so --only must see that
        keep_apart(list(waits), links, waits, in_order=True)
    only = selection.sample(sample, waits) if sample else tuple(only)
    kept = selection.needed(waits) if only else waits.keys() | selection.done
    running = [name for name in waits if name in kept]
    unchosen = "not chosen by --sample" if sample else "not chosen by --only"
    left_out = selection.left_out({name: unchosen for name in waits if name not in kept})
    links.report_unmatched(running)
    for entry in map(links.entries.__getitem__, running):
        if not entry.has_content and entry.spec.file not in flawed_files:
            draft.refuse(entry, "the prompt is empty; write what to do, or give a `run` command")
        elif len(entry.spec.prompt.encode(errors="replace")) > limits.SPEC_BYTES:
            draft.refuse(entry, f"{entry.id} is {limits.too_large(limits.SPEC_BYTES)}")
        elif entry.state is State.STARTED:
            draft.note("marked as started or in review, and run like any open task", entry.id)
    draft.problems.refuse_if_any()

    epics = {name for name, entry in links.entries.items() if entry.epic}
    if selection.done:  # finished tasks keep their place in the graph, though nothing has to wait for them
        for name, others in order.flatten(absent=selection.held.keys() | (epics & selection.done)).items():
            waits[name] = others + waits.get(name, [])
        kept |= {other for name in running for other in waits[name] if other in selection.done}
    kept -= epics
    conflicts = {} if draft.is_checklist else keep_apart(running, links, waits)
    room = min(_BACKGROUND_BYTES, limits.PLAN_BYTES // max(1, len(kept)))

    @cache  # most tasks have the same one, and then share its memory
    def preamble(texts: tuple[str, ...]) -> str:
        return _storable("\n\n".join(_clipped(texts, room)))

    def finish(name: str) -> TaskSpec:
        lineage = [links.entries[owner] for owner in links.lineage(name)]
        entry = lineage[0]
        outside = [other for owner in lineage for other in links.waits.get(owner.id, ()) if other not in links.entries]
        rivals = (other for other in conflicts.get(name, ()) if other in kept or other not in links.entries)
        return replace(
            entry.spec,
            title=one_line(entry.spec.title),
            prompt=_storable(_prompt(lineage, room)),
            preamble=preamble(entry.preamble),
            depends_on=_unique([other for other in waits.get(name, ()) if other in kept] + outside),
            conflicts_with=_unique(rivals),
            context=_unique([*entry.spec.context, *draft.context]),
            done=name in selection.done,
        )

    tasks = tuple(finish(name) for name in links.entries if name in kept)
    notes, unknown_keys = _notes(draft, links), dict(draft.unknown_keys)
    return Plan(draft.folder, tasks, draft.format, draft.ignored, notes, unknown_keys, draft.tag, left_out, only)


def _notes(draft: Draft, links: Links) -> tuple[str, ...]:
    for name, entry in links.entries.items():
        if entry.for_each is not None:
            draft.note("a task for each item of", f"{name} ({len(links.children.get(name, ()))})")
        elif name in links.children or name in links.joins:
            draft.note("not tasks, but parents or epics that stand for other tasks", name)
    notes = [f"{words}: {some(_unique(about), 10)}" if about else words for words, about in draft.notes.items()]
    return tuple(one_line(note, 600) for note in notes[:_MOST_NOTES])


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _storable(text: str) -> str:
    """JSON can hold a NUL or half of a surrogate pair, which a file or a command line cannot."""
    return text.encode(errors="replace").decode().replace("\0", "")


def _clipped(texts: Iterable[str], room: int) -> list[str]:
    """Those that are not empty, each cut to an equal share of `room` bytes."""
    texts = list(filter(None, texts))
    share = room // max(1, len(texts))
    return [clip(text[: share + 1], share) for text in texts]


def _prompt(lineage: list[Entry], room: int) -> str:
    """A task's own text, then what its plan and its parents say, outermost first. `lineage` starts with the task."""
    task, *parents = lineage
    texts = _clipped([task.background, *(parent.spec.prompt for parent in reversed(parents))], room)
    if not texts or not task.spec.is_agent:
        return task.spec.prompt
    lead = "## Background\n\nThe task above is one part of the work quoted below. Do only that part."
    return "\n\n".join([task.spec.prompt, lead, *("> " + text.replace("\n", "\n> ") for text in texts)])


class _Selection:
    """Sorts the tasks into those that are `done`, those that are `held` back and, by elimination, those that run."""

    def __init__(self, draft: Draft, links: Links, order: Order, only: Sequence[str]) -> None:
        self._draft, self._links = draft, links
        self._chosen = {name for given in only for name in self._named_by(given)}
        leaves = [name for name in links.entries if name not in links.children]
        self.done = {name for name in leaves if links.entries[name].state is State.DONE}
        self.held = {name: why for name in leaves if name not in self.done and (why := self._reason(name))}
        if self.held:
            self._hold_dependants()
        if self.held and draft.is_checklist:
            self._hold_after_unknown(order)

    def _named_by(self, given: str) -> Sequence[str]:
        """What one value of --only means: an id, a range, or several with commas between them."""
        matches = self._links.ids.match(given)
        if not matches and "," in given:
            return [name for part in given.split(",") if part.strip() for name in self._named_by(part.strip())]
        if not (names := matches if len(matches) == 1 else self._links.ids.span(given)):
            self._draft.problems.refuse_if_any()
            raise Refusal(f"--only names {self._links.explain(given)}")
        return names

    def _reason(self, name: str) -> str | None:
        """Why a task is kept out: it has no work, or a status, maybe a parent's, that --only does not overrule."""
        for owner in self._links.lineage(name):
            entry = self._links.entries[owner]
            if owner in self._chosen:
                break
            if entry.state in _HELD and not (entry.state is State.BLOCKED and self._links.waits.get(owner)):
                word = one_line(entry.status, 40) or entry.state.value
                return f"unknown status '{word}'" if entry.state is State.UNKNOWN else word
        entry = self._links.entries[name]
        if entry.epic:
            return None if name in self._links.joins else "an epic with no tasks"
        return "empty" if self._draft.format != "native" and not entry.has_content else None

    def _hold_dependants(self) -> None:
        """A task that needs one that is left out is left out too. A group can finish without its cancelled members."""
        links, waiters = self._links, defaultdict(list)
        for name, others in links.waits.items():
            for other in others:
                waiters[other].append(name)
        queue = list(self.held)
        for name in queue:
            is_cancelled = links.entries[name].state is State.CANCELLED
            if is_cancelled and self._draft.is_checklist:
                continue  # struck from the list, so what follows is meant to go on without it
            for owner in links.lineage(name):
                state = links.entries[owner].state
                if state in _HELD or not (is_cancelled or state is State.DONE):
                    leaves = (leaf for waiter in waiters.pop(owner, ()) for leaf in links.leaves(waiter))
                    newly = {leaf: _WAITING for leaf in leaves if leaf not in self.done and leaf not in self.held}
                    self.held |= newly
                    queue += newly

    def _hold_after_unknown(self, order: Order) -> None:
        """In a checklist, all that follows may need a task whose box cannot be read."""
        dropped = {name for name in self.held if self._is_under(name, State.CANCELLED, State.DEFERRED)}
        for name, others in order.flatten(absent=self.done | dropped).items():
            if any(other in self.held for other in others):
                self.held.setdefault(name, _WAITING)

    def _is_under(self, name: str, *states: State) -> bool:
        """Whether the task, or a parent of it, is in one of the states."""
        return any(self._links.entries[owner].state in states for owner in self._links.lineage(name))

    def needed(self, waits: dict[str, list[str]]) -> set[str]:
        """The tasks that were chosen, and all that they wait for."""
        links = self._links
        if stuck := next((name for name in self.held if name in self._chosen), None):
            others = some((f"{name} ({why})" for name, why in self.held.items() if why != _WAITING), 20)
            cause = f"--only names {stuck}, which is {self.held[stuck]}"
            raise Refusal(f"{cause}. Left out: {others}. Name those too, or change their status")
        edges = waits | links.children | {name: links.waits[name] for name in links.joins}
        return reachable(self._chosen, edges) & (waits.keys() | self.done)

    def sample(self, count: int, waits: dict[str, list[str]]) -> tuple[str, ...]:
        """Chooses the first items of each `for_each` spec, unless it waits for more items of another one."""
        links, chosen = self._links, list[str]()
        groups = [name for name, entry in links.entries.items() if entry.for_each is not None]
        for group in (name for name in groups if name in self._chosen or not self._chosen):
            first = [name for name in links.children.get(group, ()) if name in waits][:count]
            needed = set(reachable(first, waits)).difference(first, chosen, self._draft.known)
            if all(links.entries[name].spec.item is None for name in needed):
                chosen += first
        if not chosen:
            self._draft.problems.refuse_if_any()
            raise Refusal("--sample found no open task with `for_each`; leave it out, or name tasks with --only")
        self._chosen = set(chosen)
        return tuple(chosen)

    def left_out(self, unchosen: dict[str, str]) -> dict[str, str]:
        """Open work that will not run, with the reason. Cancelled work is not open, and a join is not work."""
        reasons = self.held | unchosen
        for name, why in (self._draft.left_out | reasons).items():
            self._draft.note(f"left out ({why})", name)
        closed = {*self._draft.known, *self._links.joins, *(f"{group}:*" for group in self._links.children)}
        names = (name for name in reasons if name not in closed and not self._is_under(name, State.CANCELLED))
        return self._draft.left_out | {name: reasons[name] for name in names}
