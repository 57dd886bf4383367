"""Putting a question to a member: it is journalled, read-only, and its answer is checked against a schema.

A protocol is resumed by running it again from the top. A question that the journal holds under the same name and
prompt is answered from there. So anything else that steers a protocol, such as a file on disk, must come from `once`.
"""

import json
import os
import time
from collections.abc import Callable, Collection, Generator, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic

from pydantic_core import to_jsonable_python

from tri.answers import A, Choices, Invalid, parse, schema_of
from tri.core import events as e
from tri.core import schedule
from tri.core.endings import Ending, Reason
from tri.core.failures import Failure, Kind
from tri.core.task import UNDER_WAY, Status, Task
from tri.engines import engine_named
from tri.protocols import templates
from tri.protocols.evidence import Access, evidence_in, evidence_problems
from tri.protocols.members import Member, Roster, Seat, answered_by
from tri.protocols.snapshot import Snapshot
from tri.review.exhibits import tagged
from tri.runtime.dispatcher import Dispatcher
from tri.specs.model import Question, TaskSpec
from tri.text import clip, one_line

MOST_PROBLEMS = 20
LONGEST_REJECTED_ANSWER = 48_000
UNHEARD = "the run stopped first"
OPEN = (Status.PENDING, Status.CANCELLED, *UNDER_WAY)


class Prompt:
    """A template under prompts/, and the facts that fill it in."""

    def __init__(self, template: str, /, **facts: Any) -> None:
        self.template, self.facts = template, facts


@dataclass(eq=False)
class Call(Generic[A]):
    """A question that has been put. Awaiting it gives the answer, or raises Absent."""

    panel: "Panel"
    task: Task
    seat: Seat
    read: Callable[[str], A]  # raises Invalid
    exact_model: bool  # only the member's own model may answer, and no fallback
    answer: A | None = None

    @property
    def absence(self) -> str | None:
        return self.panel.absence(self.task)

    @property
    def author(self) -> str:
        return f"{self.seat.role} ({answered_by(self.task)})"

    @property
    def wrong_model(self) -> str | None:
        """Which model answered, if it had to be the member's own and was not."""
        engine, model, member = self.task.attempt.engine, self.task.attempt.progress.model, self.seat.member
        is_own = engine == member.engine and (not model or member.answered_as(model))
        return f"answered on {Member(engine, model)}, not on {member}" if self.exact_model and not is_own else None

    def check(self, message: str) -> Failure | None:
        """Why a reply does not count, and what its member is told for the retry."""
        if self.wrong_model:
            return Failure(Kind.VOID, self.wrong_model)
        try:
            self.read(message)
        except Invalid as invalid:
            problems = "".join(f"- {one_line(problem, 500)}\n" for problem in invalid.problems[:MOST_PROBLEMS])
            rejected = tagged("rejected", clip(message, LONGEST_REJECTED_ANSWER))  # A retry may be a new conversation.
            advice = "Mend this, and give the whole answer again as one JSON object."
            evidence = f"You answered:\n{rejected}\n\nYour answer was not accepted:\n{problems}{advice}"
            return Failure(Kind.ANSWER, one_line(invalid.problems[0]), evidence)
        return None

    def __await__(self) -> Generator[Any, None, A]:
        yield from self.panel.wait_for(self).__await__()
        if self.answer is None:
            raise Absent(self)
        return self.answer


class Halt(Exception):
    """Ends a protocol's pass, from anywhere in it."""

    def __init__(self, reason: Reason, detail: str) -> None:
        self.ending = Ending.of(reason, one_line(detail, 400))


class Absent(Exception):
    """The protocol cannot go on without these answers. A resume asks for them again."""

    def __init__(self, *calls: Call[Any], reason: Reason = Reason.ABSENT, detail: str = "") -> None:
        self.tasks, first = [call.task for call in calls], calls[0]
        detail = detail or f"{first.task.id} ({first.seat.member}) gave no answer: {first.absence}"
        engines = (first.panel.state.engine(task.engine) for task in self.tasks)
        if fault := next((engine.retired for engine in engines if engine.retired), None):
            reason = Reason(fault.kind)  # An engine that cannot be used is the real cause.
        self.ending = Ending.of(reason, one_line(detail, 400))


@dataclass(eq=False)
class Panel:
    """The members of a live run, as its protocol sees them."""

    dispatcher: Dispatcher
    members: Roster
    snapshot: Snapshot  # what members see, unless a question names another
    subject: str
    context: list[str]  # the places in the snapshot that the user pointed to
    feedback: list[str]
    web: bool  # researchers search the web
    timeout: float
    settled: Collection[str]  # questions that stand as they were answered, even if their prompt would differ today
    pass_number: int  # above 0, the protocol is taking up feedback on how its last pass ended
    phase: str = ""  # The status shows it once a task is added, so that a replay does not walk through old phases.

    def __post_init__(self) -> None:
        self.run, self.state = self.dispatcher.run, self.dispatcher.state
        self.research_access: Access = "web" if self.web else "read"
        self.known_evidence: set[str] = set()  # the keys of the firm evidence in the answers so far
        self._absences: dict[str, str] = {}  # as the protocol met them, even if the task has been retried since
        self._last_answered: list[Task] = []
        self._absent_members: set[Member] = set()

    def record(self, name: str, value: Any) -> None:
        """Journal a value, which replaces any earlier one of that name in `state.records`."""
        plain = to_jsonable_python(value)
        if name not in self.state.records or self.state.records[name] != plain:
            self.run.record(e.Recorded(name, plain))

    def in_this_pass(self, name: str) -> str:
        """The name of a question or a record, made unique to this pass."""
        return f"{name}-f{self.pass_number}" if self.pass_number else name

    def keep(self, name: str, value: Any) -> None:
        """Journal a value of this pass."""
        self.record(self.in_this_pass(name), value)

    def kept(self, name: str, default: Any = None) -> Any:
        return self.state.records.get(self.in_this_pass(name), default)

    def once(self, name: str, act: Callable[[], object]) -> Any:
        """Act once in this pass, and return the result as JSON data. A replay gets that from the journal."""
        if self.in_this_pass(name) not in self.state.records:
            self.keep(name, act())
        return self.kept(name)

    def sole_seat(self, role: str) -> Seat:
        """A role that has one holder goes to the first member that has never been absent."""
        present = [member for member in self.members if member not in self._absent_members]
        return Seat(role, (present or self.members)[0])

    def disqualify(self, call: Call[Any], why: str) -> None:
        """Count a member as absent, even if its answer had been accepted."""
        call.answer = None
        self._absences[call.task.id] = why

    def absence(self, task: Task) -> str | None:
        """Why a question has no answer that counts."""
        if task.id in self._absences or task.status is Status.SUCCESS:
            return self._absences.get(task.id)
        if task.status is Status.FAILED and task.failure:
            is_void = task.failure.kind in (Kind.READONLY, Kind.VOID)
            return f"void: {task.failure.detail}" if is_void else str(task.failure)
        return UNHEARD if task.status in OPEN else task.status.value

    def ask(
        self,
        name: str,
        seat: Seat,
        prompt: Prompt,
        shape: type[A],
        *,
        check: Callable[[A], Iterable[str]] = lambda answer: (),
        choices: Choices | None = None,
        access: Access = "read",
        after: Iterable[Task] | None = None,
        snapshot: Snapshot | None = None,
        exact_model: bool = False,
    ) -> Call[A]:
        """Put a question, and return at once. Each problem of the answer, or that `check` finds, goes back.

        `after` is what the question builds on, for the run's graph. By default that is the last answers.
        """
        name, seen, allowed = self.in_this_pass(name), snapshot or self.snapshot, choices or {}
        known_evidence = set(self.known_evidence)

        def read(message: str, *, is_settled: bool = False) -> A:
            """A settled answer was checked against the files of its own time, which may have changed."""
            answer = parse(message, shape, allowed)
            of_evidence = list(evidence_problems(answer, seen, access, known_evidence))  # This also puts it in form.
            if not is_settled and (problems := [*of_evidence, *answer.problems(), *check(answer)]):
                raise Invalid(problems)
            return answer

        if self._stands(name, reread := partial(read, is_settled=True)):
            return Call(self, self.state.tasks[name], seat, reread, exact_model)
        schema = schema_of(shape, allowed)
        spec = TaskSpec(
            name,
            seat.role,
            prompt=self._fill_in(prompt, seat, schema, access, seen),
            depends_on=tuple(task.id for task in (self._last_answered if after is None else after)),
            engine=seat.member.engine,
            model=seat.member.model,
            readonly=True,
            dir=os.path.relpath(".", self.state.config.settings.dir or "."),  # Citations begin at the root.
            timeout=self.timeout,
            question=Question(schema, self.snapshot.empty if access == "web" else seen.commit, access),
        )
        call = Call(self, self.add(spec), seat, read, exact_model)
        self.dispatcher.attempts.answer_checks[name] = call.check
        return call

    def add(self, spec: TaskSpec) -> Task:
        """Add a task to the run, unless the run has it with the same prompt."""
        # The journal holds prompts with their secrets masked, and a replay must find the same digest.
        digest = replace(spec, prompt=self.run.host.secrets.redact(spec.prompt)).digest
        known = self.state.tasks.get(spec.id)
        if known is None or known.digest != digest:
            self.record("phase", self.phase)
            self.run.record(e.PlanChanged((spec,), (digest,), by=self.state.origin.protocol))
        return self.state.tasks[spec.id]

    async def wait_for(self, *calls: Call[Any]) -> None:
        """Wait until each call has its answer, or its member is absent."""
        while [call for call in calls if not (call.answer or self._is_over(call))]:
            await self.dispatcher.changed()
        for call in calls:
            if call.answer:
                self.known_evidence.update(item.key for item in evidence_in(call.answer) if item.is_firm)
            else:
                self._absences[call.task.id] = call.absence or UNHEARD
                self._absent_members.add(call.seat.member)
        self._last_answered = [call.task for call in calls if call.answer] or self._last_answered

    async def until_idle(self, done: Callable[[], bool] = lambda: False) -> None:
        """Wait until `done`, or until nothing is under way and nothing more will start."""
        while not (done() or schedule.is_idle(self.state, time.time())):
            await self.dispatcher.changed()

    def _stands(self, name: str, read: Callable[[str], object]) -> bool:
        task = self.state.tasks.get(name)
        if task is None or name not in self.settled or task.status in OPEN:
            return False
        try:
            return task.status is not Status.SUCCESS or bool(read(task.message))
        except Invalid:
            return False

    def _fill_in(self, prompt: Prompt, seat: Seat, schema: dict[str, Any], access: Access, seen: Snapshot) -> str:
        settings, schema_text = self.state.config.settings, json.dumps(schema, ensure_ascii=False)
        engine, project = engine_named(seat.member.engine, settings), settings.dir.removesuffix(".")
        return templates.prompt(
            prompt.template,
            **prompt.facts,
            subject=self.subject,
            context=self.context,
            feedback=self.feedback,
            web=self.web,
            charter=seat.charter,
            project_folder=project,
            access=access,
            schema=None if engine and engine.takes_schema else schema_text,
            cites='"location"' in schema_text,
            guides={} if access == "web" else seen.guides(project),
        )

    def _is_over(self, call: Call[Any]) -> bool:
        """An answer is checked again here, as it may have come in before a resumed protocol was there to check it."""
        task, state = call.task, self.state
        if task.status is Status.SUCCESS and call.wrong_model:
            self.disqualify(call, f"void: {call.wrong_model}")
        elif task.status is Status.SUCCESS:
            try:
                call.answer = call.read(task.message)
            except Invalid:
                self.run.record(e.Reopened((task.id,), "tri"))
        elif task.status is Status.PENDING:
            faults = [state.engine(name).retired for name in schedule.fallbacks(state, task.engine)]
            if all(faults):  # No engine is left that could answer, so the question would wait for ever.
                self.run.record(e.Killed(task.id, f"tri, as {task.engine} cannot be used ({faults[0]})"))
        return task.status not in OPEN
