"""A pull request's title and description: a section for each run that has commits on its branch.

tri's part of the description, and each section in it, lies between HTML comments. So an update keeps what a person
has written around it, and the section of a run whose journal is on another machine or has been cleaned away.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from tri.core.state import State
from tri.core.task import Status, Task
from tri.frozen import Frozen
from tri.text import clip, one_line
from tri.units import plural
from tri.views import evidence, wording
from tri.views.markdown import code, wrapped

LARGEST = 65_000  # bytes; GitHub refuses a description of over 65,536 characters
_MESSAGE_SIZES = 2000, 400, 0  # bytes of each builder's message: the first with which the description fits
_MOST_UNFINISHED = 20
_MOST_FINDINGS = 5
_BEGIN, _END = "<!-- tri: begin -->", "<!-- tri: end -->"
_SECTION = re.compile(r"^<!-- tri: run (\S+) (\S+) -->\n.*?(?=\n*^<!-- tri: )", re.MULTILINE | re.DOTALL)


class Change(Frozen):
    """A task's commit on the branch."""

    task: str
    sha: str
    subject: str
    body: str  # the rest of its message, without the trailers
    is_revision: bool = False
    paths: tuple[str, ...] = ()


@dataclass
class Batch:
    """What one run put on the branch."""

    run_id: str
    changes: list[Change] = field(default_factory=list)
    state: State | None = None  # if its journal is here


def title(batches: Sequence[Batch]) -> str:
    changes = [change for batch in batches for change in batch.changes]
    others = len({change.task for change in changes}) - 1
    subject = one_line(changes[0].subject, 200)
    return f"{subject} (and {plural(others, 'more task')})" if others else subject


def description(batches: Sequence[Batch], existing: str, redact: Callable[[str], str]) -> str:
    """The whole description, with whatever the existing one has outside tri's part."""
    existing = existing.replace("\r\n", "\n")  # as GitHub's editor saves it
    before, has_part, rest = existing.partition(_BEGIN)
    after = rest.partition(_END)[2]
    if before and not has_part:
        before += "\n\n"
    earlier = {(match[1], match[2]): match[0] for match in _SECTION.finditer(rest)}
    room = LARGEST - len(f"{before}{after}".encode())
    for message_size in _MESSAGE_SIZES:
        blocks = list(_Writer(batches, earlier, message_size, redact).blocks())
        if sum(len(block.encode()) + 2 for block in blocks) <= room:
            break
    return before + "\n\n".join([_BEGIN, *_first_blocks(blocks, room), _END]) + after


def _first_blocks(blocks: list[str], room: int) -> Iterator[str]:
    for block in blocks:
        room -= len(block.encode()) + 2
        if room < 0:
            yield "The rest does not fit here. Each task has a commit of its own."
            return
        yield block


@dataclass
class _Writer:
    batches: Sequence[Batch]
    earlier: dict[tuple[str, str], str]  # the existing description's sections, by run and last commit
    message_size: int
    redact: Callable[[str], str]

    def blocks(self) -> Iterator[str]:
        landed = {change.task for batch in self.batches for change in batch.changes}
        unfinished = self._unfinished(landed)
        more = f" {plural(len(unfinished), 'more task')} did not get done, as marked below." if unfinished else ""
        yield f"Coding agents did {plural(len(landed), 'task')} here, dispatched and checked by tri.{more}"
        for number, batch in enumerate(self.batches, 1):
            last_commit = batch.changes[-1].sha[:12] if batch.changes else "none"
            if batch.state is None and (batch.run_id, last_commit) in self.earlier:
                yield self.earlier[batch.run_id, last_commit]
                continue
            yield f"<!-- tri: run {_word(batch.run_id)} {last_commit} -->\n## Batch {number}"
            yield from self._batch(batch, [task for task, owner in unfinished.values() if owner is batch])

    def _unfinished(self, landed: set[str]) -> dict[str, tuple[Task, Batch]]:
        """The tasks that no batch got done, each with the last batch that had it."""
        unfinished: dict[str, tuple[Task, Batch]] = {}
        for batch in self.batches:
            for task in batch.state.tasks.values() if batch.state else ():
                if task.status is Status.SUCCESS:
                    unfinished.pop(task.id, None)
                elif task.id not in landed or task.attempts:
                    unfinished[task.id] = task, batch
        return unfinished

    def _batch(self, batch: Batch, unfinished: list[Task]) -> Iterator[str]:
        state = batch.state
        yield f"Run {self._code(batch.run_id)}. {self._gate(state) if state else 'Only its commits are known here.'}"
        if state and unfinished:
            rows = [self._unfinished_row(state, task) for task in unfinished[:_MOST_UNFINISHED]]
            if len(unfinished) > _MOST_UNFINISHED:
                rows.append(f"- and {len(unfinished) - _MOST_UNFINISHED} more")
            yield "**Not done**\n\n" + "\n".join(rows)
        for warning in state.warnings[-3:] if state else ():
            yield f"Warning: {self._code(warning, 400)}"
        for change in batch.changes:
            yield from self._change(change, state)

    def _gate(self, state: State) -> str:
        if not state.config.gate:
            return "No gate checked its tasks together."
        commands = ", ".join(self._code(command, 120) for command in state.config.gate)
        return f"The gate passed: {commands}." if state.tip in state.green else f"The gate has not passed: {commands}."

    def _unfinished_row(self, state: State, task: Task) -> str:
        why = self._code(wording.why(state, task, state.now), 300)
        name = f"{self._code(task.id, 80)} ({self._code(task.spec.title, 80)})"
        return f"- {name}, {wording.shown_status(state, task)}: {why}"

    def _change(self, change: Change, state: State | None) -> Iterator[str]:
        task = state.tasks.get(change.task) if state else None
        kind = "A revision of" if change.is_revision else "Task"
        facts = [f"{kind} {self._code(change.task, 80)}, commit {change.sha[:12]}"]
        if state and task:
            facts += self._evidence(state, task)
        yield f"### {self._code(change.subject)}\n\n" + "\n".join(f"- {fact}" for fact in facts)
        message = (task.message if task else "") or change.body
        if message and self.message_size:
            yield wrapped(clip(self._safe(message), self.message_size), 100)

    def _evidence(self, state: State, task: Task) -> Iterator[str]:
        yield f"Evidence: {self._code(evidence.line(state, task), 400)}"
        if task.spec.verify:
            yield "Checks: " + ", ".join(self._code(command, 120) for command in task.spec.verify)
        for finding in task.review.findings[:_MOST_FINDINGS]:
            yield f"Its reviewer remarked: {self._code(str(finding), 400)}"
        for finding in task.review.overruled[:_MOST_FINDINGS]:
            yield f"Its reviewer objected, and was overruled: {self._code(str(finding), 400)}"
        if task.note:
            yield f"Note: {self._code(task.note, 300)}"

    def _code(self, text: str, limit: int = 200) -> str:
        return code(self._safe(text), limit)

    def _safe(self, text: str) -> str:
        """Without secrets, and without anything that an update would take for one of tri's own marks."""
        return self.redact(text).replace("<!-- tri", "<!-- (tri)")


def _word(text: str) -> str:
    """A run's id comes from a commit's trailer, which anyone can write."""
    return re.sub(r"[^\w-]", "_", text)
