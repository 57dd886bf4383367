"""A plan in one Markdown file, run in the order of its list: Spec Kit, Kiro, OpenSpec, task headings or to-dos."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from textwrap import dedent

from tri.specs import limits, markdown
from tri.specs.entry import Draft, Entry
from tri.specs.files import read_text
from tri.specs.formats import marks, progress, prose, waves
from tri.specs.formats.marks import Finder, Item
from tri.specs.formats.outline import Node, Outline
from tri.specs.model import TaskSpec
from tri.specs.problems import Flaw, quoted
from tri.specs.status import DONE_BOXES, State

_PARALLEL = re.compile(r"\\?\[P\\?\]|\(P\)")
_MARKS = re.compile(r"\\?\[(?:P|US\d++)\\?\]|\(P\)|\*\*")
_STEP = re.compile(r"\s*+[-*+] ++(?!_|\**+(?i:requirements?|validates|depends|dependencies)\b)")
_TESTS = re.compile(
    r"(?i)^(?:\(P\) )?\W*+(?:(?:write|add|create|run|implement) )?(?:[\w-]++ ){0,2}(?:tests?|testing)\b"
    r"|^.{0,30}(?:测试|テスト|테스트)"
)
_DOCUMENTS = {
    "speckit": "spec.md plan.md research.md data-model.md quickstart.md contracts/* "
    "../../.specify/memory/constitution.md",
    "kiro": "requirements.md bugfix.md design.md research.md ../../steering/*.md",
    "openspec": "proposal.md design.md specs/**/*.md ../../project.md",
}


def read(draft: Draft, path: Path) -> None:
    front, body, first_line = markdown.split_plan(read_text(path, limits.PLAN_BYTES))
    outline = Outline("\n" * (first_line - 1) + body)
    reader = _Reader(draft, draft.name(path), outline, _finder(outline, path, draft.format))
    reader.add_tasks(finished=progress.is_finished(front))
    reader.add_order()
    reader.report_strays()
    for pattern in _DOCUMENTS.get(draft.format, "").split():
        draft.add_context(sorted(path.parent.glob(pattern))[:20])
    if not reader.has_ids:
        draft.add_context([path])  # for what the plan says after its tasks
    draft.is_checklist = True


def _finder(outline: Outline, path: Path, format: str) -> Finder:
    guessed = marks.guess(outline, path)
    allowed = marks.FINDERS.get(format) or [finder for finders in marks.FINDERS.values() for finder in finders]
    if guessed and guessed in allowed:
        return guessed
    if finder := next((finder for finder in allowed if finder(outline)), None):
        return finder
    example = {"speckit": "- [ ] T001", "headings": "## Task 1:", "checklist": "- [ ]"}.get(format, "- [ ] 1.")
    raise Flaw(f"holds no task lines; write each like `{example} what to do`, or name another --format")


class _Reader:
    def __init__(self, draft: Draft, file: str, outline: Outline, finder: Finder) -> None:
        self._draft, self._file, self._outline, self._finder = draft, file, outline, finder
        self.has_ids = finder in (*marks.FINDERS["speckit"], marks.numbered_boxes)
        self._found = self._with_text(finder(outline))
        self._first_in = {section: item.node.start for item in self._found[::-1] for section in item.node.above()}
        self._intros: dict[Node, str] = {}
        self._entries: dict[Item, Entry] = {}

    def _with_text(self, items: list[Item]) -> list[Item]:
        limits.check_task_count(len(items), self._file)
        starts = [*(item.node.start for item in items), len(self._outline.lines)]
        for item, limit in zip(items, starts[1:], strict=True):
            item.end = min(item.node.end, limit) if item.node.level else self._outline.item_end(item.node, limit)
            item.details = self._outline.lines[item.node.start + 1 : item.end]
            item.box = item.node.box
        return items

    def add_tasks(self, finished: bool) -> None:
        items = self._without_echoes()
        if self._finder is marks.lettered_boxes:  # some plans list their tasks, and describe each further down
            write_ups = {item.id: item for item in self._with_text(marks.lettered_headings(self._outline))}
            for item in items:
                if item.id in write_ups and write_ups[item.id].node.start > items[-1].node.start:
                    item.details += ["", _body(write_ups[item.id])]
        # Where half of the ids repeat, the list may be there twice, which is left to be reported.
        names_apart = not self.has_ids or len({item.id for item in items}) * 2 > len(items)
        preamble = self._preamble(items[0].node)
        states = progress.States(self._outline, {item.node for item in items}, not self.has_ids, finished)
        for item in items:
            name = self._draft.own_id(item.id) if names_apart else item.id
            self._entries[item] = entry = self._draft.add(self._entry(item, name, preamble))
            entry.state, entry.status = states.of(item, entry.spec.title)
            if entry.state is State.DONE and entry.status and item.box is None:
                self._draft.note("taken as finished", f"{name} ({entry.status})")
        if self.has_ids:
            self._link_parents(items)

    def _without_echoes(self) -> list[Item]:
        """What repeats a task's id, with its words or at another level, is that task. A tick on either counts."""
        firsts: dict[str, Item] = {}
        kept = []
        for item in self._found:
            first = firsts.setdefault(item.id, item)
            short, long = sorted((_title(first) + " ", _title(item) + " "), key=len)
            is_echo = long.startswith(short) or (not self.has_ids and item.node.level != first.node.level)
            is_renumbered = not self.has_ids and len({_phase_of(first), _phase_of(item)} - {""}) > 1
            if first is item or self._finder is marks.plain_boxes or is_renumbered or not is_echo:
                kept.append(item)
                continue
            if _body(item) != first.text:
                first.details.append(_body(item))
            if item.box in DONE_BOXES:
                first.box = item.box
            if first.node.level and all(node.box is None for node in first.node.below()) and not self.has_ids:
                first.node, first.end = item.node, item.end  # an overview gives way to the write-up
        return kept

    def _entry(self, item: Item, name: str, preamble: str) -> Entry:
        body, sections = _body(item), [section for section in item.node.above() if section.level][::-1]
        entry = Entry(TaskSpec(name, _title(item) or item.node.text, self._file), item.node.start + 1, tracked=True)
        if self.has_ids:
            certain, entry.hints = prose.stated_on_task(body, numbered=self._finder is marks.numbered_boxes)
            entry.spec = replace(entry.spec, prompt=body and f"{item.id} {body}", depends_on=certain)
            entry.background, entry.preamble = "\n".join(map(self._intro, sections)), (preamble,)
        else:
            later = (section for section in sections if section.start >= self._found[0].node.start)
            entry.spec = replace(entry.spec, prompt=_body(replace(item, text=item.node.text)))
            entry.preamble = (preamble, "\n".join(map(self._intro, later)))
        return entry

    def _preamble(self, first: Node) -> str:
        """All that stands above the first task; or, where a task's prompt quotes its own sections, only the others."""
        if not self.has_ids:
            return self._outline.text(0, first.start)
        earlier = (node for above in first.above() for node in above.children if node.level and node.end <= first.start)
        return "\n\n".join(self._outline.text(node.start, node.end) for node in sorted(earlier, key=lambda n: n.start))

    def _intro(self, section: Node) -> str:
        """A section's heading and opening lines."""
        if section not in self._intros:
            end = min(self._outline.intro_end(section), self._first_in[section])
            lines = (line for line in self._outline.prose(section.start + 1, end) if "[ ] " not in line[:12])
            heading = self._outline.lines[section.start][:300]
            self._intros[section] = "\n".join([heading, *(line[:500] for line in islice(lines, 20))])
        return self._intros[section]

    def _link_parents(self, items: list[Item]) -> None:
        """Kiro's 2.1 is part of 2 wherever it stands. Spec Kit's T010a is part of T010 if it is nested under it."""
        workers = {item for item, below in pairwise(items) if _has_own_work(item, below)}
        by_id: dict[str, Item] = {}
        by_node = {item.node: item for item in items if not item.node.level}
        for item, entry in self._entries.items():
            by_id[item.id] = item
            if self._finder is marks.numbered_boxes:
                above = next((by_id[prefix] for prefix in waves.prefixes(item.id) if prefix in by_id), None)
            else:
                above = next((by_node[node] for node in item.node.above() if node in by_node), None)
            if above in workers and self._finder is marks.numbered_boxes:
                entry.parent, entry.background = self._entries[above].parent, self._entries[above].spec.prompt
                entry.hints += (self._entries[above].id,)
            elif above and item.id.startswith(above.id):
                entry.parent = self._entries[above].id
                if self._entries[above].state is State.DONE and entry.state is State.OPEN:
                    self._draft.note("still open under a ticked parent, so they run", entry.id)

    def add_order(self) -> None:
        """Siblings run in turn, except that neighbours marked as parallel share a stage."""
        if self._finder is marks.numbered_boxes and waves.add_order(self._draft, self._outline):
            return
        orders: dict[str | None, list[list[Entry]]] = {}
        in_open_stage: set[str | None] = set()  # the parents whose last child is parallel
        end = 0
        for item, entry in self._entries.items():
            if item.node.start > end:  # a heading or a paragraph lies between
                in_open_stage.clear()
            stages, end = orders.setdefault(entry.parent, []), item.end
            is_parallel = _PARALLEL.search(item.text) and self._draft.repeats[item.id] < 2
            if not is_parallel or entry.parent not in in_open_stage:
                stages.append([])
            stages[-1].append(entry)
            (in_open_stage.add if is_parallel else in_open_stage.discard)(entry.parent)
        self._draft.orders += orders.values()
        if self._finder in marks.FINDERS["speckit"]:
            self._draft.prose += prose.stated_in_plan(self._outline, self._draft)

    def report_strays(self) -> None:
        """Open boxes and task headings that are part of no task."""
        covered = {number for item in self._found for number in range(item.node.start, item.end)}
        labels = {marks.label_of(item.node) for item in self._found} - {""}  # which a list of progress repeats
        for node in self._outline.nodes:
            if node.start in covered or node in self._first_in or marks.label_of(node) in labels:
                continue
            is_open = node.box == "" or (not self.has_ids and progress.is_open_phase(node))
            if is_open and marks.is_check(node):
                self._draft.note(f"checks rather than tasks, in {self._file} at line", str(node.start + 1))
            elif is_open:
                self._draft.left_out[f"{self._file}:{node.start + 1}"] = "not marked as a task like the others"
        for number, heading in self._swallowed_headings():
            cause = f"{quoted(heading)} is inside a code block; close the block, or fence it with four backticks"
            raise Flaw(cause, number + 1)

    def _swallowed_headings(self) -> Iterator[tuple[int, str]]:
        """A fence inside a fence ends it early, and the next one then hides the plan's own headings."""
        found = {item.id.rpartition("-")[2] for item in self._found if item.node.level}
        for number in sorted(self._outline.examples) if found else ():
            heading = markdown.HEADING.match(self._outline.lines[number])
            match = heading and len(heading[1]) > 1 and marks.LABELLED.match(heading[2])
            name = match["id"] if match and match["id"].isdecimal() else ""
            if name and name not in found and str(int(name[:9]) - 1) in found:
                yield number, self._outline.lines[number]


def _body(item: Item) -> str:
    return "\n".join([item.text, dedent("\n".join(item.details))]).strip()


def _title(item: Item) -> str:
    return " ".join(_MARKS.sub("", item.text[:2000]).split()).lstrip(":：.-–— ")


def _phase_of(item: Item) -> str:
    return next(filter(None, map(marks.label_of, item.node.above())), "")


def _has_own_work(item: Item, below: Item) -> bool:
    """Kiro often gives a task steps of its own, and numbers under it only the tests of those steps."""
    if not below.id.startswith(item.id + ".") or not any(map(_STEP.match, item.details)):
        return False
    return item.text.startswith("Checkpoint") or (_is_test(below) and not _is_test(item))


def _is_test(item: Item) -> bool:
    return item.node.starred or f"{item.id}*" in item.node.text[:20].replace("\\", "") or bool(_TESTS.search(item.text))
