"""Changing a run that has no dispatcher."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tri.core import events as e
from tri.core import reduce
from tri.core.state import State
from tri.core.values import Origin
from tri.operations.preflight import working_folder
from tri.runs import layout
from tri.runs.lock import FolderLock
from tri.runtime.journal import DIED, Replay, look_around
from tri.runtime.publisher import Publisher
from tri.runtime.run import Run
from tri.runtime.stored_settings import with_secrets
from tri.specs.settings_file import load_settings
from tri.workspace.repo import Repo


@contextlib.contextmanager
def reopened(folder: Path) -> Iterator[Run]:
    """The run, under its task folder's lock."""
    with FolderLock(folder.parent), opened(folder) as run:
        yield run


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[Run]:
    """The caller holds the lock. The run's status files are brought up to date at the end."""
    replay = Replay(folder).to_end()
    state = replay.state
    origin, repo = relocated(state, folder)
    current = load_settings(Path(origin.folder), Path(origin.root), state.config.settings.dir)[0]
    config = replace(state.config, settings=with_secrets(state.config.settings, current))
    reduce.locate(state, config, origin, is_latest=layout.is_latest(folder))
    run = Run.reopen(replay, state.config, origin, repo)
    if state.ending is None:
        run.record(e.Slept(time.time() - state.now))
        run.record(e.RunEnded(DIED))
    try:
        yield run
    finally:
        run.journal.sync()
        run.journal.close()
        look_around(folder, state)
        Publisher(folder, run.host.envs.for_checks, was=layout.read(folder, layout.SIGNAL)).publish(state)
    if run.broken:
        raise run.broken


def relocated(state: State, folder: Path, cwd: Path | None = None) -> tuple[Origin, Repo | None]:
    """Where the run is now: its folder may have been copied into another clone."""
    origin, here = state.origin, folder.parents[1]
    root = Path(origin.root)
    if cwd:
        root = working_folder(cwd)
    elif here != Path(origin.folder) or not root.is_dir():
        was_in_repository = not state.config.in_place and Path(origin.folder).is_relative_to(origin.root)
        root = here if was_in_repository else working_folder(None)
    repo = None if state.config.in_place else Repo.at(root)
    target = origin.target
    if repo:
        root = repo.root
        if root != Path(origin.root) and (target == "HEAD" or not repo.resolve(target)):
            target = repo.current_ref()  # this clone lacks the branch that the run started on
    source = here / Path(origin.source).relative_to(origin.folder)
    return replace(origin, source=str(source), folder=str(here), root=str(root), target=target), repo
