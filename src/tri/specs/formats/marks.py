"""The marks that make a task of an outline's node: an id, a number, a label such as `Phase 2`, or just a box."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from zlib import crc32

from tri.specs.entry import DONE_BOXES
from tri.specs.files import natural
from tri.specs.formats import file_names
from tri.specs.formats.outline import Node, Outline

ID = r"(?:TASK-\d++(?=-\d)|T(?:ASK)?)-?\d++(?:[.]\d++)*+[A-Za-z]?"
NUMBER = r"\d++[a-zA-Z]?(?:\.\d++[a-zA-Z]?)*+"
_LETTERED = re.compile(
    r"(?P<marks>(?:\[(?:P|US\d++)\] ?|[✅~]++ ?)*+)(?:Task )?[*_`\[]*+"
    rf"(?P<id>(?P<first>{ID})(?:[-–](?:T-?)?(?P<last>\d{{1,9}}+))?+)"
    r"(?![\w]| ?[-–~] ?T-?\d|–\d)[*_`\]]*+[.:]?(?:\*\*)?(?P<text>.*)"
)
_NUMBERED = re.compile(
    rf"\**+(?P<marks>(?:~~)?(?:\(P\) )?)(?:Task )?(?P<id>{NUMBER})(?:\\?[.:)*~])*+(?P<text>(?:\s|(?<=\.)).*|)$"
)
LABELLED = re.compile(
    r"\W*+(?:[\d.]++ ++)?(?P<label>(?i:task|phase|stage|step|part|story|milestone|sprint|slice|fase|etapa|étape)"
    rf"|任务|阶段|步骤) ?#?(?P<id>{NUMBER}|(?<= )(?:[A-Z]-?{NUMBER}|[A-Z](?:\.\d++)*+|[IVX]++)\b)(?P<text>.*)"
)
_DECORATION = re.compile(r"\\?\[(?:P|US\d++)\\?\]|\(P\)|\*\*")
_WORK = re.compile(r"(?i)^\W*+(?:changes|steps)\b|\b(?:tasks|steps|changes|implementation|phases|plan|roadmap)\W*+$")
_PLACEHOLDER = re.compile(r"(?i)\W*+(?:none|nothing|n/a)(?:\W*+$| [-–—(]| yet| currently)")
_STATUS_ONLY = re.compile(r"(?i)\W*+status\**+:\W*+\w++(?: \w++)?\W*+$")
_FLOW = re.compile(r"(?i)\b(?:flows?|journeys?|walkthrough|how it works|scenarios?)\W*+$")
_ABOUT_WORK = re.compile(r"(?i)step|task|change|implement|plan|execut|approach|solution|fix|to-?do|\bwork\b|实施|步骤")
_NARRATION = re.compile(r"(?i)\W*+(?:the )?(?:user|customer|player|admin|client|server|system|app|agent) \w+s\b")
_TODOS = re.compile(r"(?i)\W*+to-?dos\W*+$")
_CRITERIA = re.compile(
    r"(?i)(?:acceptance|success|exit|completion|validation) (?:criteria|metrics)|definition of done|done when"
    r"|acceptance tests|(?:test(?:ing)?|verification|validation|qa) checklist"
)
_CHECKS = re.compile(r"(?i)^[\W\d]*+(?:\w++ )?(?:verif|validation|test(?:ing| plan)|review|checkpoint)|checklist\W*+$")


@dataclass(slots=True, eq=False)
class Item:
    """A node that is a task."""

    node: Node
    id: str
    text: str  # of its first line, without the id
    end: int = 0
    details: list[str] = field(default_factory=list)  # its other lines
    box: str | None = None

    @property
    def body(self) -> str:
        return "\n".join([self.text, dedent("\n".join(self.details))]).strip()

    @property
    def title(self) -> str:
        return " ".join(_DECORATION.sub("", self.text[:2000]).split()).lstrip(":：.-–— ")


Finder = Callable[[Outline], list[Item]]


def lettered_boxes(outline: Outline) -> list[Item]:
    """Spec Kit's `- [ ] T014 [P] text`."""
    return _lettered([node for node in outline.nodes if node.box is not None])


def lettered_headings(outline: Outline) -> list[Item]:
    return _lettered([node for node in outline.nodes if node.level > 1])


def _lettered(nodes: list[Node]) -> list[Item]:
    """`T004-T007` is a remark on those tasks if they are listed above, and otherwise one task."""
    items, seen = [], set[str]()
    for node in nodes:
        if match := _LETTERED.match(node.text if node.level else re.sub(r"^\d++\. ++", "", node.text)):
            is_range = match["last"] and int(match["last"]) > int(re.findall(r"\d{1,9}", match["first"])[-1])
            if not (is_range and match["first"] in seen):
                seen.add(match["id"])
                items.append(Item(node, match["id"], (match["marks"] + match["text"]).strip()))
    return items


def numbered_boxes(outline: Outline) -> list[Item]:
    """Kiro's `- [ ] 2.1 text`. In a task's own checklist, `- [ ] 3 retries are made` is no task."""
    items: dict[Node, Item] = {}
    for node in outline.nodes:
        match = _NUMBERED.match(node.text) if node.box is not None else None
        if match and ("." in match["id"] or node.level or items.keys().isdisjoint(node.above())):
            items[node] = Item(node, match["id"], (match["marks"] + match["text"]).strip())
    return list(items.values())


def label_of(node: Node) -> str:
    return label_in(node.text)


def label_in(text: str) -> str:
    """`phase-2` for `Phase 2: text`, and `3` for `Task 3`."""
    if not (match := LABELLED.match(text)):
        return ""
    label = match["label"].lower()
    return match["id"] if label in ("task", "任务") else f"{label}-{match['id']}"


def labelled_headings(outline: Outline) -> list[Item]:
    """`### Task 3: text` or `## Phase 2`. A phase that holds or lists tasks, or is the whole plan, only groups them."""
    labels = {node: label for node in outline.nodes if (label := label_of(node))}
    headings = [node for node in labels if node.level and not any(map(_is_criteria, node.above()))]
    doubtful = _flows(outline) | {node for node in headings if labels[node].startswith("part-")}
    headings = [node for node in headings if node not in doubtful] or headings
    task_ids = {labels[node] for node in headings if not _is_phase(labels[node])}
    groups = {above for node in labels if labels[node] in task_ids for above in node.above()}
    group_labels = {labels[node] for node in headings if node in groups} - task_ids
    work = [node for node in headings if labels[node] not in group_labels]
    if len(outermost := _outermost(work)) == 1 and not task_ids:
        outermost = _outermost(work[1:])
    # A second kind of label, as in sprints after the phases or the steps of an install, restates or frames the work.
    kinds = [labels[node].partition("-")[0] for node in outermost if _is_phase(labels[node])]
    kind = next((kind for kind in kinds if kind != "step"), "" if task_ids else "step")
    outermost = [node for node in outermost if labels[node] in task_ids or labels[node].startswith(f"{kind}-")]
    return [Item(node, labels[node], _after_label(node)) for node in outermost]


def _after_label(node: Node) -> str:
    return LABELLED.sub(r"\g<text>", node.text)


def _flows(outline: Outline) -> set[Node]:
    """The headings that may say what the product does, or restate the work, rather than say what to do.

    Such are the stages of an architecture; and steps that follow a heading such as User flow, that tell what somebody
    does, or that are in a section which is not about the work. The first steps are work wherever they hold boxes.
    """
    headings = [outline.root, *(node for node in outline.nodes if node.level)]
    before = {node: previous for previous, node in pairwise(headings)}
    all_series: dict[tuple[Node, str], list[Node]] = defaultdict(list)
    for node in headings:
        if node.parent and "-" in (label := label_of(node)):
            all_series[node.parent, label.partition("-")[0]].append(node)
    flows: set[Node] = set()
    is_flow: dict[str, bool] = {}  # of the last series of each kind, which a later section may count on from
    for (section, kind), series in all_series.items():
        if label_of(series[0]) == f"{kind}-1":
            is_work = kind not in is_flow and any(inner.box is not None for node in series for inner in node.below())
            is_aside = section.level > 1 and not (is_work or label_of(section) or _ABOUT_WORK.search(section.text))
            is_story = sum(bool(_NARRATION.match(_after_label(node))) for node in series) * 2 >= len(series)
            is_named = before[series[0]].level > 1 and bool(_FLOW.search(before[series[0]].text))
            is_design = is_aside and bool(re.search(r"(?i)architect|pipeline|flow", section.text))
            is_flow[kind] = (is_aside or is_story or is_named) if kind == "step" else is_design
        flows.update(series if is_flow.get(kind) else ())
    return flows


def _is_phase(label: str) -> bool:
    return not re.match(r"[\dA-Z]", label)


def _outermost(nodes: list[Node]) -> list[Node]:
    among = set(nodes)
    return [node for node in nodes if among.isdisjoint(node.above())]


def numbered_headings(outline: Outline) -> list[Item]:
    """`### 1. text`, but only under a heading such as Steps: elsewhere the numbers are those of chapters."""
    sections = (node for node in outline.nodes if node.level > 1 and _WORK.search(node.text))
    headings = (node for section in sections for node in section.children if node.level)
    items = {node: Item(node, found["id"], found["text"]) for node in headings if (found := _NUMBERED.match(node.text))}
    return [items[node] for node in _outermost([node for node in outline.nodes if node in items])]


def plain_boxes(outline: Outline) -> list[Item]:
    """A box that only says `Status: Pending` stands for the section that it is in."""
    boxes = (node for node in _outermost_boxes(outline.root) if not _PLACEHOLDER.match(node.text))
    nodes = (box.parent if _STATUS_ONLY.match(box.text) and box.parent and box.parent.level else box for box in boxes)
    return [Item(node, _name_for(node.text), node.text) for node in sorted(set(nodes), key=lambda node: node.start)]


def _name_for(text: str) -> str:
    """Its first words, and a hash of any more, so that no change to the rest of the list changes a to-do's id."""
    words = re.findall(r"[^\W_]++", text[:500].lower())
    whole, start = "-".join(words), "-".join(words[:5])[:40]
    return start if start and start == whole else f"{start}-{crc32(whole.encode()) % 0x10000:04x}".lstrip("-")


def _outermost_boxes(parent: Node) -> Iterator[Node]:
    for node in parent.children:
        if node.box is not None and not (node.box in DONE_BOXES and any(step.box == "" for step in node.below())):
            yield node
        elif node.box is not None or not _is_criteria(node):
            yield from _outermost_boxes(node)


def _is_criteria(node: Node) -> bool:
    return node.level != 1 and _CRITERIA.search(node.text[:60]) is not None and not label_of(node)


def is_check(node: Node) -> bool:
    """Whether it stands in a section that says how to judge the work, or holds the place of work that is not there."""
    if _PLACEHOLDER.match(node.text):
        return True
    sections = (above for above in node.above() if above.level != 1)
    return any(_CRITERIA.search(section.text[:60]) or _CHECKS.search(section.text[:60]) for section in sections)


FORMATS: dict[Finder, str] = {
    lettered_boxes: "speckit",
    lettered_headings: "speckit",
    numbered_boxes: "kiro",
    labelled_headings: "headings",
    numbered_headings: "headings",
    plain_boxes: "checklist",
}


def guess(outline: Outline, path: Path) -> Finder | None:
    """How the document marks its tasks. Weak marks count only if its name says that it is a plan."""
    is_plan = file_names.may_be_plan(path)
    fewest = 1 if is_plan else 2
    lettered, numbered = lettered_boxes(outline), numbered_boxes(outline)
    boxes = [item.node for item in plain_boxes(outline) if not is_check(item.node)]
    if len(lettered) >= (1 if path.name.lower() == "tasks.md" else 2) and len(lettered) * 3 >= len(numbered):
        return lettered_boxes
    is_kiro = is_plan or any("_Requirements:" in line or "# Implementation Plan" in line for line in outline.lines)
    distinct = len({item.id for item in numbered})
    flows = _flows(outline)
    headings = [item for item in labelled_headings(outline) if item.node not in flows]
    is_summary = {item.id for item in numbered} <= {item.id for item in headings}
    if is_kiro and not is_summary and distinct >= fewest and distinct * 2 > max(len(numbered), len(boxes)):
        return numbered_boxes
    if len(lettered_headings(outline)) > 1:
        return lettered_headings
    is_own_steps = not is_plan and all(item.id.startswith(("step-", "part-")) for item in headings)
    if len(headings) >= (2 if headings and _is_phase(headings[0].id) else fewest) and not is_own_steps:
        finder = _headings_or_boxes(headings, boxes if is_plan else [], path)
        return None if finder is labelled_headings and sum(map(_is_bare_part, outline.nodes)) > 1 else finder
    if is_plan and len(headings := numbered_headings(outline)) > 1 and not (boxes and _is_to_do_list(path)):
        return numbered_headings if _count_inside(boxes, headings) * 2 >= len(boxes) else plain_boxes
    return plain_boxes if is_plan and boxes else None


def _is_to_do_list(path: Path) -> bool:
    return re.search(r"(?i)to-?do|checklist|tasks", path.stem) is not None


def _count_inside(boxes: list[Node], headings: list[Item]) -> int:
    sections = {item.node for item in headings}
    return sum(not sections.isdisjoint(box.above()) for box in boxes)


def _is_bare_part(node: Node) -> bool:
    """A `## Part 2` that holds neither a box nor a task may be a chapter or a piece of work."""
    is_part = node.level > 0 and label_of(node).startswith("part-")
    return is_part and all(inner.box is None and not label_of(inner) for inner in node.below())


def _headings_or_boxes(headings: list[Item], boxes: list[Node], path: Path) -> Finder | None:
    """Boxes are the tasks of a to-do list, and where most lie outside the headings. None if there is no telling."""
    is_todo = _is_to_do_list(path) and all(_is_phase(item.id) for item in headings)
    if inside := _count_inside(boxes, headings):
        return plain_boxes if is_todo or inside * 2 < len(boxes) else labelled_headings
    if any(box.parent and _TODOS.match(box.parent.text) for box in boxes):
        return plain_boxes
    is_log = len(headings) > 2 and all(natural(one.id) > natural(other.id) for one, other in pairwise(headings))
    phases = [(item.id, item.node.level) for item in headings if _is_phase(item.id)]
    is_restated = len(phases) - len(set(phases)) > 2
    return None if is_log or is_restated or len(boxes) > max(12, 3 * len(headings)) else labelled_headings
