"""Which environment variables are credentials, and which engine may see each."""

import os
from collections.abc import Mapping

from tri.engines import built_in, built_in_engines, kind_of, program_of
from tri.specs.settings import Settings

# A `command` engine is likely to be one of these vendors' CLIs, so checks do not see their keys either.
_VENDOR_KEYS = {
    "GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", "AZURE_OPENAI_API_KEY", "MISTRAL_API_KEY",
    "DEEPSEEK_API_KEY", "XAI_API_KEY", "GROQ_API_KEY",
}  # fmt: skip
# `tri pr` pushes with these. No builder or check sees one, unless a `pass_env` names it.
_FORGE_TOKENS = {"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}


class Keys:
    def __init__(self, settings: Settings, env: Mapping[str, str]) -> None:
        self._settings, self._env = settings, env
        self._named = {key for engine in settings.engines.values() for key in engine.pass_env}
        self.all = _VENDOR_KEYS | _FORGE_TOKENS | self._named
        for engine in built_in_engines().values():
            self.all.update(engine.keys(env))
        for name in settings.engines:
            self.all.update(self._of_its_kind(name))

    def shown_to(self, name: str) -> set[str]:
        """The keys that this engine inherits from the user's environment."""
        own = self._settings.for_engine(name)
        if kind_of(name, self._settings) is None:
            return {*own.pass_env, *self._vendor_keys_for(name)}
        is_second_account = own.kind not in (None, name) and self._has_own_login(name)
        # An inherited key would win over a second account's login, and so bill the first account.
        return set(own.pass_env) if is_second_account else {*own.pass_env, *self._of_its_kind(name)}

    def _vendor_keys_for(self, name: str) -> set[str]:
        """The only `command` engine gets every key that no `pass_env` claims. One of several gets its namesake's."""
        unclaimed = _VENDOR_KEYS - self._named
        commands = [other for other in self._settings.engines if kind_of(other, self._settings) is None]
        if len(commands) == 1:
            return unclaimed
        program = os.path.basename(program_of(name, self._settings)[0])
        return unclaimed & {f"{name.upper()}_API_KEY", f"{program.upper()}_API_KEY"}

    def _has_own_login(self, name: str) -> bool:
        own = self._settings.for_engine(name)
        login_variables = {*self._of_its_kind(name), built_in(own.kind or name).home_variable}
        return not login_variables.isdisjoint(own.env)

    def _of_its_kind(self, name: str) -> tuple[str, ...]:
        kind = kind_of(name, self._settings)
        return built_in(kind).keys({**self._env, **self._settings.for_engine(name).variables}) if kind else ()
