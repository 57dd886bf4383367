"""All about one task, or one run of the gate. What a builder or a check wrote is bounded, redacted and printable."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from tri.core.task import Attempt, Task
from tri.dashboard import actions
from tri.dashboard.board import Board
from tri.dashboard.timeline import Json
from tri.operations.diff import diff
from tri.operations.logs import GATE, LogReader
from tri.process.job import JobFiles
from tri.runs import layout
from tri.tail import last_text
from tri.text import printable

MOST_LINES = 2000
MOST_CHECKS = 12
LONGEST_OUTPUT = 32_000  # bytes


class Details:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.state = board.state
        self.reader = LogReader(board.run, self.state)

    def task(self, task: Task) -> Json:
        spec = task.spec
        return self.board.row(task.id) | {
            "spec": {
                "prompt": printable(spec.prompt).strip(),
                "run": spec.run and printable(spec.run),
                "verify": list(map(printable, spec.verify)),
                "files": spec.files,
                "readonly": spec.readonly,
                "conflictsWith": spec.conflicts_with,
                "model": spec.model,
                "size": spec.size,
                "timeout": spec.time_limit,
                "retries": spec.retry_limit,
            },
            "dependants": self.state.dependants.get(task.id, []),
            "history": [self._attempt(task, attempt) for attempt in task.attempts],
            "remarks": self.board.timeline.remarks[task.id],
            "message": printable(task.message),
            "checks": [*islice(self._checks_of(task), MOST_CHECKS), *self._proof(task)],
            "review": self._review(task),
            "actions": actions.for_task(self.state, task),
        }

    def gate(self, number: int) -> Json:
        state = self.state
        is_running = number == state.gate_runs and state.gating and not state.ending
        return {"checks": list(self._checks(f"{GATE}.{number}", f"gate run {number}", is_running))}

    def patch(self, task: Task) -> str:
        return self.reader.secrets.redact(diff(self.state, task.id)) if task.attempts else ""

    def _review(self, task: Task) -> Json:
        """Why a reviewer was called, and what it found."""
        concerns = task.examination.concerns if task.examination else ()
        findings = [("blocking" if it.blocking else "remark", it) for it in task.review.findings]
        findings += [("overruled", it) for it in task.review.overruled]
        return {
            "concerns": list(map(printable, concerns)),
            "findings": [{"kind": kind, "text": printable(str(finding))} for kind, finding in findings],
        }

    def _checks_of(self, task: Task) -> Iterator[Json]:
        """The checks of its attempts, and of the gate's runs on its work, the newest run first."""
        for span in reversed(self.board.timeline.spans_of[task.id]):
            number = span["number"]
            if span["kind"] == "gate":
                yield from self.gate(number)["checks"]
            else:
                is_running = span["end"] is None and not self.state.ending
                yield from self._checks(task.attempt_name(number), f"attempt {number}", is_running)

    def _proof(self, task: Task) -> list[Json]:
        """On the code before, a check is meant to be red, so that gets no failure's mark."""
        checks = self._checks(f"{task.file_name}.proof", "on the code before", task.id in self.state.proving)
        return [check | {"outcome": "proof"} for check in checks]

    def _attempt(self, task: Task, attempt: Attempt) -> Json:
        failure = attempt.failure
        unfinished = "interrupted" if self.state.ending and task.id not in self.state.orphans else None
        early = {span["number"]: span["early"] for span in self.board.timeline.spans_of[task.id] if "early" in span}
        return {
            "number": attempt.number,
            "engine": attempt.engine,
            "model": attempt.progress.model or attempt.agent.model,
            "slot": attempt.slot,
            "early": early.get(attempt.number) or [],
            "isRecheck": attempt.recheck,
            "isReview": attempt.review,
            "at": attempt.started,
            "duration": attempt.ended and attempt.ended - attempt.started,
            "usage": asdict(attempt.progress.usage),
            "cost": attempt.progress.cost,
            "outcome": failure.kind if failure else "passed" if attempt.ended else unfinished,
            "denied": [printable(str(denial)) for denial in attempt.progress.denials],
            "error": printable(str(failure or "")),
            "evidence": printable(failure.evidence) if failure else "",
        }

    def _checks(self, name: str, of: str, is_running: bool) -> Iterator[Json]:
        """Each check's own files say what it ran and how that ended. The spec may have been edited since."""
        folder = self.reader.folder
        for file in self.reader.check_files(name):
            stem = file.removesuffix(".out")
            kind = stem.rpartition("-")[2]
            recorded = JobFiles(folder / stem).recorded()
            stopped = layout.read(folder, f"{stem}.stopped").strip()
            code = recorded[1] if len(recorded) > 1 and not stopped else None
            outcome = stopped or (None if is_running else "interrupted")
            if code is not None:
                outcome = kind if code else "passed"
            command = printable(layout.read(folder, f"{stem}.command")).strip() or kind
            yield {
                "command": command,
                "of": of,
                "exit": code,
                "outcome": outcome,
                "output": self._output(folder / file),
            }

    def _output(self, file: Path) -> str:
        output = last_text(file, LONGEST_OUTPUT)
        if file.stat().st_size > LONGEST_OUTPUT:  # the first line goes, as a secret cut in two would not be known
            output = "[the start is left out; `tri logs` shows it]\n" + output.partition("\n")[2]
        return printable(self.reader.secrets.redact(output)).rstrip()


def latest(lines: Iterator[str], most: int = MOST_LINES, seconds: float = float("inf")) -> Json:
    """The last of the lines that can be read in that time, and how many came before them."""
    kept = deque[str](maxlen=most)
    total = 0
    deadline = time.monotonic() + seconds
    for line in lines:
        kept.append(line)
        total += 1
        if time.monotonic() > deadline:
            break
    return {"lines": list(kept), "omitted": total - len(kept)}
