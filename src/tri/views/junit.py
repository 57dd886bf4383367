"""A report as JUnit XML: a case for each task, and one for the run, which can fail though no task did."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tri.core.task import Status
from tri.text import printable
from tri.views.report import Json

_TALLIES = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(report: Json) -> str:
    return _document(report["runId"], report["duration"], [_run_case(report), *map(_task_case, report["tasks"])])


def unfinished() -> str:
    """What the file says until the run's end replaces it."""
    why = "the dispatch was refused, was killed, or is still running; see `tri status`"
    return _document("", 0, [_case("tri", "run", 0, _element("error", type="unfinished", message=why))])


def _run_case(report: Json) -> Element:
    """The run's own case. It fails even beside failed tasks, since the run may have ended for another reason."""
    if report["phase"] == "COMPLETED":
        return _case("tri", "run", 0)
    text = "\n".join(filter(None, [report["detail"], f"next: {report['next']}"]))
    tag = "failure" if report["phase"] == "FAILED" else "error"
    kind = report["reason"] or report["phase"].lower()
    return _case("tri", "run", 0, _element(tag, text, type=kind, message=report["signal"]))


def _task_case(row: Json) -> Element:
    outcome = []
    if row["status"] == Status.FAILED:
        kind = row["why"].partition(":")[0]
        outcome = [_element("failure", row["evidence"] or row["why"], type=kind, message=row["why"])]
    elif row["status"] != Status.SUCCESS:
        outcome = [_element("skipped", message=f"{row['status']}: {row['why']}")]
    return _case("tri.tasks", row["id"], row["duration"], *outcome)


def _case(group: str, name: str, seconds: float, *outcome: Element) -> Element:
    case = _element("testcase", classname=group, name=name, time=f"{seconds:.3f}")
    case.extend(outcome)
    return case


def _document(run_id: str, seconds: float, cases: list[Element]) -> str:
    totals = {name: str(sum(case.find(tag) is not None for case in cases)) for name, tag in _TALLIES.items()}
    suite = _element("testsuite", name=f"tri {run_id}".strip(), tests=str(len(cases)), time=f"{seconds:.3f}", **totals)
    suite.extend(cases)
    root = Element("testsuites", {name: value for name, value in suite.items() if name != "skipped"})
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _element(tag: str, text: str = "", /, **attributes: str) -> Element:
    """An element without control characters, most of which XML cannot hold even when they are escaped."""
    element = Element(tag, {name: printable(value) for name, value in attributes.items()})
    element.text = printable(text)
    return element
