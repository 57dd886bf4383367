"""`summary.json`: the run as data."""

import json
from dataclasses import asdict
from itertools import islice
from typing import Any

from tri.core.quota import Window
from tri.core.state import State
from tri.core.task import SETTLED, Task
from tri.core.values import Usage
from tri.views import evidence, wording
from tri.views.signal import signal


def summary(state: State, now: float) -> str:
    """JSON with each task on a line of its own, so that `grep` finds one."""
    rows = ",\n".join(json.dumps(task_row(state, task, now), ensure_ascii=False) for task in state.tasks.values())
    head = json.dumps(overview(state, now), ensure_ascii=False).removesuffix("}")
    return f'{head}, "tasks": [\n{rows}\n]}}\n'


def overview(state: State, now: float) -> dict[str, Any]:
    config = state.config
    return {
        "runId": state.run_id,
        "phase": state.ending.phase if state.ending else "RUNNING",
        "signal": signal(state, now),
        "duration": round(state.elapsed(now), 3),
        "branch": None if config.in_place else state.branch,
        "pullRequest": state.pull_request or None,
        "config": {
            "engine": config.settings.engine,
            "concurrency": config.concurrency,
            "approvalMode": config.settings.approval_mode,
            "gate": config.gate_mode if config.gate else "off",
            "review": config.settings.review,
            "inPlace": config.in_place,
            "branch": config.branch,
            "maxTokens": config.max_tokens,
            "maxCost": config.max_cost,
            "maxTime": config.max_time,
            "maxQuota": config.max_quota,
        },
        "usage": _usage(state.usage),
        "cost": _dollars(wording.run_cost(state)),
        "quota": {name: list(map(_window, engine.quota)) for name, engine in state.engines.items() if engine.quota},
        "warnings": state.warnings,
        "notRun": dict(islice(state.left_out.items(), 100)),  # a sample of 10,000 items leaves out nearly all
        "notRunCount": len(state.left_out),
        "flakes": dict(state.flakes),
    }


def task_row(state: State, task: Task, now: float) -> dict[str, Any]:
    return {
        "id": task.id,
        "file": task.spec.file,
        "engine": task.engine,
        "status": wording.shown_status(state, task),
        "duration": round(task.duration(state.clock(now)), 3),
        "threadId": (task.last_build.progress.thread if task.attempts else None) or task.thread,
        "usage": _usage(task.usage),
        "cost": _dollars(task.cost),
        "error": str(task.failure) if task.failure and task.status not in SETTLED else None,
        "denied": [{"what": denial.what, "setting": denial.setting or None} for denial in task.denials],
        "retryCount": task.retries,
        "commit": task.commit,
        "note": task.note or None,
        "checked": evidence.line(state, task) or None,
        "proof": task.proof,
        "findings": [asdict(finding) for finding in task.review.findings],
        "builtBy": str(task.last_build.agent) if task.attempts and task.spec.is_agent else None,
    }


def _window(window: Window) -> dict[str, Any]:
    return {"window": window.name, "used": window.used, "resetsAt": window.resets_at}


def _usage(usage: Usage) -> dict[str, int]:
    return {"input": usage.input, "cached": usage.cached, "output": usage.output}


def _dollars(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 9)
