"""From a path and flags to a new run that is ready to go."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tri.core import events as e
from tri.core.controls import plan_change
from tri.core.values import Config, GateMode, Origin
from tri.errors import Refusal
from tri.operations import clean, preflight, project, rework
from tri.operations.landed import Landed
from tri.operations.options import Options, overlay
from tri.operations.run_records import RunRecords
from tri.runs import layout
from tri.runs.claim import Claim
from tri.runtime.run import Run
from tri.specs.model import Plan, TaskSpec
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


class Site:
    """What a new run would start from: the repository, its commit, the settings, and what has landed there."""

    def __init__(self, options: Options) -> None:
        self.options, logs = options, layout.logs_of(options.path)
        place, folder = preflight.working_folder(options.cwd), Path(logs).parent
        self.repo = None if options.in_place else Repo.at(place)
        self.root = self.repo.root if self.repo else place
        self.base = starting_commit(self.repo, options.branch) if self.repo else ""
        self.landed = Landed(RunRecords.read(logs, self.repo, disown=options.force), self.repo, self.base, folder)
        self.settings, self.settings_file = load_settings(folder, self.root, project.project_at(place, self.root))

    def load_plan(self) -> Plan:
        options, folder = self.options, self.root / self.settings.dir
        return self.landed.load_plan(options.path, folder, options.format, options.only, options.sample)


def prepare(claim: Claim, options: Options) -> Prepared:
    site = Site(options)
    plan, landed = site.load_plan(), site.landed
    landed.refuse_to_abandon_work(options.typed)
    earlier = landed.to_skip(plan.tasks, afresh=options.force)
    to_build = {spec.id: spec for spec in plan.tasks if not spec.done and spec.id not in earlier}
    outdated = rework.outdated(landed, plan.tasks, to_build)
    accounts = rework.accounts_of_edits(landed, to_build.values())

    to_run = [spec for spec in plan.tasks if spec.id in to_build or spec.id in outdated]
    prepared = begin(claim, site, plan, to_run)
    run = prepared.run
    run.record(replace(plan_change(plan.tasks), earlier=earlier, landed=accounts, left_out=plan.left_out))
    if outdated:
        run.record(e.Outdated(outdated))
    prepared.notices[:0] = _about(plan, earlier, outdated)
    return prepared


def begin(claim: Claim, site: Site, plan: Plan, to_run: Sequence[TaskSpec], *, revises: bool = False) -> Prepared:
    """Pass preflight, and open a run that has no tasks yet."""
    options, repo, notices = site.options, site.repo, list[str]()
    gate: GateMode = "each" if plan.format == "native" else "end"
    config = overlay(Config(site.settings, site.settings.concurrency or 1, gate, options.in_place), options)
    target = preflight.target_in(repo) if repo else "HEAD"
    source, folder, root = str(options.path.resolve()), str(plan.folder), str(site.root)
    origin = Origin(source, folder, root, target, options.typed, plan.format, plan.only, revises=revises)
    if to_run:
        config = project.completed(config, site.root, plan.tasks, notices)
    checkout = None
    if repo:
        own = _own_paths(plan, site.root, site.settings_file)
        checkout = preflight.check_checkout(repo, own, options.allow_dirty, notices)
    config = preflight.check_run(config, origin, repo, to_run, notices)

    site.landed.records.write(claim.logs, repo)
    notices += clean.supersede(claim, repo, forced=options.force)
    taken = {*site.landed.records.runs, *(mark.run for commit in site.landed.tris_commits for mark in commit.marks)}
    run = open_run(claim, config, origin, repo, site.base, taken)
    return Prepared(run, claim, notices, checkout=checkout)


def starting_commit(repo: Repo, branch: str | None = None) -> str:
    """`HEAD`, unless the work is for a branch that has commits of its own, which builders should then see."""
    if not (head := repo.first_head):
        raise Refusal(f"{repo.root} has no commit yet; make one (`git commit --allow-empty -m Start`)")
    tip = repo.first_refs.get(f"refs/heads/{branch}") if branch else None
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
    if "refs/heads/tri" in repo.first_refs:
        raise Refusal("git cannot hold tri's branches (tri/RUN) beside one named `tri`; rename it with `git branch -m`")
    if f"refs/heads/tri/{claim.run_id}" in repo.first_refs:
        return False
    try:
        return Pool.of(repo).reserve(claim.run_id, base, Path(claim.run))
    except OSError as error:
        raise Refusal(f"cannot keep slots in {all_slots()}: {error.strerror}; set XDG_STATE_HOME") from None


def _own_paths(plan: Plan, root: Path, settings_file: Path | None) -> list[Path]:
    """The task folder; or, where that is the whole repository, only the plan's files."""
    files = {plan.folder / spec.file for spec in plan.tasks} if root.is_relative_to(plan.folder) else {plan.folder}
    return [*files, *([settings_file] if settings_file else [])]


def _about(plan: Plan, earlier: Collection[str], outdated: Collection[str]) -> list[str]:
    notices = [] if plan.format == "native" else [f"read as {plan.format}: {plural(len(plan.tasks), 'task')}"]
    if skipped := [spec.id for spec in plan.tasks if spec.id in earlier and spec.id not in outdated]:
        notices.append(f"skipping {some(skipped)}: landed by an earlier run (--force runs them again)")
    if outdated:
        notices.append(f"checking {some(outdated)} again: landed before, on work that has since changed")
    return [*notices, *how_it_was_read(plan)]
