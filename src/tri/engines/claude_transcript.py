"""Reading the events that Claude Code prints."""

import json
import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from tri.core.failures import Failure, Kind
from tri.core.quota import Window, merged
from tri.core.values import NO_USAGE, Denial, Usage
from tri.engines import denials
from tri.engines.base import EventTranscript, Json, engine_failure, subject_of
from tri.text import one_line

# The values of the result's `terminal_reason`, and of `api_error` and `error` in the message that reports an error.
_SIGNS = {
    Kind.AUTH: "authentication_failed oauth_org_not_allowed verification_required cloud_credential_error "
    "org_disabled_credential",
    Kind.BILLING: "billing_error account_on_hold",
    Kind.MODEL: "model_not_found long_context_credits_required",
    Kind.USAGE_LIMIT: "usage_limit_reached five_hour_line_reached",
    Kind.RATE_LIMIT: "rate_limit",
    Kind.SERVER: "server_error overloaded",
    Kind.NETWORK: "connection_failed request_timeout",
    # Each of these would come back in the same conversation.
    Kind.CONTEXT: "prompt_too_long blocking_limit rapid_refill_breaker image_error request_too_large refusal "
    "tool_history_mismatch malformed_tool_use_exhausted max_output_tokens conversation_ended",
    Kind.BUDGET: "budget_exhausted",
    Kind.CRASHED: "aborted_tools aborted_streaming",
    # These are about one task. The rest, such as `api_error` and `unknown`, may be about the engine.
    Kind.EXIT: "max_turns structured_output_retry_exhausted hook_stopped stop_hook_prevented tool_deferred "
    "tool_deferred_unavailable background_requested",
}
_CLASSES = {sign: kind for kind, signs in _SIGNS.items() for sign in signs.split()}
# What the CLI only passes on, in the server's words.
_MESSAGES = {
    Kind.USAGE_LIMIT: r"API usage limits",
    Kind.MODEL: r"newer version|or (newer|higher) is required|claude update",
    Kind.CONTEXT: r"^No conversation found|`(redacted_)?thinking`|`tool_use` ids",
}
_REGAINED = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}
_MODEL_WINDOWS = ("seven_day_opus", "seven_day_sonnet")


@dataclass
class ClaudeTranscript(EventTranscript):
    settled: Usage = NO_USAGE  # up to the last result
    messages: set[str] = field(default_factory=set)  # usage is repeated with each block of a message
    folder: str = ""  # where it works
    shell_calls: set[str] = field(default_factory=set)
    result: Json | None = None
    error: Json = field(default_factory=dict)  # the last assistant event, if the CLI made it up to report an error
    rejection: Json = field(default_factory=dict)  # the plan's limit that refused the last request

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
                self._limits(event["rate_limit_info"])
            case "system" if event["subtype"] == "init":
                self.folder = event.get("cwd", "")
            case "system" if event["subtype"] == "api_retry":
                return self._retry(event)
        return ""

    def _assistant(self, event: Json) -> str:
        message = event["message"]
        self.finished, self.error = False, event if event.get("error") else {}
        self.refusals, self.retrying, self.delay = [], None, 0
        if not self.error and not event.get("parent_tool_use_id"):
            self.model = message.get("model")
        if "usage" in message and (name := message.get("id")) not in self.messages:
            self.messages.add(name)
            self.usage += _usage(message["usage"])
        return "\n".join(filter(None, map(self._block, message["content"])))

    def _block(self, block: Json) -> str:
        if block["type"] == "tool_use":
            self.commands.add(block.get("id", ""))
            if block["name"] == "Bash":
                self.shell_calls.add(block.get("id", ""))
            self.action = f"{block['name']} {subject_of(block['input'])}".strip()
            return f"> {self.action}"
        return str(block.get("text", ""))

    def _tool_results(self, blocks: list[Json]) -> str:
        for block in blocks:
            self.commands.discard(block.get("tool_use_id", ""))
            if block.get("tool_use_id") in self.shell_calls:
                self.read_output(str(block["content"]))
        return "\n".join(f"! {one_line(str(block['content']))}" for block in blocks if block.get("is_error"))

    def _limits(self, info: Json) -> None:
        self.rejection = info if info["status"] == "rejected" else {}
        windows = info.get("unifiedWindows") or {info.get("rateLimitType"): info}
        read = [
            Window(name, round(100 * windows[key]["utilization"], 1), float(windows[key]["resetsAt"]))
            for key, name in _WINDOWS.items()
            if "utilization" in windows.get(key, ())
        ]
        self.quota = merged(self.quota, tuple(read))

    def _retry(self, event: Json) -> str:
        self.throttled |= event["error"] == "rate_limit"
        kind = _CLASSES.get(event["error"], Kind.SERVER)
        self.retrying = Failure(kind, f"the API keeps answering {event.get('error_status') or 'nothing'}")
        self.delay = event.get("retry_delay_ms", 0) / 1000
        if event["error"] == "authentication_failed":
            self.refusals.append(Failure(Kind.AUTH, f"the API refused the credentials ({event['error_status']})"))
        self.action = f"retrying after {event['error']}"
        return f"! {self.action}"

    def _result(self, event: Json) -> None:
        self.result, self.finished = event, True
        answer = event.get("structured_output")
        self.message = str(event.get("result") or "") if answer is None else json.dumps(answer, ensure_ascii=False)
        for denied in event.get("permission_denials", ()):
            self.deny(self._denial(denied["tool_name"], denied["tool_input"]))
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

    def _denial(self, tool: str, given: Json) -> Denial:
        name = given.get("file_path") or given.get("notebook_path") or given.get("path")
        if name and self.sandbox:
            path = Path(os.path.realpath(os.path.join(self.folder, name)))
            if "Write" in tool or "Edit" in tool:
                return denials.write_denied(path, self.sandbox)
            if self.sandbox.right_at(path) == "hidden":
                return denials.read_denied(path, self.sandbox)
            return Denial(f"read {one_line(str(path))}")  # a read-only task reads only its own folder
        if tool == "Bash" and self.sandbox:  # by a rule of the user's, or as the command looked destructive
            return Denial(f"run {one_line(given['command'], 120)}")
        return denials.refused(tool, subject_of(given))

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        result = self.result
        if result is None or not self.finished:
            return self.unfinished(exit_code, stderr)
        if not result.get("is_error"):  # whatever its exit code: the checks judge the work
            return None
        said = " ".join(map(str, result.get("errors", ()))) or self.message or str(result.get("subtype"))
        kind, detail = self._class_of(result, said), one_line(said)
        if kind is None:
            return engine_failure(Kind.EXIT, detail)
        if kind in (Kind.RATE_LIMIT, Kind.USAGE_LIMIT) and self.rejection.get("errorCode") == "credits_required":
            return Failure(Kind.BILLING, detail)
        if kind in (Kind.RATE_LIMIT, Kind.USAGE_LIMIT) and (reset := self.rejection.get("resetsAt") or _regained(said)):
            of_model = self.rejection.get("rateLimitType") in _MODEL_WINDOWS
            return Failure(Kind.USAGE_LIMIT, detail, retry_at=float(reset), of_model=of_model)
        return Failure(kind, detail)

    def _class_of(self, result: Json, said: str) -> Kind | None:
        signs = [result.get("terminal_reason"), self.error.get("api_error"), self.error.get("error")]
        for sign in (*signs, result.get("stop_reason")):
            if sign in _CLASSES:
                return _CLASSES[sign]
        is_from_cli = self.error or result.get("errors")  # else the model wrote it
        return next((kind for kind, words in _MESSAGES.items() if is_from_cli and re.search(words, said)), None)


def _regained(message: str) -> float | None:
    found = _REGAINED.search(message)
    return datetime.fromisoformat(f"{found[1]}T{found[2]}Z").timestamp() if found else None


def _usage(usage: Json) -> Usage:
    cached = usage.get("cache_read_input_tokens") or 0
    fresh = (usage.get("input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0)
    return Usage(fresh + cached, cached, usage.get("output_tokens") or 0)
