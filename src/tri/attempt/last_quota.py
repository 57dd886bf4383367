"""The last that each account's CLI reported of its quota on this machine. Asking a CLI would itself use some."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Mapping
from dataclasses import asdict

from tri.core.quota import Window, current, merged
from tri.engines import built_in, kind_of
from tri.runs import layout
from tri.specs.settings import Settings


def recall(name: str, settings: Settings, env: Mapping[str, str]) -> tuple[Window, ...]:
    """The windows that have not reset since. Each is at least as full now. `env` is the engine's own."""
    try:
        stored = json.loads(layout.read(_folder(), _account(name, settings, env)))
        return tuple(current((Window(**window) for window in stored), time.time()))
    except (OSError, ValueError, TypeError):
        return ()


def remember(name: str, settings: Settings, env: Mapping[str, str], windows: tuple[Window, ...]) -> None:
    known = merged(recall(name, settings, env), windows)
    with contextlib.suppress(OSError):  # it is only a head start for the next run
        os.makedirs(_folder(), exist_ok=True)
        layout.write(_folder(), _account(name, settings, env), json.dumps(list(map(asdict, known))))


def _folder() -> str:
    return os.path.join(layout.state_home(), "quota")


def _account(name: str, settings: Settings, env: Mapping[str, str]) -> str:
    """A file name for the login that the engine uses, whatever tri.yaml calls it."""
    kind = kind_of(name, settings)
    variables = (built_in(kind).home_variable, *built_in(kind).keys(env)) if kind else ()
    login = json.dumps([kind or name, *map(env.get, variables)])
    return f"{hashlib.sha256(login.encode()).hexdigest()[:16]}.json"
