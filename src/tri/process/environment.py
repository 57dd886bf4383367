"""Who is handed which environment variables."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tri.engines import built_in, built_in_engines, kind_of, program_of
from tri.specs.settings import Settings
from tri.workspace.git import without_git_location

# Whoever writes to these files of a GitHub Actions job sets the environment of its later steps, and speaks for it.
_JOB_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
# A `command` engine is likely to be one of these vendors' CLIs, so checks do not see their keys either.
_VENDOR_KEYS = {
    "GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", "AZURE_OPENAI_API_KEY", "MISTRAL_API_KEY",
    "DEEPSEEK_API_KEY", "XAI_API_KEY", "GROQ_API_KEY",
}  # fmt: skip
# `tri pr` pushes with these. No builder or check sees one, unless a `pass_env` names it.
_FORGE_TOKENS = {"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
# Each of these points a tool at one environment, project or build folder, which all slots and the user would share.
_SHARED_PLACES = {
    "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "POETRY_ACTIVE", "PIPENV_ACTIVE", "PIPENV_PIPFILE",
    "UV_PROJECT_ENVIRONMENT", "UV_PROJECT", "UV_WORKING_DIR", "PDM_PROJECT", "PIXI_PROJECT_MANIFEST", "PIP_TARGET",
    "PIP_PREFIX", "TOX_WORK_DIR", "COVERAGE_FILE", "MYPY_CACHE_DIR", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR", "GOWORK", "MIX_BUILD_PATH", "MIX_BUILD_ROOT", "MIX_DEPS_PATH", "BUNDLE_GEMFILE",
    "COMPOSER_VENDOR_DIR", "COMPOSE_PROJECT_NAME", "INIT_CWD", "npm_config_local_prefix",
}  # fmt: skip


class Environments:
    def __init__(self, settings: Settings, extra: Mapping[str, str] | None = None) -> None:
        self._settings = settings
        self._base = {**without_git_location(os.environ), **(extra or {})}
        for name in ("OLDPWD", *_JOB_FILES):
            self._base.pop(name, None)
        self._claimed = {key for engine in settings.engines.values() for key in engine.pass_env}
        self.all_keys = _VENDOR_KEYS | _FORGE_TOKENS | self._claimed
        for engine in built_in_engines().values():
            self.all_keys.update(engine.keys(self._base))
        for name, own in settings.engines.items():
            if kind := kind_of(name, settings):
                self.all_keys.update(built_in(kind).keys(self._base | own.variables))
        self.for_checks = self._showing(set(settings.pass_env))

    def for_engine(self, name: str, model: str | None = None) -> dict[str, str]:
        own, kind = self._settings.for_engine(name), kind_of(name, self._settings)
        if kind is None:
            return self._showing({*own.pass_env, *self._vendor_keys_for(name)}) | own.variables
        engine, env = built_in(kind), self._base | own.variables
        # An inherited key would win over a second account's login, and so bill the first account.
        has_own_login = kind != name and not own.env.keys().isdisjoint((engine.home_variable, *engine.keys(env)))
        inherited = () if has_own_login else engine.keys_for(model or own.model, env)
        return self._showing({*own.pass_env, *inherited}) | dict(engine.env) | own.variables

    def _vendor_keys_for(self, name: str) -> set[str]:
        """The only `command` engine gets every key that no `pass_env` claims. One of several gets its namesake's."""
        unclaimed = _VENDOR_KEYS - self._claimed
        if sum(kind_of(other, self._settings) is None for other in self._settings.engines) == 1:
            return unclaimed
        program = os.path.basename(program_of(name, self._settings)[0])
        return unclaimed & {f"{name.upper()}_API_KEY", f"{program.upper()}_API_KEY"}

    def _showing(self, keys: set[str]) -> dict[str, str]:
        return {name: value for name, value in self._base.items() if name in keys or name not in self.all_keys}


def redirected(
    env: Mapping[str, str], checkout: Path, tree: Path, folder: str, import_roots: Sequence[str]
) -> dict[str, str]:
    """An environment in which tools in `folder` of a slot's tree use that tree's code, and not the checkout's."""

    def moved(entry: str) -> str:
        twin = f"{tree}{entry.removeprefix(str(checkout))}"
        return twin if f"{entry}/".startswith(f"{checkout}/") and os.path.exists(twin) else entry

    # A value that tri.yaml gives an engine is meant, and `GOWORK=off` names no place.
    inherited = {name for name in _SHARED_PLACES if env.get(name) == os.environ.get(name) != "off"}
    own = {name: value for name, value in env.items() if name not in inherited}
    path = [moved(entry) for entry in env.get("PATH", os.defpath).split(os.pathsep)]
    for environment in dict.fromkeys([tree / ".venv", tree / folder / ".venv"]):  # the nearer one wins
        if os.path.isdir(environment / "bin"):
            path.insert(0, str(environment / "bin"))
            own["VIRTUAL_ENV"] = str(environment)
    own["PATH"] = os.pathsep.join(path)
    imports = [moved(entry) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    imports += [os.path.normpath(tree / root) for root in import_roots]
    if imports:
        own["PYTHONPATH"] = os.pathsep.join(imports)
    return own
