"""`--dry-run`: what a dispatch would run. It writes nothing, and needs no engine and no repository."""

from dataclasses import replace

from tri.core.values import Config
from tri.engines import default_engine
from tri.errors import Refusal
from tri.operations.options import Options
from tri.operations.preflight import check_commands
from tri.operations.project import misplaced_globs
from tri.operations.start import Site
from tri.specs.model import Plan
from tri.specs.sizing import oversized


def preview(options: Options) -> tuple[Plan, str | None, list[str]]:
    """The plan, with what has landed marked done; the default engine; and warnings."""
    try:
        site = Site(options)
    except Refusal:  # there may be no repository, or no commit in it
        site = Site(replace(options, in_place=True))
    plan, landed, settings = site.load_plan(), site.landed, site.settings
    check_commands(Config(settings), plan.tasks)

    warnings = misplaced_globs(site.root, settings.dir, plan.tasks)
    done = {}
    try:
        done = landed.to_skip(plan.tasks, afresh=options.force)
        landed.refuse_to_abandon_work(options.typed)
    except Refusal as refusal:
        warnings.append("a dispatch would be refused: " + str(refusal).replace("\n", "; "))
    plan = replace(plan, tasks=tuple(replace(spec, done=True) if spec.id in done else spec for spec in plan.tasks))
    if plan.format == "native":
        warnings += oversized(plan.tasks)
    return plan, options.engine or default_engine(settings), warnings
