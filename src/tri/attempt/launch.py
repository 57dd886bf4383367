"""The command that starts an attempt's builder."""

import json
from pathlib import Path

from tri.attempt import prompt
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.core.values import Conflict
from tri.engines import program_of
from tri.engines.base import Access, Engine, Launch
from tri.process.command import Command, Purpose
from tri.process.job import JobFiles
from tri.specs.model import TaskSpec


def agent_command(
    host: Host,
    attempt: AttemptInput,
    engine: Engine,
    tree: Path,
    env: dict[str, str],
    conflict: Conflict | None,
    files: JobFiles,
) -> Command:
    """Also writes the prompt, and the schema of a question's answer, among the job's files."""
    spec, settings = attempt.spec, host.settings
    schema = None
    if spec.question:
        schema = files("schema.json")
        schema.write_text(json.dumps(spec.question.schema))
        env = env | {"TRI_SCHEMA": str(schema)}
    if attempt.model and not engine.converses:
        env = env | {"TRI_MODEL": attempt.model}
    launch = Launch(
        tree=tree,
        mode=settings.approval_mode,
        access=_access(spec),
        model=attempt.model,
        thread=attempt.thread,
        allow=settings.allow or (),
        checks=(*spec.verify, *settings.gate),
        readable=_readable(spec, host.plan),
        schema=schema,
        policy=files("policy.toml"),
        allowance=attempt.allowance,
        args=settings.for_engine(attempt.engine).args,
    )
    text = prompt.compose(attempt, host.plan, settings.gate, conflict, engine.converses)
    files("prompt.md").write_text(text, "utf-8", errors="replace")
    argv = [*program_of(attempt.engine, settings), *engine.arguments(launch)]
    return Command(Purpose.BUILDER, argv, tree, env | engine.variables(launch, env), stdin=files("prompt.md"))


def _access(spec: TaskSpec) -> Access:
    if spec.question:
        return spec.question.access
    return "read" if spec.readonly else "write"


def _readable(spec: TaskSpec, plan: Path) -> tuple[Path, ...]:
    """The folders outside the builder's own that its prompt points to."""
    folders = [plan] if spec.file else []
    if spec.skill:
        folders.append(Path(spec.skill).parent)
    return tuple(folders)
