"""Whether an engine can build on this machine."""

import os
import shutil
from collections.abc import Collection

from tri.engines import engine_named, program_of
from tri.engines.base import Login
from tri.process import bubblewrap
from tri.process.environment import Environments
from tri.process.sandbox import engine_fault
from tri.specs.settings import Settings


def readiness(name: str, settings: Settings) -> Login:
    """Who pays for the engine, or why it cannot be used and what to do about that."""
    engine, program = engine_named(name, settings), program_of(name, settings)
    assert engine is not None
    env = Environments(settings).for_engine(name)
    if not shutil.which(program[0], path=env.get("PATH", os.defpath)):
        return Login(False, f"{program[0]} is not installed; {engine.install_hint}")
    if (home := env.get(engine.home_variable)) and not os.path.isabs(home):  # its login and records would land
        return Login(False, f"{engine.home_variable} is {home!r}, which is not a full path; begin it with / or ~/")
    if objection := engine.objection(settings.approval_mode, env):
        return Login(False, objection)
    if engine.needs_sandbox and settings.sandbox.enabled and (fault := engine_fault(name, settings, env)):
        return Login(False, f"its sandbox cannot start: {fault}; or set `sandbox: off` in tri.yaml to do without")
    return engine.login(program, env)


def unconfined(engines: Collection[str], has_checks: bool, settings: Settings) -> str | None:
    """One line on what cannot be confined here, with the cure. None if all can be, or the user wants no sandbox."""
    if not settings.sandbox.enabled:
        return None
    envs = Environments(settings)
    fault = bubblewrap.fault() if engines or has_checks else None
    faults = {"checks run unconfined": fault} if has_checks else {}
    for name in engines:
        engine = engine_named(name, settings)
        if engine and not engine.needs_sandbox:
            limit = "is unconfined" if settings.approval_mode == "full-auto" else "runs only the commands in `allow`"
            faults[f"{name} {limit}"] = engine_fault(name, settings, envs.for_engine(name))
    effects = [effect for effect, fault in faults.items() if fault]
    return f"no sandbox, so {' and '.join(effects)}: {faults[effects[0]]}" if effects else None
