"""Reading the events that Codex prints."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from tri.core.failures import Failure, Kind
from tri.core.values import Denial
from tri.engines import denials
from tri.engines.base import EventTranscript, Json, engine_failure, home_in
from tri.engines.codex_rollouts import Rollouts, usage_of
from tri.text import one_line

# Codex reports errors as prose alone: its own, from `protocol/src/error.rs`, and the server's. The first match wins.
_CLASSES = {
    Kind.USAGE_LIMIT: r"hit your usage limit",
    Kind.BILLING: r"quota exceeded|out of credits|spend cap|upgrade to plus|status:? 402",
    Kind.MODEL: r"model .* does not exist|model_not_found|model is not supported|requires a newer version",
    Kind.AUTH: r"status:? 40[13]|missing environment variable|access token could not be refreshed|sign in again",
    # Each of these would come back in the same conversation.
    Kind.CONTEXT: r"ran out of room in the model|exceeds the context window|status:? 413|image poisoning|invalid image"
    r"|flagged|cyber_policy|invalid_prompt|encrypted.content|rollout token budget|no thread with id",
    Kind.RATE_LIMIT: r"status:? 429|rate limit",
    Kind.SERVER: r"high demand|at capacity|status:? 5\d\d",
    Kind.ENGINE: r"^duplicate tool|^unsupported operation|^sandbox error|codex-linux-sandbox was required",
    Kind.CRASHED: r"^turn aborted|^interrupted|agent loop died|^spawn failed|^timeout waiting for child"
    r"|^session configured event|^agent thread limit",
    Kind.NETWORK: r"stream disconnected|connection failed|timed out|error sending request|error while reading",
}

_EDIT_REJECTED = Denial("edit a file outside its folder", "sandbox: {write: [FOLDER]}")


def codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or home_in(env) / ".codex")


@dataclass
class CodexTranscript(EventTranscript):
    error: str | None = None
    rollouts: Rollouts | None = None

    def read(self, event: Json) -> str:
        match event["type"]:
            case "item.started" | "item.completed":
                return self._item(event["item"], event["type"] == "item.started")
            case "thread.started":
                self.thread = event["thread_id"]
            case "turn.completed":
                self.finished = True
                self.usage = usage_of(event["usage"]) - self.earlier  # it counts from the start of the thread
            case "turn.failed":
                self.finished, self.error = True, event["error"]["message"]
            case "error":
                return self._retry(event["message"])
        return ""

    def _item(self, item: Json, started: bool) -> str:
        if item["type"] != "error":
            self.refusals, self.retrying = [], None
        match item["type"]:
            case "agent_message":
                self.message = str(item["text"])
                return self.message
            case "command_execution" if started:
                self.commands.add(item["id"])
                self.action = re.sub(r"(?s)^\S+ -l?c (['\"]?)(.*)\1$", r"\2", item["command"])
                return f"> {self.action}"
            case "command_execution":
                self.commands.discard(item["id"])
                if item["status"] == "declined":
                    self.deny(Denial(f"run {one_line(item['command'], 120)}", denials.OFF))
                return f"! exit {item['exit_code']}" if item["exit_code"] else ""
            case "file_change" if not started:
                self.action = "Edit " + " ".join(change["path"] for change in item["changes"])
                if item["status"] == "failed":
                    self._edit_failed([Path(change["path"]) for change in item["changes"]])
                return f"> {self.action}"
        return ""

    def _edit_failed(self, paths: list[Path]) -> None:
        for path in paths:
            if self.sandbox and self.sandbox.right_at(path) != "write":
                self.deny(denials.write_denied(path, self.sandbox))

    def _retry(self, message: str) -> str:
        failure = self.retrying = _classify(message)
        self.throttled |= failure.kind is Kind.RATE_LIMIT
        if failure.kind is Kind.AUTH:
            self.refusals.append(failure)
        self.action = f"retrying after {failure.kind}"
        return f"! {message}"

    def follow(self, env: Mapping[str, str], since: float) -> bool:
        if self.thread is None:
            return False
        if self.rollouts is None:
            self.rollouts = Rollouts(codex_home(env) / "sessions", self.thread, since, self.read_output)
        is_news = self.rollouts.read(is_last=self.finished)
        self.model, self.quota = self.rollouts.model, self.rollouts.quota
        if self.rollouts.usage.total:
            self.usage = self.rollouts.usage
        return is_news

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        for why in re.findall(r"ERROR codex_core::tools::router: error=(.*rejected.*)", stderr):
            is_edit = why.startswith("patch rejected")
            self.deny(_EDIT_REJECTED if is_edit else Denial(one_line(why, 120), denials.OFF))
        if self.error is not None:
            return _classify(self.error)
        if self.finished:  # whatever its exit code: the checks judge the work
            return None
        if self.thread is None and re.search("no rollout found|already has an active writer", stderr):
            return Failure(Kind.CONTEXT, "the conversation cannot be resumed")
        return self.unfinished(exit_code, stderr)


def _classify(message: str) -> Failure:
    matching = (kind for kind, signs in _CLASSES.items() if re.search(signs, message[:2000], re.IGNORECASE))
    failure = engine_failure(next(matching, Kind.EXIT), one_line(message), reset_time(message, datetime.now()))
    return replace(failure, of_model="Switch to another model" in message)


def reset_time(message: str, now: datetime) -> float | None:
    """The end of the minute named by `try again at 6:27 PM` or `at Jan 6th, 2027 4:55 AM`, in local time."""
    match = re.search(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message, re.IGNORECASE)
    if not match:
        return None
    day = f"{match[1]} {match[2]}" if match[1] else f"{now:%b %d %Y}"
    try:
        reset = datetime.strptime(f"{day} {match[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)
    except ValueError:
        return None
    return reset.timestamp()
