"""Claude Code, through `claude -p`."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from tri.core.failures import Failure, Kind
from tri.core.values import NO_USAGE, Usage
from tri.engines.base import Engine, EventTranscript, Json, Launch, Login, Transcript, ask, bare_model, home_in
from tri.specs.settings import ApprovalMode
from tri.text import one_line

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_FAMILIES = ("opus", "sonnet", "haiku")
_HALF_WRITTEN = re.compile(r"\.tmp\.\d+\.[0-9a-f]{8,}$")
_TOOLS = {"read": "Read,Grep,Glob", "measure": "Read,Grep,Glob,Bash", "web": "WebSearch,WebFetch"}
_CLASSES = {
    "authentication_failed": Kind.AUTH,
    "billing_error": Kind.BILLING,
    "model_not_found": Kind.MODEL,
    "rate_limit": Kind.RATE_LIMIT,
    "server_error": Kind.SERVER,
    "overloaded": Kind.SERVER,
    "connection_failed": Kind.NETWORK,
    "request_timeout": Kind.NETWORK,
    "usage_limit_reached": Kind.USAGE_LIMIT,
    "prompt_too_long": Kind.CONTEXT,
    "budget_exhausted": Kind.BUDGET,
    "aborted_tools": Kind.CRASHED,
    "aborted_streaming": Kind.CRASHED,
}


class Claude(Engine):
    install_hint = "install it with `npm install -g @anthropic-ai/claude-code`"
    reports_cost = True
    takes_schema = True
    command_is_its_path = True
    home_variable = "CLAUDE_CONFIG_DIR"
    skills_folder = ".claude/skills"
    # A background command keeps the CLI alive after its result, and starts another turn.
    env: ClassVar[Mapping[str, str]] = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}

    def arguments(self, launch: Launch) -> list[str]:
        rules = [f"Read(/{folder}/**)" for folder in launch.readable]
        settings: Json = {"permissions": {"allow": rules}}
        words = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode"]
        if launch.access == "write":
            words.append("bypassPermissions" if launch.mode == "full-auto" else "acceptEdits")
            rules += _command_rules(launch)
        else:
            words += ["dontAsk", f"--tools={_TOOLS[launch.access]}", "--strict-mcp-config"]
            commands = ["Bash"] if launch.mode == "full-auto" else list(_command_rules(launch))  # it has no sandbox
            rules += {"read": [], "measure": commands, "web": ["WebSearch", "WebFetch"]}[launch.access]
            settings["disableAllHooks"] = True  # the repository's hooks could write
        options = {
            "--settings": json.dumps(settings),
            "--model": launch.model,
            "--resume": launch.thread,
            "--json-schema": launch.schema and launch.schema.read_text(),
            "--max-budget-usd": launch.allowance and f"{launch.allowance:.9f}",
        }
        return [*words, *(f"{flag}={value}" for flag, value in options.items() if value), *launch.args]

    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript:
        return ClaudeTranscript()

    def keys(self, env: Mapping[str, str]) -> tuple[str, ...]:
        return _KEYS

    def login(self, program: list[str], env: Mapping[str, str]) -> Login:
        if key := next((key for key in _KEYS if env.get(key)), None):
            return Login(True, f"{'a subscription' if 'OAUTH' in key else 'an API key'} pays ({key})")
        asked = ask([*program, "auth", "status"], env)
        try:
            status = json.loads(asked.stdout if asked else "")
            logged_in, method = status["loggedIn"], status["authMethod"]
        except (ValueError, LookupError, TypeError):
            return Login(True, "it does not say who pays")
        if not logged_in:
            return Login(False, "not logged in; run `claude auth login`, or set ANTHROPIC_API_KEY")
        return Login(True, f"{'a subscription' if method in ('claude.ai', 'oauth_token') else 'an API key'} pays")

    def objection(self, mode: ApprovalMode, env: Mapping[str, str]) -> str | None:
        if mode == "full-auto" and os.geteuid() == 0 and env.get("IS_SANDBOX") != "1":
            return "it refuses full-auto as root; run as another user, or use auto-edit with `allow` in tri.yaml"
        return None

    def is_model(self, asked: str, answered: str) -> bool:
        alias = bare_model(asked)
        if alias in _FAMILIES:
            return alias in bare_model(answered).split("-")
        return alias.isalpha() or super().is_model(asked, answered)  # an alias such as `best` may be any model

    def is_litter(self, path: str) -> bool:
        return bool(_HALF_WRITTEN.search(path))

    def user_skills(self, env: Mapping[str, str]) -> Path:
        return _home(env) / "skills"


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get(Claude.home_variable) or home_in(env) / ".claude")


def _command_rules(launch: Launch) -> Iterator[str]:
    for command in (*launch.allow, *launch.checks):
        # Claude judges each part of a compound command. Such a part gets no wildcard: it may be a bare `sh`.
        parts = [part.strip() for part in re.split(r"&&|\|\||[;|\n]", command) if part.strip()]
        yield from (f"Bash({part})" for part in parts)
        yield f"Bash({command} *)" if len(parts) == 1 else f"Bash({command})"


@dataclass
class ClaudeTranscript(EventTranscript):
    settled: Usage = NO_USAGE  # up to the last result
    messages: set[str] = field(default_factory=set)  # usage is repeated with each block of a message
    result: Json | None = None
    error: Json = field(default_factory=dict)  # the last assistant event, if the CLI made it up to report an error
    resets_at: float | None = None

    def read(self, event: Json) -> str:
        self.thread = event.get("session_id") or self.thread
        match event["type"]:
            case "assistant":
                return self._assistant(event)
            case "user":
                return self._tool_results(event["message"]["content"])
            case "result":
                self._result(event)
            case "rate_limit_event":
                info = event["rate_limit_info"]
                self.resets_at = float(info["resetsAt"]) if info["status"] == "rejected" else None
            case "system" if event["subtype"] == "api_retry":
                return self._retry(event)
        return ""

    def _assistant(self, event: Json) -> str:
        message = event["message"]
        self.finished, self.error = False, event if event.get("error") else {}
        self.refusals, self.delay = [], 0
        if not self.error and not event.get("parent_tool_use_id"):
            self.model = message.get("model")
        if "usage" in message and (name := message.get("id")) not in self.messages:
            self.messages.add(name)
            self.usage += _usage(message["usage"])
        return "\n".join(filter(None, map(self._block, message["content"])))

    def _block(self, block: Json) -> str:
        if block["type"] == "tool_use":
            self.commands.add(block.get("id", ""))
            self.action = _describe(block["name"], block["input"])
            return f"> {self.action}"
        return str(block.get("text", ""))

    def _tool_results(self, blocks: list[Json]) -> str:
        self.commands.difference_update(block.get("tool_use_id") for block in blocks)
        return "\n".join(f"! {one_line(str(block['content']))}" for block in blocks if block.get("is_error"))

    def _retry(self, event: Json) -> str:
        self.throttled |= event["error"] == "rate_limit"
        self.delay = event.get("retry_delay_ms", 0) / 1000
        if event["error"] == "authentication_failed":
            self.refusals.append(Failure(Kind.AUTH, f"the API refused the credentials ({event['error_status']})"))
        self.action = f"retrying after {event['error']}"
        return f"! {self.action}"

    def _result(self, event: Json) -> None:
        self.result, self.finished = event, True
        answer = event.get("structured_output")
        self.message = str(event.get("result") or "") if answer is None else json.dumps(answer, ensure_ascii=False)
        self.denied += [_describe(d["tool_name"], d["tool_input"]) for d in event.get("permission_denials", ())]
        # `usage` leaves out a stopped turn's last request, and `modelUsage` counts the whole session.
        models = event.get("model_usage_since_last_result")
        if models is None:
            self.settled += _usage(event.get("usage", {}))
            self.cost = event.get("total_cost_usd")
        else:
            for model in models.values():
                cached = model["cacheReadInputTokens"]
                fresh = model["inputTokens"] + model["cacheCreationInputTokens"]
                self.settled += Usage(fresh + cached, cached, model["outputTokens"])
            self.cost = (self.cost or 0) + sum(model["costUSD"] for model in models.values())
        self.usage = self.settled

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        result = self.result
        if result is None or not self.finished:
            return self.unfinished(exit_code, stderr)
        if not result.get("is_error"):
            return super().verdict(exit_code, stderr)
        errors = " ".join(map(str, result.get("errors", ())))
        detail = one_line(errors or self.message or str(result.get("subtype")))
        if errors.startswith("No conversation found"):
            return Failure(Kind.CONTEXT, detail)
        signs = result.get("terminal_reason"), self.error.get("api_error"), self.error.get("error")
        kind = next((_CLASSES[sign] for sign in signs if sign in _CLASSES), Kind.EXIT)
        if kind in (Kind.RATE_LIMIT, Kind.USAGE_LIMIT) and self.resets_at:
            return Failure(Kind.USAGE_LIMIT, detail, retry_at=self.resets_at)
        return Failure(kind, detail)


def _usage(usage: Json) -> Usage:
    cached = usage.get("cache_read_input_tokens") or 0
    fresh = (usage.get("input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0)
    return Usage(fresh + cached, cached, usage.get("output_tokens") or 0)


def _describe(tool: str, given: Json) -> str:
    subject = next((given[key] for key in ("command", "file_path", "pattern", "url", "query") if key in given), "")
    return f"{tool} {subject}".strip()
