"""From a protocol's arguments and flags to a run that it drives."""

import contextlib
import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tri.core.values import Config, Origin
from tri.errors import Refusal
from tri.operations import preflight, resume
from tri.operations.options import PARALLEL, Options, overlay
from tri.operations.project import for_agents, project_at
from tri.operations.start import Prepared, open_run, starting_commit
from tri.protocols import report, templates
from tri.protocols.building import NO_COMMAND
from tri.protocols.driver import Driver, feedback_in, give_feedback
from tri.protocols.members import Member, Roster, roster
from tri.protocols.protocol import Protocol
from tri.protocols.snapshot import Snapshot, capture, scratch_repository
from tri.runs import layout
from tri.runs.claim import Claim
from tri.runtime.journal import Replay
from tri.specs.model import Question, TaskSpec
from tri.specs.settings_file import load_settings
from tri.text import some
from tri.workspace.git import git_version
from tri.workspace.removal import remove_trees
from tri.workspace.repo import Repo

Typed = dict[str, Any]  # the parameters of a protocol's command
_MAY_CHANGE_ON_RESUME = ("full",)  # No question depends on these.


class Start(BaseModel):
    """How a run was started. It is journalled as `Origin.arguments`, so it may only gain fields, with defaults."""

    brief: dict[str, Any]  # the fields of its Arguments that the user gave
    members: tuple[Member, ...]
    here: Path  # Protocol.cwd
    home: Path  # Protocol.root
    shown: dict[str, str]  # Snapshot.shown
    view: str  # the snapshot's commit
    key: str | None = None  # Protocol.reuse_key
    prompts: int = 1  # templates.VERSION


def new_protocol(name: str, typed: Typed, options: Options, notices: list[str] | None = None) -> Protocol[Any]:
    """Writes nothing. With no `notices`, as in a dry run, it does not ask which engines are logged in."""
    protocol_type, place = _protocol_type(name), preflight.working_folder(options.cwd)
    args, repo = protocol_type.arguments_type.from_typed(typed), Repo.find(place)
    root = repo.root if repo else place
    settings, _ = load_settings(options.path.resolve(), root, project_at(place, root))
    protocol = protocol_type(name, args, roster(args.engine, settings, notices), settings, Path.cwd(), root)
    _refuse_unusable(args.paths, options, builds=protocol.builds)
    protocol.check()
    return protocol


def start(name: str, typed: Typed, options: Options, claim: Claim) -> Driver | Path:
    """A new run; or the folder of one that has just answered the same question."""
    notices: list[str] = []
    protocol = new_protocol(name, typed, options, notices)
    root, repo = protocol.root, Repo.find(protocol.root)
    git_version()
    checkout = _check_checkout(root, repo, options, notices) if protocol.builds else None
    with contextlib.ExitStack() as unless_started:
        if repo is None:
            unless_started.callback(remove_trees, [Path(claim.run, "view")])
            repo = scratch_repository(Path(claim.run, "view"))
        snapshot = capture(repo, root, {path: Path(path).resolve() for path in protocol.args.paths}, notices)
        protocol.check_files(snapshot)
        key = protocol.reuse_key(snapshot)
        if key and not options.force and (earlier := report.fresh_run(claim.logs, key)):
            unless_started.close()
            claim.move_to(str(earlier))
            claim.begin(str(root))
            return earlier
        began = Start(
            brief=protocol.args.model_dump(exclude_unset=True),
            members=protocol.members,
            here=protocol.cwd,
            home=root,
            shown=snapshot.shown,
            view=snapshot.commit,
            key=key,
            prompts=templates.VERSION,
        )
        base = starting_commit(repo, options.branch) if protocol.builds else repo.resolve("HEAD")
        origin = Origin(
            source=str(options.path.resolve()),
            folder=str(options.path.resolve()),
            root=str(repo.root),
            target=preflight.target_in(repo) if protocol.builds else repo.current_ref(),
            typed=options.typed,
            protocol=name,
            arguments=began.model_dump(mode="json"),
            builds=protocol.builds,
        )
        config = preflight.check_run(_config(protocol, options, notices), origin, repo, _stand_ins(protocol), notices)
        run = open_run(claim, config, origin, repo, base or snapshot.commit)
        unless_started.pop_all()
    if not snapshot.files:
        notices.append("members see no files here; --context PATH gives them some")
    return Driver(Prepared(run, claim, notices, checkout=checkout), protocol, snapshot, key)


def carry_on(name: str, typed: Typed, options: Options, claim: Claim) -> Driver:
    """A resumed run. With feedback, later members see today's files, and any further `--context`."""
    if not (found := find_run(name, options.resume, options.path)):
        which = "no run" if options.resume in (None, layout.LATEST) else f"no run {options.resume}"
        advice = "drop --resume, or name its folder with --dir"
        raise Refusal(f"{options.path.resolve()} has {which} of `tri {name}`; {advice}")
    run_id, origin = found
    began, protocol_type, feedback = Start(**origin.arguments), _protocol_type(name), typed["feedback"]
    given = protocol_type.arguments_type.from_typed(typed).model_dump(exclude_unset=True)
    more_context = given.pop("context", ()) if feedback else ()
    _refuse_unusable(more_context, options, builds=origin.has_builders)
    free = {key: value for key, value in given.items() if key in _MAY_CHANGE_ON_RESUME}
    args = protocol_type.arguments_type(**(began.brief | free))
    if changed := [key for key in given if given[key] != getattr(args, key)]:
        raise Refusal(f"run {run_id} keeps its own {some(changed)}; drop that, or drop --resume to ask afresh")

    prepared = resume.prepare(claim, replace(options, resume=run_id), name)
    run, earlier = prepared.run, feedback_in(prepared.run.state)
    commit, shown = (earlier[-1].snapshot, earlier[-1].shown) if earlier else (began.view, began.shown)
    snapshot = Snapshot(run.repo, commit, shown)
    is_gone = not run.repo.resolve(commit)  # Git may collect the snapshot of a run that has finished.
    if feedback or is_gone:
        paths = [*shown, *map(os.path.realpath, more_context)]
        existing = {path: (began.here / path).resolve() for path in paths if (began.here / path).exists()}
        snapshot = capture(run.repo, began.home, existing, prepared.notices)
    if feedback:
        give_feedback(run, feedback, snapshot)
    protocol = protocol_type(name, args, Roster(began.members), run.state.config.settings, began.here, began.home)
    return Driver(prepared, protocol, snapshot, began.key, keeps_answers=is_gone or began.prompts != templates.VERSION)


def find_run(name: str, wanted: str | None, folder: Path) -> tuple[str, Origin] | None:
    """The folder's run of that id, or else its latest of this protocol."""
    logs = layout.logs_of(folder)
    for run_id in reversed(layout.run_ids(logs) if os.path.isdir(logs) else []):
        if wanted in (None, layout.LATEST, run_id):
            replay = Replay(Path(logs, run_id))
            has_begun = next(replay.read(), None)
            if has_begun and replay.state.origin.protocol == name:
                return run_id, replay.state.origin
    return None


def _protocol_type(name: str) -> type[Protocol[Any]]:
    """Only the one that is asked for is imported."""
    return getattr(import_module(f"tri.protocols.{name}.program"), name.capitalize())  # type: ignore[no-any-return]


def _refuse_unusable(paths: tuple[str, ...], options: Options, *, builds: bool) -> None:
    if missing := [path or "''" for path in paths if not os.path.exists(path)]:
        raise Refusal(f"{some(missing)}: no such file or folder; name one that exists")
    flags = {"--gate": options.gate, "--branch": options.branch, "--pr": options.pull_request}
    flags |= {"--allow-dirty": options.allow_dirty, "--fail-fast": options.fail_fast, "--review": options.review}
    flags |= {"--cluster": options.cluster}
    if not builds and (given := [flag for flag, value in flags.items() if value]):
        raise Refusal(f"{some(given)} is for a run that builds; start one with --dispatch, or drop that")


def _config(protocol: Protocol[Any], options: Options, notices: list[str]) -> Config:
    settings, members = protocol.settings, protocol.members
    builders_engine = members[0].engine if protocol.args.engine or not settings.engine else None
    config = Config(settings, settings.concurrency or max(PARALLEL, len(members)), "each" if protocol.builds else "off")
    config = overlay(config, replace(options, engine=builders_engine))
    if protocol.builds or protocol.measures:
        return for_agents(config, protocol.root, notices)
    # Nobody writes, so an engine's objection to a mode for writers does not apply.
    return replace(config, settings=config.settings.model_copy(update={"approval_mode": "auto-edit"}))


def _stand_ins(protocol: Protocol[Any]) -> list[TaskSpec]:
    """The run has no task yet, so preflight checks each member, and the builders and their checks, through these."""
    questions = [TaskSpec(protocol.name, engine=it.engine, question=Question({}, "")) for it in protocol.members]
    return [*questions, TaskSpec(protocol.name, verify=(NO_COMMAND,))] if protocol.builds else questions


def _check_checkout(root: Path, repo: Repo | None, options: Options, notices: list[str]) -> dict[str, str]:
    """Returns the uncommitted changes, so that any that appear later can be reported."""
    if repo is None:
        raise Refusal(f"{root} is not in a git repository; run `git init` and commit, or use --cwd")
    folder = options.path.resolve()
    own = [root / ".tri", root / "tri.yaml", folder / "tri.yaml"]
    if not root.is_relative_to(folder):  # Otherwise the whole checkout would count as tri's own.
        own.append(folder)
    return preflight.check_checkout(repo, own, options.allow_dirty, notices)
