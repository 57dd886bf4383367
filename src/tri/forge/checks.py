"""The forge's checks on a commit, and what a red one has to say."""

import contextlib
import re
from enum import Enum, auto
from itertools import islice
from typing import Any

from tri.forge.gh import Api, Denied
from tri.frozen import Frozen
from tri.text import clip, printable

LOG_LINES = 120
LONGEST_LINE = 400  # bytes
MOST_ANNOTATIONS = 20
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ")


class Light(Enum):
    PENDING = auto()
    GREEN = auto()
    RED = auto()
    STUCK = auto()  # cancelled, or waiting for a person: no change to the code would help


_LIGHTS = {
    None: Light.PENDING,
    "pending": Light.PENDING,
    "success": Light.GREEN,
    "neutral": Light.GREEN,
    "skipped": Light.GREEN,
    "failure": Light.RED,
    "timed_out": Light.RED,
    "error": Light.RED,
}


class Check(Frozen):
    name: str
    light: Light
    summary: str
    run_id: int | None = None  # a commit status has none
    is_actions_job: bool = False  # only those have a log that GitHub keeps


def checks_on(api: Api, commit: str) -> list[Check]:
    """GitHub has two kinds: check runs, and the commit statuses that older CI services set."""
    path = f"repos/{api.name}/commits/{commit}"
    runs = [_of_run(run) for run in api.pages(f"{path}/check-runs", "check_runs")]
    statuses = [
        Check(status["context"], _LIGHTS.get(status["state"], Light.STUCK), status["description"] or "")
        for status in api.pages(f"{path}/status", "statuses")
    ]
    return runs + statuses


def _of_run(run: dict[str, Any]) -> Check:
    summary = "\n".join(run["output"][part] for part in ("title", "summary", "text") if run["output"][part])
    is_actions_job = (run["app"] or {}).get("slug") == "github-actions"
    return Check(run["name"], _LIGHTS.get(run["conclusion"], Light.STUCK), summary, run["id"], is_actions_job)


def output_of(api: Api, check: Check) -> str:
    """Its summary, its annotations as `path:line: message`, and its log up to the last error."""
    lines = check.summary.splitlines()[:LOG_LINES]
    if check.run_id is not None:
        notes = api.pages(f"repos/{api.name}/check-runs/{check.run_id}/annotations")
        failures = islice((note for note in notes if note["annotation_level"] == "failure"), MOST_ANNOTATIONS)
        lines += [f"{note['path']}:{note['start_line']}: {note['message'] or ''}" for note in failures]
    if check.is_actions_job:
        with contextlib.suppress(Denied):  # logs expire
            lines += _before_last_error(api.log(f"repos/{api.name}/actions/jobs/{check.run_id}/logs"))
    return "\n".join(clip(printable(line), LONGEST_LINE) for line in lines)


def _before_last_error(log: str) -> list[str]:
    """A job's log ends with its cleaning up, which says nothing of the failure."""
    before, mark, after = log.rpartition("##[error]")
    lines = (before + mark + after.partition("\n")[0] if mark else log).splitlines()
    return [_TIMESTAMP.sub("", line) for line in lines[-LOG_LINES:]]
