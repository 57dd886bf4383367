"""The one primitive: a journalled, read-only, schema-checked question to an agent.

A protocol is resumed by running it again from the top. A question that the journal holds under the same name and
prompt is answered from there, so all else that steers a protocol must come from `once`.
"""

import json
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic_core import to_jsonable_python

from tri.core import events as e
from tri.core import schedule
from tri.core.endings import Ending, Reason
from tri.core.failures import Failure, Kind
from tri.core.task import UNDER_WAY, Status, Task
from tri.engines import engine_named
from tri.protocols import templates
from tri.protocols.answers import A, Choices, Invalid, parse, schema_of
from tri.protocols.evidence import Access, evidence_in, unfounded
from tri.protocols.members import Member, Roster, Seat
from tri.protocols.snapshot import View
from tri.runtime.dispatcher import Dispatcher
from tri.specs.model import Question, TaskSpec
from tri.text import one_line

MOST_PROBLEMS = 20
UNHEARD = "the run stopped first"
_OPEN = (Status.PENDING, Status.CANCELLED, *UNDER_WAY)
Fact = TypeVar("Fact")


class Prompt:
    def __init__(self, template: str, /, **facts: Any) -> None:
        self.template, self.facts = template, facts


@dataclass(eq=False)
class Call(Generic[A]):
    """A question that has been put. Awaiting it gives the answer, or raises Absent."""

    panel: "Panel"
    task: Task
    seat: Seat
    read: Callable[[str], A]
    exact_model: bool
    answer: A | None = None

    @property
    def absence(self) -> str | None:
        return self.panel.absence(self.task)

    @property
    def stand_in(self) -> str | None:
        """Who answered in place of a member for whom nobody may."""
        attempt, member = self.task.attempt, self.seat.member
        model = attempt.progress.model
        if self.exact_model and (attempt.engine != member.engine or (model and not member.answered_as(model))):
            return f"answered on {Member(attempt.engine, model)}, not on {member}"
        return None

    def __await__(self) -> Generator[Any, None, A]:
        yield from self.panel.hear(self).__await__()
        if self.answer is None:
            raise Absent(self)
        return self.answer


class Halt(Exception):
    """Ends the run from anywhere in a protocol."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Absent(Halt):
    """The protocol cannot go on without these answers. A resume asks for them again."""

    def __init__(self, *calls: Call[Any], reason: Reason = Reason.ABSENT, detail: str = "") -> None:
        self.tasks, state = [call.task for call in calls], calls[0].panel.state
        detail = detail or f"{calls[0].task.id} ({calls[0].seat.member}) gave no answer: {calls[0].absence}"
        fault = next(filter(None, (state.engine(call.task.engine).retired for call in calls)), None)
        super().__init__(Ending.of(Reason(fault.kind) if fault else reason, one_line(detail, 400)))


class Panel:
    def __init__(
        self, dispatcher: Dispatcher, members: Roster, view: View, timeout: float, frame: dict[str, Any]
    ) -> None:
        """`frame` is the facts that every prompt has."""
        self.dispatcher, self.run, self.state = dispatcher, dispatcher.run, dispatcher.state
        self.members, self.view, self.timeout, self.frame = members, view, timeout, frame
        self.vouched: set[str] = set()  # the keys of the firm evidence in the answers so far
        self._absences: dict[str, str] = {}  # as the protocol met them, whatever became of the task since
        self._last_round: list[Task] = []
        self._missed: set[Member] = set()
        self._phase = ""

    def phase(self, name: str) -> None:
        """Shows in the status once something new is asked, so a replay does not walk through the old phases."""
        self._phase = name

    def show_phase(self) -> None:
        self.record("phase", self._phase)

    def chair(self, role: str) -> Seat:
        """For a role that nobody shares: the first member that has not been absent."""
        return Seat(role, min(self.members, key=lambda member: member in self._missed))

    def record(self, name: str, value: Any) -> None:
        if self.state.records.get(name) != (plain := to_jsonable_python(value)):
            self.run.record(e.Recorded(name, plain))

    def once(self, name: str, find: Callable[[], Fact]) -> Fact:
        """A plain value that a replay must see as it was first found."""
        if name not in self.state.records:
            self.run.record(e.Recorded(name, find()))
        return self.state.records[name]  # type: ignore[no-any-return]

    def do_once(self, name: str, act: Callable[[], object]) -> None:
        if name not in self.state.records:
            act()
            self.record(name, True)

    def warn(self, text: str) -> None:
        self.run.record(e.Noted(text))

    def strike(self, call: Call[Any], why: str) -> None:
        """Count a member as absent, even if its answer had been accepted."""
        call.answer, self._absences[call.task.id] = None, why

    def absence(self, task: Task) -> str | None:
        """Why a question has no answer that counts."""
        if task.id in self._absences or task.status is Status.SUCCESS:
            return self._absences.get(task.id)
        if task.status is Status.FAILED and task.failure:
            is_void = task.failure.kind in (Kind.READONLY, Kind.VOID)
            return f"void: {task.failure.detail}" if is_void else str(task.failure)
        return UNHEARD if task.status in _OPEN else task.status.value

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
        view: View | None = None,
        exact_model: bool = False,
    ) -> Call[A]:
        """Put a question, and return at once. What `check` yields goes back to the member as problems to mend.

        `after` is what it builds on, for the run's graph: by default, the answers that were last heard.
        """
        seen, allowed, vouched = view or self.view, choices or {}, set(self.vouched)

        def read(message: str) -> A:
            answer = parse(message, shape, allowed)
            if problems := [*unfounded(answer, seen, access, vouched), *check(answer)]:
                raise Invalid(problems)
            return answer

        schema = schema_of(shape, allowed)
        tree = self.view.nothing if access == "web" else seen.commit
        text = json.dumps(schema, ensure_ascii=False)
        engine = engine_named(seat.member.engine, self.state.config.settings)
        stated = None if engine and engine.takes_schema else text
        facts = self.frame | prompt.facts | {"access": access, "schema": stated, "cites": '"location"' in text}
        earlier = self._last_round if after is None else after
        spec = TaskSpec(
            name,
            one_line(seat.role),
            prompt=templates.prompt(prompt.template, **facts),
            depends_on=tuple(task.id for task in earlier),
            engine=seat.member.engine,
            model=seat.member.model,
            readonly=True,
            timeout=self.timeout,
            question=Question(schema, tree, access),
        )
        call = Call(self, self.add(spec), seat, read, exact_model)
        self.dispatcher.attempts.answer_checks[name] = partial(_judge, call)
        return call

    def add(self, spec: TaskSpec) -> Task:
        """Add a task to the run, unless the run has it with the same prompt."""
        digest = replace(spec, prompt=self.run.host.secrets.redact(spec.prompt)).digest  # as a replay will find it
        if (known := self.state.tasks.get(spec.id)) is None or known.digest != digest:
            self.show_phase()
            self.run.record(e.PlanChanged((spec,), (digest,), by=self.state.origin.protocol))
        return self.state.tasks[spec.id]

    async def hear(self, *calls: Call[Any]) -> None:
        """Wait until each has its answer, or is absent."""
        while [call for call in calls if not (call.answer or self._is_over(call))]:
            await self.dispatcher.changed()
        self._absences |= {call.task.id: why for call in calls if (why := call.absence)}
        self._last_round = [call.task for call in calls if call.answer] or self._last_round
        self._missed.update(call.seat.member for call in calls if not call.answer)
        self.vouched.update(
            item.key for call in calls if call.answer for item in evidence_in(call.answer) if item.is_firm
        )

    async def until_idle(self, done: Callable[[], bool] = lambda: False) -> None:
        """Wait until `done`, or until nothing is under way and nothing more will start."""
        while not (done() or schedule.is_idle(self.state, time.time())):
            await self.dispatcher.changed()

    def _is_over(self, call: Call[Any]) -> bool:
        """An answer is checked again here, as it may have come in before a resumed protocol was there to check it."""
        task, state = call.task, self.state
        if task.status is Status.SUCCESS and call.stand_in:
            self.strike(call, f"void: {call.stand_in}")
        elif task.status is Status.SUCCESS:
            try:
                call.answer = call.read(task.message)
            except Invalid:
                self.run.record(e.Reopened((task.id,), "tri"))
        elif task.status is Status.PENDING:
            faults = [state.engine(name).retired for name in schedule.fallbacks(state, task.engine)]
            if all(faults):  # it would wait for ever
                self.run.record(e.Killed(task.id, f"tri, as {task.engine} cannot be used ({faults[0]})"))
        return task.status not in _OPEN


def _judge(call: Call[Any], message: str) -> Failure | None:
    if call.stand_in:
        return Failure(Kind.VOID, call.stand_in)
    try:
        call.read(message)
    except Invalid as invalid:
        listed = "".join(f"- {one_line(problem, 500)}\n" for problem in invalid.problems[:MOST_PROBLEMS])
        evidence = (
            f"Your answer was not accepted:\n{listed}Mend this, and give the whole answer again as one JSON object."
        )
        return Failure(Kind.ANSWER, one_line(invalid.problems[0]), evidence)
    return None
