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
    root = working_folder(options.cwd)
    repo, head, project = None, "", ""
    with contextlib.suppress(Refusal):  # there may be no repository, or no commit in it
        found = Repo.at(root)
        head, project = starting_commit(found, options.branch), project_at(root, found.root)
        root = found.root
        repo = None if options.in_place else found
    logs = layout.logs_of(options.path)
    landed = Landed(RunRecords.read(logs, repo, disown=options.force), repo, head, Path(logs).parent)
    settings, _ = load_settings(Path(logs).parent, root, project)
    plan = landed.load_plan(options.path, root / settings.dir, options.format, options.only, options.sample)
    check_commands(Config(settings), plan.tasks)

    warnings = misplaced_globs(root, settings.dir, plan.tasks)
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
