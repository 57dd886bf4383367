"""The command that starts an attempt's builder."""

import json
import os
from dataclasses import replace
from pathlib import Path

from tri.attempt import commit_message, prompt
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.core.values import Conflict
from tri.engines import program_of
from tri.engines.base import Access, Engine, Launch
from tri.process import bubblewrap
from tri.process.command import Command
from tri.process.job import JobFiles
from tri.process.sandbox_paths import scratch_variables
from tri.specs.model import TaskSpec


def launch_of(
    host: Host, attempt: AttemptInput, engine: Engine, tree: Path, env: dict[str, str], files: JobFiles
) -> Launch:
    spec, settings = attempt.spec, host.settings
    folder = tree / spec.folder(settings.dir)
    access: Access = spec.question.access if spec.question else "read" if spec.readonly else "write"
    sandbox = host.sandbox.for_builder(attempt.engine, access, tree, env)
    launch = Launch(
        tree=folder,
        checkout=host.root / spec.folder(settings.dir),
        root=None if folder == tree else tree,
        env=env | scratch_variables(env) if sandbox else env,
        sandbox=sandbox,
        mode=settings.approval_mode,
        access=access,
        model=attempt.model,
        thread=attempt.thread,
        allow=tuple(dict.fromkeys((*(settings.allow or ()), *spec.verify, *settings.gate))),
        readable=_readable(spec, host.plan),
        schema=files("schema.json") if spec.question else None,
        files=files,
        allowance=attempt.allowance,
        args=settings.for_engine(attempt.engine).args,
    )
    return _with_cli_outside(host, attempt, launch) if sandbox and engine.has_sandbox else launch


def _with_cli_outside(host: Host, attempt: AttemptInput, launch: Launch) -> Launch:
    """A CLI with a sandbox of its own is itself unconfined, so it must find no program or module in the slot."""
    inherited = host.envs.for_engine(attempt.engine, attempt.model)
    env, for_commands = dict(launch.env), {}
    for name in ("PATH", "PYTHONPATH"):
        users = os.pathsep.join(filter(os.path.isabs, inherited.get(name, "").split(os.pathsep)))
        if env.get(name, "") != users:
            for_commands[name], env[name] = env[name], users
    confinement: tuple[str, ...] = ()
    if policy := host.sandbox.for_check(launch.root or launch.tree, env):
        confinement = (*bubblewrap.prefix(policy), "env", *(f"-u{name}" for name in policy.hidden_variables))
    return replace(launch, env=env, for_commands=for_commands, confinement=confinement)


def agent_command(
    host: Host, attempt: AttemptInput, engine: Engine, launch: Launch, conflict: Conflict | None, stdin: Path
) -> Command:
    """Also writes the prompt to `stdin`, and the schema of a question's answer."""
    spec, env = attempt.spec, {**launch.env, **engine.variables(launch)}
    if spec.question and launch.schema:
        launch.schema.write_text(json.dumps(spec.question.schema))
        env["TRI_SCHEMA"] = str(launch.schema)
    if attempt.model and not engine.converses:
        env["TRI_MODEL"] = attempt.model
    surroundings = prompt.surroundings(launch, engine) + _personal_instructions(engine, host.root, launch)
    request = commit_message.request(host.recent_subjects or ()) if host.repo and not spec.readonly else ""
    text = prompt.compose(attempt, host.plan, host.settings, conflict, engine.converses, surroundings, request)
    stdin.write_text(text, "utf-8", errors="replace")
    argv = [*program_of(attempt.engine, host.settings), *engine.arguments(launch)]
    command = Command(argv, launch.tree, env, stdin, has_own_stderr=True)
    return bubblewrap.confine(command, launch.sandbox) if launch.sandbox and not engine.has_sandbox else command


def _personal_instructions(engine: Engine, checkout: Path, launch: Launch) -> str:
    """The CLI would read these files in the user's checkout, but git does not bring them to a slot."""
    text, tree = "", launch.root or launch.tree
    for name in engine.personal_files(checkout, launch.tree.relative_to(tree)):
        if not os.path.exists(tree / name):
            written = (checkout / name).read_text("utf-8-sig", errors="replace").strip()
            text += f"\n\nThe user's own instructions, from {name}:\n<instructions>\n{written}\n</instructions>"
    return text


def _readable(spec: TaskSpec, plan: Path) -> tuple[Path, ...]:
    """The folders outside the builder's own that its prompt points to."""
    folders = [plan] if spec.file else list(dict.fromkeys((plan / name).parent for name in spec.context))
    if spec.skill:
        folders.append(Path(spec.skill).parent)
    return tuple(folders)
