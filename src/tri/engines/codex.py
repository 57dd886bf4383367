"""Codex, through `codex exec`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tri.engines.base import Engine, Env, Json, Launch, Login, ask, flags, unless_odd
from tri.engines.codex_transcript import CodexTranscript, codex_home
from tri.engines.policy import Policy, is_pattern, real
from tri.text import one_line

_RIGHTS = {"write": "write", "read": "read", "hidden": "deny"}
_PROFILE = "tri-builder"


class Codex(Engine):
    transcript = CodexTranscript
    install_hint = "install it with `npm install -g @openai/codex`"
    tested_version = "0.177.4"
    reports_quota = True
    personal_instructions = "AGENTS.override.md"
    takes_schema = True
    has_sandbox = True
    needs_sandbox = True
    command_is_its_path = True
    home_variable = "CODEX_HOME"

    def arguments(self, launch: Launch) -> list[str]:
        """Every flag goes before `resume`, each time: a resumed thread inherits neither sandbox nor model."""
        words = ["exec", "--json", "--skip-git-repo-check"]
        words += flags({"--cd": launch.tree, "--model": launch.model, "--output-schema": launch.schema})
        # A command that one of the user's rules allows would run outside the sandbox.
        words.append("--ignore-rules" if launch.sandbox else "--sandbox=danger-full-access")
        words += [f"--config={key}={_toml(value)}" for key, value in _overrides(launch)]
        return [*words, *launch.args, *(("resume", launch.thread) if launch.thread else ()), "-"]

    def keys(self, env: Env) -> tuple[str, ...]:
        own = (_provider(env) or {}).get("env_key")
        return ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY", *([own] if own else []))

    def credential_files(self, env: Env) -> list[Path]:
        """Its config may hold a provider's token, and those of MCP servers."""
        return [codex_home(env) / name for name in ("auth.json", ".credentials.json", "config.toml")]

    def sandbox_fault(self, program: list[str], env: Env, bubblewrap_fault: str | None) -> str | None:
        """Codex uses the machine's bubblewrap if there is one, and else what it brings along."""
        if not bubblewrap_fault:
            return None
        tried = ask([*program, "sandbox", "--", "true"], env)
        if tried is None or tried.returncode == 0:
            return None
        complaint = one_line(tried.stderr.strip().rpartition("\n")[2], 100)
        return bubblewrap_fault if "user namespaces" in bubblewrap_fault else complaint

    def limits(self, launch: Launch) -> list[str]:
        if launch.sandbox and not launch.sandbox.network:
            return ["Commands cannot open sockets either, so a test that starts a server fails here."]
        return []

    def login(self, program: list[str], env: Env) -> Login:
        provider = _provider(env)
        keys = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN") if provider is None else (provider.get("env_key", ""),)
        key = next(filter(env.get, keys), None)  # `codex login status` knows nothing of these
        must_ask = key is None or (codex_home(env) / "config.toml").exists()  # only Codex can judge its config
        asked = ask([*program, "login", "status"], env) if must_ask else None
        said = asked.stdout + asked.stderr if asked else ""
        if broken := re.search("Error loading config.*", said, re.DOTALL):
            return Login(False, f"{one_line(broken[0], 300)}; mend that file")
        if key:
            return Login(True, f"{'an access token' if key == 'CODEX_ACCESS_TOKEN' else 'an API key'} pays ({key})")
        if provider is not None:
            needed = provider.get("env_key")
            return Login(False, f"its provider needs {needed}; set it") if needed else Login(True, "its provider pays")
        if "Not logged in" in said:
            return Login(False, "not logged in; run `codex login`, or set CODEX_API_KEY")
        if "Logged in" not in said:
            return Login(True, "it does not say who pays")
        return Login(True, f"{'a subscription' if 'ChatGPT' in said else 'an API key'} pays")


def _overrides(launch: Launch) -> Iterator[tuple[str, Any]]:
    """The settings that a builder runs with, whatever the user's config says."""
    yield "approval_policy", "never"
    yield "features.unbounded_connection_retries", False
    yield "allow_login_shell", False  # a profile would reset the PATH that points at the slot's tools
    if launch.access == "web":
        yield from (("web_search", "live"), ("features.shell_tool", False), ("features.view_image", False))
    elif launch.schema:  # a protocol's member gets the files or the web, never both
        yield "web_search", "disabled"
    config = _config(launch.env)
    if launch.sandbox or launch.access != "write":  # these run outside the sandbox
        yield "mcp_servers", {name: {"enabled": False} for name in config.get("mcp_servers", ())}
        yield from (("features.apps", False), ("features.plugins", False))
        yield "hooks.state", {key: {"enabled": False} for key in _hooks_but_guards(config, launch.env)}
    if launch.sandbox:
        yield "default_permissions", _PROFILE
        yield f"permissions.{_PROFILE}", _profile(launch.sandbox, real(launch.tree))
        yield from ((f"shell_environment_policy.set.{name}", value) for name, value in launch.for_commands.items())
        yield _hiding(launch.sandbox.hidden_variables, config.get("shell_environment_policy", {}))


def _hooks_but_guards(config: Json, env: Env) -> list[str]:
    """Codex runs only hooks that the user has trusted. Their own `PreToolUse` hooks, which guard tools, must stay."""
    home = f"{real(codex_home(env))}/"
    trusted = config.get("hooks", {}).get("state", ())
    return [key for key in trusted if not (":pre_tool_use:" in key and real(key).startswith(home))]


def _profile(policy: Policy, tree: str) -> Json:
    paths: Json = {path: _RIGHTS[right] for path, right in policy.rights.items() if not is_pattern(path)}
    if policy.right_at(tree) == "write":  # Codex protects these two unless they are named, and a task may be about them
        names = [name for name in (".agents", ".codex") if not Path(tree, name).is_symlink()]
        paths[":workspace_roots"] = dict.fromkeys((".", *names), "write")
    return {"filesystem": {":root": "read", **paths}, "network": {"enabled": policy.network}}


def _hiding(variables: tuple[str, ...], users: Json) -> tuple[str, Any]:
    """There are two ways to hide variables from commands, and each discards what the user set in the other."""
    if "filters" in users:
        return "shell_environment_policy.filters", dict.fromkeys(variables, "exclude")
    return "shell_environment_policy.exclude", [*users.get("exclude", ()), *variables]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _config(env: Env) -> Json:
    """The user's config.toml. One that cannot be read counts as empty, and `login` reports it."""
    with unless_odd(), open(codex_home(env) / "config.toml", "rb") as file:
        import tomllib

        return tomllib.load(file)
    return {}


def _provider(env: Env) -> Json | None:
    """The settings of the model provider, unless it is the default one."""
    config = _config(env)
    name = config.get("model_provider", "openai")
    with unless_odd():
        return None if name == "openai" else dict(config["model_providers"][name])
    return {}  # a provider that Codex has built in, or a broken config
