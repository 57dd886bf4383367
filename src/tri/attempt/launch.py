"""The command that starts an attempt's builder."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from tri.attempt import commit_message, prompt
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.core.values import Conflict
from tri.engines import program_of
from tri.engines.base import Access, Engine, Launch
from tri.engines.policy import Policy
from tri.process import bubblewrap
from tri.process.command import Command, Purpose
from tri.process.job import JobFiles
from tri.process.sandbox_paths import scratch_variables
from tri.specs.model import TaskSpec


def policy_for(host: Host, attempt: AttemptInput, tree: Path, env: Mapping[str, str]) -> Policy | None:
    return host.sandbox.for_builder(attempt.engine, _access(attempt.spec), tree, env)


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
    folder = tree / spec.folder(settings.dir)
    schema = None
    if spec.question:
        schema = files("schema.json")
        schema.write_text(json.dumps(spec.question.schema))
        env = env | {"TRI_SCHEMA": str(schema)}
    if attempt.model and not engine.converses:
        env = env | {"TRI_MODEL": attempt.model}
    if sandbox := policy_for(host, attempt, tree, env):
        env = env | scratch_variables(env)
    launch = Launch(
        tree=folder,
        root=None if folder == tree else tree,
        env=env,
        sandbox=sandbox,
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
    surroundings = prompt.surroundings(launch, engine) + _personal_instructions(engine, host.root, tree, folder)
    request = commit_message.request(host.recent_subjects or ()) if host.repo and not spec.readonly else ""
    text = prompt.compose(attempt, host.plan, settings, conflict, engine.converses, surroundings, request)
    files("prompt.md").write_text(text, "utf-8", errors="replace")
    argv = [*program_of(attempt.engine, settings), *engine.arguments(launch)]
    command = Command(Purpose.BUILDER, argv, folder, env | engine.variables(launch, env), stdin=files("prompt.md"))
    return bubblewrap.confine(command, launch.sandbox) if launch.sandbox and not engine.has_sandbox else command


def _personal_instructions(engine: Engine, checkout: Path, tree: Path, folder: Path) -> str:
    """The CLI would read these files in the user's checkout, but git does not bring them to a slot."""
    text = ""
    for name in engine.personal_files(checkout, folder.relative_to(tree)):
        if not os.path.exists(tree / name):
            written = (checkout / name).read_text("utf-8-sig", errors="replace").strip()
            text += f"\n\nThe user's own instructions, from {name}:\n<instructions>\n{written}\n</instructions>"
    return text


def _access(spec: TaskSpec) -> Access:
    if spec.question:
        return spec.question.access
    return "read" if spec.readonly else "write"


def _readable(spec: TaskSpec, plan: Path) -> tuple[Path, ...]:
    """The folders outside the builder's own that its prompt points to."""
    folders = [plan] if spec.file else list(dict.fromkeys((plan / name).parent for name in spec.context))
    if spec.skill:
        folders.append(Path(spec.skill).parent)
    return tuple(folders)
