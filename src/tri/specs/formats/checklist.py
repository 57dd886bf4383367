"""A plan in one Markdown file, run in the order of its list: Spec Kit, Kiro, OpenSpec, task headings or to-dos."""

import re
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise
from pathlib import Path

from tri.specs import limits
from tri.specs.entry import DONE_BOXES, Draft, Entry, State
from tri.specs.files import read_text
from tri.specs.formats import list_order, marks, progress
from tri.specs.formats.marks import Finder, Item
from tri.specs.formats.outline import Node, Outline
from tri.specs.model import TaskSpec
from tri.specs.problems import Flaw, quoted
from tri.text import some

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
    outline = Outline(read_text(path, limits.PLAN_BYTES))
    reader = _Reader(draft, draft.name(path), outline, _finder(outline, path, draft.format))
    reader.add_order(reader.add_tasks())
    reader.report_strays()
    reader.report_rows()
    for pattern in _DOCUMENTS.get(draft.format, "").split():
        draft.add_context(sorted(path.parent.glob(pattern))[:20])
    if not reader.has_ids:
        draft.add_context([path])  # for what the plan says after its tasks
    draft.is_checklist = True


def _finder(outline: Outline, path: Path, format: str) -> Finder:
    allowed = [finder for finder in marks.FORMATS if format in (marks.FORMATS[finder], "openspec")]
    guessed = marks.guess(outline, path)
    if finder := guessed if guessed in allowed else next((finder for finder in allowed if finder(outline)), None):
        return finder
    example = {"speckit": "- [ ] T001", "headings": "## Task 1:", "checklist": "- [ ]"}.get(format, "- [ ] 1.")
    raise Flaw(f"holds no task lines; write each like `{example} what to do`, or name another --format")


class _Reader:
    def __init__(self, draft: Draft, file: str, outline: Outline, finder: Finder) -> None:
        self._draft, self._file, self._outline, self._finder = draft, file, outline, finder
        self._is_kiro = marks.FORMATS[finder] == "kiro"
        self.has_ids = self._is_kiro or marks.FORMATS[finder] == "speckit"
        self._found = self._with_text(finder(outline))
        self._first_in = {section: item.node.start for item in self._found[::-1] for section in item.node.above()}
        self._intro = cache(self._read_intro)

    def _with_text(self, items: list[Item]) -> list[Item]:
        limits.check_task_count(len(items), self._file)
        starts = [*(item.node.start for item in items), len(self._outline.lines)]
        for item, limit in zip(items, starts[1:], strict=True):
            item.end = min(item.node.end, limit) if item.node.level else self._outline.item_end(item.node, limit)
            item.details, item.box = self._outline.lines[item.node.start + 1 : item.end], item.node.box
        return items

    def add_tasks(self) -> dict[Item, Entry]:
        items = self._found if self._finder is marks.plain_boxes else self._without_echoes()
        if self._finder is marks.lettered_boxes:  # some plans list their tasks, and describe each further down
            write_ups = {item.id: item for item in self._with_text(marks.lettered_headings(self._outline))}
            for item in items:
                if item.id in write_ups and write_ups[item.id].node.start > items[-1].node.start:
                    item.details += ["", write_ups[item.id].body]
        # Where half of the ids repeat, the list may be there twice, which is left to be reported.
        names_apart = not self.has_ids or len({item.id for item in items}) * 2 > len(items)
        preamble = self._outline.text(0, items[0].node.start)
        states, entries = progress.States(self._outline, {item.node for item in items}, not self.has_ids), {}
        for item in items:
            name = self._draft.own_id(item.id) if names_apart else item.id
            entries[item] = entry = self._draft.add(self._entry(item, name, preamble))
            entry.state, entry.status = states.of(item)
            if entry.state is State.DONE and entry.status and item.box is None:
                self._draft.note("taken as finished", f"{name} ({entry.status})")
        progress.refuse_decoration(entries)
        if self.has_ids:
            self._link_parents(entries)
        return entries

    def _without_echoes(self) -> list[Item]:
        """What repeats a task's id, with its words or at another level, is that task. A tick on either counts."""
        firsts: dict[str, Item] = {}
        reworded: dict[str, Item] = {}  # the first echo that has other words
        kept = []
        for item in self._found:
            first = firsts.setdefault(item.id, item)
            short, long = sorted((first.title + " ", item.title + " "), key=len)
            is_echo = long.startswith(short) or (not self.has_ids and item.node.level != first.node.level)
            is_renumbered = not self.has_ids and len({_phase_of(first), _phase_of(item)} - {""}) > 1
            if first is item or is_renumbered or not is_echo:
                kept.append(item)
                continue
            if not long.startswith(short) and reworded.setdefault(item.id, item).title != item.title:
                cause = f"{item.id} has three different headings, which may be one task or several; number them apart"
                raise Flaw(cause, item.node.start + 1)
            if item.body != first.text:
                first.details.append(item.body)
            if item.box in DONE_BOXES:
                first.box = item.box
            if first.node.level and all(node.box is None for node in first.node.below()) and not self.has_ids:
                first.node, first.end = item.node, item.end  # an overview gives way to the write-up
        return kept

    def _entry(self, item: Item, name: str, preamble: str) -> Entry:
        sections = [section for section in item.node.above() if section.level][::-1]
        entry = Entry.tracked_as("", TaskSpec(name, item.title or item.node.text, self._file), item.node.start + 1)
        if self.has_ids:
            certain, entry.hints = list_order.stated_on_task(item.body, numbered=self._is_kiro)
            entry.spec = replace(entry.spec, prompt=item.body and f"{item.id} {item.body}", depends_on=certain)
            entry.background, entry.preamble = "\n".join(map(self._intro, sections)), (preamble,)
        else:
            later = (section for section in sections if section.start >= self._found[0].node.start)
            entry.spec = replace(entry.spec, prompt=replace(item, text=item.node.text).body)
            entry.preamble = (preamble, "\n".join(map(self._intro, later)))
        return entry

    def _read_intro(self, section: Node) -> str:
        """A section's heading and opening lines."""
        end = min(section.intro_end, self._first_in[section])
        lines = (line for line in self._outline.prose(section.start + 1, end) if "[ ] " not in line[:12])
        return "\n".join([self._outline.lines[section.start][:300], *(line[:500] for line in islice(lines, 20))])

    def _link_parents(self, entries: dict[Item, Entry]) -> None:
        """Kiro's 2.1 is part of 2 wherever it stands. Spec Kit's T010a is part of T010 if it is nested under it."""
        workers = {item for item, below in pairwise(entries) if self._is_kiro and _has_own_work(item, below)}
        earlier: dict[str | Node, Item] = {}
        for item, entry in entries.items():
            keys = list_order.prefixes(item.id)[1:] if self._is_kiro else [n for n in item.node.above() if not n.level]
            above = next((earlier[key] for key in keys if key in earlier), None)
            earlier[item.id] = earlier[item.node] = item
            if above in workers:
                entry.parent, entry.background = entries[above].parent, entries[above].spec.prompt
                entry.hints += (entries[above].id,)
            elif above and item.id.startswith(above.id):
                entry.parent = entries[above].id
                if entries[above].state is State.DONE and entry.state is State.OPEN:
                    self._draft.note("still open under a ticked parent, so they run", entry.id)

    def add_order(self, entries: dict[Item, Entry]) -> None:
        draft = self._draft
        waves = list_order.by_waves(draft, self._outline) if self._is_kiro else []
        orders = list_order.by_marks(draft, entries)
        draft.orders += waves or list_order.among_leaves(orders)
        if marks.FORMATS[self._finder] == "speckit":
            draft.prose += list_order.stated_in_plan(self._outline, draft.entries, orders)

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
        # A fence inside a fence ends it early, and the next one then hides the plan's own headings.
        numbers = {item.id.rpartition("-")[2] for item in self._found if item.node.level}
        for place in sorted(self._outline.examples):
            line = self._outline.lines[place]
            match = line.startswith("##") and marks.LABELLED.match(line)
            number = match["id"] if match and match["id"].isdecimal() else ""
            if number and number not in numbers and str(int(number[:9]) - 1) in numbers:
                cause = f"{quoted(line)} is inside a code block; close the block, or fence it with four backticks"
                raise Flaw(cause, place + 1)

    def report_rows(self) -> None:
        """Open tasks that only a table lists. Where they are the most, the list that was read is not the plan."""
        ids = {item.id for item in self._found if self._finder is not marks.plain_boxes}
        kinds, known = set(map(_kind, ids)), ids | set(map(marks.label_of, self._outline.nodes))
        rows = progress.table_rows(self._outline)
        lines = {name: line for line, name, is_done in rows if not is_done and _kind(name) in kinds}
        if len(missing := [name for name in lines if name not in known]) > len(ids):
            cause = f"most of its open tasks are only rows of a table ({some(missing)}); give each a heading or a box"
            raise Flaw(cause, lines[missing[0]])
        self._draft.left_out |= dict.fromkeys(missing, "only a row of a table")


def _kind(name: str) -> str:
    """`phase` for `phase-2`, and `T` for `T001`."""
    return re.split(r"[-\d]", name)[0]


def _phase_of(item: Item) -> str:
    return next(filter(None, map(marks.label_of, item.node.above())), "")


def _has_own_work(item: Item, below: Item) -> bool:
    """Kiro often gives a task steps of its own, and numbers under it only the tests of those steps."""
    if not below.id.startswith(item.id + ".") or not any(map(_STEP.match, item.details)):
        return False
    return item.text.startswith("Checkpoint") or (_is_test(below) and not _is_test(item))


def _is_test(item: Item) -> bool:
    return item.node.starred or f"{item.id}*" in item.node.text[:20].replace("\\", "") or bool(_TESTS.search(item.text))
