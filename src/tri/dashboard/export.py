"""`tri report --html`: the dashboard's page as one file that needs no server."""

import json
from pathlib import Path

from tri.core.task import Status, Task
from tri.dashboard.board import Board, Json
from tri.dashboard.details import Details, latest
from tri.dashboard.page import page
from tri.errors import Refusal
from tri.operations.report import write_report

BUDGET = 20_000_000  # bytes of details
MOST_DIFFS, LOG_LINES = 500, 500  # each diff takes a call to git


def write_html(run: Path, file: Path) -> None:
    board = Board(run).refresh()
    html = page({"state": board.since(0), "report": _report(Details(board))})
    write_report(file, html)


def _report(details: Details) -> Json:
    """What went wrong comes first, in case there is no room for everything."""
    state, room = details.state, BUDGET
    tasks: list[Json] = []
    for task in sorted(state.tasks.values(), key=lambda task: (task.status is not Status.FAILED, not task.failure)):
        entry = details.task(task) | {"log": latest(details.reader.read(task), LOG_LINES) | {"fresh": True}}
        tasks.append(entry | ({"diff": _diff(details, task)} if len(tasks) < MOST_DIFFS else {}))
        if (room := room - len(json.dumps(tasks[-1]))) < 0:
            break
    gates: dict[int, Json] = {}
    room = max(room, BUDGET // 10)
    for number in range(state.gate_runs, 0, -1):
        gates[number] = details.gate(number)
        if (room := room - len(json.dumps(gates[number]))) < 0:
            break
    return {"tasks": tasks, "gates": gates}


def _diff(details: Details, task: Task) -> str:
    try:
        return details.diff(task)
    except Refusal as refusal:
        return str(refusal)
