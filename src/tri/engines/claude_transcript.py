"""Reading the events that Claude Code prints."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from tri.core.denials import Denial
from tri.core.failures import Failure, Kind
from tri.core.values import NO_USAGE, Usage
from tri.engines import denials
from tri.engines.base import EventTranscript, Json
from tri.text import one_line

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


@dataclass
class ClaudeTranscript(EventTranscript):
    settled: Usage = NO_USAGE  # up to the last result
    messages: set[str] = field(default_factory=set)  # usage is repeated with each block of a message
    folder: str = ""  # where it works
    shell_calls: set[str] = field(default_factory=set)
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
            case "system" if event["subtype"] == "init":
                self.folder = event.get("cwd", "")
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
            if block["name"] == "Bash":
                self.shell_calls.add(block.get("id", ""))
            self.action = _describe(block["name"], block["input"])
            return f"> {self.action}"
        return str(block.get("text", ""))

    def _tool_results(self, blocks: list[Json]) -> str:
        for block in blocks:
            self.commands.discard(block.get("tool_use_id", ""))
            if block.get("tool_use_id") in self.shell_calls:
                self.read_output(str(block["content"]))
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
            is_edit = "Write" in tool or "Edit" in tool
            return denials.write_denied(path, self.sandbox) if is_edit else denials.read_denied(path, self.sandbox)
        if tool == "Bash" and self.sandbox:  # by a rule of the user's, or as the command looked destructive
            return Denial(f"run {one_line(given['command'], 120)}")
        return denials.refused(tool, _describe("", given))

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
