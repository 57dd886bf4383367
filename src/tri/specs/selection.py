"""Deciding which tasks are finished, which run and which are left out, and saying why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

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


class Triage:
    """Sorts the leaves into `done`, `held` and, by elimination, those that run."""

    def __init__(self, draft: Draft, links: Links, order: Order, only: Sequence[str]) -> None:
        self._draft, self._links = draft, links
        self.chosen = self._choose(only)
        self.leaves = [name for name in links.entries if name not in links.children]
        self.done = {name for name in self.leaves if links.entries[name].state is State.DONE}
        self.held = {name: why for name in self.leaves if name not in self.done and (why := self._reason(name))}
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
        if self._links.entries[name].epic:
            return "an epic with no tasks"
        if self._draft.format != "native" and not self._links.entries[name].has_content:
            return "empty"
        for owner in (name, *self._links.ancestors(name)):
            entry = self._links.entries[owner]
            if owner in self.chosen:
                return None
            if entry.state in _HELD and not (entry.state is State.BLOCKED and self._links.waits.get(owner)):
                word = one_line(entry.status, 40) or entry.state.value
                return f"unknown status '{word}'" if entry.state is State.UNKNOWN else word
        return None

    def _hold_dependants(self) -> None:
        """What needs a task that will not run cannot run either. A group does without its cancelled members."""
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
        dropped = {name for name in self.held if self._is_dropped(name)}
        for name, others in order.flatten(absent=self.done | dropped).items():
            if name not in self.held and any(other in self.held for other in others):
                self.held[name] = _WAITING

    def _is_dropped(self, name: str) -> bool:
        owners = (self._links.entries[owner] for owner in (name, *self._links.ancestors(name)))
        return any(owner.state in (State.CANCELLED, State.DEFERRED) for owner in owners)

    def _group_needs(self, group: str, member_cancelled: bool) -> bool:
        state = self._links.entries[group].state
        return state in _HELD or not (member_cancelled or state is State.DONE)

    def wanted(self) -> list[str]:
        """The leaves that --only names."""
        leaves = [leaf for name in self.chosen if name in self._links.entries for leaf in self._links.leaves(name)]
        if stuck := [name for name in self._links.entries if name in self.chosen and name in self.held]:
            raise Refusal(
                f"--only names {stuck[0]}, which is {self.held[stuck[0]]}. "
                f"{'; '.join(self._held_notes())}. Name those too, or change their status"
            )
        return [leaf for leaf in leaves if leaf not in self.held]

    def report(self, running: Iterable[str]) -> None:
        """Errors for the tasks that will run, and notes about the rest."""
        links, notes, running = self._links, self._draft.notes, list(running)
        self._report_unmatched({owner for name in running for owner in (name, *links.ancestors(name))})
        self._report_prompts(running)
        notes += self._held_notes()
        if started := [name for name in running if links.entries[name].state is State.STARTED]:
            notes.append(f"marked as started or in review, and run like any open task: {some(started)}")
        if groups := [name for name, entry in links.entries.items() if name in links.children or entry.epic]:
            notes.append(f"not tasks, but parents or epics whose subtasks are the work: {some(groups)}")
        if repeated := [name for name, count in self._draft.repeats.items() if count > 1]:
            notes.append(f"different tasks share an id, so the later ones end in #2, #3...: {some(repeated)}")
        if links.respelt:
            notes.append(f"ids matched loosely: {some(f'{typed} as {name}' for typed, name in links.respelt.items())}")

    def _held_notes(self) -> list[str]:
        by_reason = defaultdict(list)
        for name, why in self.held.items():
            by_reason[why].append(name)
        notes = [f"left out ({why}): {some(names, 20)}" for why, names in by_reason.items()]
        return notes if len(notes) <= 12 else [*notes[:11], f"left out in all: {plural(len(self.held), 'task')}"]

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
        return "; if it is in another folder, dispatch one that holds both, with --only" * (
            self._draft.format == "taskmd"
        )

    def _report_unmatched(self, live: set[str]) -> None:
        harmless = []
        for name, unmatched in self._links.unmatched.items():
            entry = self._links.entries[name]
            for relation, typed in unmatched:
                # In another tool's plan, a task that is not there can neither wait nor collide.
                if name in live and (relation == "depends on" or self._draft.format == "native"):
                    message = f"{name} {relation} {self._links.explain(typed, name)}{self._whereabouts(typed)}"
                    self._draft.problems.add(entry.spec.file, entry.edge_line or entry.line, message)
                else:
                    harmless.append(f"{name} {relation} {one_line(typed, 40)}")
        if harmless:
            self._draft.notes.append(f"unknown ids that no task of this run waits for: {some(harmless)}")
