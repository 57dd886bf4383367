"""A run that this process may change: every change is journalled, applied, and shown."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tri.attempt.host import Host
from tri.core import events as e
from tri.core import reduce
from tri.core.endings import Ending, Reason
from tri.core.state import State
from tri.core.values import Config, Origin
from tri.runs import layout
from tri.runtime import passed_gate
from tri.runtime.journal import Journal, Replay
from tri.runtime.orphans import stop_jobs
from tri.runtime.publisher import Publisher
from tri.runtime.stored_settings import for_journal
from tri.workspace.repo import Repo

Observer = Callable[[State, e.Event], None]


def host_for(folder: Path, config: Config, origin: Origin, repo: Repo | None) -> Host:
    settings = config.settings.model_copy(update={"gate": config.gate})
    return Host(folder.name, settings, Path(origin.root), repo, folder / layout.ATTEMPTS, Path(origin.folder))


class Run:
    """The caller holds the task folder's lock."""

    def __init__(self, folder: Path, state: State, journal: Journal, host: Host) -> None:
        self.folder, self.state, self.journal, self.host = folder, state, journal, host
        self.observers: list[Observer] = []
        self.broken: OSError | None = None  # why the journal can no longer be written
        host.open()
        host.protect(task.spec.file for task in state.tasks.values() if task.spec.file)

    @classmethod
    def create(cls, folder: Path, started: e.RunStarted, repo: Repo | None) -> "Run":
        if repo and passed_gate.has_passed(folder, started.config, repo, started.base):
            started = replace(started, base_passed_before=True)
        now, host, journal = time.time(), host_for(folder, started.config, started.origin, repo), Journal(folder)
        journal.append(for_journal(started, host.secrets), now)
        return cls(folder, reduce.begin(started, now), journal, host)

    @classmethod
    def reopen(cls, replay: Replay, config: Config, origin: Origin, repo: Repo | None) -> "Run":
        return cls(
            replay.run, replay.state, Journal(replay.run, replay.offset), host_for(replay.run, config, origin, repo)
        )

    @property
    def repo(self) -> Repo:
        assert self.host.repo is not None
        return self.host.repo

    def record(self, event: e.Event) -> None:
        """Once a write has failed no other is tried, so that the journal stays a true beginning of the run."""
        self._leave_if_moved()
        now = time.time()
        reduce.apply(self.state, event, now)  # first, so that an event that cannot be replayed is never stored
        if self.broken is None:
            try:
                self.journal.append(for_journal(event, self.host.secrets), now)
            except OSError as error:
                self.broken = error
        if isinstance(event, e.PlanChanged):
            self.host.protect(spec.file for spec in event.tasks if spec.file)
        if isinstance(event, e.GateSet):
            self.host.settings = self.host.settings.model_copy(update={"gate": self.state.config.gate})
        for observer in self.observers:
            observer(self.state, event)

    def _leave_if_moved(self) -> None:
        """After a move, every path that the dispatcher holds is wrong. Stop the builders where they are, and exit.

        It comes before each event, since the failures that a move causes are no task's fault.
        """
        has_lost_repo = self.host.repo and not self.state.origin.protocol and not self.host.repo.root.exists()
        if not (self.journal.has_moved() or (has_lost_repo and not self.journal.is_deleted())):
            return
        folder = self.journal.location().parent
        advice = "resume it in its new place" if folder != self.folder else "resume with --cwd and its new path"
        ending = Ending.of(Reason.MOVED, f"the repository or its task folder was moved; nothing is lost, so {advice}")
        stop_jobs(folder)
        self.host.descendants.end_all_but()  # their marks are named after the old path
        with contextlib.suppress(OSError):
            reduce.apply(self.state, e.RunEnded(ending), time.time())
            self.journal.append(e.RunEnded(ending), time.time())
            Publisher(folder, self.host.envs.for_checks).publish_last(self.state)
            print(f"tri: {ending.detail}", file=sys.stderr, flush=True)
        os._exit(ending.meaning.exit_code)

    def restore_folder(self) -> bool:
        """If the run's folder has been deleted, put back all that a resume needs. Returns whether it was."""
        if not self.journal.is_deleted():
            self._leave_if_moved()
            return False
        for folder in (self.folder.parent, self.folder, self.host.attempts, self.folder / layout.INBOX):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.journal.restore()
        layout.hide_from_git(self.folder.parent)
        layout.link(self.folder.name, str(self.folder.parent / layout.LATEST))
        return True
