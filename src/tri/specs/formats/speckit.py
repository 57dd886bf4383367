"""GitHub Spec Kit's `tasks.md`: `- [ ] T014 [P] [US1] text (depends on T012)`, in phases."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tri.specs import limits
from tri.specs.entry import Draft, Entry, Stages
from tri.specs.files import read_text
from tri.specs.formats import checklist, diagrams, prose
from tri.specs.formats.checklist import BOX, Item, Matcher, Scanner
from tri.specs.problems import Flaw

_ID = rf"(?P<id>(?P<first>{prose.ID})(?:[-–](?:T-?)?(?P<last>\d{{1,9}}+))?+)"
_TASK = rf"(?:Task )?[*_`\[]*+{_ID}(?![\w]| ?[-–~] ?T-?\d|–\d)[*_`\]]*+[.:]?(?:\*\*)?(?P<text>.*)"
LINE = re.compile(BOX + r"(?P<marks>(?:\[(?:P|US\d++)\] ?|[✅~]++ ?)*+)" + _TASK)
# Lookalikes that have no checkboxes, tried in this order.
_HEADING = re.compile(r"#{2,6} ++(?:\[(?P<box>.?)\] ++)?(?P<marks>(?:\[P\] ?|✅ ?)*+)" + _TASK)
_BULLET = re.compile(r"(?:[-*+]|\d++\.) ++(?P<box>)(?P<marks>)" + _TASK)
_FINISHED = re.compile(
    r"\A[^\n]*?(?:✅|\[[xX]\]|[(\[](?i:done|completed?)[)\]])|^[^\w\n]*+(?i:status)\W++(?i:done|complete|x\])",
    re.MULTILINE,
)
_BOXES = re.compile(r"^[ \t]*+[-*+] \[([ xX])\]", re.MULTILINE)
_DOCUMENTS = ("spec.md", "plan.md", "research.md", "data-model.md", "quickstart.md")


def read(draft: Draft, path: Path) -> None:
    file, text = draft.name(path), read_text(path, limits.PLAN_BYTES)
    scanner = _scan(text, file)
    pairs, above = [], list[tuple[Item, Entry]]()
    items = checklist.without_echoes(scanner.items)
    for name, item in zip(checklist.name_apart(draft, items), items, strict=True):
        entry = checklist.add(draft, file, name, item, *prose.stated_on_task(item.body))
        while above and above[-1][0].indent >= item.indent:
            above.pop()
        if above and item.id.startswith(above[-1][0].id):  # T010a under T010
            entry.parent = above[-1][1].id
        above.append((item, entry))
        pairs.append((item, entry))
    checklist.add_order(draft, pairs)
    checklist.note_strays(draft, file, scanner)
    draft.prose += _news(draft, prose.stated_in_sections(text, draft.entries))
    stages = [stage for order in draft.orders for stage in order]
    draft.prose += [*diagrams.drawn_in_sections(text, stages), *_mentions(stages)]
    draft.add_context([*map(path.with_name, _DOCUMENTS), *sorted(path.parent.glob("contracts/*"))[:20]])
    draft.add_context(root / ".specify/memory/constitution.md" for root in path.parents[2:3])


def _news(draft: Draft, claims: Iterable[Stages]) -> Iterator[Stages]:
    """The claims, less what the order of the list already ensures."""
    flat = draft.orders[0] if len(draft.orders) == 1 else []
    stage_of = {entry: number for number, stage in enumerate(flat) for entry in stage}
    for first, second in claims:
        last = max(stage_of.get(entry, 0) for entry in first)
        yield [first, [entry for entry in second if stage_of.get(entry, 0) <= last]]


def _mentions(stages: Stages) -> Iterator[Stages]:
    """A `[P]` task that speaks of a neighbour above it, as in `call the client from T004`, probably needs it."""
    for stage in stages:
        earlier: dict[str, Entry] = {}
        for entry in stage:
            if earlier and (
                needed := [earlier[name] for name in prose.mentioned(entry.spec.prompt) if name in earlier]
            ):
                yield [needed, [entry]]
            earlier[entry.id] = entry


def _matcher(form: "re.Pattern[str]") -> Matcher:
    """`T004-T007` is a remark on those tasks if they are listed above, and otherwise one task."""
    seen: set[str] = set()

    def match(line: str) -> "re.Match[str] | None":
        if found := form.match(line):
            if (
                found["last"]
                and found["first"] in seen
                and int(found["last"]) > int(re.findall(r"\d{1,9}", found["first"])[-1])
            ):
                return None
            seen.add(found["id"])
        return found

    return match


def _add_write_ups(items: list[Item], text: str, file: str) -> None:
    """Some plans list their tasks in brief, and describe each under a heading further down."""
    if _HEADING.search(text):
        write_ups = {item.id: item for item in Scanner(_HEADING.match).scan(text, file).items}
        for item in items:
            if (write_up := write_ups.get(item.id)) and write_up.line > items[-1].line:
                item.details += ["", write_up.body]


def _scan(text: str, file: str) -> Scanner:
    for form in (LINE, _HEADING, _BULLET):
        scanner = Scanner(_matcher(form)).scan(text if form is not _BULLET else prose.without_sections(text), file)
        if scanner.items:
            if form is LINE:
                _add_write_ups(scanner.items, text, file)
            for item in scanner.items if form is not LINE else ():
                boxes = set(_BOXES.findall(item.body))
                item.box = "x" if _FINISHED.search(item.body) or (boxes and " " not in boxes) else item.box
            return scanner
    raise Flaw("holds no task lines; write each like `- [ ] T001 what to do`, or name another --format")
