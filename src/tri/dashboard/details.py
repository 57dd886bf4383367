"""All about one task, or one run of the gate. What a builder or a check wrote is bounded, redacted and printable."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import get_args

from tri.core import controls
from tri.core.controls import Request, Verb
from tri.core.failures import Kind
from tri.core.task import Attempt, Task
from tri.dashboard.board import Board, Json
from tri.errors import Refusal
from tri.operations.diff import diff
from tri.operations.logs import GATE, LogReader
from tri.process.job import JobFiles
from tri.tail import last_text
from tri.text import clip, printable

VERBS: tuple[Verb, ...] = tuple(verb for verb in get_args(Verb) if verb not in ("add", "stop"))
MOST_LINES, MOST_CHECKS = 2000, 12
LONGEST_OUTPUT, LONGEST_DIFF = 32_000, 500_000  # bytes


class Details:
    def __init__(self, board: Board) -> None:
        self.board, self.state = board, board.state
        self.reader = LogReader(board.run, self.state)

    def task(self, task: Task) -> Json:
        spec, timeline = task.spec, self.board.timeline
        runs = [(attempt.started, self._attempt_checks(task, attempt)) for attempt in task.attempts[-MOST_CHECKS:]]
        runs += [(at, self.gate(number)["checks"]) for at, number in timeline.gates.get(task.id, [])[-MOST_CHECKS:]]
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
            "history": list(map(self._attempt, task.attempts)),
            "remarks": [remark._asdict() for remark in timeline.remarks.get(task.id, ())],
            "message": printable(task.message),
            "checks": [check for _, run in sorted(runs, key=lambda run: -run[0]) for check in run][:MOST_CHECKS],
            "actions": [verb for verb in VERBS if self._allows(verb, task)],
        }

    def gate(self, number: int) -> Json:
        state = self.state
        is_running = number == state.gate_runs and state.gating and not state.ending
        return {"checks": list(self._checks(f"{GATE}.{number}", f"gate run {number}", state.config.gate, is_running))}

    def diff(self, task: Task) -> str:
        patch = printable(self.reader.secrets.redact(diff(self.state, task.id))) if task.attempts else ""
        if (shown := clip(patch, LONGEST_DIFF)) == patch:
            return patch
        return f"This is only the start; `tri diff` shows it all.\n{shown}"

    def _attempt(self, attempt: Attempt) -> Json:
        failure, ending = attempt.failure, self.state.ending
        unfinished = "interrupted" if ending else None
        return {
            "number": attempt.number,
            "engine": attempt.engine,
            "model": attempt.progress.model,
            "slot": attempt.slot,
            "at": attempt.started,
            "duration": attempt.ended and attempt.ended - attempt.started,
            "usage": asdict(attempt.progress.usage),
            "cost": attempt.progress.cost,
            "outcome": failure.kind if failure else "passed" if attempt.ended else unfinished,
            "error": printable(str(failure or "")),
            "evidence": printable(failure.evidence) if failure else "",
        }

    def _attempt_checks(self, task: Task, attempt: Attempt) -> list[Json]:
        name, is_running = task.attempt_name(attempt.number), not (attempt.ended or self.state.ending)
        return list(self._checks(name, f"attempt {attempt.number}", task.spec.verify, is_running))

    def _checks(self, name: str, of: str, commands: Sequence[str], is_running: bool) -> Iterator[Json]:
        folder, to_come = self.reader.folder, iter(commands)
        for file in self.reader.check_files(name):
            stem = file.removesuffix(".out")
            kind, recorded = stem.rpartition("-")[2], JobFiles(folder / stem).recorded()
            code = recorded[1] if len(recorded) > 1 else None
            output = last_text(folder / file, LONGEST_OUTPUT)
            if (folder / file).stat().st_size > LONGEST_OUTPUT:  # a secret that was cut in two would not be known
                output = "[the start is left out; `tri logs` shows it]\n" + output.partition("\n")[2]
            unfinished = None if is_running else "interrupted"
            yield {
                "command": printable(kind if kind is Kind.SETUP else next(to_come, kind)),
                "of": of,
                "exit": code,
                "outcome": unfinished if code is None else kind if code else "passed",
                "output": printable(self.reader.secrets.redact(output)).rstrip(),
            }

    def _allows(self, verb: Verb, task: Task) -> bool:
        if (verb == "approve" and task.approved) or (self.state.ending and verb in ("kill", "retry")):
            return False
        try:
            controls.event_for(self.state, Request(verb, "", task.id, "any text"))
        except Refusal:
            return False
        return True


def latest(lines: Iterator[str], most: int = MOST_LINES, seconds: float = float("inf")) -> Json:
    """The last of the lines that can be read in that time, and how many came before them."""
    kept, total, deadline = deque[str](maxlen=most), 0, time.monotonic() + seconds
    for line in lines:
        kept.append(line)
        total += 1
        if time.monotonic() > deadline:
            break
    return {"lines": list(kept), "omitted": total - len(kept)}
