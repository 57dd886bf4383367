"""A protocol as the program of a live run, with a further pass for each `--feedback` that needs one.

Every question after the feedback carries its text. If the protocol has no question left to put, it makes another pass.
"""

import contextlib
import shutil
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from tri.core import events as e
from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Refusal
from tri.operations.control import whoami
from tri.operations.start import Prepared
from tri.protocols import report
from tri.protocols.panel import OPEN, Absent, Halt, Panel
from tri.protocols.protocol import Protocol
from tri.protocols.snapshot import Snapshot
from tri.runs import layout
from tri.runtime.dispatcher import Dispatcher
from tri.runtime.run import Run
from tri.text import one_line
from tri.workspace import unlanded
from tri.workspace.git import GitError

# The names of records in the journal. Passes are numbered from 0. The missed answers are those that ended the run.
_FEEDBACK, _LAST_PASS, _MISSED = "feedback", "last pass", "missed"


class Feedback(BaseModel):
    """It is journalled, so it may only gain fields, with defaults."""

    text: str
    snapshot: str  # the user's files at the time, which later members see
    shown: dict[str, str]  # Snapshot.shown
    settled: list[str]  # the questions that were over by then, and are not put again


@dataclass
class Driver:
    prepared: Prepared
    protocol: Protocol[Any]
    snapshot: Snapshot
    key: str | None  # Protocol.reuse_key
    keeps_answers: bool = False  # the prompts cannot be made as they were, so what has been answered stands as it is

    def __post_init__(self) -> None:
        self.run, self.state = self.prepared.run, self.prepared.run.state
        self.pin = f"{unlanded.prefix(self.state.run_id)}view"  # keeps git from collecting the snapshot
        self.run.repo.set_refs({self.pin: self.snapshot.commit})
        for name in (report.DATA, layout.REPORT):  # A resumed run's report is out of date.
            (self.run.folder / name).unlink(missing_ok=True)

    async def program(self, dispatcher: Dispatcher) -> Ending | None:
        self.protocol.panel = panel = self._panel(dispatcher)
        self.run.observers.insert(0, self._write_report)  # First, because other observers pass the report on.
        if missed := self.state.records.get(_MISSED):
            self.run.record(e.Reopened(tuple(it for it in missed if self.state.tasks[it].status not in OPEN), "tri"))
            panel.record(_MISSED, [])
        while self.state.is_catching_up:  # Members must see what the user has committed since the run stopped.
            await dispatcher.changed()
        try:
            ending = await self._make_passes(panel)
        except Absent as absent:
            panel.record(_MISSED, [task.id for task in absent.tasks])
            ending = absent.ending
        except Refusal as refusal:
            ending = Ending.of(Reason.REFUSED, one_line(self.run.host.secrets.redact(str(refusal)), 400))
        panel.record("phase", "report")
        return ending

    def _panel(self, dispatcher: Dispatcher) -> Panel:
        args, given = self.protocol.args, feedback_in(self.state)
        not_context = set(args.paths) - set(args.context)
        return Panel(
            dispatcher,
            self.protocol.members,
            self.snapshot,
            args.subject,
            context=list(dict.fromkeys(it for typed, it in self.snapshot.shown.items() if typed not in not_context)),
            feedback=[item.text for item in given],
            web=args.web,
            timeout=args.timeout,
            settled=_settled(self.state) if self.keeps_answers else given[-1].settled if given else (),
            pass_number=0 if self.protocol.replays_passes else self.state.records.get(_LAST_PASS, 0),
        )

    async def _make_passes(self, panel: Panel) -> Ending | None:
        while True:
            try:
                ending = await self.protocol.run()
            except Halt as halt:
                ending = halt.ending
            if panel.pass_number == self.state.records.get(_LAST_PASS, 0):
                if not _is_unheard(self.state):
                    return ending
                panel.record(_LAST_PASS, panel.pass_number + 1)
            panel.pass_number += 1

    def _write_report(self, state: State, event: e.Event) -> None:
        """The report is there before the signal says that the run is over, however it ended."""
        if isinstance(event, e.RunEnded):
            with contextlib.suppress(OSError, GitError):  # A full disk has ended the run already.
                report.write(self.protocol, self.key)
                self.protocol.after_report()
                if event.ending.meaning.is_ruling:
                    self.run.repo.set_refs({self.pin: None})


def feedback_in(state: State) -> list[Feedback]:
    return [Feedback(**given) for given in state.records.get(_FEEDBACK, ())]


def give_feedback(run: Run, text: str, snapshot: Snapshot) -> None:
    """Journal the feedback. A run with builders begins a new pass at once, and sets aside what has not landed."""
    state = run.state
    latest = Feedback(text=text, snapshot=snapshot.commit, shown=snapshot.shown, settled=_settled(state))
    given = [*state.records.get(_FEEDBACK, ()), latest.model_dump()]
    with contextlib.suppress(FileNotFoundError):
        shutil.copy(run.folder / layout.REPORT, run.folder / f"report-before-feedback-{len(given)}.md")
    run.record(e.Recorded(_FEEDBACK, given))
    if all(task.spec.question for task in state.tasks.values()):
        return
    run.record(e.Recorded(_LAST_PASS, state.records.get(_LAST_PASS, 0) + 1))
    unanswered = tuple(task.id for task in report.questions_in(state) if task.status is Status.PENDING)
    run.record(e.PlanChanged((), (), dropped=unanswered, by=state.origin.protocol))
    run.record(e.Recorded(_MISSED, []))
    for task in state.having(Status.PENDING, Status.BLOCKED, Status.FAILED):
        if not task.spec.question:
            run.record(e.Skipped(task.id, whoami()))


def _settled(state: State) -> list[str]:
    """The questions that have an answer, and those whose member was absent while the protocol went on."""
    over = (task.id for task in report.questions_in(state) if task.status not in OPEN)
    return [name for name in over if name not in state.records.get(_MISSED, ())]


def _is_unheard(state: State) -> bool:
    """Whether the protocol has put no new question since the latest feedback."""
    given, questions = feedback_in(state), report.questions_in(state)
    return bool(given and questions) and max(questions, key=lambda task: task.index).id in given[-1].settled
