"""A protocol as the program of a live run: it is started, ended and reported on here."""

import contextlib

from tri.core import events as e
from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.core.task import Status
from tri.errors import Refusal
from tri.protocols import report
from tri.protocols.launch import Launched
from tri.protocols.panel import Absent, Halt, Panel
from tri.protocols.snapshot import View
from tri.runs import layout
from tri.runtime.dispatcher import Dispatcher
from tri.text import one_line
from tri.workspace.git import GitError

_SPENT = (Status.FAILED, Status.SKIPPED, Status.SUCCESS)


class Driver:
    def __init__(self, launched: Launched) -> None:
        self.launched, self.protocol, self.run = launched, launched.protocol, launched.prepared.run
        for name in (report.DATA, layout.REPORT):  # of the run as it last ended
            (self.run.folder / name).unlink(missing_ok=True)

    async def program(self, dispatcher: Dispatcher) -> Ending | None:
        brief, scene, state = self.protocol.brief, self.protocol.scene, self.run.state
        frame = {"subject": brief.subject, "context": [scene.shown[path] for path in brief.context], "web": brief.web}
        view = View(self.run.repo, self.launched.setup.view)
        self.protocol.panel = panel = Panel(dispatcher, scene.members, view, brief.timeout, frame)
        self.run.observers.insert(0, self._observe)  # others pass the report on
        if missed := state.records.get("missed"):
            self.run.record(e.Reopened(tuple(name for name in missed if state.tasks[name].status in _SPENT), "tri"))
            panel.record("missed", [])
        ending = await self._follow(panel)
        panel.record("phase", "report")
        return ending

    async def _follow(self, panel: Panel) -> Ending | None:
        try:
            return await self.protocol.run()
        except Halt as halt:
            if isinstance(halt, Absent):
                panel.record("missed", [task.id for task in halt.tasks])
            return halt.ending
        except Refusal as refusal:
            return Ending.of(Reason.REFUSED, one_line(self.run.host.secrets.redact(str(refusal)), 400))

    def _observe(self, state: State, event: e.Event) -> None:
        """The report is there before the signal says that the run is over, however it ended."""
        if isinstance(event, e.RunEnded):
            with contextlib.suppress(OSError, GitError):  # a full disk has ended the run already
                report.write(self.protocol, self.launched.setup.key)
                if event.ending.meaning.is_ruling:
                    self.run.repo.set_refs({self.launched.pin: None})
