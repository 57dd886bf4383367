"""`--dry-run`: what a dispatch would run. It writes nothing, and needs no engine and no repository."""

import contextlib
from dataclasses import replace
from pathlib import Path

from tri.core.values import Config
from tri.engines import default_engine
from tri.errors import Refusal
from tri.operations.landed import Landed
from tri.operations.options import Options
from tri.operations.preflight import check_commands, working_folder
from tri.operations.project import misplaced_globs, project_at
from tri.operations.run_records import RunRecords
from tri.operations.start import starting_commit
from tri.runs import layout
from tri.specs.model import Plan
from tri.specs.settings_file import load_settings
from tri.specs.sizing import oversized
from tri.workspace.repo import Repo


def preview(options: Options) -> tuple[Plan, str | None, list[str]]:
    """The plan, with what has landed marked done; the default engine; and warnings."""
    place, repo, head = working_folder(options.cwd), None, ""
    project = ""
    with contextlib.suppress(Refusal):
        found = Repo.at(place)
        project = project_at(place, found.root)
        place, repo, head = found.root, found, starting_commit(found, options.branch)
    logs, repo = layout.logs_of(options.path), None if options.in_place else repo
    earlier = Landed(RunRecords.read(logs, repo, disown=options.force), repo, head, Path(logs).parent)
    settings = load_settings(Path(logs).parent, place, project)[0]
    plan = earlier.load_plan(options.path, place / settings.dir, options.format, options.only, options.sample)
    engine = options.engine or default_engine(settings)
    check_commands(Config(settings), plan.tasks)
    landed, warnings = {}, misplaced_globs(place, settings.dir, plan.tasks)
    try:
        landed = earlier.to_skip(plan.tasks, afresh=options.force)
        earlier.refuse_to_abandon_work(options.typed)
    except Refusal as refusal:
        warnings.append("a dispatch would be refused: " + str(refusal).replace("\n", "; "))
    plan = replace(plan, tasks=tuple(replace(spec, done=True) if spec.id in landed else spec for spec in plan.tasks))
    return plan, engine, warnings + (oversized(plan.tasks) if plan.format == "native" else [])
