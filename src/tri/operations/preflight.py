"""What is checked before anything is spent. Each check raises a Refusal, or adds to what the user is told."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tri.attempt import hooks
from tri.attempt.login import readiness, unconfined
from tri.core import review_policy
from tri.core.values import Config, Origin
from tri.engines import built_in_engines, engine_named, engine_names
from tri.errors import Refusal
from tri.process import bubblewrap
from tri.process.shell_syntax import syntax_errors
from tri.specs.model import TaskSpec
from tri.text import one_line, some
from tri.units import plural
from tri.workspace.branches import short_name
from tri.workspace.git import CannotSign, git_version
from tri.workspace.repo import Repo
from tri.workspace.untracked import files_matching


def check_run(
    config: Config, origin: Origin, repo: Repo | None, to_run: Sequence[TaskSpec], notices: list[str]
) -> Config:
    """All that a new or a resumed run must pass. Returns the configuration with what the checks have settled."""
    if config.settings.sandbox.enabled and not config.cluster and any(task.is_agent for task in to_run):
        bubblewrap.begin_trial()  # `check_engines` collects it
    check_commands(config, to_run)
    if config.in_place:
        _check_in_place(config, to_run)
        _check_reviews_in_place(config, to_run, notices)
    elif repo and not (origin.protocol and all(spec.question for spec in to_run)):  # questions commit nothing
        check_repository(repo, config, notices)
        config = _check_cluster(config, to_run, Path(origin.source), repo, notices)
    check_engines(config, to_run, notices)
    check_pull_request(config, repo, origin.target, notices)
    return config


def working_folder(cwd: Path | None) -> Path:
    if cwd and not cwd.is_dir():
        raise Refusal(f"--cwd {cwd}: no such folder")
    return (cwd or Path()).resolve()


def check_repository(repo: Repo, config: Config, notices: list[str]) -> None:
    git_version()
    notices += [*_about_submodules(repo), *_about_upstream(repo), *_about_hooks(repo, config)]
    if _uses_lfs(repo) and not _has_lfs(repo):
        raise Refusal(f"{repo.root} uses Git LFS, which is not set up here; install it and run `git lfs install`")
    if repo.signs:
        try:
            repo.commit("HEAD^{tree}", None, final=True)
        except CannotSign as error:
            raise Refusal(one_line(str(error), 400)) from None
    if config.branch is not None:
        check_branch_name(repo, config.branch)
    for pattern in config.settings.copied:
        if not pattern.strip("./") or pattern.startswith(("/", "~")) or ".." in Path(pattern).parts:
            raise Refusal(f"tri.yaml: copy: {pattern!r} is not a path inside the repository; give one like .env")
        if not files_matching(repo.root, [pattern]):
            notices.append(f"warning: copy: nothing matches {pattern}")


def _about_hooks(repo: Repo, config: Config) -> Iterator[str]:
    for name, hook in hooks.find(repo, repo.root).items() if config.settings.hooks else ():
        if hook.needs and not shutil.which(hook.needs):
            yield f"warning: the {name} hook runs only if `setup` installs {hook.needs}, which is not on your PATH"
        elif hook.is_local and config.cluster:
            yield f"warning: the {name} hook is not among the repository's files, so workers do not run it"
        else:
            yield f"the {name} hook checks each task (`hooks: false` turns that off)"


def _about_submodules(repo: Repo) -> Iterator[str]:
    pinned = repo.gitlinks("HEAD") if repo.has_gitlinks else {}
    if missing := [path for path, commit in pinned.items() if not repo.submodule(path, commit)]:
        yield (
            f"builders will find these submodules empty, as you lack their pinned commits: {some(missing)}; "
            "`git submodule update --init --recursive` fetches them"
        )
    if pinned and not (repo.root / ".gitmodules").exists():
        yield (
            f"warning: git has {some(pinned)} as a pointer to another repository, so no task can change files there; "
            "to make it a plain folder, `git rm --cached` it, move its `.git` away, and add it again"
        )


def _about_upstream(repo: Repo) -> Iterator[str]:
    """As of the last fetch: tri does not go to the network for this."""
    name = short_name(repo.branch or "")
    if f"branch.{name}.merge" in repo.config:
        behind = int(repo.git.run("rev-list", "--count", "HEAD..@{upstream}", "--", ok=None).stdout or 0)
        if behind:
            upstream = repo.git("rev-parse", "--abbrev-ref", "@{upstream}")
            yield f"{name} is {plural(behind, 'commit')} behind {upstream}, which builders will not see; pull first"


def check_pull_request(config: Config, repo: Repo | None, started_on: str, notices: list[str]) -> None:
    """Whether `--pr` will be able to push and open one."""
    if not config.pull_request:
        return
    if repo is None:
        raise Refusal("--in-place makes no commits, so --pr cannot be used with it")
    if config.settings.approval_mode == "suggest":
        raise Refusal(
            "--approval-mode suggest delivers nothing for --pr to push; review it, then `tri pr --branch NAME`"
        )
    from tri.forge.proposal import Proposal

    target = f"refs/heads/{config.branch}" if config.branch else started_on
    proposal = Proposal.checked(repo, target, started_on, None, notices.append)
    notices.append(f"a pull request will ask {proposal.api.name} to merge {proposal.branch} into {proposal.base}")


def target_in(repo: Repo) -> str:
    """The branch that is checked out, or a detached HEAD that is the user's own choice."""
    target = repo.branch or "HEAD"
    if target == "HEAD":
        for sign, act in (("rebase-merge", "rebase"), ("rebase-apply", "rebase"), ("BISECT_LOG", "bisect")):
            if (repo.git_dir / sign).exists():
                raise Refusal(f"a {act} is under way in {repo.root}, and would take the work with it; finish it first")
    return target


def _uses_lfs(repo: Repo) -> bool:
    with contextlib.suppress(OSError):
        return b"filter=lfs" in (repo.root / ".gitattributes").read_bytes()
    return False


def _has_lfs(repo: Repo) -> bool:
    return "filter.lfs.clean" in repo.config and repo.git.succeeds("lfs", "version")


def check_branch_name(repo: Repo, name: str) -> None:
    ref = f"refs/heads/{name}"
    if name.startswith(("-", "tri/")) or name in ("tri", "HEAD") or not repo.git.succeeds("check-ref-format", ref):
        raise Refusal(f"--branch {name!r} cannot be a branch's name; choose one like feature/login")
    for other in repo.first_refs:
        if other.startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            raise Refusal(f"--branch {name}: git cannot hold that beside {other}; choose another name")


def check_checkout(repo: Repo, own: Sequence[Path], allow_dirty: bool, notices: list[str]) -> dict[str, str]:
    """Returns the uncommitted changes. Those at or under the plan's `own` paths are no concern."""
    changes = repo.changes()
    others = {
        path: code
        for path, code in changes.items()
        if not any((repo.root / path).is_relative_to(place) for place in own)
    }
    if edited := [path for path, code in others.items() if code != "??"]:
        if not allow_dirty:
            raise Refusal(
                f"uncommitted changes in {some(edited)}; commit or stash them, "
                "or pass --allow-dirty to have builders start from HEAD without them"
            )
        notices.append(f"builders will not see your uncommitted changes in {some(edited)}")
    if untracked := [path for path, code in others.items() if code == "??"]:
        notices.append(f"builders will not see these untracked files: {some(untracked)}")
    return changes


def _check_in_place(config: Config, tasks: Iterable[TaskSpec]) -> None:
    if config.settings.approval_mode == "suggest":
        raise Refusal("--in-place writes to the folder at once, so it cannot suggest; choose another --approval-mode")
    for flag, given in (("--branch", config.branch), ("--cluster", config.cluster)):
        if given:
            raise Refusal(f"--in-place makes no commits, so {flag} cannot be used with it")
    if config.concurrency > 1 and sum(task.is_agent and not task.readonly for task in tasks) > 1:
        raise Refusal("--in-place runs one writing agent at a time; use -j 1, or drop --in-place")


def _check_reviews_in_place(config: Config, tasks: Sequence[TaskSpec], notices: list[str]) -> None:
    """A review needs a diff, and a proof needs the code as it was. A run in place keeps neither."""
    modes = {task.id: review_policy.mode(config.settings, task) for task in tasks}
    if wanted := [task_id for task_id, mode in modes.items() if mode == "all"]:
        raise Refusal(
            f"--in-place makes no commits, so {some(wanted, 3)} cannot be reviewed; drop it, or `review: all`"
        )
    if any(modes[task.id] == "auto" and (task.verify or config.gate) for task in tasks):
        notices.append("warning: in place, nothing is reviewed or proved; `protect` keeps builders off the tests")


def _check_cluster(config: Config, tasks: Sequence[TaskSpec], source: Path, repo: Repo, notices: list[str]) -> Config:
    """Returns the configuration with the engine that the workers have, if none was chosen."""
    if not (config.cluster and tasks):
        return config
    from tri.cluster import preflight as cluster

    if config.settings.engine is None and any(task.is_agent and not task.engine for task in tasks):
        engine = cluster.common_engine(config.cluster, config.settings)
        config = replace(config, settings=config.settings.model_copy(update={"engine": engine}))
    notices += cluster.check(config, engines_needed(config, tasks, []), tasks, source, repo)
    return config


def check_commands(config: Config, tasks: Sequence[TaskSpec]) -> None:
    """A check that is not valid shell could never pass, whatever its builder did."""
    places = {command: f"{task.file}: {task.id}: verify" for task in tasks for command in task.verify}
    places |= dict.fromkeys(config.settings.setup or (), "tri.yaml: setup")
    places |= dict.fromkeys(config.gate, "tri.yaml: gate")
    for command, error in syntax_errors(list(places)).items():
        raise Refusal(f"{places[command]}: `{one_line(command, 80)}` is not valid shell, at {error}; mend the command")


def check_engines(config: Config, tasks: Sequence[TaskSpec], notices: list[str]) -> None:
    """`tasks` are those still to run."""
    names = engines_needed(config, tasks, notices)
    if config.cluster:  # then the workers' engines count
        return
    for name in names:
        login = readiness(name, config.settings)
        if not login.ok:
            raise Refusal(f"the engine {name} cannot be used: {login.detail}")
        if login.detail:
            notices.append(f"{name}: {login.detail}")
    has_checks = bool(config.gate) or any(task.verify for task in tasks)
    if warning := unconfined(names, has_checks, config.settings):
        notices.append(f"warning: {warning}")


def engines_needed(config: Config, tasks: Sequence[TaskSpec], notices: list[str]) -> list[str]:
    """The engines that may build or review the tasks, and their fallbacks, each known and able to keep the budget."""
    settings = config.settings
    users: dict[str, tuple[TaskSpec, str]] = {}  # by engine, the first task that needs it, and the key that says so
    for task in (task for task in tasks if task.is_agent):
        for name, key in review_policy.engines_for(settings, task).items():
            users.setdefault(name, (task, key))
    if "" in users:
        hints = "; or ".join(f"{name}: {engine.install_hint}" for name, engine in built_in_engines().items())
        raise Refusal(f"{users[''][0].id} needs an agent, and none is installed ({hints})")
    names = list(users)
    for name in names:  # grows by the fallbacks
        engine, own = engine_named(name, settings), settings.for_engine(name)
        if engine is None:
            task, key = users[name]
            where = f"{task.file}: {key}" if key != "engine" else task.file if task.engine else "--engine"
            raise Refusal(f"{where}: unknown engine {name!r}; choose {some(engine_names(settings), 20)}")
        if config.max_cost is not None and not (engine.reports_cost or (own.prices and engine.converses)):
            advice = f"set engines.{name}.prices in tri.yaml, or use --max-tokens" if engine.converses else ""
            raise Refusal(f"--max-cost cannot be kept: {name} reports no cost; {advice or 'use --max-time'}")
        if config.max_tokens is not None and not engine.converses:
            notices.append(f"warning: {name} reports no tokens, so --max-tokens does not limit it")
        if config.quota_limit(name) and not engine.reports_quota:
            notices.append(f"warning: {name} reports no quota, so none is left for you")
        if own.fallback and own.fallback not in names:
            names.append(own.fallback)
    return names
