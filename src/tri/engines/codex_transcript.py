"""Reading the events that Codex prints, and the files in which it records each thread.

Those hold what it does not print: the tokens of a turn that is under way or has failed, its sub-agents' tokens, the
plan's quota, and the output of commands that its sandbox refused.
"""

import re
import time
from datetime import datetime, timedelta
from pathlib import Path

from pydantic_core import from_json

from tri.core.failures import Failure, Kind
from tri.core.quota import Window, merged
from tri.core.values import NO_USAGE, Denial, Usage
from tri.engines import denials
from tri.engines.base import Env, EventTranscript, Json, home_in, unless_odd
from tri.engines.errors import class_of, engine_failure
from tri.tail import Tail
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
_OF_INTEREST = rb'"(?:token_count|turn_context|agent_thread_id)"|_call_output"'


def codex_home(env: Env) -> Path:
    return Path(env.get("CODEX_HOME") or home_in(env) / ".codex")


class CodexTranscript(EventTranscript):
    cannot_resume = ("no rollout found", "already has an active writer")

    def __init__(self, earlier: Usage = NO_USAGE) -> None:
        super().__init__(earlier)
        self._records: dict[str, Tail | None] = {}  # of the thread and of its sub-agents; None until the file is found
        self._totals: dict[str, Usage] = {}  # by thread, as last recorded
        self._recorded = NO_USAGE  # by them all, in this attempt
        self._next_search = 0.0

    def read(self, event: Json) -> str:
        match event["type"]:
            case "item.started" | "item.completed":
                return self._item(event["item"], event["type"] == "item.started")
            case "thread.started":
                self.thread = event["thread_id"]
                self._records.setdefault(event["thread_id"])
            case "turn.completed":
                self.finished = True
                self.usage = _usage(event["usage"]) - self.earlier  # it counts from the start of the thread
            case "turn.failed":
                self.finished, self.failure = True, _classify(event["error"]["message"])
            case "error":
                self.note_retry(_classify(event["message"]))
                return f"! {event['message']}"
        return ""

    def _item(self, item: Json, started: bool) -> str:
        if item["type"] != "error":
            self.note_answer()
        match item["type"]:
            case "agent_message":
                self.message = str(item["text"])
                return self.message
            case "command_execution" if started:
                command = re.sub(r"(?s)^\S+ -l?c (['\"]?)(.*)\1$", r"\2", item["command"])  # without its shell
                return self.begin_call(item["id"], "", {"command": command})
            case "command_execution":
                self.calls.pop(item["id"], None)
                if item["status"] == "declined":
                    self.deny(Denial(f"run {one_line(item['command'], 120)}", denials.OFF))
                return f"! exit {item['exit_code']}" if item["exit_code"] else ""
            case "file_change" if not started:
                paths = [change["path"] for change in item["changes"]]
                for path in paths:
                    if item["status"] == "failed" and self.sandbox and self.sandbox.right_at(path) != "write":
                        self.deny(denials.write_denied(path, self.sandbox))
                self.action = f"Edit {' '.join(paths)}"
                return f"> {self.action}"
        return ""

    def follow(self, env: Env, since: float) -> bool:
        may_search = self.finished or time.monotonic() > self._next_search
        is_news, followed = False, set[str]()
        while threads := self._records.keys() - followed:  # a record may name further sub-agents
            followed.add(thread := threads.pop())
            if self._records[thread] is None and may_search:
                # Each search waits longer than the last, in case this Codex keeps no such files.
                self._next_search = time.monotonic() + 0.1 + (time.time() - since) / 20
                self._records[thread] = _record_of(thread, env)
            for line in record.lines() if (record := self._records[thread]) else ():
                is_news = True
                if re.search(_OF_INTEREST, line):
                    with unless_odd():
                        self._take(from_json(line), thread, since)
        if self._recorded.total:
            self.usage = self._recorded
        return is_news

    def _take(self, entry: Json, thread: str, since: float) -> None:
        payload = entry["payload"]
        is_new = datetime.fromisoformat(entry["timestamp"]).timestamp() >= since
        if entry["type"] == "turn_context":
            self.model = payload["model"] if thread == self.thread else self.model
        elif payload["type"] == "token_count":
            info, limits = payload["info"], payload.get("rate_limits")
            # A count is repeated when only the quota has changed.
            if info and (total := _usage(info["total_token_usage"])) != self._totals.get(thread):
                self._totals[thread] = total
                self._recorded += _usage(info["last_token_usage"]) if is_new else NO_USAGE
            if is_new and limits and limits.get("limit_id") in (None, "codex"):  # any other is one model's own
                windows = filter(None, (limits["primary"], limits["secondary"]))
                self.quota = merged(self.quota, tuple(map(_window, windows)))
        elif not payload["type"].endswith("_call_output"):
            self._records.setdefault(payload["item"]["agent_thread_id"])
        elif is_new:
            self.read_output(_text_of(payload["output"]))

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        for why in re.findall(r"ERROR codex_core::tools::router: error=(.*rejected.*)", stderr):
            if why.startswith("patch rejected"):
                self.deny(Denial("edit a file outside its folder", "sandbox: {write: [FOLDER]}"))
            else:
                self.deny(Denial(one_line(why, 120), denials.OFF))
        return super().verdict(exit_code, stderr)


def _record_of(thread: str, env: Env) -> Tail | None:
    days = sorted(codex_home(env).glob("sessions/*/*/*"), reverse=True)
    return next((Tail(file) for day in days for file in day.glob(f"rollout-*-{thread}.jsonl")), None)


def _classify(message: str) -> Failure:
    return engine_failure(class_of(message, _CLASSES), message, _reset(message), "Switch to another model" in message)


def _reset(message: str) -> float | None:
    """The end of the minute named by `try again at 6:27 PM` or `at Jan 6th, 2027 4:55 AM`, in local time."""
    if found := re.search(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message, re.IGNORECASE):
        day = f"{found[1]} {found[2]}" if found[1] else f"{datetime.now():%b %d %Y}"
        with unless_odd():
            return (datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
    return None


def _usage(counts: Json) -> Usage:
    return Usage(counts["input_tokens"], counts["cached_input_tokens"], counts["output_tokens"])


def _window(window: Json) -> Window:
    hours = round(window["window_minutes"] / 60)
    name = f"{hours // 24}d" if hours >= 24 else f"{hours}h"
    return Window(name, float(window["used_percent"]), float(window["resets_at"]))


def _text_of(output: str | list[Json]) -> str:
    """A tool's result may hold a command's output as a JSON string, whose escapes would hide its lines and paths."""
    text = output if isinstance(output, str) else "\n".join(part.get("text", "") for part in output)
    return re.sub(r'\\n|"output":"', "\n", text).replace('\\"', '"')
