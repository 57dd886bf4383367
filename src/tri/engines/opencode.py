"""opencode, through `opencode run --format json`."""

import contextlib
import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tri.core.failures import Failure, Kind
from tri.core.values import NO_USAGE, Usage
from tri.engines.allowed import allowed_commands
from tri.engines.base import (
    Engine,
    EventTranscript,
    Json,
    Launch,
    Login,
    Transcript,
    engine_failure,
    home_in,
    subject_of,
)
from tri.engines.denials import refused
from tri.specs.settings import ApprovalMode
from tri.text import one_line

# opencode is a client of every provider, so each one's API key is one of its own.
_KEYS = (
    "OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY",
    "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "OPENROUTER_API_KEY", "AZURE_API_KEY", "MISTRAL_API_KEY",
    "DEEPSEEK_API_KEY", "XAI_API_KEY", "GROQ_API_KEY",
)  # fmt: skip
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_AGENT = "tri"
_SCHEMA = "https://opencode.ai/config.json"
_FOLDERS = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
}
_TOOLS = {"read": ("read", "grep", "glob", "list"), "web": ("webfetch", "websearch")}
_UNKNOWN_MODEL = re.compile(r"Model not found: [\w/.:@-]*\w")
_DENIED = re.compile(r"The user (has specified a rule which prevents|rejected permission)")

_ERRORS = {"ProviderAuthError": Kind.AUTH, "ContextOverflowError": Kind.CONTEXT, "MessageAbortedError": Kind.CRASHED}
# Providers give these under statuses that also mean other things.
_MESSAGES = {
    Kind.BILLING: r"credit balance|insufficient_quota|insufficient (balance|credits)|spend(ing)? cap",
    Kind.USAGE_LIMIT: r"usage_limit_reached|UsageLimitError|daily quota",
    Kind.AUTH: r"API key (not valid|is missing)",
}
_STATUSES = {401: Kind.AUTH, 402: Kind.BILLING, 403: Kind.AUTH, 404: Kind.MODEL, 429: Kind.RATE_LIMIT}


class Opencode(Engine):
    install_hint = "install it with `npm install -g opencode-ai`"
    tested_version = "1.19.5"
    reports_cost = True
    home_variable = "XDG_DATA_HOME"
    env: ClassVar[Mapping[str, str]] = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}

    def arguments(self, launch: Launch) -> list[str]:
        # `--auto` grants what is not denied, as nobody is there to ask. A title spares the request that would make one.
        words = ["run", "--format=json", f"--dir={launch.tree}", f"--agent={_AGENT}", "--auto", "--title=tri"]
        words += ["--print-logs", "--log-level=ERROR"]  # Only the log names a model that it does not know.
        if launch.access != "write":  # A repository's plugins could write.
            words.append("--pure")
        options = {"--model": launch.model, "--session": launch.thread}
        return [*words, *(f"{flag}={value}" for flag, value in options.items() if value), *launch.args]

    def variables(self, launch: Launch, env: Mapping[str, str]) -> dict[str, str]:
        """An agent's own permissions outrank those of the user and of the repository, so tri defines an agent."""
        config: Json = {}
        with contextlib.suppress(ValueError, TypeError):
            config |= json.loads(env.get(_CONFIG, "{}"))
        agent = {"mode": "primary", "permission": _permissions(launch)}
        config |= {"agent": config.get("agent", {}) | {_AGENT: agent}, "snapshot": False, "share": "disabled"}
        # opencode replaces `{env:X}` and `{file:X}` anywhere in the text, unless the brace is written as an escape.
        rules = json.dumps(agent)
        variables = {_CONFIG: json.dumps(config).replace(rules, re.sub(r"\{(?=env:|file:)", r"\\u007b", rules))}
        return variables | ({"OPENCODE_ENABLE_EXA": "1"} if launch.access == "web" else {})

    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript:
        return OpencodeTranscript()

    def keys(self, env: Mapping[str, str]) -> tuple[str, ...]:
        return _KEYS

    def credential_files(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        return (_folder(env, "XDG_DATA_HOME") / "auth.json",)

    def state_folders(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        return tuple(_folder(env, variable) for variable in _FOLDERS)

    def login(self, program: list[str], env: Mapping[str, str]) -> Login:
        """With no provider at all, opencode would send the code to a free hosted model that the user never chose."""
        has_login = self.credential_files(env)[0].exists()
        places = _folder(env, "XDG_CONFIG_HOME"), Path()
        has_settings = env.get(_CONFIG) or env.get("OPENCODE_CONFIG") or any(map(_has_settings, places))
        if has_login or has_settings or any(map(env.get, _KEYS)):
            return Login(True, "the account of its model's provider pays")
        return Login(False, "it has no provider; run `opencode auth login`, or set a provider's API key")

    def objection(self, mode: ApprovalMode, env: Mapping[str, str]) -> str | None:
        """opencode adds this key to a project's settings in each worktree, where it would count as the task's work."""
        for path in Path().glob("opencode.json*"):
            if path.suffix in (".json", ".jsonc") and b'"$schema"' not in path.read_bytes():
                return f'it would rewrite {path} in every task; add "$schema": "{_SCHEMA}" there, and commit that'
        return None


def _folder(env: Mapping[str, str], variable: str) -> Path:
    return Path(env.get(variable) or home_in(env) / _FOLDERS[variable]) / "opencode"


def _has_settings(folder: Path) -> bool:
    return any(folder.glob("opencode.json*"))


def _permissions(launch: Launch) -> Json:
    """Of the rules that match a tool call, the last one decides."""
    if launch.access == "write":  # A sub-agent's work and tokens appear in no event, and it has rights of its own.
        rules: Json = {"task": "deny", "question": "deny", "edit": {"../*": "deny"}}
    else:
        rules = {"*": "deny"} | dict.fromkeys(_TOOLS["web" if launch.access == "web" else "read"], "allow")
    if launch.access != "write" or launch.mode != "full-auto":
        rules["external_directory"] = {"*": "deny"} | {os.path.join(path, "*"): "allow" for path in launch.readable}
    if launch.access in ("write", "measure") and launch.mode != "full-auto":
        patterns = (
            f"{command} *" if takes_arguments else command for command, takes_arguments in allowed_commands(launch)
        )
        rules["bash"] = {"*": "deny"} | dict.fromkeys(patterns, "allow")
    elif launch.access == "measure":
        rules["bash"] = "allow"
    return rules


@dataclass
class OpencodeTranscript(EventTranscript):
    error: Json | None = None
    used_tool: bool = False  # in this step, so that another will follow, whatever reason the provider gives

    def read(self, event: Json) -> str:
        self.thread = event.get("sessionID") or self.thread
        match event["type"]:
            case "step_start":
                self.finished = self.used_tool = False
                self.error, self.message = None, ""
                self.commands.add("step")  # A command is reported only once it has ended, so any step may be in one.
            case "text":
                self.message += event["part"]["text"]
                return str(event["part"]["text"])
            case "tool_use":
                return self._tool(event["part"]["tool"], event["part"]["state"])
            case "step_finish":
                self._step_finished(event["part"])
            case "error":
                self.error = event["error"]
                self.commands.clear()
                return f"! {_classify(event['error']).detail}"
        return ""

    def _tool(self, tool: str, state: Json) -> str:
        subject = subject_of(state["input"])
        self.action = f"{tool} {subject}".strip()
        self.used_tool = True
        error = state.get("error", "")
        if _DENIED.match(error):
            self.deny(refused(tool, subject))
        elif tool == "bash":
            self.read_output(state.get("output", ""))
        return f"> {self.action}\n! {one_line(error)}" if error else f"> {self.action}"

    def _step_finished(self, step: Json) -> None:
        self.commands.clear()
        self.finished = not self.used_tool and step["reason"] != "tool-calls"
        tokens, cache = step["tokens"], step["tokens"]["cache"]
        fresh = tokens["input"] + cache["write"]
        self.usage += Usage(fresh + cache["read"], cache["read"], tokens["output"] + tokens["reasoning"])
        if step["cost"]:  # It gives 0 for a model whose price it does not know.
            self.cost = (self.cost or 0) + step["cost"]

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        if self.error and not self.usage.total and (unknown := _UNKNOWN_MODEL.search(stderr)):
            return Failure(Kind.MODEL, one_line(unknown[0]))
        if self.error:
            return _classify(self.error)
        if self.finished:
            return None
        if self.thread is None and "Session not found" in stderr:
            return Failure(Kind.CONTEXT, "the conversation is gone")
        return self.unfinished(exit_code, stderr)


def _classify(error: Json) -> Failure:
    data = error.get("data") or {}
    message, status = str(data.get("message") or error.get("name")), data.get("statusCode")
    said = f"{message} {data.get('responseBody', '')}"
    by_message = (kind for kind, pattern in _MESSAGES.items() if re.search(pattern, said, re.IGNORECASE))
    kind = _ERRORS.get(error.get("name", "")) or next(by_message, None) or _STATUSES.get(status or 0)
    if kind is None and status:
        kind = Kind.SERVER if status >= 500 else Kind.EXIT
    elif kind is None:
        kind = Kind.NETWORK if data.get("isRetryable") else Kind.EXIT
    wait = str((data.get("responseHeaders") or {}).get("retry-after", ""))
    return engine_failure(kind, one_line(message), retry_at=time.time() + int(wait) if wait.isdecimal() else None)
