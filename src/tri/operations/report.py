"""A run's reports: for whoever asks, and for CI when the run ends."""

import os
import time
from pathlib import Path

from tri.core.state import State
from tri.errors import Refusal
from tri.runs import layout
from tri.runtime.journal import read_state
from tri.runtime.run import Run
from tri.runtime.stored_settings import secrets_of
from tri.text import clip
from tri.views.report import Json, Redact, markdown, report_data

STEP_SUMMARY = "GITHUB_STEP_SUMMARY"
_LARGEST_SUMMARY = 1_000_000  # GitHub drops a step's summary that is over 1 MiB


class Reports:
    def __init__(self, run: Path, state: State, redact: Redact) -> None:
        self.run, self.state, self.redact = run, state, redact

    @classmethod
    def of(cls, run: Path) -> "Reports":
        state = read_state(run)
        return cls(run, state, secrets_of(state).and_doubtful().redact)

    def data(self, *, everything: bool = False) -> Json:
        """`report` is the document that a protocol wrote."""
        own = self.redact(layout.read(self.run, layout.REPORT)) or None
        return report_data(self.state, time.time(), self.redact, everything=everything) | {"report": own}

    def markdown(self, *, everything: bool = False) -> str:
        data = self.data(everything=everything)
        return data["report"] or markdown(data)

    def write_junit(self, file: Path) -> None:
        from tri.views.junit import junit

        write_report(file, junit(self.data(everything=True)))

    def add_to_summary(self, file: Path) -> None:
        write_report(file, clip(self.markdown(), _LARGEST_SUMMARY) + "\n", "a")


def reserve_junit(file: Path) -> None:
    """Finds a bad path before anything is spent, and leaves no earlier run's green file to be read as this one's."""
    from tri.views.junit import unfinished

    write_report(file, unfinished())


def report_to_ci(run: Run, junit_file: Path | None) -> list[str]:
    """Returns a warning for each file that could not be written, which must not change how the run ends."""
    reports, warnings = Reports(run.folder, run.state, run.host.secrets.and_doubtful().redact), []
    for write, file in ((reports.write_junit, junit_file), (reports.add_to_summary, os.environ.get(STEP_SUMMARY))):
        try:
            if file:
                write(Path(file))
        except (Refusal, OSError) as error:
            warnings.append(f"warning: {error}")
    return warnings


def write_report(file: Path, text: str, mode: str = "w") -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open(mode, encoding="utf-8", errors="replace") as stream:
            stream.write(text)
    except OSError as error:
        cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise Refusal(f"cannot write {file}: {cause}; name another file") from None
