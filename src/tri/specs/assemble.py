"""From what a reader found to a valid plan."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from tri.specs import limits
from tri.specs.edges import Order
from tri.specs.entry import Draft, Entry
from tri.specs.exclusion import keep_apart
from tri.specs.links import Links
from tri.specs.model import Plan, TaskSpec
from tri.specs.named_files import mark_named_files
from tri.specs.selection import Triage
from tri.text import clip, one_line, some

_PARENT_BYTES = 16_000


def assemble(draft: Draft, only: Sequence[str], known: Collection[str]) -> Plan:
    links = Links(draft, known)
    order = Order(draft, links)
    triage = Triage(draft, links, order, only)
    epics = {name for name in triage.done if links.entries[name].epic}
    waits = order.flatten(absent=triage.held.keys() | triage.done)
    mark_named_files(draft)
    if draft.is_checklist:  # of two tasks on one file the later needs the earlier, so --only must see that
        keep_apart([name for name in order.tasks if name in waits], links, waits, in_order=True)
    kept = _needed(triage.wanted(), waits) if only else waits.keys() | triage.done
    running = [name for name in order.tasks if name in kept and name in waits]
    triage.report(running)
    draft.problems.refuse_if_any()

    if triage.done:  # finished tasks keep their place in the graph, though nothing has to wait for them
        for name, others in order.flatten(absent=triage.held.keys() | epics).items():
            waits[name] = others + waits.get(name, [])
        if only:
            kept = {*kept, *(other for name in running for other in waits[name] if other in triage.done)}
    kept = kept - epics
    conflicts = {} if draft.is_checklist else keep_apart(running, links, waits)
    parent_bytes = min(_PARENT_BYTES, limits.PLAN_BYTES // max(1, len(kept)))
    context = tuple(draft.context)

    def finish(name: str) -> TaskSpec:
        spec, owners = links.entries[name].spec, (name, *links.ancestors(name))
        outside = [other for owner in owners for other in links.waits.get(owner, ()) if other not in links.entries]
        return replace(
            spec,
            title=one_line(spec.title),
            prompt=_prompt([links.entries[owner] for owner in owners], parent_bytes),
            depends_on=_unique([other for other in waits.get(name, ()) if other in kept] + outside),
            conflicts_with=_unique(o for o in conflicts.get(name, ()) if o in kept or o not in links.entries),
            context=_unique(spec.context + context) if spec.context else context,
            done=name in triage.done,
        )

    tasks = tuple(finish(name) for name in triage.leaves if name in kept)
    remarks = (f"{words}: {some(_unique(subjects))}" for words, subjects in draft.remarks.items())
    notes = tuple(one_line(note, 600) for note in _unique([*draft.notes, *remarks]))
    return Plan(draft.folder, tasks, draft.format, tuple(draft.ignored), notes, dict(draft.unknown_keys), draft.tag)


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _needed(wanted: list[str], waits: dict[str, list[str]]) -> set[str]:
    needed = set(wanted)
    for name in wanted:
        fresh = [other for other in waits.get(name, ()) if other not in needed]
        needed.update(fresh)
        wanted += fresh
    return needed


def _prompt(lineage: list[Entry], room: int) -> str:
    """A task's own text, then what its plan and its parents say, outermost first, in at most `room` bytes."""
    spec = lineage[0].spec
    texts = [text for text in (lineage[0].background, *(entry.spec.prompt for entry in lineage[:0:-1])) if text]
    if not texts or not spec.is_agent:
        return spec.prompt
    share = room // len(texts)
    quotes = ("> " + clip(text[: share + 1], share).replace("\n", "\n> ") for text in texts)
    lead = "## Background\n\nThe task above is one part of the work quoted below. Do only that part."
    return "\n\n".join([spec.prompt, lead, *quotes])
