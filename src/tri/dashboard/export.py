"""`tri report --html`: the dashboard's page as one file that needs no server."""

import json
from pathlib import Path

from tri.core.task import Status, Task
from tri.dashboard import patches
from tri.dashboard.board import Board
from tri.dashboard.details import Details, latest
from tri.dashboard.document import report_of
from tri.dashboard.page import page
from tri.dashboard.timeline import Json
from tri.errors import Refusal
from tri.operations.report import write_report

BUDGET = 20_000_000  # bytes of details
MOST_DIFFS = 500  # each takes a call to git
LOG_LINES = 500


def write_html(run: Path, file: Path) -> None:
    board = Board(run).refresh()
    html = page({"state": board.since(0), "report": _report(Details(board))})
    write_report(file, html)


def _report(details: Details) -> Json:
    """What went wrong comes first, in case there is no room for everything."""
    state = details.state
    room = BUDGET
    tasks: list[Json] = []
    for task in sorted(state.tasks.values(), key=lambda task: (task.status is not Status.FAILED, not task.failure)):
        entry = details.task(task)
        entry["log"] = latest(details.reader.read(task), LOG_LINES) | {"fresh": True}
        if len(tasks) < MOST_DIFFS:
            entry["diff"] = _files(details, task)
        tasks.append(entry)
        room -= len(json.dumps(entry))
        if room < 0:
            break
    gates: dict[int, Json] = {}
    room = max(room, BUDGET // 10)
    for number in range(state.gate_runs, 0, -1):
        gates[number] = details.gate(number)
        room -= len(json.dumps(gates[number]))
        if room < 0:
            break
    return {"tasks": tasks, "gates": gates, "document": report_of(details.board.run)}


def _files(details: Details, task: Task) -> Json:
    try:
        return patches.by_file(details.patch(task))
    except Refusal as refusal:
        return {"problem": str(refusal)}
