"""opencode, through `opencode run --format json`."""

import json
import os
import re
from pathlib import Path
from typing import ClassVar

from tri.core.failures import Failure, Kind
from tri.core.values import Usage
from tri.engines.base import Engine, Env, EventTranscript, Json, Launch, Login, flags, home_in, unless_odd
from tri.engines.denials import refused
from tri.engines.errors import engine_failure, provider_failure
from tri.engines.policy import Rights, made, shielded
from tri.specs.settings import ApprovalMode
from tri.text import one_line

# Each API key that it reads, and how the name of that key's provider begins.
_PROVIDERS = {
    "OPENCODE_API_KEY": "opencode", "ANTHROPIC_API_KEY": "anthropic", "OPENAI_API_KEY": "openai",
    "GOOGLE_GENERATIVE_AI_API_KEY": "google", "GEMINI_API_KEY": "google", "GOOGLE_API_KEY": "google",
    "OPENROUTER_API_KEY": "openrouter", "AZURE_API_KEY": "azure", "MISTRAL_API_KEY": "mistral",
    "DEEPSEEK_API_KEY": "deepseek", "XAI_API_KEY": "xai", "GROQ_API_KEY": "groq",
}  # fmt: skip
_CONFIG, _LOGINS = "OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT"
_AGENT = "tri"
_SCHEMA = "https://opencode.ai/config.json"
_FOLDERS = {"DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache", "CONFIG": ".config"}
_TOOLS = {"read": ("read", "grep", "glob", "list"), "web": ("webfetch", "websearch")}
_DENIED = ("The user has specified a rule which prevents", "The user rejected permission")
_ERRORS = {"ProviderAuthError": Kind.AUTH, "ContextOverflowError": Kind.CONTEXT, "MessageAbortedError": Kind.CRASHED}


class OpencodeTranscript(EventTranscript):
    cannot_resume = ("Session not found",)
    used_tool: bool = False  # in this step, so that another will follow, whatever reason the provider gives

    def read(self, event: Json) -> str:
        self.thread = event.get("sessionID") or self.thread
        match event["type"]:
            case "step_start":
                self.finished = self.used_tool = False
                self.failure, self.message = None, ""
                self.calls["step"] = "", ""  # A command is reported only once it has ended, so any step may be in one.
            case "text":
                self.message += event["part"]["text"]
                return str(event["part"]["text"])
            case "tool_use":
                return self._tool(event["part"]["tool"], event["part"]["state"])
            case "step_finish":
                self._step_finished(event["part"])
            case "error":
                self.failure, self.calls = _classify(event["error"]), {}
                return f"! {self.failure.detail}"
        return ""

    def _tool(self, tool: str, state: Json) -> str:
        shown, error = self.begin_call("step", tool, state["input"]), state.get("error", "")
        self.used_tool = True
        if error.startswith(_DENIED):
            self.deny(refused(*self.calls["step"]))
        elif tool == "bash":
            self.read_output(state.get("output", ""))
        return f"{shown}\n! {one_line(error)}" if error else shown

    def _step_finished(self, step: Json) -> None:
        self.calls.clear()
        self.finished = not self.used_tool and step["reason"] != "tool-calls"
        tokens, cache = step["tokens"], step["tokens"]["cache"]
        fresh = tokens["input"] + cache["write"]
        self.usage += Usage(fresh + cache["read"], cache["read"], tokens["output"] + tokens["reasoning"])
        if step["cost"]:  # It gives 0 for a model whose price it does not know.
            self.cost = (self.cost or 0) + step["cost"]

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        if self.failure and not self.usage.total and (unknown := re.search(r"Model not found: [\w/.:@-]*\w", stderr)):
            return engine_failure(Kind.MODEL, unknown[0])
        return super().verdict(exit_code, stderr)


def _classify(error: Json) -> Failure:
    data = error.get("data") or {}
    message, status = str(data.get("message") or error.get("name")), data.get("statusCode") or 0
    if error.get("name") in _ERRORS:
        return engine_failure(_ERRORS[error["name"]], message)
    if data.get("isRetryable") and not status:
        return engine_failure(Kind.NETWORK, message)
    wait = str((data.get("responseHeaders") or {}).get("retry-after", ""))
    return provider_failure(message, data.get("responseBody", ""), status, int(wait) if wait.isdecimal() else 0)


class Opencode(Engine):
    transcript = OpencodeTranscript
    install_hint = "install it with `npm install -g opencode-ai`"
    tested_version = "1.19.5"
    reports_cost = True
    home_variable = "XDG_DATA_HOME"
    env: ClassVar[Env] = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}

    def arguments(self, launch: Launch) -> list[str]:
        # `--auto` grants what is not denied, as nobody is there to ask. A title spares the request that would make one.
        words = ["run", "--format=json", f"--dir={launch.tree}", f"--agent={_AGENT}", "--auto", "--title=tri"]
        words += ["--print-logs", "--log-level=ERROR"]  # Only the log names a model that it does not know.
        if launch.access != "write":  # A repository's plugins could write.
            words.append("--pure")
        return [*words, *flags({"--model": launch.model, "--session": launch.thread}), *launch.args]

    def variables(self, launch: Launch) -> dict[str, str]:
        """An agent's own permissions outrank those of the user and of the repository, so tri defines an agent."""
        config: Json = {}
        with unless_odd():
            config |= json.loads(launch.env[_CONFIG])
        agent = {"mode": "primary", "permission": _permissions(launch)}
        config |= {"agent": config.get("agent", {}) | {_AGENT: agent}, "snapshot": False, "share": "disabled"}
        # opencode replaces `{env:X}` and `{file:X}` anywhere in the text, unless the brace is written as an escape.
        rules = json.dumps(agent)
        variables = {_CONFIG: json.dumps(config).replace(rules, re.sub(r"\{(?=env:|file:)", r"\\u007b", rules))}
        return variables | ({"OPENCODE_ENABLE_EXA": "1"} if launch.access == "web" else {})

    def keys(self, env: Env) -> tuple[str, ...]:
        return _LOGINS, *_PROVIDERS

    def keys_for(self, model: str | None, env: Env) -> tuple[str, ...]:
        """With no model named anywhere, it uses its stored login, or else the first provider whose key is set."""
        model = model or _settings(env).get("model")
        if not model and not self.credential_files(env)[0].exists():
            model = next((provider for key, provider in _PROVIDERS.items() if env.get(key)), None)
        return _LOGINS, *(key for key, provider in _PROVIDERS.items() if str(model).startswith(provider))

    def credential_files(self, env: Env) -> list[Path]:
        return [_folder(env, "DATA") / "auth.json"]

    def own_rights(self, env: Env) -> Rights:
        written: Rights = {made(_folder(env, kind)): "write" for kind in ("DATA", "STATE", "CACHE")}
        return written | shielded(_folder(env, "CONFIG"))

    def login(self, program: list[str], env: Env) -> Login:
        """With no provider at all, opencode would send the code to a free hosted model that the user never chose."""
        if self.credential_files(env)[0].exists() or _settings(env) or any(map(env.get, self.keys(env))):
            return Login(True, "the account of its model's provider pays")
        return Login(False, "it has no provider; run `opencode auth login`, or set a provider's API key")

    def objection(self, mode: ApprovalMode, env: Env) -> str | None:
        """opencode adds this key to a project's settings in each worktree, where it would count as the task's work."""
        for path in _settings_in(Path()):
            if b'"$schema"' not in path.read_bytes():
                return f'it would rewrite {path} in every task; add "$schema": "{_SCHEMA}" there, and commit that'
        return None


def _folder(env: Env, kind: str) -> Path:
    return Path(env.get(f"XDG_{kind}_HOME") or home_in(env) / _FOLDERS[kind]) / "opencode"


def _settings_in(folder: Path) -> list[Path]:
    return [path for path in (folder / "opencode.json", folder / "opencode.jsonc") if path.is_file()]


def _settings(env: Env) -> Json:
    """The user's and the project's. Each is JSON that may have comments and trailing commas."""
    named = filter(os.path.isfile, [Path(env.get("OPENCODE_CONFIG", ""))])
    files = *_settings_in(_folder(env, "CONFIG")), *named, *_settings_in(Path())
    settings: Json = {}
    for text in (*(file.read_text("utf-8-sig", errors="replace") for file in files), env.get(_CONFIG, "")):
        for extra in (r"//.*|/\*[\s\S]*?\*/", r",(?=\s*[]}])"):
            text = re.sub(rf'("(?:\\.|[^"\\])*")|{extra}', r"\1", text)  # but not inside a string
        with unless_odd():
            settings |= json.loads(text)
    return settings


def _permissions(launch: Launch) -> Json:
    """Of the rules that match a tool call, the last one decides."""
    if launch.access == "write":  # A sub-agent's work and tokens appear in no event, and it has rights of its own.
        rules: Json = {"task": "deny", "question": "deny", "edit": {"../*": "deny"}}
    else:
        rules = {"*": "deny"} | dict.fromkeys(_TOOLS["web" if launch.access == "web" else "read"], "allow")
    if launch.access != "write" or launch.mode != "full-auto":
        rules["external_directory"] = {"*": "deny"} | {os.path.join(path, "*"): "allow" for path in launch.readable}
    if launch.access in ("write", "measure") and launch.mode != "full-auto":
        patterns = (f"{command} *" if is_prefix else command for command, is_prefix in launch.allowed_commands())
        rules["bash"] = {"*": "deny"} | dict.fromkeys(patterns, "allow")
    elif launch.access == "measure":
        rules["bash"] = "allow"
    return rules
