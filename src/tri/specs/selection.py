"""Deciding which tasks are finished, which run and which are left out, and saying why."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tri.errors import Refusal
from tri.specs import limits
from tri.specs.edges import Order
from tri.specs.entry import Draft
from tri.specs.links import Links
from tri.specs.status import State
from tri.text import one_line, some
from tri.units import plural

_HELD = {State.CANCELLED, State.DEFERRED, State.UNKNOWN, State.BLOCKED}
_WAITING = "waiting for a task that is left out"


class Selection:
    """Sorts the tasks into those that are `done`, those that are `held` back and, by elimination, those that run."""

    def __init__(self, draft: Draft, links: Links, order: Order, only: Sequence[str]) -> None:
        self._draft, self._links = draft, links
        self.chosen = self._choose(only)
        self.leaves = [name for name in links.entries if name not in links.children]
        self.done = {name for name in self.leaves if links.entries[name].state is State.DONE}
        reasons = ((name, self._reason(name) or self._lack(name)) for name in self.leaves if name not in self.done)
        self.held = {name: why for name, why in reasons if why}
        self._hold_dependants()
        if draft.is_checklist and self.held:
            self._hold_after_unknown(order)

    def _choose(self, only: Sequence[str]) -> set[str]:
        chosen: set[str] = set()
        for given in only:
            for typed in [given] if self._links.ids.match(given) else filter(None, map(str.strip, given.split(","))):
                matches = self._links.ids.match(typed)
                names = matches if len(matches) == 1 else self._links.ids.span(typed)
                if not names:
                    self._draft.problems.refuse_if_any()
                    raise Refusal(f"--only names {self._links.explain(typed)}")
                chosen.update(names)
        return chosen

    def _reason(self, name: str) -> str | None:
        """Why a task's own status, or a parent's, keeps it out. Naming it in --only overrules that."""
        for owner in (name, *self._links.ancestors(name)):
            entry = self._links.entries[owner]
            if owner in self.chosen:
                return None
            if entry.state in _HELD and not (entry.state is State.BLOCKED and self._links.waits.get(owner)):
                word = one_line(entry.status, 40) or entry.state.value
                return f"unknown status '{word}'" if entry.state is State.UNKNOWN else word
        return None

    def _lack(self, name: str) -> str | None:
        entry = self._links.entries[name]
        if name in self._links.joins:
            return None
        if entry.epic:
            return "an epic with no tasks"
        return "empty" if self._draft.format != "native" and not entry.has_content else None

    def _hold_dependants(self) -> None:
        """A task that needs one that is left out is left out too. A group can finish without its cancelled members."""
        links, waiters = self._links, defaultdict(list)
        for name, others in links.waits.items() if self.held else ():
            for other in others:
                waiters[other].append(name)
        queue = list(self.held)
        seen: set[str] = set()
        for name in queue:
            cancelled = links.entries[name].state is State.CANCELLED
            if cancelled and self._draft.is_checklist:
                continue  # struck from the list, so what follows is meant to go on without it
            groups = [up for up in links.ancestors(name) if self._group_needs(up, cancelled)]
            for waiter in (waiter for target in (name, *groups) for waiter in waiters.pop(target, ())):
                if waiter not in seen:
                    seen.add(waiter)
                    newly = [leaf for leaf in links.leaves(waiter) if leaf not in self.done and leaf not in self.held]
                    self.held |= dict.fromkeys(newly, _WAITING)
                    queue += newly

    def _hold_after_unknown(self, order: Order) -> None:
        """In a checklist, all that follows may need a task whose box cannot be read."""
        dropped = {name for name in self.held if self._is_under(name, State.CANCELLED, State.DEFERRED)}
        for name, others in order.flatten(absent=self.done | dropped).items():
            if name not in self.held and any(other in self.held for other in others):
                self.held[name] = _WAITING

    def _is_under(self, name: str, *states: State) -> bool:
        """Whether the task, or a parent of it, is in one of the states."""
        return any(self._links.entries[owner].state in states for owner in (name, *self._links.ancestors(name)))

    def _group_needs(self, group: str, member_cancelled: bool) -> bool:
        """Whether a member that is left out keeps the group from being finished."""
        state = self._links.entries[group].state
        return state in _HELD or not (member_cancelled or state is State.DONE)

    def needed(self, waits: dict[str, list[str]]) -> set[str]:
        """The tasks that --only names, and all that they wait for."""
        links = self._links
        if stuck := [name for name in links.entries if name in self.chosen and name in self.held]:
            raise Refusal(
                f"--only names {stuck[0]}, which is {self.held[stuck[0]]}. "
                f"{'; '.join(_notes_on(self.held))}. Name those too, or change their status"
            )

        def behind(name: str) -> list[str]:
            if name in links.joins:
                return links.waits[name]
            return links.children.get(name) or waits.get(name, [])

        return _closure(self.chosen & links.entries.keys(), behind) - self.held.keys() - links.children.keys()

    def sample(self, count: int, waits: dict[str, list[str]]) -> tuple[str, ...]:
        """The first items of each `for_each` spec, unless it waits for more items of another one."""
        links, chosen = self._links, list[str]()
        groups = [name for name, entry in links.entries.items() if entry.for_each is not None]
        for group in (name for name in groups if name in self.chosen or not self.chosen):
            first = [name for name in links.children.get(group, ()) if name in waits][:count]
            needed = _closure(first, lambda name: waits.get(name, [])).difference(first, chosen, self._draft.known)
            if all(links.entries[name].spec.item is None for name in needed):
                chosen += first
        if not chosen:
            self._draft.problems.refuse_if_any()
            raise Refusal("--sample found no open task with `for_each`; leave it out, or name tasks with --only")
        self.chosen = set(chosen)
        return tuple(chosen)

    def left_out(self, unchosen: Iterable[str], flag: str) -> dict[str, str]:
        """Open work that will not run, with the reason. Cancelled work is not open, and a join is not work."""
        reasons = self.held | dict.fromkeys(unchosen, f"not chosen by {flag}")
        self._draft.notes += _notes_on(self._draft.left_out | reasons)
        barriers = (entry.id for entry in self._draft.entries if entry.is_barrier)
        closed = {*self._draft.known, *self._links.joins, *barriers}
        names = (name for name in reasons if name not in closed and not self._is_under(name, State.CANCELLED))
        return self._draft.left_out | {name: reasons[name] for name in names}

    def report(self, running: list[str]) -> None:
        """Errors for the tasks that will run, and notes about how the plan was read."""
        links, note = self._links, self._draft.note
        self._report_unmatched({owner for name in running for owner in (name, *links.ancestors(name))})
        self._report_prompts(running)
        for name in running:
            if links.entries[name].state is State.STARTED:
                note("marked as started or in review, and run like any open task", name)
        for name, entry in links.entries.items():
            if entry.for_each is not None:
                note("a task for each item of", f"{name} ({len(links.children.get(name, ()))})")
            elif name in links.children or name in links.joins:
                note("not tasks, but parents or epics that stand for other tasks", name)
            if self._draft.repeats[name] > 1:
                note("different tasks share an id, so the later ones end in #2, #3...", name)

    def _report_prompts(self, running: list[str]) -> None:
        for entry in map(self._links.entries.__getitem__, running):
            if not entry.has_content and not entry.flawed:
                cause = "the prompt is empty; write what to do, or give a `run` command"
                self._draft.problems.add(entry.spec.file, entry.line, cause)
            elif len(entry.spec.prompt.encode(errors="replace")) > limits.SPEC_BYTES:
                cause = f"{entry.id} is over {limits.size_limit(limits.SPEC_BYTES)}; split it, or link to the bulk"
                self._draft.problems.add(entry.spec.file, entry.line, cause)

    def _whereabouts(self, typed: str) -> str:
        if file := self._draft.elsewhere.get(typed.lower().removeprefix("#")):
            return f"; if it means {file}, which is outside this plan, remove the dependency once that is settled"
        if self._draft.format == "taskmd":
            return "; if it is in another folder, dispatch one that holds both, with --only"
        return ""

    def _report_unmatched(self, live: set[str]) -> None:
        for name, unmatched in self._links.unmatched.items():
            entry = self._links.entries[name]
            for relation, typed in unmatched:
                # In another tool's plan, a task that is not there can neither wait nor collide.
                if name in live and (relation == "depends on" or self._draft.format == "native"):
                    message = f"{name} {relation} {self._links.explain(typed, name)}{self._whereabouts(typed)}"
                    self._draft.problems.add(entry.spec.file, entry.edge_line or entry.line, message)
                else:
                    self._draft.note("unknown ids that no task waits for", f"{name} {relation} {one_line(typed, 40)}")


def _closure(start: Iterable[str], behind: Callable[[str], list[str]]) -> set[str]:
    queue = list(start)
    found = set(queue)
    for name in queue:
        queue += set(behind(name)) - found
        found.update(behind(name))
    return found


def _notes_on(reasons: dict[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, why in reasons.items():
        by_reason[why].append(name)
    notes = [f"left out ({why}): {some(names, 20)}" for why, names in by_reason.items()]
    return notes if len(notes) <= 12 else [*notes[:11], f"left out in all: {plural(len(reasons), 'task')}"]
