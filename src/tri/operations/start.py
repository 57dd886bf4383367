"""From a path and flags to a new run that is ready to go."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from tri.core import events as e
from tri.core.controls import plan_change
from tri.core.values import Config, Origin
from tri.errors import Refusal
from tri.operations import clean, preflight, project
from tri.operations.landed import Landed
from tri.operations.options import Options, overlay
from tri.operations.run_records import RunRecords
from tri.runs.claim import Claim
from tri.runtime.run import Run
from tri.specs.model import Plan
from tri.specs.settings_file import load_settings
from tri.text import some
from tri.units import plural
from tri.views.outline import how_it_was_read
from tri.workspace.pool import Pool, all_slots
from tri.workspace.repo import Repo


@dataclass
class Prepared:
    """A run that has passed preflight."""

    run: Run
    claim: Claim
    notices: list[str] = field(default_factory=list)
    resumed: bool = False
    checkout: dict[str, str] | None = None  # the user's uncommitted changes at the start


def prepare(claim: Claim, options: Options) -> Prepared:
    place, notices = preflight.working_folder(options.cwd), list[str]()
    repo = None if options.in_place else Repo.at(place)
    root, base = (repo.root, starting_commit(repo, options.branch)) if repo else (place, "")
    records = RunRecords.read(claim.logs, repo, disown=options.force)
    earlier = Landed(records, repo, base, Path(claim.logs).parent)
    settings, settings_file = load_settings(Path(claim.logs).parent, root, project.project_at(place, root))
    plan = earlier.load_plan(options.path, root / settings.dir, options.format, options.only, options.sample)
    earlier.refuse_to_abandon_work(options.typed)
    landed = earlier.to_skip(plan.tasks, afresh=options.force)
    to_run = [spec for spec in plan.tasks if not spec.done and spec.id not in landed]

    gate = "each" if plan.format == "native" else "end"
    config = overlay(Config(settings, settings.concurrency or 1, gate, options.in_place), options)  # type: ignore[arg-type]
    notices += _about(plan, landed)
    if to_run:
        config = project.completed(config, root, plan.tasks, notices)
    preflight.check_commands(config, to_run)
    checkout = None
    if repo:
        preflight.check_repository(repo, config, notices)
        own = _own_paths(plan, root, settings_file)
        checkout = preflight.check_checkout(repo, own, options.allow_dirty, notices)
        config = preflight.check_cluster(config, to_run, options.path.resolve(), repo, notices)
    else:
        preflight.check_in_place(config, to_run)
    preflight.check_engines(config, to_run, notices)

    target = preflight.target_in(repo) if repo else "HEAD"
    preflight.check_pull_request(config, repo, target, notices)
    notices += clean.supersede(claim, repo, records, forced=options.force)
    origin = Origin(
        str(options.path.resolve()), str(plan.folder), str(root), target, options.typed, plan.format, plan.only
    )
    run = open_run(claim, config, origin, repo, base, taken={*records.runs, *earlier.lineage.run_ids()})
    run.record(replace(plan_change(plan.tasks), earlier=landed, left_out=plan.left_out))
    return Prepared(run, claim, notices, checkout=checkout)


def starting_commit(repo: Repo, branch: str | None = None) -> str:
    """`HEAD`, unless the work is for a branch that has commits of its own, which builders should then see."""
    head = repo.resolve("HEAD")
    if head is None:
        raise Refusal(f"{repo.root} has no commit yet; make one (`git commit --allow-empty -m Start`)")
    tip = repo.resolve(f"refs/heads/{branch}") if branch else None
    return tip if tip and not repo.is_ancestor(tip, head) else head


def open_run(
    claim: Claim, config: Config, origin: Origin, repo: Repo | None, base: str, taken: Collection[str] = ()
) -> Run:
    """Begin the journal and the run's branch, under an id that no other run of the repository has."""
    while claim.run_id in taken or (repo and not _reserve(repo, claim, base)):
        claim.take_next_id()
    run = Run.create(Path(claim.run), e.RunStarted(claim.run_id, config, origin, base), repo)
    claim.begin(origin.root)
    if repo:
        repo.set_refs({run.state.ref: base})
    return run


def _reserve(repo: Repo, claim: Claim, base: str) -> bool:
    taken = repo.refs("refs/heads/tri")
    if "refs/heads/tri" in taken:
        raise Refusal("git cannot hold tri's branches (tri/RUN) beside one named `tri`; rename it with `git branch -m`")
    if f"refs/heads/tri/{claim.run_id}" in taken:
        return False
    try:
        return Pool.of(repo).reserve(claim.run_id, base, Path(claim.run))
    except OSError as error:
        raise Refusal(f"cannot keep slots in {all_slots()}: {error.strerror}; set XDG_STATE_HOME") from None


def _own_paths(plan: Plan, root: Path, settings_file: Path | None) -> list[Path]:
    """The task folder; or, where that is the whole repository, only the plan's files."""
    files = {plan.folder / spec.file for spec in plan.tasks} if root.is_relative_to(plan.folder) else {plan.folder}
    return [*files, *([settings_file] if settings_file else [])]


def _about(plan: Plan, landed: dict[str, str]) -> list[str]:
    notices = [] if plan.format == "native" else [f"read as {plan.format}: {plural(len(plan.tasks), 'task')}"]
    if skipped := [spec.id for spec in plan.tasks if spec.id in landed]:
        notices.append(f"skipping {some(skipped)}: landed by an earlier run (--force runs them again)")
    return [*notices, *how_it_was_read(plan)]
