"""Reading the events that Codex prints, and the files in which it records a conversation."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from pydantic_core import from_json

from tri.core.denials import Denial
from tri.core.failures import Failure, Kind
from tri.core.values import Usage
from tri.engines import denials
from tri.engines.base import EventTranscript, Json, home_in
from tri.tail import Tail
from tri.text import one_line

# Codex reports errors as prose alone. The first match wins.
_CLASSES = {
    Kind.USAGE_LIMIT: r"hit your usage limit",
    Kind.BILLING: r"quota exceeded|status:? 402",
    Kind.AUTH: r"status:? 40[13]|missing environment variable|access token could not be refreshed",
    Kind.CONTEXT: r"ran out of room in the model|exceeds the context window",
    Kind.MODEL: r"model .* does not exist|model_not_found|model is not supported",
    Kind.RATE_LIMIT: r"status:? 429|rate limit",
    Kind.SERVER: r"high demand|at capacity|status:? 5\d\d",
    Kind.NETWORK: r"stream disconnected|connection failed|timed out|error sending request",
}


_EDIT_REJECTED = Denial("edit a file outside its folder", "sandbox: {write: [FOLDER]}")


def codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or home_in(env) / ".codex")


@dataclass
class CodexTranscript(EventTranscript):
    error: str | None = None
    rollout: Tail | None = None
    next_search: float = 0

    def read(self, event: Json) -> str:
        match event["type"]:
            case "item.started" | "item.completed":
                return self._item(event["item"], event["type"] == "item.started")
            case "thread.started":
                self.thread = event["thread_id"]
            case "turn.completed":
                self.finished = True
                self._count(event["usage"])
            case "turn.failed":
                self.finished, self.error = True, event["error"]["message"]
            case "error":
                return self._retry(event["message"])
        return ""

    def _item(self, item: Json, started: bool) -> str:
        if item["type"] != "error":
            self.refusals.clear()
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
        failure = _classify(message)
        self.throttled |= failure.kind is Kind.RATE_LIMIT
        if failure.kind is Kind.AUTH:
            self.refusals.append(failure)
        self.action = f"retrying after {failure.kind}"
        return f"! {message}"

    def _count(self, total: Json) -> None:
        """Codex counts from the start of the thread."""
        usage = _usage(total) - self.earlier
        self.usage = max(self.usage, usage, key=lambda counted: counted.total)

    def follow(self, env: Mapping[str, str], since: float) -> bool:
        """Only the thread's own file has the usage of a turn that is under way, or that failed."""
        if self.rollout is None and self.thread and (self.finished or time.monotonic() > self.next_search):
            self.next_search = (
                time.monotonic() + 0.1 + (time.time() - since) / 20
            )  # ever more rarely, should there be none
            days = sorted((codex_home(env) / "sessions").glob("*/*/*"), reverse=True)
            found = next((file for day in days for file in day.glob(f"rollout-*-{self.thread}.jsonl")), None)
            self.rollout = Tail(found) if found else None
        if not (self.rollout and self.rollout.unread()):
            return False
        for line in self.rollout.lines():
            if b'"token_count"' in line or b'"turn_context"' in line or b'_call_output"' in line:
                self._read_rollout(line, since)
        return True

    def _read_rollout(self, line: bytes, since: float) -> None:
        try:
            entry = from_json(line)
            if entry["type"] == "turn_context":
                self.model = entry["payload"]["model"]
            elif entry["payload"]["type"].endswith("_call_output"):
                if datetime.fromisoformat(entry["timestamp"]).timestamp() >= since:
                    self.read_output(_text_of(entry["payload"]["output"]))
            elif datetime.fromisoformat(entry["timestamp"]).timestamp() < since:
                self.earlier = _usage(entry["payload"]["info"]["total_token_usage"])
            else:
                self._count(entry["payload"]["info"]["total_token_usage"])
        except (ValueError, LookupError, TypeError):
            return

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        for why in re.findall(r"ERROR codex_core::tools::router: error=(.*rejected.*)", stderr):
            is_edit = why.startswith("patch rejected")
            self.deny(_EDIT_REJECTED if is_edit else Denial(one_line(why, 120), denials.OFF))
        if self.error is not None:
            return _classify(self.error)
        if self.finished:
            return super().verdict(exit_code, stderr)
        if self.thread is None and re.search("no rollout found|already has an active writer", stderr):
            return Failure(Kind.CONTEXT, "the conversation cannot be resumed")
        return self.unfinished(exit_code, stderr)


def _text_of(output: str | list[Json]) -> str:
    """A tool's result may hold a command's output as a JSON string, whose escapes would hide its lines and paths."""
    text = output if isinstance(output, str) else "\n".join(part.get("text", "") for part in output)
    return re.sub(r'\\n|"output":"', "\n", text).replace('\\"', '"')


def _usage(total: Json) -> Usage:
    return Usage(total["input_tokens"], total["cached_input_tokens"], total["output_tokens"])


def _classify(message: str) -> Failure:
    kind = next(
        (kind for kind, signs in _CLASSES.items() if re.search(signs, message[:2000], re.IGNORECASE)), Kind.EXIT
    )
    return Failure(kind, one_line(message), retry_at=reset_time(message, datetime.now()))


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
