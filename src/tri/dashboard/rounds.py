"""A protocol's rounds. Its program holds the order of its questions, so that order is read from when each was asked."""

from tri.core import events as e
from tri.core.state import State
from tri.core.task import SETTLED, Status
from tri.text import one_line


class Rounds:
    def __init__(self) -> None:
        self.of: dict[str, int] = {}
        self.names: list[str] = []

    def note(self, state: State, event: e.Event) -> None:
        """A round lasts until the phase changes, or until more is asked after one of its answers came in."""
        if not isinstance(event, e.PlanChanged):
            return
        new = [spec for spec in event.tasks if spec.id not in self.of]
        if not new or not (self.of or any(spec.question for spec in new)):
            return
        phase = one_line(str(state.records.get("phase", "")), 40)
        answered = (task.id for task in state.having(*SETTLED, Status.FAILED))
        if self.names[-1:] != [phase] or any(self.of.get(name) == len(self.names) - 1 for name in answered):
            self.names.append(phase)
        self.of |= {spec.id: len(self.names) - 1 for spec in new}
