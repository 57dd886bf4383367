"""A protocol as the program of a live run: its passes are made here, and its report is written."""

import contextlib

from tri.core import events as e
from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Refusal
from tri.protocols import feedback, report
from tri.protocols.launch import Launched
from tri.protocols.panel import Absent, Halt, Panel
from tri.protocols.snapshot import Snapshot
from tri.runs import layout
from tri.runtime.dispatcher import Dispatcher
from tri.text import one_line
from tri.workspace.git import GitError

_OVER = (Status.FAILED, Status.SKIPPED, Status.SUCCESS)


class Driver:
    def __init__(self, launched: Launched) -> None:
        self.launched, self.protocol, self.run = launched, launched.protocol, launched.prepared.run
        for name in (report.DATA, layout.REPORT):  # A resumed run's report is out of date.
            (self.run.folder / name).unlink(missing_ok=True)

    async def program(self, dispatcher: Dispatcher) -> Ending | None:
        self.protocol.panel = panel = self._panel(dispatcher)
        self.run.observers.insert(0, self._write_report)  # First, because other observers pass the report on.
        self._reopen_missed(panel)
        while panel.state.is_catching_up:  # Members must see what the user has committed since the run stopped.
            await dispatcher.changed()
        try:
            ending = await self._make_passes(panel)
        except Absent as absent:
            panel.record("missed", [task.id for task in absent.tasks])
            ending = absent.ending
        except Refusal as refusal:
            ending = Ending.of(Reason.REFUSED, one_line(self.run.host.secrets.redact(str(refusal)), 400))
        panel.record("phase", "report")
        return ending

    def _panel(self, dispatcher: Dispatcher) -> Panel:
        args, state, given = self.protocol.args, self.run.state, feedback.feedback_in(self.run.state)
        shown = self.protocol.invocation.shown
        not_context = set(args.paths) - set(args.context)
        facts = {
            "subject": args.subject,
            "context": list(dict.fromkeys(place for typed, place in shown.items() if typed not in not_context)),
            "web": args.web,
            "feedback": [item.text for item in given],
        }
        settled = set(given[-1].settled if given else ())
        if self.launched.keeps_answers:
            settled.update(feedback.settled_questions(state))
        snapshot = Snapshot(self.run.repo, self.launched.snapshot)
        return Panel(dispatcher, self.protocol.members, snapshot, args.timeout, facts, settled)

    def _reopen_missed(self, panel: Panel) -> None:
        """Ask again for the answers whose absence ended the run."""
        if missed := panel.state.records.get("missed"):
            over = tuple(name for name in missed if panel.state.tasks[name].status in _OVER)
            self.run.record(e.Reopened(over, "tri"))
            panel.record("missed", [])

    async def _make_passes(self, panel: Panel) -> Ending | None:
        state = panel.state
        panel.pass_number = 0 if self.protocol.replays_passes else feedback.last_pass(state)
        while True:
            ending = await self._make_pass()
            if panel.pass_number == feedback.last_pass(state):
                if not feedback.is_unheard(state):
                    return ending
                feedback.begin_pass(self.run)
            panel.pass_number += 1

    async def _make_pass(self) -> Ending | None:
        try:
            return await self.protocol.run()
        except Absent:
            raise
        except Halt as halt:
            return halt.ending

    def _write_report(self, state: State, event: e.Event) -> None:
        """The report is there before the signal says that the run is over, however it ended."""
        if isinstance(event, e.RunEnded):
            with contextlib.suppress(OSError, GitError):  # A full disk has ended the run already.
                report.write(self.protocol, self.launched.start.key)
                self.protocol.after_report()
                if event.ending.meaning.is_ruling:
                    self.run.repo.set_refs({self.launched.pin: None})
