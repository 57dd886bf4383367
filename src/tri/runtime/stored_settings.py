"""A run's settings are stored without their secrets, which a later process finds again."""

from dataclasses import replace
from pathlib import Path

from tri.attempt.sightings import recall, secrets_in_reach
from tri.core import events as e
from tri.core.state import State
from tri.errors import Refusal
from tri.process.environment import Environments
from tri.process.secrets import MASK, Secrets
from tri.runs import layout, lock
from tri.specs.settings import Settings
from tri.specs.settings_file import load_settings
from tri.workspace.git import Git
from tri.workspace.untracked import files_to_copy

_COMMAND_SETTINGS = {"setup", "teardown", "allow", "gate", "on_signal", "engines"}


def for_journal(event: e.Event, secrets: Secrets) -> e.Event:
    """Users' own text reaches builders as it was typed, but is stored without secrets."""
    redact = secrets.redact_within
    if isinstance(event, e.RunStarted | e.RunResumed):
        values = event.config.settings.model_dump(exclude={"engines": {"__all__": {"env"}}})
        values |= {key: redact(value) for key, value in values.items() if key in _COMMAND_SETTINGS}
        config = replace(event.config, settings=Settings.model_validate(values))
        return replace(event, config=config, origin=replace(event.origin, arguments=redact(event.origin.arguments)))
    if isinstance(event, e.PlanChanged) and secrets.known:
        texts = ("title", "prompt", "preamble", "run", "verify")
        specs = (replace(spec, **{key: redact(getattr(spec, key)) for key in texts}) for spec in event.tasks)
        return replace(event, tasks=tuple(specs), landed=redact(event.landed))
    if isinstance(event, e.Recorded):
        return replace(event, value=redact(event.value))
    if isinstance(event, e.Revised):
        return replace(event, text=redact(event.text), landed=redact(event.landed))
    return replace(event, text=redact(event.text)) if isinstance(event, e.Steered | e.Noted) else event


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
    """The run's secrets as well as this process's own. A running builder's output has not been redacted yet."""
    settings, root = settings_of(state), Path(state.origin.root)
    run = Path(state.origin.folder, layout.LOGS, state.run_id)
    copied = [] if state.config.in_place else files_to_copy(root, settings.copied)
    recalled = recall(run, Git(root if root.is_dir() else Path.cwd()))
    files = (root / name for name in copied)
    return secrets_in_reach(settings, Environments(settings), files, recalled, _dispatchers_environment(run))


def _dispatchers_environment(run: Path) -> dict[str, str]:
    if not lock.is_live(run):
        return {}
    import psutil

    try:
        return psutil.Process(lock.holder(run.parent)).environ()
    except (psutil.Error, OSError, SystemError, ValueError):  # it has just ended, or is another user's
        return {}
