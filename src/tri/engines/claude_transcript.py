"""Reading the events that Claude Code prints."""

import json
import os
import re
from datetime import datetime

from tri.core.failures import Failure, Kind
from tri.core.quota import Window, merged
from tri.core.values import NO_USAGE, Denial, Usage
from tri.engines import denials
from tri.engines.base import EventTranscript, Json, subject_of
from tri.engines.errors import class_of, engine_failure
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
_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


class ClaudeTranscript(EventTranscript):
    settled: Usage = NO_USAGE  # up to the last result
    folder: str = ""  # where it works
    error: Json | None = None  # the last assistant event, if the CLI made it up to report an error
    rejection: Json | None = None  # the plan's limit that refused the last request

    def read(self, event: Json) -> str:
        self.thread = event.get("session_id") or self.thread
        match event["type"]:
            case "assistant":
                return self._assistant(event)
            case "user":
                return "\n".join(filter(None, map(self._tool_result, event["message"]["content"])))
            case "result":
                self._result(event)
            case "rate_limit_event":
                self._limits(event["rate_limit_info"])
            case "system" if event["subtype"] == "init":
                self.folder = event.get("cwd", "")
            case "system" if event["subtype"] == "hook_response":
                self.read_output(event["stderr"])
            case "system" if event["subtype"] == "api_retry":
                kind, status = _CLASSES.get(event["error"], Kind.SERVER), event.get("error_status") or "nothing"
                self.note_retry(Failure(kind, f"the API keeps answering {status}"))
                self.delay = event.get("retry_delay_ms", 0) / 1000
                return f"! {self.action}"
        return ""

    def _assistant(self, event: Json) -> str:
        message = event["message"]
        self.finished, self.failure, self.error = False, None, event if event.get("error") else None
        self.note_answer()
        if not self.error and not event.get("parent_tool_use_id"):
            self.model = message.get("model")
        if "usage" in message:
            self.count_reply(message.get("id"), _usage(message["usage"]))
        return "\n".join(filter(None, map(self._block, message["content"])))

    def _block(self, block: Json) -> str:
        if block["type"] == "tool_use":
            return self.begin_call(block.get("id", ""), block["name"], block["input"])
        return str(block.get("text", ""))

    def _tool_result(self, block: Json) -> str:
        tool, _ = self.calls.pop(block.get("tool_use_id", ""), ("", ""))
        if tool == "Bash":
            self.read_output(str(block["content"]))
        return f"! {one_line(str(block['content']))}" if block.get("is_error") else ""

    def _limits(self, info: Json) -> None:
        self.rejection = info if info["status"] == "rejected" else None
        windows = info.get("unifiedWindows") or {info.get("rateLimitType"): info}
        read = [
            Window(name, round(100 * windows[key]["utilization"], 1), float(windows[key]["resetsAt"]))
            for key, name in _WINDOWS.items()
            if "utilization" in windows.get(key, ())
        ]
        self.quota = merged(self.quota, tuple(read))

    def _result(self, event: Json) -> None:
        answer = event.get("structured_output")
        self.message = str(event.get("result") or "") if answer is None else json.dumps(answer, ensure_ascii=False)
        self.finished, self.failure = True, self._failure(event) if event.get("is_error") else None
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
            denied = denials.write_denied if "Write" in tool or "Edit" in tool else denials.read_denied
            return denied(os.path.realpath(os.path.join(self.folder, name)), self.sandbox)
        if tool == "Bash" and self.sandbox:  # by a rule of the user's, or as the command looked destructive
            return Denial(f"run {one_line(given['command'], 120)}")
        return denials.refused(tool, subject_of(given))

    def _failure(self, result: Json) -> Failure:
        error, rejection = self.error or {}, self.rejection or {}
        said = " ".join(map(str, result.get("errors") or ())) or self.message or str(result.get("subtype"))
        signs = result.get("terminal_reason"), error.get("api_error"), error.get("error"), result.get("stop_reason")
        kind = next((_CLASSES[sign] for sign in signs if sign in _CLASSES), None)
        if kind is None and (error or result.get("errors")):  # else the model wrote it
            kind = class_of(said, _MESSAGES)
        if kind in (Kind.RATE_LIMIT, Kind.USAGE_LIMIT):
            if rejection.get("errorCode") == "credits_required":
                return engine_failure(Kind.BILLING, said)
            if reset := rejection.get("resetsAt") or _regained(said):
                of_model = rejection.get("rateLimitType") in ("seven_day_opus", "seven_day_sonnet")
                return engine_failure(Kind.USAGE_LIMIT, said, float(reset), of_model)
        return engine_failure(kind, said)


def _regained(message: str) -> float | None:
    found = re.search(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC", message)
    return datetime.fromisoformat(f"{found[1]}T{found[2]}Z").timestamp() if found else None


def _usage(usage: Json) -> Usage:
    cached = usage.get("cache_read_input_tokens") or 0
    fresh = (usage.get("input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0)
    return Usage(fresh + cached, cached, usage.get("output_tokens") or 0)
