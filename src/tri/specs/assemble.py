"""From what a reader found to a valid plan."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from tri.specs import limits
from tri.specs.edges import Order
from tri.specs.entry import Draft, Entry
from tri.specs.exclusion import keep_apart, mark_named_files
from tri.specs.links import Links
from tri.specs.model import Plan, TaskSpec
from tri.specs.selection import Selection
from tri.specs.status import State
from tri.text import clip, one_line, some

_BACKGROUND_BYTES = 16_000
_MOST_NOTES = 30


def assemble(draft: Draft, only: Sequence[str] = (), sample: int | None = None) -> Plan:
    flawed_files = set(draft.problems.files)
    links = Links(draft)
    order = Order(draft, links)
    selection = Selection(draft, links, order, only)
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
