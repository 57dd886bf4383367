"""The strategist's controls, on a live run or on one that has ended."""

import os
import pwd
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tri.core import controls, review_policy
from tri.core.controls import Request, Verb
from tri.core.state import State
from tri.core.task import Status, Task
from tri.errors import Refusal
from tri.operations import offline, places, preflight, project
from tri.runs import layout, lock, poll
from tri.runtime import inbox, recovery
from tri.runtime.journal import read_state
from tri.runtime.orphans import has_live_jobs, stop_orphans
from tri.runtime.stored_settings import settings_of
from tri.text import some
from tri.views import advice

_DONE = {"steer": "steered", "kill": "killed", "skip": "skipped", "retry": "reopened", "approve": "approved"}


def whoami(through: str = "") -> str:
    """For the journal."""
    name = f"uid {os.getuid()}"
    with suppress(KeyError):
        name = pwd.getpwuid(os.getuid()).pw_name
    return f"{name} ({through})" if through else name


def request(run: Path, verb: Verb, task: str = "", text: str = "", by: str | None = None) -> str:
    """Returns a confirmation, once the request has taken effect."""
    asked = Request(verb, by or whoami(), task, text.encode(errors="replace").decode())
    if verb == "stop":
        return _stop(run, asked)
    if send(run, asked):
        return f"{_DONE[verb]} {task}" + (_if_unheard(read_state(run), task) if verb == "steer" else "")
    with offline.reopened(run) as ended:
        event, subject = controls.event_for(ended.state, asked), controls.find_task(ended.state, task)
        if verb in ("retry", "kill"):
            raise Refusal(f"the run has ended; {_instead(ended.state, verb, subject.id)}")
        if verb in ("skip", "steer") and subject.status is Status.RUNNING:  # its builder may outlive the dispatcher
            if ended.state.config.cluster and subject.id in read_state(run).orphans:
                _stop_on_workers(run, ended.state, subject)
            if verb == "skip":
                recovery.abandon(ended, subject)
            else:
                stop_orphans(run, ended.state, only=subject)
        ended.record(event)
        flags = ("--retry", subject.id) if subject.status is Status.FAILED else ()
        return f"{_DONE[verb]} {task}; the run has ended, so carry on with `{advice.resume(ended.state, *flags)}`"


def _if_unheard(state: State, task_id: str) -> str:
    task = controls.find_task(state, task_id)
    if task.status is not Status.FAILED:
        return ""
    return f"; it has failed, so its builder hears this only after `{advice.command(state, 'retry', task.id)}`"


def add(run: Path, files: Sequence[Path], by: str | None = None) -> str:
    state = read_state(run)
    specs = places.added_to(state, files)
    if not state.ending:
        config = replace(state.config, settings=settings_of(state))
        has, needs = config.settings, project.completed(config, Path(state.origin.root), specs, []).settings
        if (needs.setup or (), needs.gate) != (has.setup or (), has.gate) or (has.allow is None and needs.allow):
            commands = (*(needs.setup or ()), *needs.gate, *(needs.allow or ()))
            lacking = some(it for it in commands if it not in (*(has.setup or ()), *has.gate, *(has.allow or ())))
            raise Refusal(
                f"the run began without what these need ({lacking}); "
                f"put the specs in its task folder, then run `tri stop` and `{advice.resume(state)}`"
            )
        preflight.check_commands(config, specs)
        with_new_engine = [it for it in specs if review_policy.engines_for(has, it).keys() - state.engines.keys()]
        preflight.check_engines(config, with_new_engine, [])
    if not send(run, Request("add", by or whoami(), specs=specs)):
        raise Refusal(f"the run has ended; put the specs in its task folder and run `{advice.resume(state)}`")
    return f"added {some(spec.id for spec in specs)}"


def send(run: Path, asked: Request) -> bool:
    """False if the run has no dispatcher to hear it."""
    with suppress(inbox.Gone):
        if lock.is_live(run):
            inbox.send(run, asked)
            return True
    return False


def _stop(run: Path, asked: Request) -> str:
    if send(run, asked):
        while lock.is_live(run) and not poll.is_over(layout.read(run, layout.SIGNAL)):
            time.sleep(poll.INTERVAL)
        return f"stopped; `{advice.resume(read_state(run))}` carries on"
    state = read_state(run)
    is_remote = bool(state.config.cluster and state.count(Status.RUNNING))
    if not (is_remote or has_live_jobs(run)):
        return f"nothing to stop: {poll.signal_of(str(run))}"
    with offline.reopened(run) as dead:
        stop_orphans(run, state)
        if is_remote:
            _stop_on_workers(run, state)
        return f"stopped the builders that had no dispatcher; `{advice.resume(dead.state)}` carries on"


def _stop_on_workers(run: Path, state: State, only: Task | None = None) -> None:
    from tri.cluster.orphans import stop_on_workers

    stop_on_workers(run, state, only)


def _instead(state: State, verb: Verb, task_id: str) -> str:
    if verb == "retry":
        return f"run `{advice.resume(state, '--retry', task_id)}`"
    return f"`{advice.command(state, 'skip', task_id)}` keeps it from running again, and `tri stop` ends any builder"
