"""Who is handed which environment variables."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tri.engines import BUILT_IN
from tri.specs.settings import Settings
from tri.workspace.git import without_git_location

# A `command` engine is likely to be one of these vendors' CLIs, so only it may see them.
_VENDOR_KEYS = {
    "GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", "AZURE_OPENAI_API_KEY", "MISTRAL_API_KEY",
    "DEEPSEEK_API_KEY", "XAI_API_KEY", "GROQ_API_KEY",
}  # fmt: skip
# Whoever writes to these files of a GitHub Actions job sets the environment of its later steps, and speaks for it.
_JOB_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


class Environments:
    def __init__(self, settings: Settings, extra: Mapping[str, str] | None = None) -> None:
        self._settings = settings
        self._base = {**without_git_location(os.environ), **(extra or {})}
        for name in ("OLDPWD", *_JOB_FILES):
            self._base.pop(name, None)
        self._keys = {name: set(engine.pass_env) for name, engine in settings.engines.items()}
        for name, engine in BUILT_IN.items():
            self._keys.setdefault(name, set()).update(engine.keys(self._base | settings.for_engine(name).env))
        self.all_keys = _VENDOR_KEYS.union(*self._keys.values())
        self.for_checks = self._showing(set(settings.pass_env))

    def for_engine(self, name: str) -> dict[str, str]:
        own = self._keys.get(name, set())
        if name in BUILT_IN:
            return self._showing(own) | dict(BUILT_IN[name].env) | self._settings.for_engine(name).env
        return self._showing(own | _VENDOR_KEYS.difference(*self._keys.values())) | self._settings.for_engine(name).env

    def _showing(self, keys: set[str]) -> dict[str, str]:
        return {name: value for name, value in self._base.items() if name in keys or name not in self.all_keys}


def redirected(env: Mapping[str, str], checkout: Path, tree: Path, import_roots: Sequence[str]) -> dict[str, str]:
    """The changes that make tools in a worktree use its code, and not the checkout's through a path or an install."""

    def moved(entry: str) -> str:
        twin = f"{tree}{entry.removeprefix(str(checkout))}"
        return twin if f"{entry}/".startswith(f"{checkout}/") and os.path.exists(twin) else entry

    path = [moved(entry) for entry in env.get("PATH", os.defpath).split(os.pathsep)]
    imports = [moved(entry) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    changes = {}
    if os.path.isdir(tree / ".venv/bin"):
        path.insert(0, str(tree / ".venv/bin"))
        changes["VIRTUAL_ENV"] = str(tree / ".venv")
    imports += [os.path.normpath(tree / root) for root in import_roots]
    return changes | {"PATH": os.pathsep.join(path)} | ({"PYTHONPATH": os.pathsep.join(imports)} if imports else {})
