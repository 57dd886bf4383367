"""From a protocol's arguments and flags to a run that it drives."""

import contextlib
import os
import shutil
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
from tri.operations.project import for_agents, project_at
from tri.operations.start import Prepared, open_run, starting_commit
from tri.protocols import feedback, report, templates
from tri.protocols.members import Member, Roster, roster
from tri.protocols.protocol import Arguments, Invocation, Protocol
from tri.protocols.snapshot import Snapshot, capture, scratch_repository
from tri.runs import layout
from tri.runs.claim import Claim
from tri.runtime.journal import Replay
from tri.specs.model import Question, TaskSpec
from tri.specs.settings_file import load_settings
from tri.text import some
from tri.workspace import unlanded
from tri.workspace.git import git_version
from tri.workspace.removal import remove_trees
from tri.workspace.repo import Repo

Given = dict[str, Any]  # the fields of a protocol's Arguments that the user gave


@dataclass(frozen=True)
class Start:
    """How a run was started, which is all that a resume needs.

    It is journalled as `Origin.arguments`, so its fields keep their names, and a new one needs a default.
    """

    brief: Given
    members: tuple[Member, ...]
    here: Path  # Invocation.cwd
    home: Path  # Invocation.root
    shown: dict[str, str]
    view: str  # the snapshot's commit
    key: str | None = None  # Protocol.reuse_key
    prompts: int = 1  # templates.VERSION


@dataclass(frozen=True)
class Launched:
    prepared: Prepared
    protocol: Protocol[Any]
    start: Start
    snapshot: str  # the commit that members see: the start's, or that of the latest feedback
    keeps_answers: bool = False  # the prompts cannot be made as they were, so what has been answered stands as it is

    @property
    def pin(self) -> str:
        """The ref that keeps git from collecting the snapshot before a resume."""
        return f"{unlanded.prefix(self.prepared.run.state.run_id)}view"


def dry_run(name: str, given: Given, options: Options) -> Protocol[Any]:
    """Writes nothing, and needs no engine."""
    protocol = _new_protocol(name, given, options, [], check_logins=False)
    protocol.check(None)
    return protocol


def start(name: str, given: Given, options: Options, claim: Claim) -> Launched | Path:
    """A new run; or the folder of one that has just answered the same question."""
    notices: list[str] = []
    protocol = _new_protocol(name, given, options, notices, check_logins=True)
    invocation, repo = protocol.invocation, Repo.find(protocol.invocation.root)
    config = _config(protocol, options, notices)
    git_version()
    checkout = _check_checkout(protocol, repo, options, notices) if protocol.args.builds else None
    with contextlib.ExitStack() as unless_started:
        if repo is None:
            unless_started.callback(remove_trees, [Path(claim.run, "view")])
            repo = scratch_repository(Path(claim.run, "view"))
        paths = {typed: Path(typed).resolve() for typed in protocol.args.paths}
        snapshot, shown = _capture(repo, invocation.root, paths, notices)
        invocation.shown.update(shown)
        protocol.check(snapshot)
        key = protocol.reuse_key(snapshot)
        if key and not options.force and (earlier := next(report.fresh_runs(claim.logs, key), None)):
            unless_started.close()
            claim.move_to(str(earlier))
            claim.begin(str(invocation.root))
            return earlier
        began = Start(
            given, invocation.members, invocation.cwd, invocation.root, shown, snapshot.commit, key, templates.VERSION
        )
        base = starting_commit(repo, options.branch) if protocol.args.builds else repo.resolve("HEAD")
        origin = _origin(protocol, options, repo, began)
        config = _preflight(protocol, config, origin, repo, notices)
        run = open_run(claim, config, origin, repo, base or snapshot.commit)
        unless_started.pop_all()
    if not snapshot.files:
        notices.append("members see no files here; --context PATH gives them some")
    return _pinned(Launched(Prepared(run, claim, notices, checkout=checkout), protocol, began, snapshot.commit))


def carry_on(name: str, given: Given, options: Options, claim: Claim, feedback_text: str | None = None) -> Launched:
    """A resumed run. With feedback, later members see today's files, and any further `--context`."""
    protocol_type = _protocol_type(name)
    run_id, began = _run_to_resume(name, options, claim)
    more_context = given.pop("context", ()) if feedback_text else ()
    _refuse_missing(more_context)
    args = _resumed_arguments(protocol_type.arguments_type, began, given, run_id)
    _refuse_builders_flags(args, options)
    prepared = resume.prepare(claim, replace(options, resume=run_id), name)
    run, earlier = prepared.run, feedback.feedback_in(prepared.run.state)
    commit, shown = (earlier[-1].snapshot, earlier[-1].shown) if earlier else (began.view, began.shown)
    is_gone = not run.repo.resolve(commit)  # Git may collect the snapshot of a run that has finished.
    if feedback_text or is_gone:
        paths = {typed: (began.here / typed).resolve() for typed in shown}
        paths |= {str(path): path for path in (Path(typed).resolve() for typed in more_context)}
        existing = {typed: path for typed, path in paths.items() if path.exists()}
        snapshot, shown = _capture(run.repo, began.home, existing, prepared.notices)
        commit = snapshot.commit
    if feedback_text:
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(run.folder / layout.REPORT, run.folder / f"report-before-feedback-{len(earlier) + 1}.md")
        feedback.give(run, feedback_text, commit, shown)
    invocation = Invocation(began.here, began.home, Roster(began.members), run.state.config.settings, shown)
    keeps_answers = is_gone or began.prompts != templates.VERSION
    return _pinned(Launched(prepared, protocol_type(args, invocation), began, commit, keeps_answers))


def _protocol_type(name: str) -> type[Protocol[Any]]:
    """Only the one that is asked for is imported."""
    return getattr(import_module(f"tri.protocols.{name}.program"), name.capitalize())  # type: ignore[no-any-return]


def _new_protocol(
    name: str, given: Given, options: Options, notices: list[str], *, check_logins: bool
) -> Protocol[Any]:
    protocol_type = _protocol_type(name)
    args = protocol_type.arguments_type(**given)
    _refuse_missing(args.paths)
    _refuse_builders_flags(args, options)
    place = preflight.working_folder(options.cwd)
    repo = Repo.find(place)
    root = repo.root if repo else place
    settings, _ = load_settings(options.path.resolve(), root, project_at(place, root))
    members = roster(args.engine, settings, notices, check_logins=check_logins)
    protocol = protocol_type(args, Invocation(Path.cwd(), root, members, settings, {}))
    if protocol.needs_subject and not args.subject:
        raise Refusal(f"nothing was asked; see `tri {name} --help`, or carry on with --resume")
    return protocol


def _refuse_builders_flags(args: Arguments, options: Options) -> None:
    flags = {"--gate": options.gate, "--branch": options.branch, "--pr": options.pull_request}
    flags |= {"--allow-dirty": options.allow_dirty, "--fail-fast": options.fail_fast, "--review": options.review}
    flags |= {"--cluster": options.cluster}
    if not args.builds and (given := [flag for flag, value in flags.items() if value]):
        raise Refusal(f"{some(given)} is for a run that builds; start one with --dispatch, or drop that")


def _refuse_missing(paths: tuple[str, ...]) -> None:
    if missing := [path or "''" for path in paths if not os.path.exists(path)]:
        raise Refusal(f"{some(missing)}: no such file or folder; name one that exists")


def _capture(repo: Repo, root: Path, paths: dict[str, Path], notices: list[str]) -> tuple[Snapshot, dict[str, str]]:
    """Returns the snapshot, and by each path as it was typed, its path there."""
    snapshot, places = capture(repo, root, list(paths.values()), notices)
    _ = snapshot.guides  # A guide that is not text is refused now, before anything is spent.
    return snapshot, {typed: places[path] for typed, path in paths.items()}


def _resumed_arguments(arguments_type: type[Arguments], began: Start, given: Given, run_id: str) -> Arguments:
    free = {key: value for key, value in given.items() if key in arguments_type.may_change_on_resume}
    args, typed = arguments_type(**(began.brief | free)), arguments_type(**given)
    if changed := [key for key in given if getattr(typed, key) != getattr(args, key)]:
        raise Refusal(f"run {run_id} keeps its own {some(changed)}; drop that, or drop --resume to ask afresh")
    return args


def _config(protocol: Protocol[Any], options: Options, notices: list[str]) -> Config:
    settings, members, builds = protocol.invocation.settings, protocol.members, protocol.args.builds
    builders_engine = members[0].engine if protocol.args.engine or not settings.engine else None
    concurrency = settings.concurrency or max(PARALLEL, len(members))
    config = Config(settings, concurrency, "each" if builds else "off")
    config = overlay(config, replace(options, engine=builders_engine))
    if protocol.runs_commands:
        config = for_agents(config, protocol.invocation.root, notices)
    else:  # Nobody writes, so an engine's objection to a mode for writers does not apply.
        config = replace(config, settings=config.settings.model_copy(update={"approval_mode": "auto-edit"}))
    return config


def _preflight(protocol: Protocol[Any], config: Config, origin: Origin, repo: Repo, notices: list[str]) -> Config:
    """The run has no task yet, so each member and the builders' engine is checked through a task that stands for it."""
    question = Question({}, "")
    tasks = [TaskSpec(protocol.name, engine=member.engine, question=question) for member in protocol.members]
    if protocol.args.builds:
        tasks.append(TaskSpec(protocol.name))
    return preflight.check_run(config, origin, repo, tasks, notices)


def _check_checkout(protocol: Protocol[Any], repo: Repo | None, options: Options, notices: list[str]) -> dict[str, str]:
    """Returns the uncommitted changes, so that any that appear later can be reported."""
    if repo is None:
        root = protocol.invocation.root
        raise Refusal(f"{root} is not in a git repository; run `git init` and commit, or use --cwd")
    folder = options.path.resolve()
    own = [repo.root / ".tri", repo.root / "tri.yaml", folder / "tri.yaml"]
    if not repo.root.is_relative_to(folder):  # Otherwise the whole checkout would count as tri's own.
        own.append(folder)
    return preflight.check_checkout(repo, own, options.allow_dirty, notices)


def _origin(protocol: Protocol[Any], options: Options, repo: Repo, began: Start) -> Origin:
    return Origin(
        source=str(options.path.resolve()),
        folder=str(options.path.resolve()),
        root=str(repo.root),
        target=preflight.target_in(repo) if protocol.args.builds else repo.current_ref(),
        typed=options.typed,
        protocol=protocol.name,
        arguments=to_jsonable_python(began),
        builds=protocol.args.builds,
    )


def _pinned(launched: Launched) -> Launched:
    launched.prepared.run.repo.set_refs({launched.pin: launched.snapshot})
    return launched


def folder_to_resume(name: str, run_id: str | None, folders: list[Path]) -> Path:
    """Of these folders, the one that keeps the run to resume. If none does, the first."""
    found = {run[0]: folder for folder in folders if (run := _find_run(name, run_id, layout.logs_of(folder)))}
    return found[max(found)] if found else folders[0]


def _run_to_resume(name: str, options: Options, claim: Claim) -> tuple[str, Start]:
    if found := _find_run(name, options.resume, claim.logs):
        run_id, origin = found
        return run_id, TypeAdapter(Start).validate_python(origin.arguments)
    which = "no run" if options.resume in (None, layout.LATEST) else f"no run {options.resume}"
    raise Refusal(f"{options.path.resolve()} has {which} of `tri {name}`; drop --resume, or name its folder with --dir")


def _find_run(name: str, wanted: str | None, logs: str) -> tuple[str, Origin] | None:
    """The run of that id, or else this protocol's latest."""
    for run_id in reversed(layout.run_ids(logs) if os.path.isdir(logs) else []):
        if wanted in (None, layout.LATEST, run_id):
            replay = Replay(Path(logs, run_id))
            has_begun = next(replay.read(), None)
            if has_begun and replay.state.origin.protocol == name:
                return run_id, replay.state.origin
    return None
