"""From a brief and flags to a run that a protocol drives."""

import contextlib
import os
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from tri.core.values import Config, Origin
from tri.errors import Refusal
from tri.operations import preflight, resume
from tri.operations.options import PARALLEL, Options, overlay
from tri.operations.project import for_agents
from tri.operations.start import Prepared, open_run, starting_commit
from tri.protocols import report
from tri.protocols.members import Member, Roster, roster
from tri.protocols.protocol import Protocol, Scene
from tri.protocols.snapshot import View, capture, scratch_repository
from tri.runs import layout
from tri.runs.claim import Claim
from tri.runtime.journal import Replay
from tri.specs.model import TaskSpec
from tri.specs.settings_file import load_settings
from tri.text import some
from tri.workspace import unlanded
from tri.workspace.git import git_version
from tri.workspace.removal import remove_trees
from tri.workspace.repo import Repo

Given = dict[str, Any]  # the fields of a brief that were typed


@dataclass(frozen=True)
class Setup:
    """`Origin.arguments`: all that a resume needs. Only ever add fields, with defaults."""

    brief: Given
    members: tuple[Member, ...]
    here: Path
    home: Path
    shown: dict[str, str]
    view: str
    key: str | None = None


@dataclass(frozen=True)
class Launched:
    prepared: Prepared
    protocol: Protocol[Any]
    setup: Setup

    @property
    def pin(self) -> str:
        """The ref that keeps the members' view for a resume."""
        return f"{unlanded.prefix(self.prepared.run.state.run_id)}view"


def rehearse(name: str, given: Given, options: Options) -> Protocol[Any]:
    """For a dry run, which writes nothing and needs no engine."""
    protocol = _described(name, given, options, None)
    protocol.check(None)
    return protocol


def _kind(name: str) -> type[Protocol[Any]]:
    return getattr(import_module(f"tri.protocols.{name}.program"), name.capitalize())  # type: ignore[no-any-return]


def _described(name: str, given: Given, options: Options, notices: list[str] | None) -> Protocol[Any]:
    kind = _kind(name)
    brief, here = kind.brief_type(**given), Path.cwd()
    if kind.needs_subject and not brief.subject:
        raise Refusal(f"nothing was asked; see `tri {kind.name} --help`, or carry on with --resume")
    if missing := [path or "''" for path in brief.paths if not os.path.exists(path)]:
        raise Refusal(f"{some(missing)}: no such file or folder; name one that exists")
    place = preflight.working_folder(options.cwd)
    repo = Repo.find(place)
    home = repo.root if repo else place
    settings = load_settings(options.path, home)[0]
    members = roster(brief.engine, settings, [] if notices is None else notices, check_logins=notices is not None)
    return kind(brief, Scene(here, home, members, settings, {}))


def start(name: str, given: Given, options: Options, claim: Claim) -> Launched | Path:
    """A new run; or the folder of one that has just answered the same thing."""
    notices: list[str] = []
    protocol = _described(name, given, options, notices)
    scene, repo = protocol.scene, Repo.find(protocol.scene.home)
    config = _configured(protocol, options, notices)
    git_version()
    checkout = _check_checkout(protocol, repo, config, options, notices)
    with contextlib.ExitStack() as unless_started:
        if repo is None:
            unless_started.callback(remove_trees, [Path(claim.run, "view")])
            repo = scratch_repository(Path(claim.run, "view"))
        paths = {typed: Path(typed).resolve() for typed in protocol.brief.paths}
        view, places = capture(repo, scene.home, list(paths.values()), notices)
        scene.shown.update({typed: places[path] for typed, path in paths.items()})
        protocol.check(view)
        key = protocol.reuse_key(view)
        if earlier := next(report.fresh_runs(claim.logs, key), None) if key and not options.force else None:
            unless_started.close()
            claim.move_to(str(earlier))
            claim.begin(str(scene.home))
            return earlier
        setup = Setup(given, scene.members, scene.here, scene.home, scene.shown, view.commit, key)
        run = open_run(claim, config, _origin(name, options, repo, setup), repo, _base(protocol, view, options))
        unless_started.pop_all()
    notices += ["members see no files here; --context PATH gives them some"] * (not view.files)
    return _pinned(Launched(Prepared(run, claim, notices, checkout=checkout), protocol, setup))


def carry_on(name: str, given: Given, options: Options, claim: Claim) -> Launched:
    kind, (run_id, setup) = _kind(name), _run_to_resume(name, options, claim)
    brief, typed = kind.brief_type(**setup.brief), kind.brief_type(**given)
    if changed := [key for key in given if getattr(typed, key) != getattr(brief, key)]:
        raise Refusal(f"run {run_id} keeps its own {some(changed)}; drop that, or drop --resume to ask afresh")
    prepared = resume.prepare(claim, replace(options, resume=run_id), name)
    scene = Scene(setup.here, setup.home, Roster(setup.members), prepared.run.state.config.settings, setup.shown)
    return _pinned(Launched(prepared, kind(brief, scene), setup))


def _configured(protocol: Protocol[Any], options: Options, notices: list[str]) -> Config:
    scene = protocol.scene
    first = scene.members[0].engine if protocol.brief.engine or not scene.settings.engine else None
    width = scene.settings.concurrency or max(PARALLEL, len(scene.members))
    config = overlay(
        Config(scene.settings, width, "each" if protocol.builds else "off"), replace(options, engine=first)
    )
    if protocol.runs_commands:
        config = for_agents(config, scene.home, notices)
    else:  # nobody writes, so a mode for writers must not keep an engine out
        config = replace(config, settings=config.settings.model_copy(update={"approval_mode": "auto-edit"}))
    engines = [*(member.engine for member in scene.members), *([None] * protocol.builds)]
    preflight.check_engines(config, [TaskSpec(protocol.name, engine=engine) for engine in engines], notices)
    return config


def _check_checkout(
    protocol: Protocol[Any], repo: Repo | None, config: Config, options: Options, notices: list[str]
) -> dict[str, str] | None:
    """Returns the uncommitted changes, if later ones might be an agent's doing."""
    if not protocol.builds:
        return None
    if repo is None:
        raise Refusal(f"{protocol.scene.home} is not in a git repository; run `git init` and commit, or use --cwd")
    preflight.check_repository(repo, config, notices)
    own = [repo.root / ".tri", options.path.resolve() / "tri.yaml", repo.root / "tri.yaml"]
    return preflight.check_checkout(repo, own, options.allow_dirty, notices)


def _base(protocol: Protocol[Any], view: View, options: Options) -> str:
    return starting_commit(view.repo, options.branch) if protocol.builds else view.commit


def _origin(name: str, options: Options, repo: Repo, setup: Setup) -> Origin:
    folder, typed, arguments = str(options.path.resolve()), options.typed, to_jsonable_python(setup)
    return Origin(folder, folder, str(repo.root), repo.current_ref(), typed, protocol=name, arguments=arguments)


def _pinned(launched: Launched) -> Launched:
    repo = launched.prepared.run.repo
    if repo.resolve(launched.setup.view):
        repo.set_refs({launched.pin: launched.setup.view})
    return launched


def _run_to_resume(name: str, options: Options, claim: Claim) -> tuple[str, Setup]:
    """The named run, or this protocol's latest."""
    latest = options.resume in (None, layout.LATEST)
    for run_id in reversed(layout.run_ids(claim.logs)):
        replay = Replay(Path(claim.logs, run_id))
        if (latest or run_id == options.resume) and next(replay.read(), None) and replay.state.origin.protocol == name:
            return run_id, TypeAdapter(Setup).validate_python(replay.state.origin.arguments)
    which = "no run" if latest else f"no run {options.resume}"
    raise Refusal(f"{options.path.resolve()} has {which} of `tri {name}`; drop --resume, or name its folder with --dir")
