"""The files in which Codex records each thread.

They hold what it does not print: the tokens of a turn that is under way or has failed, its sub-agents' tokens, the
plan's quota, and the output of commands that its sandbox refused.
"""

import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic_core import from_json

from tri.core.quota import Window, merged
from tri.core.values import NO_USAGE, Usage
from tri.engines.base import Json
from tri.tail import Tail

_OF_INTEREST = re.compile(rb'"(?:token_count|turn_context|agent_thread_id)"|_call_output"')


@dataclass
class _Thread:
    tail: Tail | None = None  # None until its file is found
    total: Json | None = None  # as last recorded


class Rollouts:
    """What a thread and its sub-agents have recorded since `since`."""

    def __init__(self, folder: Path, thread: str, since: float, on_output: Callable[[str], None]) -> None:
        self._folder, self._since, self._on_output = folder, since, on_output
        self._threads = {thread: _Thread()}
        self._next_search = 0.0
        self.usage = NO_USAGE
        self.model: str | None = None
        self.quota: tuple[Window, ...] = ()

    def read(self, *, is_last: bool) -> bool:
        """Returns whether there was anything new."""
        may_search = is_last or time.monotonic() > self._next_search
        is_news, names = False, list(self._threads)
        for name in names:  # it grows by the sub-agents that are found
            thread = self._threads[name]
            if thread.tail is None and may_search:
                thread.tail = self._search(name)
            for line in thread.tail.lines() if thread.tail else ():
                is_news = True
                if _OF_INTEREST.search(line):
                    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                        self._take(from_json(line), thread, is_main=name == names[0])
            names += list(self._threads)[len(names) :]
        return is_news

    def _search(self, thread: str) -> Tail | None:
        """Each search waits longer than the last, in case this Codex keeps no such files."""
        self._next_search = time.monotonic() + 0.1 + (time.time() - self._since) / 20
        for day in sorted(self._folder.glob("*/*/*"), reverse=True):
            for file in day.glob(f"rollout-*-{thread}.jsonl"):
                return Tail(file)
        return None

    def _take(self, entry: Json, thread: _Thread, *, is_main: bool) -> None:
        payload = entry["payload"]
        is_new = datetime.fromisoformat(entry["timestamp"]).timestamp() >= self._since
        if entry["type"] == "turn_context":
            self.model = payload["model"] if is_main else self.model
        elif payload["type"] == "token_count":
            self._count(payload, thread, is_new=is_new)
        elif payload["type"].endswith("_call_output"):
            if is_new:
                self._on_output(_text_of(payload["output"]))
        else:
            self._threads.setdefault(payload["item"]["agent_thread_id"], _Thread())

    def _count(self, payload: Json, thread: _Thread, *, is_new: bool) -> None:
        info, limits = payload["info"], payload.get("rate_limits")
        if info and info["total_token_usage"] != thread.total:  # a count is repeated when only the quota has changed
            thread.total = info["total_token_usage"]
            if is_new:
                self.usage += usage_of(info["last_token_usage"])
        if is_new and limits and limits.get("limit_id") in (None, "codex"):  # any other is one model's own
            windows = filter(None, (limits["primary"], limits["secondary"]))
            self.quota = merged(self.quota, tuple(map(_window, windows)))


def usage_of(counts: Json) -> Usage:
    return Usage(counts["input_tokens"], counts["cached_input_tokens"], counts["output_tokens"])


def _window(window: Json) -> Window:
    hours = round(window["window_minutes"] / 60)
    name = f"{hours // 24}d" if hours >= 24 else f"{hours}h"
    return Window(name, float(window["used_percent"]), float(window["resets_at"]))


def _text_of(output: str | list[Json]) -> str:
    """A tool's result may hold a command's output as a JSON string, whose escapes would hide its lines and paths."""
    text = output if isinstance(output, str) else "\n".join(part.get("text", "") for part in output)
    return re.sub(r'\\n|"output":"', "\n", text).replace('\\"', '"')
