"""A run's settings and secrets, for a process other than the dispatcher that began it."""

from pathlib import Path

from tri.attempt.host import secrets_in_reach
from tri.core.state import State
from tri.errors import Refusal
from tri.process.environment import Environments
from tri.process.secrets import MASK, Secrets
from tri.specs.settings import Settings
from tri.specs.settings_file import load_settings
from tri.workspace.untracked import files_to_copy


def with_secrets(stored: Settings, current: Settings) -> Settings:
    """The journal has no engine's `env` and no other secret, so those settings come from `tri.yaml` as it is now."""
    engines = {}
    for name, engine in stored.engines.items():
        own = current.for_engine(name)
        engines[name] = own if MASK in repr(engine) else engine.model_copy(update={"env": own.env})
    masked = {key: getattr(current, key) for key, value in stored if MASK in repr(value)}
    if masked.get("gate") == ():
        raise Refusal("the run's gate held a secret, which was not stored; put the gate back in tri.yaml")
    return stored.model_copy(update=masked | {"engines": engines})


def settings_of(state: State) -> Settings:
    """For those who only look, and should not be stopped by a `tri.yaml` that is being edited."""
    try:
        current = load_settings(Path(state.origin.folder), Path(state.origin.root), state.config.settings.dir)[0]
        return with_secrets(state.config.settings, current)
    except Refusal:
        return state.config.settings


def secrets_of(state: State) -> Secrets:
    """A running builder's output has not been redacted yet, so whoever reads it does that."""
    settings, root = settings_of(state), Path(state.origin.root)
    copied = [] if state.config.in_place else files_to_copy(root, settings.copied)
    return secrets_in_reach(settings, Environments(settings), (root / name for name in copied))
