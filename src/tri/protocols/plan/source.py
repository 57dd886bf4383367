"""`tri plan --from`: the report of a decision or a debate, or the findings of a case."""

import os
from dataclasses import dataclass
from pathlib import Path

from tri.errors import Refusal
from tri.protocols import report
from tri.protocols.investigate.casefile import CaseFolder
from tri.runs import layout

_THINKING = ("decide", "debate", "investigate")  # the protocols whose latest run `--from latest` means


@dataclass(frozen=True)
class Source:
    name: str  # fit for a file's name, like `decide-20270104-163000`
    subject: str
    text: str


def find_source(typed: str, cwd: Path, root: Path) -> Source:
    """`typed` is a run's id or its folder, `latest`, or a case's name. Runs are sought here and at the root."""
    folders = filter(os.path.isdir, map(layout.logs_of, (cwd, root)))
    runs = [Path(logs, run_id) for logs in folders for run_id in layout.run_ids(logs)]
    if typed == layout.LATEST:
        for run in sorted(runs, key=lambda run: run.name, reverse=True):
            if (run / report.DATA).exists() and report.stored(run)["protocol"] in _THINKING:
                return _of_run(run)
        raise Refusal("--from latest: no `tri decide`, `debate` or `investigate` has left a report here")
    for run in (*(run for run in runs if run.name == typed), Path(typed)):
        if (run / layout.JOURNAL).exists():
            return _of_run(run.resolve())
    if CaseFolder.exists(root, typed):
        return _of_case(CaseFolder(root, typed))
    raise Refusal(f"--from {typed}: no such run or case here; give a run's id or folder, a case's name, or `latest`")


def _of_run(run: Path) -> Source:
    data = report.stored(run)
    if not report.is_finished(data):
        raise Refusal(f"--from {run.name}: that run has not finished; carry on with `{data['next']}` first")
    subject = data.get("question") or data["subject"]
    return Source(f"{data['protocol']}-{run.name}", subject, layout.read(run, layout.REPORT))


def _of_case(folder: CaseFolder) -> Source:
    case = folder.load()
    if not case.stage:
        raise Refusal(f"--from {case.name}: the case has no findings yet; go on with `tri investigate {case.name}`")
    return Source(f"case-{case.name}-stage{case.stage}", case.question, case.documents[case.findings_name])
