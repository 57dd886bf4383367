"""Who is handed which environment variables."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tri.engines import engine_named
from tri.engines.keys import Keys
from tri.specs.settings import Settings
from tri.workspace.git import without_git_location

# Whoever writes to these files of a GitHub Actions job sets the environment of its later steps, and speaks for it.
_JOB_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


class Environments:
    def __init__(self, settings: Settings, extra: Mapping[str, str] | None = None) -> None:
        self._settings = settings
        self._base = {**without_git_location(os.environ), **(extra or {})}
        for name in ("OLDPWD", *_JOB_FILES):
            self._base.pop(name, None)
        self._keys = Keys(settings, self._base)
        self.all_keys = self._keys.all
        self.for_checks = self._showing(set(settings.pass_env))

    def for_engine(self, name: str) -> dict[str, str]:
        engine = engine_named(name, self._settings)
        assert engine is not None
        return self._showing(self._keys.shown_to(name)) | dict(engine.env) | self._settings.for_engine(name).variables

    def _showing(self, keys: set[str]) -> dict[str, str]:
        return {name: value for name, value in self._base.items() if name in keys or name not in self.all_keys}


def redirected(
    env: Mapping[str, str], checkout: Path, tree: Path, folder: str, import_roots: Sequence[str]
) -> dict[str, str]:
    """The changes that make tools in `folder` of a slot's tree use that tree's code, and not the checkout's."""

    def moved(entry: str) -> str:
        twin = f"{tree}{entry.removeprefix(str(checkout))}"
        return twin if f"{entry}/".startswith(f"{checkout}/") and os.path.exists(twin) else entry

    changes = {}
    path = [moved(entry) for entry in env.get("PATH", os.defpath).split(os.pathsep)]
    for environment in dict.fromkeys([tree / ".venv", tree / folder / ".venv"]):  # the nearer one wins
        if os.path.isdir(environment / "bin"):
            path.insert(0, str(environment / "bin"))
            changes["VIRTUAL_ENV"] = str(environment)
    changes["PATH"] = os.pathsep.join(path)
    imports = [moved(entry) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    imports += [os.path.normpath(tree / root) for root in import_roots]
    if imports:
        changes["PYTHONPATH"] = os.pathsep.join(imports)
    return changes
