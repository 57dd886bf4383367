"""Whether an engine can build on this machine."""

import os
import shutil

from tri.engines import engine_named, program_of
from tri.engines.base import Login
from tri.process.environment import Environments
from tri.specs.settings import Settings


def readiness(name: str, settings: Settings) -> Login:
    """Who pays for the engine, or why it cannot be used and what to do about that."""
    engine, program = engine_named(name, settings), program_of(name, settings)
    assert engine is not None
    env = Environments(settings).for_engine(name)
    if not shutil.which(program[0], path=env.get("PATH", os.defpath)):
        return Login(False, f"{program[0]} is not installed; {engine.install_hint}")
    if objection := engine.objection(settings.approval_mode, env):
        return Login(False, objection)
    return engine.login(program, env)
