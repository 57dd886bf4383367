"""`tri report`: a run as data, and that data as Markdown. Failures come first, and only a page's worth is listed."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from tri.core.state import State
from tri.core.task import SETTLED, Status, Task
from tri.core.values import Denial
from tri.text import some
from tri.units import format_count, format_duration, plural
from tri.views import advice, evidence, wording
from tri.views.markdown import code, fenced
from tri.views.status import by_urgency
from tri.views.summary import overview
from tri.views.task_page import explained_row

Json = dict[str, Any]
Redact = Callable[[str], str]
# Without `--all`:
MOST_TASKS = 20
MOST_EVIDENCE = 5  # failures that are shown with their output
MOST_WARNINGS = 3
MOST_DENIALS = 10


def report_data(state: State, now: float, redact: Redact, *, everything: bool = False) -> Json:
    listed = list(islice(by_urgency(state), None if everything else MOST_TASKS))
    unfinished = [task for task in listed if task.status is not Status.SUCCESS]
    succeeded = sorted((task for task in listed if task.status is Status.SUCCESS), key=lambda task: task.index)
    rows = [_row(state, task, now, redact) for task in (*unfinished, *succeeded)]
    warnings = state.warnings
    not_run = islice(state.left_out.items(), None if everything else MOST_TASKS)
    if not everything:
        warnings = warnings[-MOST_WARNINGS:]
        for row in rows[MOST_EVIDENCE:]:
            row["evidence"] = None
    ending, denied = state.ending, _denied(state)
    return overview(state, now) | {
        "reason": (ending and ending.reason) or None,
        "detail": (ending and redact(ending.detail)) or None,
        "warnings": [redact(warning) for warning in warnings],
        "notRun": {redact(name): redact(why) for name, why in not_run},
        "flakes": {redact(command): times for command, times in state.flakes.items()},
        "counts": wording.counts(state),
        "spent": wording.spending(state.usage, wording.run_cost(state)) if state.usage.total else None,
        "appliedTo": state.applied_to.removeprefix("refs/heads/") or None,
        "unapplied": state.has_unapplied_commits,
        "next": advice.next_command(state, now),
        "denied": denied if everything else denied[:MOST_DENIALS],
        "deniedLeftOut": 0 if everything else len(denied[MOST_DENIALS:]),
        "rungs": evidence.by_rung(state),
        "tasks": rows,
        "leftOut": len(state.tasks) - len(rows),
    }


def _denied(state: State) -> list[Json]:
    """Each denial once, with the tasks that met it. The most common comes first."""
    tasks: dict[Denial, list[str]] = {}
    for task in state.tasks.values():
        for denial in task.denials:
            tasks.setdefault(denial, []).append(task.id)
    rows = [{"what": denial.what, "setting": denial.setting or None, "tasks": ids} for denial, ids in tasks.items()]
    return sorted(rows, key=lambda row: -len(row["tasks"] or ()))


def _row(state: State, task: Task, now: float, redact: Redact) -> Json:
    row = explained_row(state, task, now)
    return row | {key: redact(row[key]) for key in ("title", "why", "error", "note", "evidence") if row[key]}


def markdown(report: Json) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Json) -> Iterator[str]:
    yield f"# tri run {report['runId']}: {report['phase']}"
    counts = ", ".join(f"{count} {status}" for status, count in report["counts"].items())
    facts = [
        f"Signal: {code(report['signal'])}",
        report["detail"] and f"Cause: {code(report['detail'], 600)}",
        f"Tasks: {counts or 'none'}, in {format_duration(report['duration'])}",
        report["spent"] and f"Tokens: {code(report['spent'])}",
        report["appliedTo"] and f"Applied to {code(report['appliedTo'])}",
        report["unapplied"] and f"Not applied: the checked work is on {code(report['branch'])}",
        *(f"Warning: {code(warning, 400)}" for warning in report["warnings"]),
        f"Next: {code(report['next'], 400)}",
    ]
    yield "\n".join(f"- {fact}" for fact in facts if fact)
    if explained := [row for row in report["tasks"] if row["status"] == Status.FAILED and row["evidence"]]:
        yield "## Failures"
    for row in explained:
        yield f"{code(row['id'], 80)} failed with {code(row['error'], 400)}"
        yield fenced(row["evidence"])
    if report["notRun"]:
        yield "## Left out"
        yield "\n".join(f"- {code(name, 80)}: {code(why)}" for name, why in report["notRun"].items())
    if unlisted := report["notRunCount"] - len(report["notRun"]):
        yield f"And {unlisted} more; `tri report --all` lists every one."
    if report["denied"]:
        yield "## Denied"
        yield "\n".join(map(_denial_line, report["denied"]))
    if report["deniedLeftOut"]:
        yield f"And {report['deniedLeftOut']} more; `tri report --all` lists every one."
    if findings := [(row["id"], finding) for row in report["tasks"] for finding in row["findings"]]:
        yield "## Reviewers' findings"
        yield "\n".join(_finding_line(task_id, finding) for task_id, finding in findings)
    if len(report["rungs"]) > 1:
        yield "## By engine and model"
        head = "| who | role | tasks | landed | tokens | cost |", "|---|---|---|---|---|---|"
        yield "\n".join([*head, *map(_rung_row, report["rungs"])])
    if report["tasks"]:
        yield "## Tasks"
        head = "| task | title | status | time | outcome | evidence |", "|---|---|---|---|---|---|"
        yield "\n".join([*head, *map(_table_row, report["tasks"])])
    if report["leftOut"]:
        yield f"And {plural(report['leftOut'], 'more task')}; `tri report --all` lists every one."


def _denial_line(row: Json) -> str:
    cure = f"{code(row['setting'], 400)} allows it" if row["setting"] else "no setting allows it"
    return f"- {code(some(row['tasks'], 3))}: {code(row['what'])}; {cure}"


def _finding_line(task_id: str, finding: Json) -> str:
    place = f" at {code(finding['location'])}" if finding["location"] else ""
    return (
        f"- {code(task_id, 80)}{place}{', blocking' if finding['blocking'] else ''}: {code(finding['problem'], 1000)}"
    )


def _rung_row(row: Json) -> str:
    landed = "" if row["landed"] is None else str(row["landed"])
    spent = format_count(row["tokens"]), wording.money(row["cost"])
    return _cells(code(row["agent"], 80), row["role"], str(row["tasks"]), landed, *spent)


def _table_row(row: Json) -> str:
    status = row["status"] + (f", retried {plural(row['retryCount'], 'time')}" if row["retryCount"] else "")
    took = format_duration(row["duration"]) if row["duration"] else ""
    why = code(row["why"], 80 if row["status"] in SETTLED else 160)
    return _cells(code(row["id"], 80), code(row["title"], 60), status, took, why, code(row["checked"] or "", 240))


def _cells(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
